"""How a generated template names an object that it uses but does not have."""

from dataclasses import dataclass

from calor.cloud.errors import CloudError
from calor.cloud.names import NameLookup
from calor.types.listing import Project


@dataclass(frozen=True)
class Outside:
    text: str  # its name if that means no other object, or else its id
    name: str = ""
    exists: bool = True


async def look_up(project: Project, lookup: NameLookup | None, id: str) -> Outside:
    """`id` is what the object that uses this one shows, which for a key pair or a volume type is a name."""
    if lookup is None:
        return Outside(id)
    try:
        ids = (await lookup.find(project.cloud, id)).ids
        if ids != (id,) or lookup.key != "id":
            return Outside(id, id if ids or lookup.key != "id" else "", exists=bool(ids))
        name = (await project.get(lookup.api, id) or {}).get("name") or ""
        return Outside(name if name and (await lookup.find(project.cloud, name)).ids == ids else id, name)
    except CloudError as error:
        if error.status != 403:
            raise
        return Outside(id, exists=False)
