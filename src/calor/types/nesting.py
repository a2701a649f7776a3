"""Types whose object is a nested stack. They say what the stack holds, and the engine does it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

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


@dataclass(frozen=True, slots=True)
class Member:
    """A resource that the nested stack has now."""

    name: str
    reference: Value
    failed: bool  # or unfinished
    created_at: float = 0


@dataclass(frozen=True)
class NestingInputs:
    """Properties keep their secret and unknown leaves, since they go on into the nested stack."""

    props: Json
    at: Place
    data: Json  # what the last expansion asked to remember
    members: Sequence[Member] | None  # None before the stack exists
    is_new: bool  # until its first creation has completed
    problems: Problems
    size_limit: int
    address: Sequence[str]
    update_policy: Json
    metadata: Value
    # The resource that a reference stands for; an Unknown if that cannot be told yet.
    find: Callable[[Value], Peer | Unknown | None]
    # The template at a URL, which is stored with the revision; an Unknown until it has been fetched.
    fetch: Callable[[str], Template | Unknown]
    # A template given as text, and whether that is hidden. Raises Invalid, with the first of its errors.
    parse: Callable[[str, bool], Template]
    region: str  # empty without a cloud
    stack_id: str | Unknown  # of the nested stack
    outer_parameters: Json  # of the stack that holds it
    # Raises Invalid unless there is room for so many copies of a value.
    foresee: Callable[[Value, int], None]
    # The name of the member for a key, given whether that is hidden. A member is never renamed.
    name_for: Callable[[str, bool], str]
    # Whether every word of a text is in the templates as they were sent.
    is_authored: Callable[[str], bool]
    program: Program
    services: frozenset[str] | None  # None without a cloud
    may_roll: bool = True  # False where the members are only looked at, or scaled


@dataclass(frozen=True)
class Expansion:
    template: Template
    parameters: dict[str, Given] = field(default_factory=dict)
    data: Json = field(default_factory=dict)
    # Set where the shape hangs on an unknown. The template is then a sample, which is only checked.
    waits_for: Unknown | None = None
    # Members that go in turns. A batch starts after the one before, the deletion of its old objects, and a pause.
    batches: Sequence[Sequence[str]] = ()
    pause_s: float = 0
    # Members that only stand in during the batches, and go after the last.
    transient: Collection[str] = ()
    leaving: Collection[str] = ()  # the members that a scaling group drops to come down to its size
    timeout_mins: int | None = None  # a limit of its own, within the root stack's
    # Notes in `data` that a member is now as the template says, and tells whether that changed anything.
    note_done: Callable[[Json, str], bool] | None = None


@dataclass(frozen=True, slots=True)
class Alike:
    """Members of one type, with the properties of each by its index."""

    count: int
    type: str
    properties: Callable[[int], Value]


class Nested(Protocol):
    """A nested stack, as the resource that holds it reads it."""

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
    loss = Harm.NONE  # Each resource inside tells its own.
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    rolls: ClassVar[bool] = False
    has_members: ClassVar[bool] = False  # whether it has `members_named`
    # The attributes that `get_attr` of the whole resource leaves out.
    need_a_path: ClassVar[Collection[str]] = ("show", "attributes")

    def expand(self, request: NestingInputs) -> Expansion:
        raise NotImplementedError

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        """What some members would be, whatever the size. `types` has the type that each has now, by its name."""
        raise NotImplementedError

    def removed_members(self, props: Json, data: Json, names: Iterable[tuple[str, str]]) -> list[str]:
        """The names that it will skip once it has these properties. `names` pairs each member's id with its name."""
        return []

    def foresee(self, written: Json) -> Alike | None:
        """The members that properties are sure to give. These are as written: unchecked, and without defaults."""
        return None

    def roll(self, request: NestingInputs, expansion: Expansion, changing: Sequence[str]) -> Expansion:
        """The expansion again, in batches, now that it is known which existing members it would change."""
        return expansion

    def notes_for_members(self, props: Json, names: Sequence[str], facts: Json, now: float) -> Json:
        """In a takeover: the notes with which `expand` gives the members that Heat has. See `ById.read_heat`."""
        return {}

    async def prepare(self, obj: Instance, props: Json) -> Wait | None:
        """Before the stack is expanded: put what that needs from the cloud in `obj.data`. A plan runs without it."""
        return None

    async def publish(self, obj: Instance, props: Json, serving: Sequence[str]) -> Wait | None:
        """Tell others the references of the members in service: after some join, and before some change or leave."""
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
    """The attribute exists, so as in Heat this spoils an output that reads it, and does not refuse the template."""
    hint = "follow it with the name of a member's attribute"
    return Invalid("incomplete-attribute", f"The attribute {attribute} has no value by itself", hint=hint)


def require_type(given: Value, *path: str | int) -> None:
    """Refuse a members' type that is not a name at all. `path` leads to it from the properties."""
    kind = reveal(given)
    if not (isinstance(kind, Unknown) or (isinstance(kind, str) and kind.strip())):
        fault = "is empty" if kind is None or isinstance(kind, str) else f"must be a string, not {kind_of(kind)}"
        raise Invalid("bad-resource", f"The members' type {fault}", *path, hint="name a type, or a template file")


def member(
    name: str, type: Value, at: Place, props: Value, metadata: Value = None, after: Sequence[str] = ()
) -> Definition:
    """A generated resource. Its values are final: nothing in them is a function."""
    kind, is_hidden = str(reveal(type)), has_secret(type)
    return Definition(name, kind, at, Constant(props), Constant(metadata), depends_on=after, hides_type=is_hidden)


def generated(members: Sequence[Definition], at: Place) -> Template:
    def written(each: Definition) -> Json:
        sections = {"properties": each.properties, "metadata": each.metadata}
        values = {key: masked(part.constant) for key, part in sections.items() if isinstance(part, Constant)}
        entries = {"type": each.shown_type, **values, "depends_on": list(each.depends_on)}
        return {key: value for key, value in entries.items() if value}

    data = {HOT: NEWEST.date, "resources": {each.name: written(each) for each in members}}
    return Template(at, data, resources={each.name: each for each in members})
