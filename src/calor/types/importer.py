"""How a type takes on an object that calor did not make: by import, by adoption, or in a takeover from Heat."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from calor.template.values import Json

if TYPE_CHECKING:
    from calor.types.contract import Instance, ResourceType

T = TypeVar("T", bound="ResourceType", covariant=True)
# The name of a fact: the real values of properties that the next update must change, such as URLs that lead to Heat.
OUTDATED = "stale"


@dataclass(frozen=True)
class Existing(Generic[T]):
    """An object that exists, and whose record is being made."""

    obj: Instance  # with its id, and no notes yet
    type: T
    made: dict[str, str]  # becomes `obj.made`
    facts: Json  # what `read_heat` gave; empty in an import
    stated: Collection[str] | None = None  # in an import, the properties that the template states
    # To be filled in: for a property that gives a name, the id that the object has. The name may mean another by now.
    resolved: dict[str, str] = field(default_factory=dict)

    def keeps(self, name: str) -> bool:
        """Whether this is an import that leaves a property unstated, so that the object keeps what it has for it."""
        return self.stated is not None and name not in self.stated and not self.obj.props.get(name)


class HeatResource(Protocol):
    """A resource in a running Heat, to read from."""

    @property
    def id(self) -> str | None: ...

    async def attributes(self, *names: str) -> Json:
        """Those that are null or hidden are left out."""

    async def metadata(self) -> Json: ...

    async def get(self, collection: str, id: str, key: str) -> Json:
        """Another object of Heat's API, such as ("software_configs", id, "software_config")."""

    def sort_members(self, key: Callable[[str], int]) -> None:
        """Put the resources of its nested stack in order. `key` gets the name of each."""


@dataclass(frozen=True)
class Caveat:
    """Something that a takeover cannot carry over. Its report lists the resources that this applies to."""

    code: str
    message: str
    if_fact: str | None = None  # It applies only where `read_heat` gave a value under this name.


GUESTS = Caveat(
    "guests",
    "Whoever uses these holds Heat's addresses and credentials, and calor will not hear from them. "
    "calor issues its own: replace each guest, or give it the new ones.",
)


@dataclass(frozen=True)
class ById:
    """The object is known by its id, and `observe` says whether it exists. Most types need no more than that."""

    # Writes the notes that the type would have, had it made the object. It may only read from the cloud, and may run
    # again after a passing error. Adoption of exported data skips it, since that data has the notes.
    # For a type without a `service`, the default is to run `create` and keep the id.
    fill_in: Callable[[Existing[Any]], Awaitable[None]] | None = None
    # In a takeover, reads what only Heat knows of the object. `fill_in` gets that as `facts`.
    read_heat: Callable[[HeatResource], Awaitable[Json]] | None = None
    secret_facts: Collection[str] = ()  # the facts whose values no report may show
    caveats: Sequence[Caveat] = ()
    warns_of_guests: bool = True  # whether GUESTS applies too, if the type takes signals or guests call calor for it
    keeps_id: bool = True  # False if `fill_in` gives it a new one, since the id is part of a credential
    must_exist: bool = True  # False if `observe` would take an object that Heat made for gone
    # The notes that hold digests of properties. They could confirm a guess at a secret, so exports omit them then.
    digests: Collection[str] = ()


async def no_notes(existing: Existing[ResourceType]) -> None:
    """A `fill_in` for a type without a `service` whose `create` must not run again."""


async def create_notes(existing: Existing[ResourceType]) -> None:
    """A `fill_in` for an object that lives in calor alone, and is no more than its properties and its id."""
    id = existing.obj.id
    await existing.type.create(existing.obj)
    existing.obj.id = id
