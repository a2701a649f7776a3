"""A resource's declared values: evaluated, checked, and with ids for names."""

from __future__ import annotations

from collections.abc import Mapping

from msgspec import Struct, structs

from calor.cloud.names import Lookup, is_uuid
from calor.model import Address, Override, Pin, Record
from calor.plan.annotations import UNMARKED, Marks, read_marks, unmarked
from calor.plan.context import PlanContext
from calor.plan.facts import Named, Unanswerable
from calor.plan.pins import pin_at
from calor.plan.scope import Node, Scope
from calor.template.diagnostics import Invalid, Place, did_you_mean, one_of, reworded
from calor.template.expressions import Expression
from calor.template.redaction import redact
from calor.template.values import (
    BROKEN,
    MASK,
    Json,
    Secret,
    Unknown,
    Value,
    conceal,
    has_secret,
    hidden_keys,
    is_known,
    kind_of,
    leaves,
    masked,
    opened,
    reveal,
    secret_texts,
)
from calor.types.contract import Peer, ResourceType
from calor.types.nesting import NestingType
from calor.types.properties import Path, conform, map_names
from calor.types.template_type import TemplateType

_NO_NAMES: frozenset[str] = frozenset()  # Shared, since each empty set takes 216 bytes.


class Desired(Struct, frozen=True):
    address: Address
    declared_type: str
    type: ResourceType
    at: Place
    properties_at: Place
    props: Json
    metadata: Json | Unknown
    update_policy: Json
    deletion_policy: str | Unknown = "Delete"
    external_id: str | Unknown | None = None
    description: str = ""
    names: dict[str, str] = {}  # maps "kind name" to the id that the name resolved to
    local_names: tuple[Named, ...] = ()  # the names that refer to objects which this stack creates
    # The `sticky` properties that the template leaves out. Such a property keeps the object's existing value, instead
    # of returning to a default.
    unstated: tuple[str, ...] = ()
    hooks: tuple[str, ...] = ()
    hides_id: bool = False
    marks: Marks = UNMARKED
    stated: frozenset[str] = _NO_NAMES  # the properties that the template sets; empty if the type has no cloud service
    overrides: dict[str, Override] = {}  # the properties whose values come from a restore, an import or a rollback
    restoration_id: str | None = None  # set if the object is to start from a snapshot
    pin: Pin | None = None  # In a rollback: where the values come from, if not the template. They have ids for names.

    def as_peer(self, record: Record | None) -> Peer:
        ids = (record.physical_id, record.id) if record else (None, None)
        return Peer(
            self.type.name, self.address[-1], self.props, self.metadata, record.notes.data if record else {}, *ids
        )

    @property
    def is_known(self) -> bool:
        parts = [self.props, self.metadata, self.update_policy, self.deletion_policy, self.external_id]
        return is_known([*parts, *(each.stated for each in self.overrides.values())])

    def report(self, error: Invalid, context: PlanContext) -> None:
        """Report an error from the resource's type, masking any secrets: types work on the plain values."""
        keys = set(error.path[1:]).intersection(hidden_keys(self.props))
        secrets, path = [*secret_texts(self.props), *map(str, keys)], error.path[:1] if keys else error.path
        hint = reworded(error.whole_hint, lambda text: redact(text, secrets))
        safe = Invalid(error.code, redact(error.message, secrets), *path, hint=hint)
        if error.code.startswith("warn-"):
            at = Place(self.at.source, (*self.properties_at.path, *path))
            context.problems.warn(error.code.removeprefix("warn-"), safe.message, at, hint)
        else:
            context.problems.invalid(safe, self.properties_at)


