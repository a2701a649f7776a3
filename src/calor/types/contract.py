"""What a resource type is. Built-in types and plug-ins meet the same contract.

A type declares a schema and some verbs. It never sleeps, retries or writes to the store. The engine runs a verb
from the top until it returns None: after each `Wait`, after a passing error, and after a crash. So a verb looks at
what is there and does the next thing that is missing.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol, TypeAlias

from calor.cloud.client import Cloud
from calor.cloud.names import NameLookup
from calor.runtime import Runtime
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value
from calor.types.dependents import Dependent, Dependents
from calor.types.importer import ById
from calor.types.mirrors import Mirrors
from calor.types.schema import IN_PLACE, INTERRUPTS, Attr, Effect, Harm, Prop, Status
from calor.types.search import Creation
from calor.types.usage import Quota

# Names a thing across resources, such as ("subnets of", network_id). Parts may be Unknown while planning.
Key: TypeAlias = tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Wait:
    """Not done yet. The engine runs the verb again after `seconds`, or by its own back-off.

    With 0 seconds it commits `id` and `data` first, for a verb whose next call must not outrun its notes.
    """

    why: str
    seconds: float | None = None
    for_signal: bool = False  # any signal to the stack ends the wait at once


class Failure(Exception):
    """The step cannot succeed. The message becomes the resource's status reason."""


class ScriptFailed(Failure):
    """A script in a guest reported a failure. `calor why` shows its exit code, if it gave one."""

    def __init__(self, message: str, exit_code: int | None) -> None:
        super().__init__(message)
        self.exit_code = exit_code


class BlockedBy(Failure):
    """The step cannot go on while another object exists, as a volume cannot leave a server that is in ERROR.

    If the operation deletes that object anyway, the engine does so now and runs the verb again. Otherwise it fails.
    """

    def __init__(self, id: str, message: str) -> None:
        super().__init__(message)
        self.id = id


class Health(enum.Enum):
    READY = "ready"
    BUSY = "busy"
    BROKEN = "broken"
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class Claim:
    """Something that two objects cannot have at once. The engine frees it before the next holder asks."""

    key: Key
    property: str
    what: str  # for the plan: "address 10.0.0.5"
    # The holder gives it up through `release` and lives on; otherwise the holder is deleted first.
    # Whatever an update in place can drop must be lendable.
    lendable: bool = True
    # For a holder that is deleted first: whether the cloud refuses while other objects still use it.
    must_be_unused: bool = False
    # For a range under the key, such as a network's addresses: its first and last number.
    span: tuple[int, int] | None = None

    def clashes(self, other: Claim) -> bool:
        if self.span and other.span and (self.span[1] < other.span[0] or other.span[1] < self.span[0]):
            return False
        return self.key == other.key


@dataclass(frozen=True, slots=True)
class Peer:
    """Another resource, to look at. While planning, its values may be unknown and `data` is what it had so far."""

    implementation: str
    name: str
    props: Json  # with its secrets still marked
    metadata: Value
    data: Json
    id: str | None = None
    record_id: str | None = None
    updated_at: float = 0  # when its status last changed
    attributes: Json = field(default_factory=dict)  # those that were stored, of a resource that exists


@dataclass(frozen=True, slots=True)
class GuestEndpoint:
    """Where a resource is, for making the URLs and credentials that guests use."""

    base_url: str | None  # None where nothing listens for guests
    project_id: str
    region: str
    stack_id: str
    stack_name: str
    record_id: str
    # No guest will ever answer, as on the sandbox, so the type answers in its place and says so.
    is_unattended: bool = False
    root_id: str = ""


class Reachability(enum.IntEnum):
    """How long guests must be able to reach calor."""

    NEVER = 0
    DURING_OPERATIONS = 1
    ALWAYS = 2


