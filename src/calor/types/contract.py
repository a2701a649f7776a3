"""The interface of a resource type, for built-in types and plug-ins alike.

A type declares a schema and some verbs (`create`, `update`, `delete` and so on). It never sleeps, retries or writes to
the store. The engine reruns a verb from the top until it returns None: after each `Wait`, after a transient error, and
after a crash. So a verb must inspect the current state and do the next missing step.
"""

from __future__ import annotations

import enum
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, ClassVar, Protocol, TypeAlias

from calor.cloud.features import Feature
from calor.cloud.names import NameLookup
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value
from calor.types.dependents import Dependent, Dependents
from calor.types.features import FeatureUse, gated, uses_in
from calor.types.importer import ById
from calor.types.mirrors import Mirrors
from calor.types.schema import IN_PLACE, INTERRUPTS, Attr, Effect, Harm, Prop, Status
from calor.types.search import Creation
from calor.types.usage import Quota

if TYPE_CHECKING:
    from calor.cloud.client import Cloud
    from calor.runtime import Runtime

# An identifier that resources share, such as ("subnets of", network_id). Parts may be Unknown while planning.
Key: TypeAlias = tuple[Value, ...]


@dataclass(frozen=True, slots=True)
class Wait:
    """Returned by an unfinished verb. The engine reruns the verb after `seconds`, or after its own back-off.

    With 0 seconds the engine first commits `id` and `data`. Use that to store state before the next cloud request.
    """

    why: str  # a few words, such as the object's status
    seconds: float | None = None
    for_signal: bool = False  # any signal to the stack ends the wait at once
    # Completes "Waiting for ...", with no clock time in it. By default, a type with a `service` waits for the cloud,
    # with `why` as a remark, and any other type waits for `why`.
    what: str | None = None
    until: float | None = None  # when the verb will give up, if it has a timeout of its own
    # True if only a signal can finish the verb, and `seconds` is just how often it checks that one may still come.
    # While very many steps wait, the engine then checks less often, but no later than `until`.
    may_stretch: bool = False
    # With `for_signal`: only a signal for this resource counts, or for one that the verb has looked at, as by `peer`.
    only_related: bool = False


class Failure(Exception):
    """The step cannot succeed. The message becomes the resource's status reason."""

    without_times: str | None = None  # If the message has clock times in it: the same without them, for `calor why`.


class GuestFailure(Failure):
    """The message quotes what a guest `said`, which may repeat any secret of the stack."""

    def __init__(self, message: str, said: Value) -> None:
        super().__init__(message)
        self.said = said


class ScriptFailed(GuestFailure):
    """A script in a guest reported a failure. `calor why` shows its exit code, if it gave one."""

    def __init__(self, message: str, said: Value, exit_code: int | None) -> None:
        super().__init__(message, said)
        self.exit_code = exit_code


class BlockedBy(Failure):
    """The step cannot go on while another object exists, as a volume cannot leave a server that is in ERROR.

    If the operation deletes that object anyway, the engine does so now and runs the verb again. Otherwise it fails.
    """

    def __init__(self, id: str, message: str) -> None:
        super().__init__(message)
        self.id = id


class ClaimsInTheWay(Failure):
    """The step cannot go on while others hold these claims, as a subnet cannot leave a router that has routes via it.

    If every holder gives its claim up in this operation, the engine has them release the claims now and runs the verb
    again. The claims whose keys are in `briefly` are in the way only for a while, so a holder that keeps one may also
    release it, and take it back in its own step; see `rests_on`. Otherwise the step fails.
    """

    def __init__(self, message: str, claims: Sequence[Claim], briefly: Collection[Key] = ()) -> None:
        super().__init__(message)
        self.claims, self.briefly = claims, briefly


class Health(enum.Enum):
    READY = "ready"
    BUSY = "busy"
    BROKEN = "broken"
    GONE = "gone"


