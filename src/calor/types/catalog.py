"""The registry of resource types, with the name lookups and quota limits that they declare."""

from collections.abc import Iterable, Iterator, Mapping

from calor.cloud.client import Cloud
from calor.cloud.errors import Unavailable
from calor.cloud.names import Lookup, NameLookup
from calor.types.contract import ResourceType
from calor.types.plugged_in import fitted
from calor.types.reassignable import Reassignable
from calor.types.usage import Limits

# The lookup that `Fn::GetAZs` uses. Templates cannot use it as a custom constraint.
AVAILABILITY_ZONES = "availability zone"


class Catalog(Mapping[str, ResourceType]):
    def __init__(self, entries: Iterable[type[ResourceType] | NameLookup]) -> None:
        """Register the entries. A later one, such as a plug-in's, replaces an earlier one of the same name.

        An entry may be just a `NameLookup`, for objects that templates can name but that have no resource type.
        """
        self._types: dict[str, ResourceType] = {}
        # The inherited `get` takes two Python calls, and is used several times for each resource.
        self.get = self._types.get  # type: ignore[method-assign]
        self.lookups: dict[str, NameLookup] = {}  # keyed by kind
        self.limits: dict[str, Limits] = {}  # keyed by service
        self.reassignables: dict[str, Reassignable] = {}  # keyed by the first part of `Claim.key`
        for entry in entries:
            if isinstance(entry, NameLookup):
                self.lookups[entry.kind] = entry
            else:
                self._add(fitted(entry(), self._types.get(entry.name)))

    def _add(self, type: ResourceType) -> None:
        self._types[type.name] = type
        if type.lookup:
            self.lookups[type.lookup.kind] = type.lookup
        if type.quota and type.quota.limits:
            self.limits[type.quota.limits.service] = type.quota.limits
        if type.dependents:
            for reassignment in type.dependents.reassignments:
                self.reassignables[reassignment.what.kind] = reassignment.what

    def __getitem__(self, name: str) -> ResourceType:
        return self._types[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._types)

    def __len__(self) -> int:
        return len(self._types)

    @property
    def object_kinds(self) -> set[str]:
        """The lookup kinds, such as "glance.image", that a template may use as custom constraints."""
        return self.lookups.keys() - {AVAILABILITY_ZONES}

    def noun(self, kind: str) -> str:
        """The word that messages use for an object of this kind."""
        return self.lookups[kind].noun if kind in self.lookups else kind

    async def look_up(self, cloud: Cloud, kind: str, name: str) -> Lookup:
        if kind not in self.lookups:
            raise Unavailable(f"calor cannot look up a {kind}")
        return await self.lookups[kind].find(cloud, name)
