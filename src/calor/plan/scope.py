"""A template with its parameters bound: the root stack, or one that is nested in it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from msgspec import Struct, structs

from calor.model import Address, Stack, format_address, stack_arn
from calor.plan.context import PlanContext
from calor.plan.facts import Unanswerable, Zones
from calor.plan.graph import ordered
from calor.plan.harm import loss_of
from calor.template.bundle import Program
from calor.template.diagnostics import Diagnostic, Hint, Invalid, Place, Problems, did_you_mean, one_of
from calor.template.environment import Given
from calor.template.expressions import NOTHING, Expression
from calor.template.functions.logic import truth
from calor.template.jobs import Job, JobResult
from calor.template.parameters import Parameter
from calor.template.redaction import without
from calor.template.registry import Registry, Target
from calor.template.template import Definition, Template
from calor.template.values import BROKEN, MASK, Json, Unknown, Value, conceal, first_unknown, reveal
from calor.types.contract import ResourceType
from calor.types.nesting import NestingType
from calor.types.schema import Harm
from calor.types.template_type import STACK_ID_OUTPUT

# These errors in an output refuse the template. Any other error fails only that output, as in Heat.
_STRUCTURAL = {
    *("unknown-condition", "circular-condition", "removed-function"),
    *("bad-arguments", "bad-expression", "missing-file", "limit", "dropped-resource"),
}
# Heat looks at the arguments of these functions only when it computes the output, so it accepts a malformed call.
_CHECKED_LATE = {
    *("get_param", "get_resource", "digest", "str_split"),
    *("list_concat", "list_concat_unique", "map_merge", "map_replace"),
}
_MISNAMED = ("unknown-resource", "unknown-attribute")


def _is_structural(error: Diagnostic) -> bool:
    is_checked_late = error.code == "bad-arguments" and not _CHECKED_LATE.isdisjoint(error.at.path[-1:])
    return error.code in _STRUCTURAL and not is_checked_late


class Outcome(Protocol):
    """What other resources can read of a resource, now or once its step is done."""

    def reference(self) -> Value: ...
    def attribute(self, path: Sequence[Value], at: Place) -> Value: ...


class Opaque(Struct, frozen=True):
    """A resource whose reference and attributes are all unknown, such as one with a wrong type."""

    unknown: Unknown = BROKEN

    def reference(self) -> Value:
        return self.unknown

    def attribute(self, path: Sequence[Value], at: Place) -> Value:
        return self.unknown


class Binding(Struct, frozen=True):
    value: Value
    at: Place
    origin: str  # "given", "parameter_defaults" or "default"


class Node(Struct, frozen=True):
    definition: Definition
    type: ResourceType | None  # None if the type is invalid, which has been reported
    target: Target
    needs: list[str]


class OutputValue(Struct, frozen=True):
    value: Value
    error: str | None = None
    is_live: bool = False  # whether it reads an attribute that can change between operations
    live_reads: bool = False  # whether it adds to `PlanContext.live_reads`


@dataclass
class Scope:
    context: PlanContext
    path: Address
    template: Template
    registry: Registry
    # Unknown while planning a nested stack that does not exist yet.
    stack_id: str | Unknown
    stack_name: str | Unknown
    given: Mapping[str, Given]
    # For a nested stack: the metadata and policies of its resource in the parent stack.
    holder: Json | None = None
    given_at: Place | None = None  # for a nested stack: the properties of that resource
    deletes_first: bool = False  # whether that resource, or one around it, has `calor:delete_first`

    bindings: dict[str, Binding] = field(init=False)
    nodes: dict[str, Node] = field(init=False)  # the resources whose conditions are not false, in dependency order
    outcomes: dict[str, Outcome] = field(init=False, default_factory=dict)
    # The nested stacks whose steps have begun. Only `PlanContext.looking_ahead` may read into them.
    begun: dict[str, Outcome] = field(init=False, default_factory=dict)
    # Set if an unknown value decides which resources exist.
    waits_for: Unknown | None = field(init=False, default=None)
    undecided: set[str] = field(init=False, default_factory=set)  # the resources whose conditions are unknown
    outputs: dict[str, OutputValue] = field(init=False, default_factory=dict)
    left_behind: Stack | None = field(init=False, default=None)  # If set, its stored outputs are used.
    _conditions: dict[str, Value] = field(init=False, default_factory=dict)
    _enabled: dict[str, Definition] = field(init=False, default_factory=dict)
    # The `get_attr` calls that Heat's validation refuses, even in an output, where calor refuses them too.
    _misnamed: set[Place] = field(init=False, default_factory=set)

    def __post_init__(self) -> None:
        self.limits, self.budget = self.context.program.limits, self.context.budget
        if own := self.context.program.overrides.get(self.path):
            self._take_override(own)
        self.bindings = {name: self._bind(parameter) for name, parameter in self.template.parameters.items()}
        self._settle_conditions()
        for name, definition in self.template.resources.items():
            holds = self._holds(definition.condition, definition.at / self.template.version.keyword("condition"))
            if isinstance(holds, Unknown):
                self.waits_for = self.waits_for or holds
                self.undecided.add(name)
            if holds is not False:
                self._enabled[name] = definition
        self.nodes = self._order({name: self._node(definition) for name, definition in self._enabled.items()})

    @property
    def problems(self) -> Problems:
        return self.context.problems

    @property
    def program(self) -> Program:
        return self.context.program.at(self.path)

    def _take_override(self, own: Program) -> None:
        """Use what an update of this nested stack itself gave it."""
        override, environment = self.context.program.bundle.overrides[format_address(self.path)], own.environment
        if override.has_template and own.root:
            self.template = own.root
        outer, given = (self.registry, self.given) if override.inherits else (Registry(), {})
        kept = {name: each for name, each in given.items() if name not in own.bundle.cleared}
        self.given = kept | environment.parameters
        self.registry = Registry(
            outer.types | environment.registry.types, outer.resources | environment.registry.resources
        )

    def _bind(self, parameter: Parameter) -> Binding:
        name = parameter.name
        sources = {
            "given": self.given.get(name),
            "parameter_defaults": self.program.environment.parameter_defaults.get(name),
            "default": Given(parameter.default, parameter.at / self.template.version.keyword("default")),
        }
        for origin, given in sources.items():
            if given and given.value is not None:
                if not parameter.hidden and self.context.state.hidden.covers(name, given.value):
                    given.at.hide()
                    parameter = structs.replace(parameter, hidden=True)
                try:
                    return Binding(parameter.accept(given.value, self.compute, self.limits), given.at, origin)
                except Invalid as error:
                    # Do not report an invalid default again if it was already reported when the template was parsed.
                    if not (origin == "default" and self.program.reported(given.at)):
                        hidden = self.template.at.source.hidden_words
                        message = without(hidden, f"Parameter '{name}' is invalid: {error.message}")
                        self.problems.error(error.code, message, given.at, without(hidden, error.hint))
                    return Binding(BROKEN, given.at, origin)
        if self.context.inputs.is_check:
            # It is no error, since an environment that the check was not given may have it in `parameter_defaults`.
            if self.given_at:
                message = f"`{format_address(self.path)}` gives no value for {self._shown_parameter(name)}"
                hint = "add it to the resource's parameters, or to parameter_defaults"
                self.problems.warn("missing-parameter", message, self.given_at, hint)
        # A nested stack that was left out returns to values that may lack it. What reads it was left out too.
        elif not (self.context.rolls_back and self.context.state.root.left_out and self.path):
            how = Hint(
                f"give it with --parameter {name}=VALUE or in an environment",
                "give it a value, directly or in an environment",
            )
            self.problems.error("missing-parameter", f"The Parameter ({name}) was not provided.", parameter.at, how)
        return Binding(Unknown(f"the parameter `{name}`"), parameter.at, "given")

    def _shown_parameter(self, name: str) -> str:
        return f'the required parameter "{without(self.template.at.source.hidden_words, name)}" of its template'

    def _settle_conditions(self) -> None:
        unread = self.template.unread_conditions
        for name in self.template.conditions:
            if name not in unread:
                self.condition(name)
        # Heat never evaluates a condition that nothing reads, so a mistake in one is only a warning.
        with self.context.capturing() as found:
            for name in sorted(unread):
                self.condition(name)
        self.problems.extend(diagnostic.as_warning() for diagnostic in found)

    def _holds(self, condition: Expression, at: Place) -> bool | Unknown:
        try:
            holds = truth(condition.value(self), self)
        except Invalid as error:
            self.problems.invalid(error, at)
            return BROKEN
        return holds

    def _node(self, definition: Definition) -> Node:
        keyword, at = self.template.version.keyword, definition.at
        needs: dict[str, Place] = {}
        # An external resource's properties are never evaluated, so it need not wait for what they read.
        properties = NOTHING if self._is_external(definition) else definition.properties
        for part in (properties, definition.metadata, definition.update_policy):
            part.collect_needs(self, needs)
        for name in definition.depends_on:
            if not self.has_resource(name):
                message = f'The specified reference "{name}" (in {definition.name}) is incorrect.'
                self.problems.error(
                    "unknown-resource", message, at / keyword("depends_on"), one_of(name, self._enabled)
                )
            needs.setdefault(name, at)
        target, found = Target(definition.type, at / keyword("type")), None
        try:
            if definition.type:
                target = self.registry.resolve(target, definition.name, self.context.catalog.__contains__)
                found = self.context.type_for(target, self.program)
        except Invalid as error:
            if definition.hides_type and error.code != "limit":
                error = Invalid(error.code, f"The Resource Type ({MASK}) could not be found.")
            self.problems.invalid(error, target.at if target.at.source.name else at / keyword("type"))
        if renamed := self.template.renamed:
            needs = {renamed.get(name, name): place for name, place in needs.items()}
        if found and found.schemaless and needs.keys() - self._enabled.keys():
            # A stub's properties are not evaluated either, but they order it. So what they name must exist.
            with self.context.capturing() as errors:
                properties.value(self)
            self.problems.extend(each for each in errors if each.code == "unknown-resource")
        return Node(definition, found, target, [name for name in needs if name in self._enabled])

    def _is_external(self, definition: Definition) -> bool:
        if definition.external_id is NOTHING:
            return False
        with self.context.capturing():  # Errors are reported when the resource is declared.
            id = reveal(definition.external_id.value(self))
        return isinstance(id, str) and id != ""

    def _order(self, nodes: dict[str, Node]) -> dict[str, Node]:
        # Put the resources that others can refer to by name, such as networks, first. Their changes are then already
        # planned when a resource that uses the name is planned.
        first = sorted(nodes.values(), key=lambda node: not (node.type and node.type.lookup))
        order, cycles = ordered({node.definition.name: node.needs for node in first})
        if cycles and (unknown := first_unknown(list(self._conditions.values()))):
            # While a condition is unknown, both branches of an `if` count as dependencies. The cycle may not be real,
            # so wait until the condition is known.
            self.waits_for = unknown
        else:
            for cycle in cycles:
                message = f"Circular Dependency Found: {' -> '.join([*cycle, cycle[0]])}"
                self.problems.error("circular-dependency", message, nodes[cycle[0]].definition.at)
        return {name: nodes[name] for name in order}

    def as_given(self, value: Value) -> Value:
        """An expression's value, made secret if the template's text came from a hidden value."""
        return conceal(value) if self.template.is_hidden else value

    def stored_name(self, name: str) -> str:
        """The name under which a parameter or output is stored and shown. In a hidden template, names may be secret."""
        if not self.template.is_hidden or without(self.template.at.source.hidden_words, name) == name:
            return name
        return self.context.member_name((*self.path, ""), name, True, ())

    def kept(self, place: tuple[str, ...], value: Value, at: Place, path: Address | None = None) -> Value:
        """Count a value that will be stored against the size limits. Returns it, or BROKEN if it is too large.

        `path` is the stack that has the `place`, if that is not this one.
        """
        try:
            self.budget.keep((self.path if path is None else path, place), value)
        except Invalid as error:
            self.problems.invalid(error, at)
            return BROKEN
        return value

    # The methods of `template.expressions.Context`

    def compute(self, job: Job) -> JobResult | None:
        return self.context.compute(job)

    def pseudo_parameters(self) -> Json:
        root = self.context.state.root
        if self.template.version.is_hot:
            return {"OS::stack_id": self.stack_id, "OS::stack_name": self.stack_name, "OS::project_id": root.project_id}
        # Heat always gives this region, whatever the cloud's is, and templates use it as a key in their mappings.
        return {"AWS::StackId": self.arn, "AWS::StackName": self.stack_name, "AWS::Region": "ap-southeast-1"}

    @property
    def arn(self) -> Value:
        if isinstance(self.stack_id, str) and isinstance(self.stack_name, str):
            return stack_arn(self.context.state.root.project_id, self.stack_name, self.stack_id)
        return self.stack_id

    def parameter(self, name: str) -> Value:
        if name in self.bindings:
            return self.bindings[name].value
        if name in (pseudo := self.pseudo_parameters()):
            return pseudo[name]
        hint = did_you_mean(name, [*self.bindings, *pseudo, *([] if self.template.version.is_hot else self._enabled)])
        raise Invalid(
            "unknown-parameter",
            f"The Parameter ({name}) was not provided.",
            hint=hint or "declare it under `parameters`",
        )

    def condition(self, name: str) -> Value:
        if name not in self.template.conditions:
            raise Invalid(
                "unknown-condition", f'Invalid condition "{name}"', hint=one_of(name, self.template.conditions)
            )
        if name not in self._conditions:
            self._conditions[name] = None
            value = reveal(self.template.conditions[name].value(self))
            if not isinstance(value, bool | Unknown):
                at = self.template.at / self.template.version.keyword("conditions") / name
                self.problems.error("bad-condition", f'The definition of condition "{name}" is not true or false', at)
                value = BROKEN
            self._conditions[name] = value
        if self._conditions[name] is None:
            raise Invalid("circular-condition", f'Circular definition for condition "{name}"')
        return self._conditions[name]

    def mapping(self, name: str) -> Value:
        if name not in self.template.mappings:
            raise Invalid("unknown-key", f'There is no mapping "{name}"', 0, hint=one_of(name, self.template.mappings))
        return self.template.mappings[name]

    def file(self, name: str, at: Place) -> str:
        return self.program.file(name, at)

    def facade(self, key: str) -> Value:
        if self.holder is not None:
            return self.holder[key]
        if self.context.inputs.is_check:
            return Unknown("the resource that this template implements")
        raise Invalid("no-facade", "resource_facade has a value only in a template that is used as a type")

    def availability_zones(self) -> Value:
        answer = self.context.ask(Zones())
        if answer and isinstance(answer.value, Unanswerable):
            raise Invalid("cloud", answer.value.reason)
        return answer.value if answer else Unknown("the cloud's availability zones")

    def has_resource(self, name: str) -> bool:
        return name in self.template.resources or name in self.template.renamed

    def _outcome(self, name: str) -> Outcome:
        name = self.template.renamed.get(name, name)
        if name not in self._enabled:
            hint = "its condition is false" if name in self.template.resources else one_of(name, self._enabled)
            raise Invalid("unknown-resource", f'The specified reference "{name}" is incorrect.', hint=hint)
        outcome = self.outcomes.get(name) or (None if self.context.early_outputs is None else self.begun.get(name))
        return outcome or Opaque(Unknown(f"`{format_address((*self.path, name))}`"))

    def reference(self, name: str) -> Value:
        return self._outcome(name).reference()

    def attribute(self, name: str, path: Sequence[Value], at: Place) -> Value:
        try:
            return self._outcome(name).attribute(path, at)
        except Invalid as error:
            is_nested = name in self.outcomes and isinstance(self.nodes[name].type, NestingType)
            if error.code in _MISNAMED and not is_nested and (self.context.inputs.is_check or self.drops(name)):
                self._misnamed.add(at)
            raise

    def drops(self, name: str) -> bool:
        """Whether a new template drops a resource that is harmful to delete. If it still reads it, that is a slip."""
        context, options = self.context, self.context.inputs.options
        if self.has_resource(name) or options.returns or options.restore or context.rolls_back or context.scales:
            return False
        return any(loss_of(each, context) is not Harm.NONE for each in context.state.copies(str(self.stack_id), name))

    # Outputs

    def output(self, name: str) -> OutputValue:
        context, early = self.context, self.context.early_outputs
        cache: dict[str, OutputValue] = self.outputs if early is None else early.setdefault(self.path, {})
        has_read_live = context.has_read_live
        if (result := cache.get(name)) is None:
            context.has_read_live, reads = False, context.live_reads
            result = self._evaluate_output(name)
            if context.live_reads > reads:
                result = structs.replace(result, is_live=context.has_read_live, live_reads=True)
            # With questions unanswered, the result may be incomplete. Each planning pass makes new scopes, so caching
            # it is harmless there. The engine reuses scopes, and would keep reading the incomplete result.
            if not context.questions or context.is_planning or early is not None:
                cache[name] = result
        context.has_read_live = has_read_live or result.is_live
        context.live_reads += result.live_reads
        return result

    def _evaluate_output(self, name: str) -> OutputValue:
        if stack := self.left_behind:
            former = stack.outputs.get(self.stored_name(name))
            if former is None:
                return OutputValue(self.arn if name == STACK_ID_OUTPUT else None)
            return OutputValue(former["value"], former["error"])
        output = self.template.outputs[name]
        with self.context.capturing() as found:
            holds = self._holds(output.condition, output.at)
            value = None if holds is False else self.as_given(output.value.value(self))
            if self.kept(("outputs", name), [value, output.description], output.at) is BROKEN:
                value = BROKEN
        result = OutputValue(Unknown(holds.source) if isinstance(holds, Unknown) else value)
        for diagnostic in found:
            if diagnostic.severity == "error" and not (_is_structural(diagnostic) or diagnostic.at in self._misnamed):
                result, diagnostic = OutputValue(None, result.error or diagnostic.message), diagnostic.as_warning()
            elif diagnostic.severity == "error" and not result.error:
                result = OutputValue(
                    BROKEN, f"{diagnostic.message}; {diagnostic.hint}" if diagnostic.code == "limit" else None
                )
            self.problems.add(diagnostic)
        return result
