"""Whether a template must name availability zones."""

from calor.cloud.collection import Collection
from calor.cloud.errors import CloudError
from calor.types.listing import Project


async def has_several_zones(project: Project, service: str) -> bool:
    """Whether Nova or Cinder offers a choice of zones, or will not say."""
    try:
        zones = await Collection(service, "/os-availability-zone", None, "availabilityZoneInfo").list(project.cloud)
    except CloudError as error:
        if error.outcome_is_unknown:
            raise
        return True
    return len(zones) > 1