def declare(scope: Scope, node: Node) -> Desired | None:
    """Evaluate and check a resource's definition.

    Returns None if its type is invalid, after checking its expressions.
    """
    definition, found, problems = node.definition, node.type, scope.problems
    keyword = scope.template.version.keyword

    def a_map(expression: Expression, word: str) -> Value:
        reads, value = scope.context.live_reads, expression.value(scope)
        if scope.context.live_reads > reads and (word == "metadata" or isinstance(found, NestingType)):
            scope.context.has_live_metadata = True
        if is_given := bool(value.value if isinstance(value, Secret) else value):
            value = scope.kept((word, definition.name), value, definition.at / keyword(word))
        value = opened(scope.as_given(value)) if is_given else {}
        if isinstance(value, dict | Unknown):
            return value
        problems.error(
            "wrong-type", f'"{keyword(word)}" must be a map, not {kind_of(value)}', definition.at / keyword(word)
        )
        return BROKEN

    external_id = _external_id(scope, node) if found else None
    given: Value = {}
    # As in Heat, the properties of a stub or an external resource are never evaluated. A check still looks at them,
    # since a mistake there matters once the resource is a real one.
    if not (external_id or (found and found.schemaless)):
        given = a_map(definition.properties, "properties")
    elif scope.context.inputs.is_check:
        with scope.context.capturing() as unread:
            definition.properties.value(scope)
        problems.extend(each if each.code == "limit" else each.as_warning() for each in unread if each not in problems)
    metadata = a_map(definition.metadata, "metadata")
    policy = a_map(definition.update_policy, "update_policy")
    if definition.description:
        scope.kept(("description", definition.name), definition.description, definition.at)
    if found is None:
        return None
    at = definition.properties_at or definition.at / keyword("properties")
    described = found.properties.get("description")
    if definition.description and described and not described.change.replaces and isinstance(given, dict):
        # As in Heat, a resource's own `description` key is the default for its `description` property.
        given = {"description": scope.as_given(definition.description), **given}
    props = {} if found.schemaless or external_id else conform(given, found.properties, at, problems)
    if found.update_policy:
        policy = conform(policy, found.update_policy, definition.at / keyword("update_policy"), problems)
    elif policy and found.name != "template" and not found.schemaless:
        message = f"{definition.shown_type} has no {keyword('update_policy')} that calor can honour"
        report = problems.error if isinstance(found, NestingType) else problems.warn
        report("unused-policy", message, definition.at.key(keyword("update_policy")))
    stated = given if isinstance(given, dict) else props
    name_as_id = props.get("name") if found.referenced_by == "name" else None
    marks = read_marks(metadata, found, scope, definition.at / keyword("metadata")) if metadata else UNMARKED
    if scope.deletes_first and marks.deletes_first is None:
        marks = structs.replace(marks, deletes_first=True)
    desired = Desired(
        (*scope.path, definition.name),
        definition.shown_type,
        found,
        definition.at,
        at,
        props,
        unmarked(metadata),
        policy,
        _deletion_policy(scope, node, found),
        external_id,
        definition.description and masked(scope.as_given(definition.description)),
        unstated=tuple(name for name, prop in found.properties.items() if prop.sticky and stated.get(name) is None),
        hooks=tuple(sorted(scope.registry.marks(definition.name, "hooks"))) if scope.registry.resources else (),
        hides_id=has_secret(scope.as_given(definition.external_id.value(scope)) if external_id else name_as_id),
        marks=marks,
        stated=_stated(stated, found) if found.service else _NO_NAMES,
    )
    if not external_id and found.__class__.problems is not ResourceType.problems:
        for error in found.problems(reveal(props)):
            desired.report(error, scope.context)
    pin = pin_at(scope, definition.name) if scope.context.rolls_back else None
    return _pinned(desired, pin, scope.context) if pin else desired


def _pinned(desired: Desired, pin: Pin, context: PlanContext) -> Desired:
    props = pin.properties
    known = {name: value for name, value in desired.props.items() if is_known(value)}
    if pin.is_left_in_part:  # What was reached inside it has the newer values, and the rest has pins of its own.
        props = {name: value for name, value in props.items() if name in desired.props} | known
    elif isinstance(desired.type, TemplateType):  # Its template is the newer one, which may have more parameters.
        props = known | props
    if not pin.is_nested and not all(id in context.state.records for id in pin.needs):
        # An object that it used has been deleted for good, so it follows the one that takes its place.
        props = props | {
            name: each for name, each in desired.props.items() if _is_dangling(props.get(name), each, context)
        }
    return structs.replace(
        desired,
        declared_type=pin.type,
        type=desired.type if pin.is_nested else context.catalog.get(pin.implementation, desired.type),
        props=props,
        metadata=pin.metadata,
        update_policy=pin.update_policy,
        deletion_policy=pin.deletion_policy,
        external_id=pin.external_id,
        names=pin.names,
        unstated=(),
        marks=structs.replace(desired.marks, ignored=tuple(map(tuple, pin.ignored))),
        overrides=pin.overrides,
        pin=pin,
    )


def _is_dangling(pinned: Value, stated: Value, context: PlanContext) -> bool:
    """Whether a pinned value has an id that is not the stack's, where the template gives one that is."""
    old, new = leaves(reveal(pinned)), leaves(reveal(stated))
    has_other = any(isinstance(each, str) and is_uuid(each) and each not in context.own_ids for each in old)
    return has_other and any(isinstance(each, Unknown) or each in context.own_ids for each in new)


def _stated(given: Json, found: ResourceType) -> frozenset[str]:
    names = (name for name, value in given.items() if value is not None and name in found.properties)
    return frozenset(found.properties[name].renamed_to or name for name in names)


