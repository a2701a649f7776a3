"""A lower bound on a stack's resources, from constants alone, so that a huge stack is refused without planning it."""

from __future__ import annotations

from dataclasses import field

from calor.classes import dataclass
from calor.plan.context import PlanContext
from calor.plan.scope import Scope
from calor.template.diagnostics import Invalid, Place
from calor.template.expressions import NOTHING, Constant, Expression, FunctionCall, MapOf
from calor.template.registry import Registry, Target
from calor.template.template import ALWAYS
from calor.template.values import BROKEN, Json, Value, reveal
from calor.types.contract import ResourceType
from calor.types.nesting import NestingType
from calor.types.template_type import TemplateType


@dataclass
class _Kind:
    """The type that a name resolves to at one place in the nesting."""

    type: ResourceType | None
    registry: Registry  # resolves the type names of the resources nested in this type
    inner: dict[str, _Kind] = field(default_factory=dict)


def least_nested_resources(scope: Scope, room: int) -> int:
    """A lower bound on the resources in a scope's nested stacks. Counting stops once it exceeds `room`."""
    # Per-resource mappings and overrides can give one name a different type in each resource.
    if scope.registry.resources or scope.context.program.overrides:
        return 0
    counter, top = _Counter(scope.context, room), _Kind(None, scope.registry)
    for node in scope.nodes.values():
        definition = node.definition
        is_ours = isinstance(node.type, NestingType) and definition.external_id is NOTHING
        if is_ours and isinstance(definition.properties, Constant) and counter.count <= room:
            kind = counter.kind(top, definition.type, definition.at)
            counter.add(kind, reveal(definition.properties.constant), definition.at, len(scope.path) + 1)
    return counter.count


@dataclass
class _Counter:
    context: PlanContext
    room: int
    count: int = 0

    def kind(self, outer: _Kind, name: str, at: Place) -> _Kind:
        if name not in outer.inner:
            try:
                target = outer.registry.resolve(Target(name, at), "", self.context.catalog.__contains__)
                inside = outer.registry.inside("", name, target if target.is_file else None)
                outer.inner[name] = _Kind(self.context.type_for(target, self.context.program), inside)
            except Invalid:  # Planning reports it.
                outer.inner[name] = _Kind(None, outer.registry)
        return outer.inner[name]

    def add(self, kind: _Kind, props: Value, at: Place, depth: int) -> None:
        limits = self.context.program.limits
        if not isinstance(props, dict) or depth > limits.nesting_depth or self.count > self.room:
            return
        if isinstance(kind.type, TemplateType):
            for each in kind.type.template.resources.values():
                if each.condition is ALWAYS:
                    self.count += 1
                    inner = self.kind(kind, each.type, each.at)
                    if isinstance(inner.type, NestingType) and each.external_id is NOTHING:
                        self.add(inner, _written(each.properties, props), each.at, depth + 1)
        elif isinstance(kind.type, NestingType) and (alike := kind.type.foresee(props)):
            if not 0 < alike.count <= limits.group_size:
                return
            self.count += alike.count
            inner = self.kind(kind, alike.type, at)
            if not isinstance(inner.type, NestingType):
                return
            for index in range(alike.count):
                if self.count > self.room:
                    return
                self.add(inner, alike.properties(index), at, depth + 1)


def _written(expression: Expression, parameters: Json) -> Value:
    """Evaluate only constants and the given parameters. Anything else is unknown."""
    if isinstance(expression, Constant):
        return expression.constant
    if isinstance(expression, MapOf):
        return {key: _written(item, parameters) for key, item in expression.entries.items()}
    if isinstance(expression, FunctionCall) and expression.name == "get_param":
        name = _written(expression.arguments, parameters)
        if isinstance(name, str) and parameters.get(name) is not None:
            return parameters[name]
    return BROKEN
