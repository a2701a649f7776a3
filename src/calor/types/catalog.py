"""The registry of resource types, with the name lookups and quota limits that they declare."""

from __future__ import annotations

import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeVar

from calor.cloud.errors import Unavailable
from calor.cloud.names import Lookup, NameLookup
from calor.types.contract import ResourceType
from calor.types.plugged_in import fitted
from calor.types.reassignable import Reassignable
from calor.types.usage import Limits

if TYPE_CHECKING:
    from calor.cloud.client import Cloud

T = TypeVar("T")
Entry = type[ResourceType] | NameLookup

# The lookup that `Fn::GetAZs` uses. Templates cannot use it as a custom constraint.
AVAILABILITY_ZONES = "availability zone"


class Catalog(Mapping[str, ResourceType]):
    lookups: Mapping[str, NameLookup]  # keyed by kind
    limits: Mapping[str, Limits]  # keyed by service
    reassignables: Mapping[str, Reassignable]  # keyed by the first part of `Claim.key`

    def __init__(self, entries: Iterable[Entry | ResourceType]) -> None:
        """Register the entries. A later one, such as a plug-in's, replaces an earlier one of the same name.

        An entry may be just a `NameLookup`, for objects that templates can name but that have no resource type.
        """
        self._types: dict[str, ResourceType] = {}
        # The inherited `get` takes two Python calls, and is used several times for each resource.
        self.get = self._types.get  # type: ignore[method-assign]
        lookups, limits, reassignables = dict[str, NameLookup](), dict[str, Limits](), dict[str, Reassignable]()
        for entry in entries:
            if isinstance(entry, NameLookup):
                lookups[entry.kind] = entry
                continue
            found = fitted(entry if isinstance(entry, ResourceType) else entry(), self._types.get(entry.name))
            self._types[found.name] = found
            if found.lookup:
                lookups[found.lookup.kind] = found.lookup
            if found.quota and found.quota.limits:
                limits[found.quota.limits.service] = found.quota.limits
            if found.dependents:
                reassignables |= {each.what.kind: each.what for each in found.dependents.reassignments}
        self.lookups, self.limits, self.reassignables = lookups, limits, reassignables

    def load_all(self) -> Catalog:
        """Load any types that are still to be loaded, and return a catalogue that holds every one."""
        return self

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


class LazyCatalog(Catalog):
    """Loads a type when it is first asked for by name, and all of them for a question about the whole catalogue.

    `find` gives None for a name that it cannot find quickly. `entries` then decides whether there is such a type.
    """

    def __init__(
        self, find: Callable[[str], type[ResourceType] | None], entries: Callable[[], Iterable[Entry]]
    ) -> None:
        self._find, self._entries = find, entries
        self._types = {}
        self._whole: Catalog | None = None
        self._lock = threading.RLock()  # Plans run in threads, and each type must have only one instance.
        self.lookups = _Deferred(lambda: self.load_all().lookups)
        self.limits = _Deferred(lambda: self.load_all().limits)
        self.reassignables = _Deferred(lambda: self.load_all().reassignables)

    def load_all(self) -> Catalog:
        if self._whole is None:
            with self._lock:
                if self._whole is None:
                    made = {type(each): each for each in self._types.values()}
                    whole = Catalog(
                        made.get(each, each) if isinstance(each, type) else each for each in self._entries()
                    )
                    self._types, self._whole = whole._types, whole
                    self.get = whole.get  # type: ignore[assignment, method-assign]
        return self._whole

    def get(self, name: str, default: Any = None) -> Any:
        if found := self._types.get(name):
            return found
        if not _may_be_built_in(name):
            return default
        with self._lock:
            if self._whole is None and name not in self._types:
                if kind := self._find(name):
                    self._types[name] = kind()
                else:
                    self.load_all()
            return self._types.get(name, default)

    def __getitem__(self, name: str) -> ResourceType:
        found: ResourceType | None = self.get(name)
        if found is None:
            raise KeyError(name)
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self.load_all())

    def __len__(self) -> int:
        return len(self.load_all())


def _may_be_built_in(name: object) -> bool:
    """The name of a nested template is asked about too, and must not cause every type to be loaded."""
    return isinstance(name, str) and "::" in name


class _Deferred(Mapping[str, T]):
    """A mapping that is made only when it is read."""

    def __init__(self, made: Callable[[], Mapping[str, T]]) -> None:
        self._made = made

    def __getitem__(self, key: str) -> T:
        return self._made()[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._made())

    def __len__(self) -> int:
        return len(self._made())