def with_sticky(desired: Desired, record: Record | None, context: PlanContext) -> Desired:
    """`desired` with its unstated properties taken from the record, or else from what other resources imply."""
    if not desired.unstated:
        return desired
    known = dict(record.spec.properties) if record else {}
    if record is None:
        for depth in range(len(desired.address)):
            known |= context.facts.implied.get(desired.address[: depth + 1], {})
    return structs.replace(
        desired, props=desired.props | {name: known[name] for name in desired.unstated if name in known}
    )


def _deletion_policy(scope: Scope, node: Node, found: ResourceType) -> str | Unknown:
    policy = reveal(node.definition.deletion_policy.value(scope))
    if policy is None or isinstance(policy, Unknown):
        return policy or "Delete"
    version = scope.template.version
    at = node.definition.at / version.keyword("deletion_policy")
    if not isinstance(policy, str) or policy not in version.deletion_policies:
        scope.problems.error("bad-policy", "Invalid deletion policy", at, one_of(policy, version.deletion_policies))
        return BROKEN
    if policy.title() == "Snapshot" and not found.takes_snapshot_policy:
        kind = node.definition.shown_type
        scope.problems.error("bad-policy", f'"Snapshot" deletion policy not supported by {kind}', at)
    return policy.title()


def _external_id(scope: Scope, node: Node) -> str | Unknown | None:
    id, at = reveal(node.definition.external_id.value(scope)), node.definition.at / "external_id"
    if id is None or id == "":
        return None
    if not isinstance(id, str | Unknown):
        scope.problems.error("wrong-type", f"external_id must be a string, not {kind_of(id)}", at)
    elif isinstance(node.type, NestingType):
        scope.problems.error("bad-external", "A nested stack or group cannot be external", at)
    elif node.definition.depends_on:
        scope.problems.error("bad-external", "An external resource cannot depend on others", at, "remove `depends_on`")
    else:
        return id
    return BROKEN


def resolved(desired: Desired, pinned: Mapping[str, str], context: PlanContext) -> Desired:
    """`desired` with ids in place of names. A name that is in `pinned` keeps that id, and is not looked up."""
    if desired.type.service is None or desired.pin:
        return desired
    names: dict[str, str] = {}
    local: list[Named] = []

    def resolve(kind: str, given: Value, path: Path) -> Value:
        question = Named(kind, str(reveal(given)))
        at = Place(desired.at.source, (*desired.properties_at.path, *path))
        pin = pinned.get(key := f"{kind} {question.name}")
        if question.name in context.own_ids:
            return given
        if question in context.facts.local_names and (pin is None or pin in context.own_ids or pin == question.name):
            local.append(question)
            id = (
                context.named.get(question) or pin or Unknown(f"the {context.catalog.noun(kind)} that this stack makes")
            )
        elif pin:
            id = pin
            _warn_if_moved(question, pin, given, at, context)
        else:
            id = find(question, given, at, context)
        if isinstance(id, str):
            names[key] = id
        return conceal(id) if isinstance(given, Secret) else id

    props = map_names(desired.props, desired.type.properties, resolve)
    return structs.replace(desired, props=props, names=names, local_names=tuple(local))


def find(question: Named, given: Value, at: Place, context: PlanContext, prefix: str = "") -> str | Unknown:
    """The id that the cloud has for a name."""
    answer, label = context.ask(question), context.catalog.noun(question.kind)
    shown = MASK if isinstance(given, Secret) else question.name
    if answer is None:
        return Unknown(f"the {label.lower()} named {shown}")
    lookup, hint = answer.value, ""
    if isinstance(lookup, Unanswerable):
        cause = redact(lookup.reason, secret_texts(given))
    elif len(lookup.ids) == 1:
        return str(lookup.ids[0])
    elif lookup.ids:
        cause, hint = f"There are {len(lookup.ids)} of that name.", f"use an id: {', '.join(lookup.ids[:5])}"
    else:
        cause = f"The {label} ({shown}) could not be found."
        hint = "" if shown == MASK else did_you_mean(shown, lookup.others) or one_of("", lookup.others)
    context.problems.error("unknown-name", f"{prefix}Error validating value '{shown}': {cause}", at, hint)
    return BROKEN


def _warn_if_moved(question: Named, pin: str, given: Value, at: Place, context: PlanContext) -> None:
    if question.kind != "glance.image" or question.name == pin or isinstance(given, Secret):
        return
    answer = context.ask(question)
    if answer and isinstance(answer.value, Lookup) and answer.value.ids and pin not in answer.value.ids:
        message = f'The name "{question.name}" now means another image; this resource keeps {pin}'
        context.problems.warn("moved-name", message, at, f"to use the new image, give its id: {answer.value.ids[0]}")
