"""Types whose object is a nested stack. The type defines the stack's contents, and the engine applies them."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

from msgspec import Struct

from calor.template.bundle import Program
from calor.template.diagnostics import Invalid, Place, Problems, one_of
from calor.template.environment import Given
from calor.template.expressions import Constant
from calor.template.template import Definition, Template
from calor.template.values import Json, Unknown, Value, has_secret, kind_of, masked, reveal
from calor.template.versions import HOT, NEWEST
from calor.types.contract import Instance, Peer, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.schema import Harm
from calor.types.usage import NO_QUOTA


class Member(Struct, frozen=True):
    """A resource that the nested stack has now."""

    name: str
    reference: Value
    failed: bool  # also True if its last action did not finish
    created_at: float = 0
    props: Json = {}  # as stored by its last step that completed


class NestingInputs(Struct, frozen=True):
    """The arguments of `NestingType.expand`. Properties keep their `Secret` and `Unknown` values."""

    props: Json
    at: Place
    data: Json  # the `Expansion.data` that was stored last time
    members: Sequence[Member] | None  # the nested stack's current resources; None before it exists
    is_new: bool  # True until the nested stack's creation has completed
    problems: Problems
    size_limit: int
    address: Sequence[str]
    update_policy: Json
    metadata: Value
    # Finds the resource that a reference points to. Returns an Unknown if that is not known yet.
    find: Callable[[Value], Peer | Unknown | None]
    # The template at a URL, which is stored with the revision; an Unknown until it has been fetched.
    fetch: Callable[[str], Template | Unknown]
    # Parses a template from (text, whether the text is secret). Raises Invalid with the first error.
    parse: Callable[[str, bool], Template]
    region: str  # empty when planning without a cloud
    stack_id: str | Unknown  # the nested stack's id
    outer_parameters: Json  # the parent stack's parameters
    # Takes (value, count), and raises Invalid if that many copies of the value would exceed the size limits.
    foresee: Callable[[Value, int], None]
    # Returns the member name for (key, whether the key is secret). An existing member keeps its name.
    name_for: Callable[[str, bool], str]
    # Whether every word of a text appears in the submitted templates, which shows that the text is not a secret.
    is_authored: Callable[[str], bool]
    program: Program
    services: frozenset[str] | None  # the cloud's services; None when planning without a cloud
    may_roll: bool = True  # False if no rolling update may start, as when members are only inspected or scaled
    is_restore: bool = False  # True while the stack is being restored from a snapshot
    in_snapshot: Collection[str] = ()  # during a restore, the members that it had when the snapshot was taken
    old_props: Json = {}  # the `props` of the last step that completed
    may_add: bool = True  # False if a rolling update may add no members, since `--only` names just some of them


@dataclass(frozen=True)
class Expansion:
    template: Template
    parameters: dict[str, Given] = field(default_factory=dict)
    data: Json = field(default_factory=dict)
    # Set if the members depend on a value that is not known until another resource exists. `template` is then only a
    # sample, which is validated but not applied.
    waits_for: Unknown | None = None
    # The batches of a rolling update. Each starts after the previous one, its cleanup of old objects, and a pause.
    batches: Sequence[Sequence[str]] = ()
    pause_s: float = 0
    # Temporary members that keep up capacity during the batches, and are deleted after the last.
    transient: Collection[str] = ()
    leaving: Collection[str] = ()  # the members that a scaling group removes when it shrinks
    timeout_mins: int | None = None  # the nested stack's timeout; the root stack's still applies
    # Takes (data, member name), records that the member is up to date, and returns whether `data` changed.
    note_done: Callable[[Json, str], bool] | None = None


class UniformMembers(Struct, frozen=True):
    """`count` members of one type. `properties` returns a member's properties, given its index."""

    count: int
    type: str
    properties: Callable[[int], Value]


class Nested(Protocol):
    """The view of a nested stack from its parent resource."""

    @property
    def names(self) -> Sequence[str]: ...
    @property
    def arn(self) -> Value: ...
    @property
    def stack_id(self) -> Value: ...

    def reference(self, name: str) -> Value: ...
    def attribute(self, name: str, path: Sequence[Value], at: Place) -> Value: ...
    @property
    def stack_name(self) -> Value: ...
    def output(self, name: str) -> Value: ...
    def output_names(self) -> Sequence[str]: ...
    def select(self, value: Value, path: Sequence[Value], at: Place) -> Value: ...