class Instance(Protocol):
    """One object, as a verb sees it. Changes to `id` and `data` are stored when the verb returns or raises."""

    id: str | None
    data: Json  # the type's own notes, for the object's life; `notes.data_as` declares their keys
    scratch: Json  # the same, for this action only
    server_id: str | None  # set by a deployment, whose `data["deployment"]` then shows in that server's metadata

    @property
    def name(self) -> str:
        """A unique physical name: stack-resource-suffix."""

    @property
    def logical_name(self) -> str: ...

    @property
    def props(self) -> Json:
        """Checked, with defaults, in today's spelling, with ids for names. What is not given is absent."""

    @property
    def old(self) -> Json:
        """In `update`: the properties of the last action that completed."""

    @property
    def changed(self) -> Collection[str]:
        """In `update`: what may differ from `props`. That includes what an interrupted update touched or was lent."""

    @property
    def metadata(self) -> Json:
        """The resource's own `metadata` section."""

    @property
    def spared(self) -> Collection[Key]:
        """In `delete`: the claims that another object is about to take, which must survive.

        In `release` it is the same if the plan deletes this object anyway, and otherwise empty.
        """

    @property
    def deletion_policy(self) -> str: ...

    @property
    def elapsed_s(self) -> float:
        """Since this action began."""

    @property
    def deadline(self) -> float | None:
        """When the operation that this action belongs to times out."""

    @property
    def cloud(self) -> Cloud: ...

    @property
    def runtime(self) -> Runtime: ...

    @property
    def made(self) -> Mapping[str, str]:
        """The ids of what `make` has made, by key. Before `update` and `delete` run, nothing is in doubt."""

    async def make(self, key: str, creation: Callable[[str], Creation]) -> str:
        """Make an object exactly once, and give its id. `creation` gets a token to put in the request.

        This is the only way to create anything. The key SELF also sets `id`.
        """

    def asks_about(self, *names: str) -> bool:
        """In `drift`: whether any of these properties matters to the caller. If not, a read for them can be saved."""

    def forget(self, key: str) -> None:
        """Note that what was made under a key is gone."""

    @property
    def guest_endpoint(self) -> GuestEndpoint: ...

    def note(self, text: str) -> None:
        """Add an event."""

    def note_wait(self, what: str) -> None:
        """Add an event that says what the step waits for, which `calor why` then reports."""

    def peer(self, reference: str) -> Peer | None:
        """The resource of this root stack that has this id, or for which `get_resource` gives this."""

    def resource(self, *path: str) -> Peer | None:
        """A resource of the same stack by name; with more names, one that is nested in it."""

    async def foreign(self, id: str) -> Peer | None:
        """Like `peer`, but in any stack of the project."""

    async def is_held(self, id: str) -> bool:
        """Whether any stack of the project has an object, or has retained it."""

    def readers(self, peer: Peer) -> list[Peer]:
        """The existing resources that use another, however indirectly, and all that is nested in them."""

    def tell(self, peer: Peer, data: Json) -> None:
        """Change what another resource of this root stack remembers."""

    def amend(self, group: Peer, data: Json) -> None:
        """In `signal`: change what a nested stack's type remembers, and have that stack brought in line."""

    async def mirror(self, record_id: str) -> None:
        """Store all changes so far, and bring the objects in Swift that a server's agent polls up to date."""

    async def software_config(self, id: str) -> Json | None:
        """The software config of this project that has the id, if there is one."""


SELF = "self"
# Ends the keys of `drift` that hold entries, not a value; see `differences.entries`.
BY_HAND = " by hand"