@dataclass(frozen=True, slots=True)
class Claim:
    """Something that two objects cannot have at once, such as a fixed IP address.

    The object that has it is its *holder*. The engine frees it before another object asks the cloud for it.
    """

    key: Key
    property: str
    what: str  # shown in the plan, such as "address 10.0.0.5"
    # How to free the claim for another object. If True, the engine calls the holder's `release`. If False, it deletes
    # the holder first. If an in-place update can drop the claim, use True, because that holder must stay in the stack.
    lendable: bool = True
    # For a holder that is deleted first: True if it cannot be deleted while other objects use it.
    must_be_unused: bool = False
    # For a claim on a range, such as IP addresses: the first and last number. Only overlapping ranges clash.
    span: tuple[int, int] | None = None

    def clashes(self, other: Claim) -> bool:
        if self.span and other.span and (self.span[1] < other.span[0] or other.span[1] < self.span[0]):
            return False
        return self.key == other.key


@dataclass(frozen=True, slots=True)
class Peer:
    """A read-only view of another resource. While planning, values may be unknown and `data` is as last stored."""

    implementation: str
    name: str
    props: Json  # secret values are still wrapped in `Secret`
    metadata: Value
    data: Json
    id: str | None = None
    record_id: str | None = None
    updated_at: float = 0  # when its status last changed
    attributes: Json = field(default_factory=dict)  # the stored attributes, if the resource exists


@dataclass(frozen=True, slots=True)
class GuestEndpoint:
    """The address and identifiers needed to build the URLs and credentials that guests (servers' agents) use."""

    base_url: str | None  # None if calor is not listening for guests
    project_id: str
    region: str
    stack_id: str
    stack_name: str
    record_id: str
    # True if no guest will ever signal, as on the sandbox. The type then simulates the signal and reports doing so.
    is_unattended: bool = False
    root_id: str = ""


@dataclass(frozen=True, slots=True)
class ComparedRules:
    """A group's firewall rules in the cloud, beside its properties. Each rule has the fields of a Neutron rule."""

    name: str  # the name under which `drift` reports them; see `differences.entries`
    added: Sequence[tuple[str, Json]]  # in the cloud and not declared; each with its entry in `drift`
    removed: Sequence[tuple[str, Json]]
    kept: Sequence[Value]  # The others in the cloud. One that may repeat a hidden value is a `Secret`.


class Reachability(enum.IntEnum):
    """How long guests must be able to reach calor."""

    NEVER = 0
    DURING_OPERATIONS = 1
    ALWAYS = 2


