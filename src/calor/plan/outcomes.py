"""What `get_resource` and `get_attr` give for a resource, whether it exists or is only planned."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from msgspec import Struct

from calor.model import Address, Record, format_address
from calor.plan.context import PlanContext
from calor.plan.facts import AttributeOf, Unanswerable
from calor.plan.scope import Outcome, Scope
from calor.template.diagnostics import Invalid, Place, Problems, one_of
from calor.template.functions.references import select
from calor.template.values import BROKEN, Json, Unknown, Value, conceal, has_secret, is_known, quoted, reveal
from calor.types.contract import ResourceType
from calor.types.nesting import NestingType
from calor.types.schema import Attr


def stale_attributes(type: ResourceType, changed: Collection[str], changed_in_needs: Collection[str]) -> set[str]:
    """The attributes that an update of these properties may change."""
    more = {"*": type.more_attributes} if type.more_attributes else {}
    return {
        name
        for name, attr in {**type.attributes, **more}.items()
        if name in changed
        or any(prop in changed for prop in attr.changes_with)
        or any(prop in changed_in_needs for prop in attr.follows)
    }


def marked_attribute(type: ResourceType, props: Json, name: str, value: Value) -> Value:
    """An attribute's value, made secret if the schema says so, or if it repeats a secret property."""
    attr = type.attributes.get(name) or Attr("any")
    echoed: Iterable[str] = props if name == "show" else (name, *attr.echoes)
    return conceal(value) if attr.secret or any(has_secret(props.get(each)) for each in echoed) else value


def reference_or_none(outcome: Outcome) -> Value:
    try:
        return outcome.reference()
    except Invalid:  # A broken OS::stack_id output fails only the resources that read it.
        return None


def _no_attribute(address: Address, name: str, hint: str) -> Invalid:
    return Invalid("unknown-attribute", f"The Referenced Attribute ({address[-1]} {name}) is incorrect.", hint=hint)


@dataclass(slots=True)
class ObjectOutcome:
    context: PlanContext
    address: Address
    type: ResourceType
    props: Json
    record: Record | None  # None if a new object may take its place
    is_certain: bool = True
    stale: Collection[str] = ()
    # Whether this resource, or one that it uses or is used by, is about to change. Attributes that are read from the
    # cloud are then unknown.
    is_disturbed: bool = False
    # For an external object that has no record yet: its id, and its attributes if they are known.
    external: tuple[Value, Json | None] | None = None
    may_stay: Record | None = None  # the record whose replacement is only possible

    def reference(self) -> Value:
        if self.external:
            return self.external[0]
        if self.type.referenced_by_name and not self._may_keep_id():
            return self.address[-1]
        if self.type.referenced_by and not (self.record and self.record.origin.is_external):
            value = self._value(self.type.referenced_by)
            return conceal(value) if self.type.secret_reference else value
        if self.record:
            return conceal(self.record.physical_id) if self.record.hides_id else self.record.physical_id
        return self.context.unknown("id", self.address, self.is_certain)

    def _may_keep_id(self) -> bool:
        """A record that an earlier release referred to by id keeps that, or the resources that hold it would change."""
        record = self.record or self.may_stay
        return bool(record and record.physical_id and record.observed.reference == record.physical_id)

    def attribute(self, path: Sequence[Value], at: Place) -> Value:
        if self.type.schemaless:
            return None if path else {}
        if not path:
            return {name: self._value(name) for name in self.type.attributes if name != "show"}
        name, rest = path[0], path[1:]
        if name not in self.type.attributes and self.type.more_attributes:
            more = self._plain_value("*", self.type.more_attributes) or {}
            if isinstance(more, Unknown):
                return Unknown(f"the {name} of `{format_address(self.address)}`")
            if name not in more:
                # This type's extra attribute names are known only at run time. So a wrong name in an output fails only
                # that output, instead of making the template invalid.
                error = _no_attribute(self.address, name, one_of(name, sorted({*more, *self.type.attributes})))
                raise Invalid("output-error", error.message, hint=error.hint)
            return select(more[name], rest, self.context.problems, at)
        if name not in self.type.attributes:
            shown = (key for key, attr in self.type.attributes.items() if attr.status != "HIDDEN")
            raise _no_attribute(self.address, name, one_of(name, shown))
        value, problems = self._value(name), self.context.problems
        if not _fits(self.type.attributes[name].shape, rest, problems, at):
            problems = Problems()
        return select(value, rest, problems, at)

    def _value(self, name: str) -> Value:
        attr = self.type.attributes.get(name) or Attr("any")
        return marked_attribute(self.type, self.props, name, self._plain_value(name, attr))

    def _plain_value(self, name: str, attr: Attr) -> Value:
        record = self.record
        self.context.live_reads += attr.live
        later = Unknown(f"the {name} of `{format_address(self.address)}`")
        if name == "show":  # It holds the id.
            self.context.origins[later.source] = self.address
        if self.external and not (record and attr.live):
            return later if self.external[1] is None or attr.live else self.external[1].get(name)
        if record is None or name in self.stale:
            drawn = record is None and self.is_certain and name == self.type.referenced_by
            return self.type.predict(reveal(self.props)).get(name, Unknown(later.source, is_new=drawn))
        if attr.live and self.is_disturbed:
            return later
        if not attr.live and not (self.context.reads_afresh and self.type.service and name in self.type.attributes):
            return record.observed.attributes.get(name)
        if attr.live and self.type.service:
            # Showing an output must not fetch a secret each time, or have the cloud issue one, such as a console's URL.
            if not attr.secret:
                self.context.has_read_live = True
            elif self.context.is_showing:
                return later
        answer = self.context.ask(AttributeOf(record.id, name))
        if answer is None:
            return later
        if not isinstance(answer.value, Unanswerable):
            return answer.value
        if self.context.is_showing:
            return later
        if not attr.live:
            return record.observed.attributes.get(name)
        raise Invalid("cloud", f"Could not read {later.source}: {answer.value.reason}")


