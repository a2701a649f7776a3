"""The typed tree that both template formats parse into, and its one evaluator."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Final, Protocol

from msgspec import Struct

from calor.classes import dataclass
from calor.template.budget import Budget
from calor.template.diagnostics import Invalid, Place, Problems
from calor.template.jobs import Job, JobResult
from calor.template.limits import Limits
from calor.template.values import BROKEN, Value
from calor.template.versions import Version

# The result of a false `if` without an else: its list item, map entry or property is left out.
OMITTED: Final = object()


class Context(Protocol):
    """What expressions read. Each method raises `Invalid` for a name that does not exist."""

    limits: Limits
    budget: Budget

    @property
    def problems(self) -> Problems: ...

    def compute(self, job: Job) -> JobResult | None: ...
    def parameter(self, name: str) -> Value: ...
    def condition(self, name: str) -> Value: ...
    def mapping(self, name: str) -> Value: ...
    def file(self, name: str, at: Place) -> str: ...
    def facade(self, key: str) -> Value: ...
    def availability_zones(self) -> Value: ...
    def has_resource(self, name: str) -> bool: ...
    def reference(self, name: str) -> Value: ...
    def attribute(self, name: str, path: Sequence[Value], at: Place) -> Value: ...


class Expression:
    __slots__ = ()

    def evaluate(self, context: Context) -> Value:
        """The value. An error is reported to the context and gives BROKEN, so evaluation goes on."""
        raise NotImplementedError

    def collect_needs(self, context: Context, needs: dict[str, Place]) -> None:
        """Add the resources that evaluating this would read."""

    def value(self, context: Context) -> Value:
        result = self.evaluate(context)
        return None if result is OMITTED else result


@dataclass(frozen=True, slots=True)
class Constant(Expression):
    constant: Value

    def evaluate(self, context: Context) -> Value:
        return self.constant


@dataclass(frozen=True, slots=True)
class ListOf(Expression):
    items: Sequence[Expression]

    def evaluate(self, context: Context) -> Value:
        return [value for item in self.items if (value := item.evaluate(context)) is not OMITTED]

    def collect_needs(self, context: Context, needs: dict[str, Place]) -> None:
        for item in self.items:
            item.collect_needs(context, needs)


@dataclass(frozen=True, slots=True)
class MapOf(Expression):
    entries: dict[str, Expression]

    def evaluate(self, context: Context) -> Value:
        return {key: value for key, item in self.entries.items() if (value := item.evaluate(context)) is not OMITTED}

    def collect_needs(self, context: Context, needs: dict[str, Place]) -> None:
        for item in self.entries.values():
            item.collect_needs(context, needs)


class Function(Struct, frozen=True):
    """An intrinsic function.

    `apply` gets the call with its arguments unevaluated; `reads` collects its dependencies.
    """

    apply: Callable[[FunctionCall, Context], Value]
    reads: Callable[[FunctionCall, Context, dict[str, Place]], None] | None = None


@dataclass(frozen=True, slots=True)
class FunctionCall(Expression):
    name: str
    function: Function
    arguments: Expression
    version: Version
    at: Place

    def evaluate(self, context: Context) -> Value:
        try:
            context.budget.check()
            value = self.function.apply(self, context)
            context.budget.build(value)
            return value
        except Invalid as error:
            context.problems.invalid(error, self.at)
            return BROKEN

    def collect_needs(self, context: Context, needs: dict[str, Place]) -> None:
        if self.function.reads:
            self.function.reads(self, context, needs)
        else:
            self.arguments.collect_needs(context, needs)

    def positional(self) -> Sequence[Expression] | None:
        """The arguments one by one, if they are written as a list."""
        if isinstance(self.arguments, Constant) and isinstance(self.arguments.constant, list):
            return [Constant(item) for item in self.arguments.constant]
        return self.arguments.items if isinstance(self.arguments, ListOf) else None


NOTHING: Final = Constant(None)