class Instance(Protocol):
    """One object, as a verb sees it. Changes to `id` and `data` are stored when the verb returns or raises."""

    id: str | None
    data: Json  # the type's stored state (its "notes") for the object's lifetime; declared with `notes.data_as`
    scratch: Json  # like `data`, but kept only for the current action
    # Set by a software deployment. Its `data["deployment"]` then appears in that server's metadata.
    server_id: str | None

    @property
    def name(self) -> str:
        """A unique physical name: stack-resource-suffix."""

    @property
    def logical_name(self) -> str: ...

    @property
    def props(self) -> Json:
        """The validated properties, with defaults, current property names, and ids for names. Unset ones are absent."""

    @property
    def old(self) -> Json:
        """In `update`: the properties of the last action that completed."""

    @property
    def changed(self) -> Collection[str]:
        """In `update`: the names of the properties to apply.

        Besides those changed in the template, it has any that an interrupted update or a `release` may have altered.
        """

    @property
    def metadata(self) -> Json:
        """The resource's own `metadata` section."""

    @property
    def spared(self) -> Collection[Key]:
        """In `delete`: the keys of this object's claims that another object is about to take.

        What they name must survive, such as a volume that passes from a server to its replacement. In `release`, this
        is empty unless the plan also deletes this object.
        """

    @property
    def deletion_policy(self) -> str: ...

    @property
    def elapsed_s(self) -> float:
        """Seconds since this action began."""

    @property
    def deadline(self) -> float | None:
        """When the operation that this action belongs to times out."""

    @property
    def stack_owner(self) -> str:
        """The name of the user who created the root stack."""

    @property
    def cloud(self) -> Cloud: ...

    @property
    def runtime(self) -> Runtime: ...

    @property
    def made(self) -> Mapping[str, str]:
        """Maps each key given to `make` to the id of the object that it created.

        If a create reply was lost, the engine looks for that object before it calls `update` or `delete`.
        """

    async def make(self, key: str, creation: Callable[[str], Creation]) -> str:
        """Create a cloud object exactly once and return its id. `creation` receives a token to put in the request.

        Types must create every object this way. The key SELF also sets `id`.
        """

    def asks_about(self, *names: str) -> bool:
        """In `drift`: whether the caller needs any of these properties. If not, the type can skip reading them."""

    def ignores(self, name: str, key: str | None = None) -> bool:
        """Whether `calor:ignore` leaves a property, or a key in it, to someone else. Never so in `create`."""

    def is_foreign(self, name: str, key: str) -> bool:
        """In `update`: whether an entry of one of `shared_properties` is someone else's, and so must stay."""

    def forget(self, key: str) -> None:
        """Remove a key from `made`, so that `make` can create a new object under it."""

    @property
    def guest_endpoint(self) -> GuestEndpoint: ...

    def note(self, text: str) -> None:
        """Add an event to the stack's event list."""

    def note_wait(self, wait: Wait | str) -> None:
        """Add an event that says what the step waits for."""

    def peer(self, reference: str) -> Peer | None:
        """Find a resource of this root stack by its id, or by the value that `get_resource` returns for it."""

    def resource(self, *path: str) -> Peer | None:
        """Find a resource of the same stack by name. Further names descend into its nested stack."""

    async def foreign(self, id: str) -> Peer | None:
        """Like `peer`, but in any stack of the project."""

    async def is_held(self, id: str) -> bool:
        """Whether any stack of the project owns or has retained the object with this id."""

    def readers(self, peer: Peer) -> list[Peer]:
        """The existing resources that depend on `peer`, directly or not, and all resources nested in them."""

    def tell(self, peer: Peer, data: Json) -> None:
        """Update the `data` of another resource in this root stack."""

    def amend(self, group: Peer, data: Json) -> None:
        """In `signal`: update a group's `data`, and have the engine update its nested stack to match."""

    async def mirror(self, record_id: str) -> None:
        """Commit all changes so far, then refresh the copies of a server's metadata that its agent polls in Swift."""

    async def software_config(self, id: str) -> Json | None:
        """The software config of this project that has the id, if there is one."""


SELF = "self"
# The suffix of `drift` keys that list manually added or removed entries. See `differences.entries`.
BY_HAND = " by hand"