def _fits(shape: Value, path: Sequence[Value], problems: Problems, at: Place) -> bool:
    """Whether a path fits the attribute's declared shape. If not, warn: Heat silently gives null."""
    for given in path:
        step = reveal(given)
        if shape is None or not is_known(step) or isinstance(step, dict | list):
            return True
        if isinstance(shape, list) and str(step).lstrip("-").isdecimal():
            shape = shape[0] if shape else None
        elif isinstance(shape, dict) and (step in shape or "*" in shape):
            shape = shape.get(step, shape.get("*"))
        else:
            hint = one_of(step, shape) if isinstance(shape, dict) else "this is a list, so an index comes first"
            problems.warn("unknown-path", f"There is no key {quoted(given)} here, so the value is empty", at, hint)
            return False
    return True


@dataclass(slots=True)
class NestedOutcome:
    address: Address
    type: NestingType
    scope: Scope
    data: Json
    # Set if an unknown value decides which resources the stack has. `scope` then holds only sample resources.
    waits_for: Unknown | None = None
    transient: Collection[str] = ()

    def reference(self) -> Value:
        if self.type.referenced_by_name:
            return self.address[-1]
        reference = self.type.nested_reference(_View(self))
        return self._later() if self.waits_for and reference not in (self.scope.stack_id, self.scope.arn) else reference

    def _later(self) -> Unknown:
        return self.scope.context.unknown("resources", self.address)

    def attribute(self, path: Sequence[Value], at: Place) -> Value:
        if not path:
            names = [name for name in self.type.attributes if name not in self.type.need_a_path]
            return {name: self.attribute([name], at) for name in names}
        try:
            value = self.type.nested_attribute(_View(self), self.data, path, at)
        except Invalid as error:
            if error.code == "unknown-attribute":
                raise _no_attribute(self.address, path[0], error.hint) from None
            if error.code == "unknown-member" and not (self.waits_for or self.type.has_members):
                kind, name, *_ = f"{path[0]}.".split(".")
                if kind == "resource" and self.scope.drops(name):
                    raise Invalid("dropped-resource", error.message, hint=error.hint) from None
            if not (self.waits_for and error.code == "unknown-member"):
                raise
            value = None
        return self._later() if self.waits_for else value


class _View(Struct, frozen=True):
    outcome: NestedOutcome

    @property
    def names(self) -> Sequence[str]:
        scope = self.outcome.scope
        return [name for name in scope.template.resources if name in scope.nodes and name not in self.outcome.transient]

    @property
    def arn(self) -> Value:
        return self.outcome.scope.arn

    @property
    def stack_id(self) -> Value:
        return self.outcome.scope.stack_id

    def reference(self, name: str) -> Value:
        return self.outcome.scope.reference(name)

    def attribute(self, name: str, path: Sequence[Value], at: Place) -> Value:
        if not isinstance(path[0], str):
            return (
                Unknown(path[0].source)
                if isinstance(path[0], Unknown)
                else self.attribute(name, [str(reveal(path[0])), *path[1:]], at)
            )
        return self.outcome.scope.attribute(name, path, at)

    def output(self, name: str) -> Value:
        if name not in self.outcome.scope.template.outputs:
            return BROKEN  # The stack could not be expanded, which has been reported.
        result = self.outcome.scope.output(name)
        if result.error:
            raise Invalid("output-error", f"Error in {self.outcome.address[-1]} output {name}: {result.error}")
        return result.value

    @property
    def stack_name(self) -> Value:
        return self.outcome.scope.stack_name

    def output_names(self) -> Sequence[str]:
        return list(self.outcome.scope.template.outputs)

    def select(self, value: Value, path: Sequence[Value], at: Place) -> Value:
        return select(value, path, self.outcome.scope.problems, at)