class ResourceType:
    """The pure methods also run while planning, when any value, at any depth, may be an `Unknown`."""

    name: ClassVar[str]
    service: ClassVar[str | None] = None  # its catalogue type; None if the objects live in calor alone
    status: ClassVar[Status] = "SUPPORTED"
    properties: Mapping[str, Prop] = {}
    attributes: Mapping[str, Attr] = {}
    update_policy: Mapping[str, Prop] = {}
    # The harm of deleting or replacing an object.
    loss: ClassVar[Harm] = Harm.INTERRUPTION
    holds: ClassVar[str] = "the data that it holds"  # what a plan says is lost, where a change destroys data
    generated_name_limit: ClassVar[int] = 255  # A longer name loses its middle, since its end makes it unique.
    # Takes any property and has any attribute.
    schemaless: ClassVar[bool] = False
    metadata_replaces: ClassVar[bool] = False
    takes_snapshot_policy: ClassVar[bool] = False
    # The attribute that `get_resource` gives, where that is not the id.
    referenced_by: ClassVar[str | None] = None
    secret_reference: ClassVar[bool] = False
    referenced_by_name: ClassVar[bool] = False  # `get_resource` gives its name in the template
    # Describes attributes that only the object can name. `read` gives them as a map, under the name "*".
    more_attributes: ClassVar[Attr | None] = None
    # The attribute that says what the cloud has put the object in, as it gives a port an address of some subnet.
    placed_by: ClassVar[str | None] = None
    takes_signals: ClassVar[bool] = False
    # Its signals change other resources, so they wait until no operation is running.
    signals_wait: ClassVar[bool] = False
    # The properties to which others may add entries, which only a refresh takes away.
    keeps_added: ClassVar[Collection[str]] = ()
    # Unstated values that the cloud chooses anew when another property changes, each with that property.
    chosen_with: ClassVar[Mapping[str, str]] = {}
    # How a name that a template gives finds one of these objects.
    lookup: ClassVar[NameLookup | None] = None
    # While either of these two is None, a plan lists the resources of a type with a `service` as not checked.
    quota: ClassVar[Quota | None] = None
    dependents: ClassVar[Dependents | None] = None
    # How an object that exists already gets its record.
    importer: ClassVar[ById] = ById()
    # Where agents may poll copies of its metadata, other than in calor.
    metadata_mirrors: Mirrors | None = None

    def native_props(self, props: Json) -> Json:
        """The properties as `quota` and `dependents` read them. Only a type that respells another changes them."""
        return props

    def problems(self, props: Json) -> Iterable[Invalid]:
        """What is wrong across properties, before names are looked up."""
        return ()

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        """What is wrong, given other resources. `find` gives None for what calor has never seen.

        An Invalid whose code begins with "warn-" is only a warning.
        """
        return ()

    def implies(self, props: Json) -> Iterable[tuple[Value, str, Value]]:
        """(another resource's reference, one of its `sticky` properties, the value that it gets unless stated)."""
        return ()

    def siblings(self, props: Json) -> Iterable[tuple[str, str, str | None]]:
        """(a property, a resource of the same template that it names, the type that this must have)."""
        return ()

    def outgrown(self, props: Json, data: Json, find: Callable[[Value], Peer | Unknown | None]) -> bool | None:
        """Whether an update must be a replacement, given other resources; None if that hangs on an unknown."""
        return False

    def also_needs(self, props: Json) -> Iterable[str]:
        """The services, besides `service`, that an object with these properties uses."""
        return ()

    def reachability(self, props: Json) -> Reachability:
        return Reachability.NEVER

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        """What a changed property does; None for nothing; the worst case where that hangs on an unknown.

        Raises Invalid for a change that is sure to fail.
        """
        if name.endswith(BY_HAND):
            return INTERRUPTS if "added" in old.get(name, ()) else IN_PLACE
        return self.properties[name].change

    def rewrites(self, changed: Collection[str], props: Json) -> Collection[str]:
        """The properties that an update of some of them sets, whatever their real values."""
        return changed

    def always_replaces(self, props: Json) -> bool:
        return False

    def claims(self, props: Json) -> Iterable[Claim]:
        return ()

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        """The ids of the further objects that belong to one, such as a server's own ports. No stack may import them."""
        return ()

    def may_have_let_go(self, peer: Peer) -> bool:
        """Whether an update that did not finish may have let go of one thing without taking hold of the next."""
        return True

    def places(self, placement: Value) -> Iterable[str]:
        """The ids in the `placed_by` attribute of what cannot be deleted from under the object."""
        return ()

    def offers(self, props: Json) -> Iterable[Key]:
        """With `awaits`, the order that templates leave unsaid: who awaits a key comes after all who offer it."""
        return ()

    def awaits(self, props: Json) -> Iterable[Key]:
        return ()

    def predict(self, props: Json) -> Json:
        """The attributes that are certain to have these values once the object has these properties."""
        return {}

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.name
        return None

    async def update(self, obj: Instance) -> Wait | None:
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        """Also runs for an object that was only partly made (`id` may be None), or that is already gone."""
        return None

    async def takes_along(self, obj: Instance) -> Sequence[Dependent]:
        """What the cloud would delete together with the object. Types declare that in `dependents`."""
        return await self.dependents.taken_along(obj) if self.dependents else ()

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        """Give up a lendable claim. If it is wanted back, `update` runs with its property in `changed`."""
        raise NotImplementedError

    async def suspend(self, obj: Instance) -> Wait | None:
        return None

    async def resume(self, obj: Instance) -> Wait | None:
        return None

    async def snapshot(self, obj: Instance) -> Wait | None:
        """Save the object's data, through `make`, and leave what `restore` needs in `obj.scratch["snapshot"]`."""
        return None

    def restore(self, props: Json, snapshot: Json) -> Json:
        """The properties of an object that starts from a snapshot."""
        return props

    async def delete_snapshot(self, cloud: Cloud, snapshot: Json) -> Wait | None:
        return None

    def check_signal(self, props: Json, details: Value) -> None:
        """Raise Invalid for a signal that is malformed. This runs before the signal is acknowledged."""

    def signal(self, obj: Instance, details: Value) -> str | None:
        """Take a signal, exactly once, and give the reason for its event if it has one."""
        return None

    async def drift(self, obj: Instance) -> Json:
        """The properties whose real values differ from `obj.props`, and that `update` can put back, with those values.

        None stands for no value at all. It must change nothing, not even `obj.data`.
        """
        return {}

    async def mismatches(self, obj: Instance) -> Json:
        """Like `drift`, for the properties that no update in place can put back."""
        return {}

    async def observe(self, obj: Instance) -> Health:
        return Health.READY

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        """The current values of some attributes. One that is left out is null."""
        return self.predict(obj.props)