class NestingType(ResourceType):
    loss = Harm.NONE  # The nested resources report their own harm.
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    rolls: ClassVar[bool] = False
    has_members: ClassVar[bool] = False  # whether the type implements `members_named`
    # For a group with one member for each id in a map: that map's property, and the members' property that has the id.
    # When a signal resizes a scaling group whose members are in the map, this group follows at once.
    follows: ClassVar[tuple[str, str] | None] = None
    # Attributes that `get_attr` omits when asked for all of the resource's attributes.
    need_a_path: ClassVar[Collection[str]] = ("show", "attributes")

    def expand(self, request: NestingInputs) -> Expansion:
        raise NotImplementedError

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        """The definitions of the given members, whatever the group's size.

        `types` maps their names to current types.
        """
        raise NotImplementedError

    def removed_members(self, props: Json, data: Json, names: Iterable[tuple[str, str]]) -> list[str]:
        """The names of the members that the group's `removal_policies` exclude, now or since an earlier update.

        `names` holds (id, name) for each existing member, since a policy may give either.
        """
        return []

    def foresee(self, written: Json) -> UniformMembers | None:
        """Predict a group's members, so that a stack's size can be checked before planning. None if they are uncertain.

        `written` has the properties as the template gives them: not validated, and without defaults.
        """
        return None

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        """The type or template of what it holds, and the properties or parameters for that, both unevaluated.

        `written` has the properties as the template gives them. Forms use this to see where a parameter ends up.
        """
        return []

    def roll(self, request: NestingInputs, expansion: Expansion, changing: Sequence[str]) -> Expansion:
        """Split the expansion into rolling-update batches. `changing` names the existing members that it changes."""
        return expansion

    def notes_for_members(self, props: Json, names: Sequence[str], facts: Json, now: float) -> Json:
        """In a takeover: the `data` that makes `expand` produce the members that Heat has. See `ById.read_heat`."""
        return {}

    async def prepare(self, obj: Instance, props: Json) -> Wait | None:
        """Read what `expand` needs from the cloud into `obj.data`. Runs when applying, but not when planning."""
        return None

    async def publish(self, obj: Instance, props: Json, serving: Sequence[str]) -> Wait | None:
        """Announce which of a group's members are in service, for example to its load balancer.

        Runs after members are added, and before any member is changed or removed.
        """
        return None

    def nested_reference(self, nested: Nested) -> Value:
        return nested.stack_id

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        raise NotImplementedError


def resource_path(nested: Nested, path: Sequence[Value], at: Place) -> Value:
    """`resource.NAME` is a nested resource's id, and `resource.NAME.ATTRIBUTE` one of its attributes."""
    _, name, *attribute = path[0].split(".", 2)
    if name not in nested.names:
        raise Invalid("unknown-member", f"Member '{name}' not found", hint=one_of(name, nested.names))
    rest = [*attribute, *path[1:]]
    return nested.attribute(name, rest, at) if rest else nested.reference(name)


def incomplete(attribute: str) -> Invalid:
    """The error for an attribute that needs a longer path. As in Heat, it fails the output, not the whole template."""
    hint = "follow it with the name of a member's attribute"
    return Invalid("incomplete-attribute", f"The attribute {attribute} has no value by itself", hint=hint)


def require_type(given: Value, *path: str | int) -> None:
    """Raise Invalid unless the members' type is a non-empty string. `path` locates it within the properties."""
    kind = reveal(given)
    if not (isinstance(kind, Unknown) or (isinstance(kind, str) and kind.strip())):
        fault = "is empty" if kind is None or isinstance(kind, str) else f"must be a string, not {kind_of(kind)}"
        raise Invalid("bad-resource", f"The members' type {fault}", *path, hint="name a type, or a template file")


def member(
    name: str, type: Value, at: Place, props: Value, metadata: Value = None, after: Sequence[str] = ()
) -> Definition:
    """Define a resource of a generated template. Its values are constants, and are not evaluated again."""
    kind, is_hidden = str(reveal(type)), has_secret(type)
    return Definition(name, kind, at, Constant(props), Constant(metadata), depends_on=after, hides_type=is_hidden)


def generated(members: Sequence[Definition], at: Place) -> Template:
    shown: dict[int, Value] = {}  # by `id`, since members share most of their values

    def once(value: Value, depth: int = 2) -> Value:
        if id(value) not in shown:
            is_split = depth and isinstance(value, dict)
            shown[id(value)] = {k: once(each, depth - 1) for k, each in value.items()} if is_split else masked(value)
        return shown[id(value)]

    def written(each: Definition) -> Json:
        entry: Json = {"type": each.shown_type} if each.shown_type else {}
        for key, part in (("properties", each.properties), ("metadata", each.metadata)):
            if isinstance(part, Constant) and part.constant is not None and (value := once(part.constant)):
                entry[key] = value
        if each.depends_on:
            entry["depends_on"] = list(each.depends_on)
        return entry

    data = {HOT: NEWEST.date, "resources": {each.name: written(each) for each in members}}
    return Template(at, data, resources={each.name: each for each in members})
