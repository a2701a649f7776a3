"""Constraints on parameters and properties."""

from collections.abc import Callable, Sequence
from dataclasses import field

from calor.classes import dataclass
from calor.template.diagnostics import Invalid, did_you_mean
from calor.template.formats import FORMATS, has_format
from calor.template.jobs import matches_whole
from calor.template.values import MASK, Json, Value, has_secret, is_known, reveal


@dataclass(frozen=True)
class Constraint:
    description: str | None = field(default=None, kw_only=True)

    def complaint(self, value: Value, shown: str) -> str | None:
        """What is wrong with a value, if anything. The message must use `shown`, since the value may be secret."""
        raise NotImplementedError

    def hint(self, value: Value) -> str:
        return ""

    def definition(self) -> Json:
        """The constraint as HOT writes it."""
        raise NotImplementedError

    def check(self, given: Value) -> None:
        if not is_known(given):
            return
        value, secret = reveal(given), has_secret(given)
        if complaint := self.complaint(value, MASK if secret else str(value)[:200]):
            hint = "" if secret else self.hint(value)
            raise Invalid(
                "constraint", self.description or complaint, hint=hint or (self.description and complaint) or ""
            )


@dataclass(frozen=True)
class Range(Constraint):
    min: float | None = None
    max: float | None = None

    def holds(self, number: float) -> bool:
        return (self.min is None or number >= self.min) and (self.max is None or number <= self.max)

    def bounds(self) -> Json:
        return {key: bound for key, bound in (("min", self.min), ("max", self.max)) if bound is not None}

    def complaint(self, value: Value, shown: str) -> str | None:
        return None if self.holds(value) else f"{shown} is out of range (min: {self.min}, max: {self.max})"

    def definition(self) -> Json:
        return {"range": self.bounds()}


@dataclass(frozen=True)
class Length(Range):
    def complaint(self, value: Value, shown: str) -> str | None:
        length = len(value) if isinstance(value, str | list | dict) else 0
        size = "" if shown == MASK else f" ({length})"
        return None if self.holds(length) else f"length{size} is out of range (min: {self.min}, max: {self.max})"

    def definition(self) -> Json:
        return {"length": self.bounds()}


@dataclass(frozen=True)
class Modulo(Constraint):
    step: int
    offset: int

    def complaint(self, value: Value, shown: str) -> str | None:
        if value % self.step == self.offset:
            return None
        return f"{shown} is not a multiple of {self.step} with an offset of {self.offset}"

    def definition(self) -> Json:
        return {"modulo": {"step": self.step, "offset": self.offset}}


@dataclass(frozen=True)
class AllowedValues(Constraint):
    allowed: Sequence[Value]

    def _allows(self, value: Value) -> bool:
        if isinstance(value, list):
            return all(map(self._allows, value))
        # Values are compared as the parameter's type, so `80` equals `"80"`.
        as_text = str if isinstance(value, str) else lambda item: str(item).lower().removesuffix(".0")
        return value in self.allowed or as_text(value) in map(as_text, self.allowed)

    def complaint(self, value: Value, shown: str) -> str | None:
        if self._allows(value):
            return None
        listed = self.allowed if len(self.allowed) <= 40 else ["...", *self.allowed[-30:]]
        return f'"{shown}" is not an allowed value [{", ".join(map(str, listed))}]'

    def hint(self, value: Value) -> str:
        return did_you_mean(value, map(str, self.allowed))

    def definition(self) -> Json:
        return {"allowed_values": list(self.allowed)}


@dataclass(frozen=True)
class AllowedPattern(Constraint):
    pattern: str
    matches: Callable[[str, str], bool] = field(default=matches_whole, compare=False)

    def complaint(self, value: Value, shown: str) -> str | None:
        return None if self.matches(self.pattern, value) else f'"{shown}" does not match pattern "{self.pattern}"'

    def definition(self) -> Json:
        return {"allowed_pattern": self.pattern}


@dataclass(frozen=True)
class Custom(Constraint):
    """A format, checked here, or a kind of cloud object, which the planner looks up."""

    name: str

    @property
    def names_object(self) -> bool:
        return self.name not in FORMATS

    def complaint(self, value: Value, shown: str) -> str | None:
        items = value if isinstance(value, list) else [value]
        if self.names_object or all(has_format(self.name, str(item)) for item in items):
            return None
        return f"Error validating value '{shown}': it is not {FORMATS[self.name][0]}"

    def definition(self) -> Json:
        return {"custom_constraint": self.name}
