"""Nova types."""

from calor.cloud.collection import NETWORKS, Collection
from calor.cloud.names import NameLookup
from calor.types.catalog import AVAILABILITY_ZONES

_SERVICES = Collection("compute", "/os-services", "service", "services")
_ZONES = Collection("compute", "/os-availability-zone", None, "availabilityZoneInfo")

# Name lookups that no resource type declares.
LOOKUPS = [
    NameLookup("nova.network", NETWORKS),
    NameLookup("nova.host", _SERVICES, name_filter="none", key="host", query={"binary": "nova-compute"}),
    NameLookup(AVAILABILITY_ZONES, _ZONES, name_filter="none", key="zoneName"),
]
