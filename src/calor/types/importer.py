"""How a type takes ownership of an existing object: by import, by adoption, or in a takeover from Heat."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import field
from typing import TYPE_CHECKING, Any, Generic, Protocol, TypeVar

from calor.classes import dataclass
from calor.template.values import Json
from calor.types.listing import Listing

if TYPE_CHECKING:
    from calor.types.contract import Instance, ResourceType

T = TypeVar("T", bound="ResourceType", covariant=True)
# A key in `Existing.facts`. It holds the properties whose values in the cloud the next update must replace, such as an
# alarm's URLs that still point to Heat.
OUTDATED = "stale"


@dataclass(frozen=True)
class Existing(Generic[T]):
    """An existing cloud object for which a record is being created."""

    obj: Instance  # has its `id`, but its `data` is still empty
    type: T
    made: dict[str, str]  # becomes `obj.made`
    facts: Json  # the result of `ById.read_heat`; in an import, empty but for the `value` of `ById.takes_value`
    stated: Collection[str] | None = None  # in an import, the properties that the template states
    # Set by `fill_in`. For each property that gives a name, such as an image's, the id that the object really uses.
    # Looking the name up now might find a different object.
    resolved: dict[str, str] = field(default_factory=dict)

    def keeps(self, name: str) -> bool:
        """Whether this is an import that leaves the property unset, so that the object keeps its current value."""
        return self.stated is not None and name not in self.stated and not self.obj.props.get(name)


class HeatResource(Protocol):
    """Read access to a resource in a running Heat."""

    @property
    def id(self) -> str | None: ...

    async def attributes(self, *names: str) -> Json:
        """Read attributes, omitting those that are null or hidden."""

    async def metadata(self) -> Json: ...

    async def get(self, collection: str, id: str, key: str) -> Json:
        """Fetch another object from Heat's API, such as ("software_configs", id, "software_config")."""

    def sort_members(self, key: Callable[[str], int]) -> None:
        """Sort the resources of the nested stack. `key` receives each resource's name."""


@dataclass(frozen=True)
class Caveat:
    """Something that a takeover cannot carry over. Its report lists the resources that this applies to."""

    code: str
    message: str
    if_fact: str | None = None  # If set, the caveat applies only when `read_heat` returned a value for this key.


GUESTS = Caveat(
    "guests",
    "Whoever uses these holds Heat's addresses and credentials, and calor will not hear from them. "
    "calor issues its own: replace each guest, or give it the new ones.",
)


@dataclass(frozen=True)
class ById:
    """Imports an object by its id, and lists a project's objects. The defaults suit most types."""

    # Writes the `data` that `create` would have stored. It may only read from the cloud, and may be rerun after a
    # transient error. Adopting an export skips it, since the export includes `data`. For a type without a `service`,
    # the default is to run `create` and keep the id.
    fill_in: Callable[[Existing[Any]], Awaitable[None]] | None = None
    # In a takeover, reads what only Heat knows of the object. `fill_in` gets that as `facts`.
    read_heat: Callable[[HeatResource], Awaitable[Json]] | None = None
    secret_facts: Collection[str] = ()  # keys of `facts` whose values reports must hide
    caveats: Sequence[Caveat] = ()
    warns_of_guests: bool = True  # whether to add the GUESTS caveat if the type takes signals or guest requests
    keeps_id: bool = True  # False if the object's id is part of a credential, so that `fill_in` gives it a new id.
    # False skips the check that the object exists. Use it if Heat builds the object so differently that `observe` would
    # report it as gone.
    must_exist: bool = True
    # Keys of `data` that hold hashes of properties. Exports omit them if they could confirm a guess at a secret.
    digests: Collection[str] = ()
    # Returns the id of the one object that `obj.props` can mean, if it exists. An import then finds it unasked.
    find: Callable[[Instance], Awaitable[str | None]] | None = None
    # True if the resource only joins other objects, as an attachment does, and has no id that a user could give.
    is_link: bool = False
    # For a type without a `service`: whether an import runs `fill_in` to make a resource that an imported one needs.
    # That never happens if its `loss` is DATA_LOSS, since the imported object has the old data.
    is_made_by_import: bool = True
    # For a type without a `service`: an import takes its secret value, which `fill_in` gets as the fact `value`.
    takes_value: bool = False
    # The properties that may name an object which has been deleted since, such as a server's `image`.
    outlives: Collection[str] = ()
    # Whether an object that `observe` reports as busy is only idle, as a stopped server is, and so can be imported.
    is_at_rest: Callable[[Instance], Awaitable[bool]] | None = None
    listing: Listing = field(default_factory=Listing)


async def no_notes(existing: Existing[ResourceType]) -> None:
    """A `fill_in` that does nothing. It stops the import of a type without a `service` from running `create` again."""


async def create_notes(existing: Existing[ResourceType]) -> None:
    """A `fill_in` for objects that exist only in calor: run `create`, but keep the existing id."""
    id = existing.obj.id
    await existing.type.create(existing.obj)
    existing.obj.id = id