class ResourceType:
    """The base class of resource types.

    Methods that take plain properties also run while planning, when any value, at any depth, may be an `Unknown`.
    """

    name: ClassVar[str]
    # its service type in Keystone's catalogue; None if its objects exist only in calor
    service: ClassVar[str | None] = None
    # The microversion or Neutron extension without which a cloud has no such objects. See also `Prop.needs`.
    needs_feature: ClassVar[Feature | None] = None
    status: ClassVar[Status] = "SUPPORTED"
    properties: Mapping[str, Prop] = {}
    attributes: Mapping[str, Attr] = {}
    update_policy: Mapping[str, Prop] = {}
    # The harm of deleting or replacing an object.
    loss: ClassVar[Harm] = Harm.INTERRUPTION
    holds: ClassVar[str] = "the data that it holds"  # how a plan describes the data that a change destroys
    generated_name_limit: ClassVar[int] = 255  # Longer names are cut in the middle, to keep the unique suffix.
    # If True, the type accepts any property and any attribute name.
    schemaless: ClassVar[bool] = False
    metadata_replaces: ClassVar[bool] = False
    takes_snapshot_policy: ClassVar[bool] = False
    # The attribute that `get_resource` gives, if that is not the id.
    referenced_by: ClassVar[str | None] = None
    secret_reference: ClassVar[bool] = False
    referenced_by_name: ClassVar[bool] = False  # If True, `get_resource` returns the resource's name in the template.
    is_part: ClassVar[bool] = False  # It completes the object that it names, as a subnet does a network.
    # The schema of attributes whose names are known only at run time. `read` returns them as a map under "*".
    more_attributes: ClassVar[Attr | None] = None
    # The attribute that shows where the cloud placed the object, such as a port's addresses and their subnets.
    placed_by: ClassVar[str | None] = None
    takes_signals: ClassVar[bool] = False
    # If True, signals are held until no operation is running, because they change other resources.
    signals_wait: ClassVar[bool] = False
    # Properties, such as a security group's `rules`, in which an update keeps entries that someone added manually. Only
    # an update with `--refresh` removes those.
    keeps_added: ClassVar[Collection[str]] = ()
    # Maps and lists of labels that other tools add to, such as `metadata` and `tags`. `drift` gives their whole real
    # value, and `update` keeps what others added; see `differences.with_foreign`.
    shared_properties: ClassVar[Collection[str]] = ()
    # If True, the cloud deletes an object that others still use, as it does a server with volumes attached.
    deletes_in_use: ClassVar[bool] = False
    # Maps a property that the cloud fills in when unset to the property whose change makes it choose again. For
    # example, a floating IP gets a new `fixed_ip_address` when its `port_id` changes.
    chosen_with: ClassVar[Mapping[str, str]] = {}
    # How to resolve a name in a template to the id of an object of this type.
    lookup: ClassVar[NameLookup | None] = None
    # If a type has a `service` and leaves either of these None, plans list its resources as not checked.
    quota: ClassVar[Quota | None] = None
    dependents: ClassVar[Dependents | None] = None
    # How to import or adopt an existing object.
    importer: ClassVar[ById] = ById()
    # Maintains copies of the resource's metadata for agents that poll outside calor, such as in Swift.
    metadata_mirrors: Mirrors | None = None

    def native_props(self, props: Json) -> Json:
        """The properties for `quota` and `dependents` to read. Only an `AliasType` translates them."""
        return props

    def problems(self, props: Json) -> Iterable[Invalid]:
        """Validate combinations of properties. Runs before names are resolved to ids."""
        return ()

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        """Validate the properties against other resources. `find` returns None for an object that calor does not know.

        An Invalid whose code begins with "warn-" is only a warning.
        """
        return ()

    def implies(self, props: Json) -> Iterable[tuple[Value, str, Value]]:
        """Defaults that this resource gives to others, as a deployment sets its server's user data format.

        Each is (resource reference, property, value). The property must be declared `sticky`.
        """
        return ()

    def siblings(self, props: Json) -> Iterable[tuple[str, str, str | None]]:
        """Resources of the same template that properties name, each as (property, resource name, required type)."""
        return ()

    def outgrown(self, props: Json, data: Json, find: Callable[[Value], Peer | Unknown | None]) -> bool | None:
        """Whether an update must be a replacement for a reason that the schema cannot state. None if not yet known.

        For example, a deployment is replaced when an input changes that its config marks `replace_on_change`.
        """
        return False

    def also_needs(self, props: Json) -> Iterable[str]:
        """The services, besides `service`, that an object with these properties uses."""
        return ()

    def features_used(self, props: Json) -> Iterable[FeatureUse]:
        """The microversions and extensions that these properties need. Extend this for what a schema cannot state."""
        if self.needs_feature:
            yield self.needs_feature, ()
        yield from uses_in(props, self._gated_properties)

    @cached_property
    def _gated_properties(self) -> Mapping[str, Prop]:
        return gated(self.properties)

    def reachability(self, props: Json) -> Reachability:
        return Reachability.NEVER

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        """The effect of changing a property: None if there is none, and the worst case if it depends on an unknown.

        Raises Invalid for a change that is sure to fail.
        """
        if name.endswith(BY_HAND):
            return INTERRUPTS if "added" in old.get(name, ()) else IN_PLACE
        return self.properties[name].change

    def rewrites(self, changed: Collection[str], props: Json) -> Collection[str]:
        """The properties that an update of `changed` writes, and whose manual changes it would therefore overwrite."""
        return changed

    def drift_names(self, name: str) -> Collection[str]:
        """The names under which `drift` reports on a property."""
        return [name]

    def why_irreplaceable(self, old: Json, new: Json) -> Invalid | None:
        """The error for `--replace`, if an object with these properties can never be made a second time."""
        return None

    def always_replaces(self, props: Json) -> bool:
        return False

    def claims(self, props: Json) -> Iterable[Claim]:
        return ()

    def rests_on(self, props: Json) -> Iterable[Key]:
        """The keys of other objects' claims whose handover may need this object to release its own for a while."""
        return ()

    def parts(self, peer: Peer, made: Mapping[str, str]) -> Iterable[str]:
        """The ids of helper objects that belong to a resource, such as a server's ports. No stack may import them."""
        return ()

    def may_have_let_go(self, peer: Peer) -> bool:
        """For a link, such as a volume attachment: whether its unfinished update may have left it detached.

        If so, calor warns the user that the resource may be down.
        """
        return True

    def places(self, placement: Value) -> Iterable[str]:
        """The ids in the `placed_by` attribute that cannot be deleted while this object exists."""
        return ()

    def offers(self, props: Json) -> Iterable[Key]:
        """Keys for implicit ordering: a resource that `awaits` a key runs after every resource that offers it."""
        return ()

    def awaits(self, props: Json) -> Iterable[Key]:
        return ()

    def security_rules(self, props: Json) -> Iterable[tuple[tuple[str | int, ...], Value]]:
        """The firewall rules that these properties state, for plans and policies.

        Each comes with its path in the properties, and is a map with the fields of a Neutron rule, or an `Unknown`.
        """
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
        """Delete the object.

        Must also handle one that was only partly created (`id` may be None), or is already gone.
        """
        return None

    async def takes_along(self, obj: Instance) -> Sequence[Dependent]:
        """What the cloud would delete together with the object. Types declare that in `dependents`."""
        return await self.dependents.taken_along(obj) if self.dependents else ()

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        """Give up a claim, such as a fixed IP address, so that another object can take it.

        If this object needs the claim back, the engine calls `update` with `claim.property` in `obj.changed`.
        """
        raise NotImplementedError

    async def suspend(self, obj: Instance) -> Wait | None:
        return None

    async def resume(self, obj: Instance) -> Wait | None:
        return None

    async def snapshot(self, obj: Instance) -> Wait | None:
        """Back up the object's data with `make`, and put what `restore` needs in `obj.scratch["snapshot"]`."""
        return None

    def restore(self, props: Json, snapshot: Json) -> Json:
        """The properties of an object that starts from a snapshot."""
        return props

    async def delete_snapshot(self, cloud: Cloud, snapshot: Json) -> Wait | None:
        return None

    def check_signal(self, props: Json, details: Value) -> None:
        """Raise Invalid for a signal that is malformed. This runs before the signal is acknowledged."""

    def signal(self, obj: Instance, details: Value) -> str | None:
        """Handle a signal, which is delivered exactly once. Return the status reason for its event, if any."""
        return None

    async def drift(self, obj: Instance) -> Json:
        """The actual values of properties that differ from `obj.props` and that `update` can restore.

        None means that the property is unset in the cloud. This method must change nothing, not even `obj.data`.
        """
        return {}

    async def mismatches(self, obj: Instance) -> Json:
        """Like `drift`, for properties that only a replacement can restore."""
        return {}

    async def compare_rules(self, obj: Instance) -> ComparedRules | None:
        """For a type whose `drift` reports firewall rules as entries: those rules, field by field."""
        return None

    async def observe(self, obj: Instance) -> Health:
        return Health.READY

    async def is_hidden_from_login(self, obj: Instance) -> bool:
        """After `observe` found nothing, or got HTTP 403: whether that is because only another user sees the object.

        If so, the object is not compared, and is not taken for gone.
        """
        return False

    async def read_addresses(self, obj: Instance) -> Sequence[tuple[str, str]]:
        """What people connect to, each as (label, address). By default, the attributes that declare `address`."""
        labels = {name: attr.address for name, attr in self.attributes.items() if attr.address}
        values = await self.read(obj, list(labels)) if labels else {}
        return [(label, str(values[name])) for name, label in labels.items() if values.get(name)]

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        """The current values of some attributes. One that is left out is null."""
        return self.predict(obj.props)
