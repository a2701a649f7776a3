"""The scopes of a stack as its records have it now, without deciding anything."""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass

from msgspec import structs

from calor.model import COMPLETE, Address, Record
from calor.plan.assess import enter, expand, register_peer
from calor.plan.context import PlanContext
from calor.plan.desired import declare
from calor.plan.ignoring import with_ignored
from calor.plan.outcomes import ObjectOutcome
from calor.plan.planner import root_scope
from calor.plan.scope import Node, Opaque, Outcome, Scope
from calor.template.diagnostics import Place
from calor.template.values import Value, reveal
from calor.types.contract import Peer
from calor.types.former_names import is_same_type


def existing(scope: Scope) -> Iterator[tuple[Node, Record]]:
    """Each resource of a scope that has an object of its type."""
    for name, node in scope.nodes.items():
        for record in scope.context.state.copies(str(scope.stack_id), name)[:1]:
            has_object = record.physical_id if record.is_nested else record.origin.is_made
            if node.type and is_same_type(node.type, record.implementation) and has_object:
                yield node, record


def current_scopes(
    context: PlanContext, as_given: bool = False, unopened: Collection[Address] = ()
) -> dict[str, Scope]:
    """The scope of each stack, keyed by stack id. Resources that do not exist evaluate to unknowns.

    With `as_given`, a nested stack has the values that it was last given, even if its definition now says otherwise.
    The nested stacks in `unopened` are left out, and are evaluated only if something reads them.
    """
    visit = _Visit(as_given, unopened, {})
    if context.program.root:
        visit.stack(root_scope(context))
    return visit.scopes


@dataclass
class _Visit:
    as_given: bool
    unopened: Collection[Address]
    scopes: dict[str, Scope]

    def stack(self, scope: Scope) -> None:
        self.scopes[str(scope.stack_id)], context = scope, scope.context
        for node, record in existing(scope):
            assert node.type
            address = (*scope.path, record.name)
            if not record.is_nested:
                scope.outcomes[record.name] = ObjectOutcome(context, address, node.type, record.spec.properties, record)
                if isinstance(reference := reveal(record.observed.reference), str):
                    context.peers[reference] = as_peer(record)
            elif address in self.unopened:
                scope.outcomes[record.name] = _Unopened(_Visit(self.as_given, self.unopened, {}), scope, node, record)
            elif outcome := self.nested(scope, node, record):
                scope.outcomes[record.name] = outcome

    def nested(self, scope: Scope, node: Node, record: Record) -> Outcome | None:
        if (desired := declare(scope, node)) is None:
            return None
        desired = with_ignored(desired, record)
        is_changing = record.status != COMPLETE and record.action in ("CREATE", "UPDATE")
        if self.as_given and record.origin.is_made and not is_changing:
            desired = structs.replace(desired, props=record.spec.properties)
        outcome = enter(scope, node, desired, expand(scope, desired, record, may_roll=False), record)
        stack = scope.context.state.stacks.get(record.physical_id or "")
        if self.as_given and stack and stack.is_behind:
            outcome.scope.left_behind = stack
        if not outcome.waits_for:
            self.stack(outcome.scope)
        register_peer(scope.context, record.observed.reference, desired, record)
        return outcome


@dataclass(slots=True)
class _Unopened:
    visit: _Visit
    scope: Scope
    node: Node
    record: Record
    # The outcome, and the `reads_afresh` under which its stack's outputs are cached.
    opened: tuple[Outcome, bool] | None = None

    def reference(self) -> Value:
        return self._read(lambda outcome: outcome.reference())

    def attribute(self, path: Sequence[Value], at: Place) -> Value:
        return self._read(lambda outcome: outcome.attribute(path, at))

    def _read(self, read: Callable[[Outcome], Value]) -> Value:
        context = self.scope.context
        try:
            return read(self.opened[0] if self.opened and self.opened[1] is context.reads_afresh else self._open())
        finally:
            if context.questions and context.is_planning:  # Its stack has cached outputs that lack the answers.
                self.opened = None

    def _open(self) -> Outcome:
        context = self.scope.context
        # The reader is not to blame for a mistake in this stack, and reads no live attribute merely by opening it.
        has_read_live, earlier, context.questions = context.has_read_live, context.questions, {}
        with context.capturing():
            outcome = self.visit.nested(self.scope, self.node, self.record) or Opaque()
        if not context.questions and context.early_outputs is None:  # Otherwise it may lack values that come later.
            self.opened = outcome, context.reads_afresh
        earlier.update(context.questions)
        context.has_read_live, context.questions = has_read_live, earlier
        return outcome


def as_peer(record: Record) -> Peer:
    return Peer(
        record.implementation,
        record.name,
        record.spec.properties,
        record.spec.metadata,
        record.notes.data,
        record.physical_id,
        record.id,
        record.updated_at,
        record.observed.attributes,
    )
