"""Planning during an operation or a resize, at the cost of what is new and not of the whole stack."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from calor.model import Address, Record, Stack
from calor.plan.changes import Change, Plan
from calor.plan.claims import claims_of
from calor.plan.context import PlanContext
from calor.plan.facts import Facts
from calor.plan.implied_order import add_implied_needs
from calor.plan.inputs import PlanInputs
from calor.plan.planner import Pass, Planner, finished_pass, root_scope
from calor.plan.scope import Opaque, Scope
from calor.template.values import Unknown, Value

_HELD = Opaque(Unknown("a member that stays as it is"))


def plan_without(held: Collection[Address], inputs: PlanInputs, facts: Facts) -> Pass:
    """Plan a stack without the `held` members, only to find what its resources imply for new ones."""
    planner = PartialPlanner(PlanContext(inputs, facts), None, held)
    if planner.context.program.root:
        planner.walk(root_scope(planner.context))
    return finished_pass(planner)


class PartialPlanner(Planner):
    def __init__(self, context: PlanContext, known: Plan | None, held: Collection[Address]) -> None:
        """`held` has the members that a group leaves as they are while it is resized. They are not evaluated."""
        super().__init__(context, known)
        self._held, self._staying = held, set[str]()

    def walk(self, scope: Scope) -> None:
        nodes = scope.nodes
        if held := {name for name in nodes if (*scope.path, name) in self._held}:
            scope.nodes = {name: node for name, node in nodes.items() if name not in held}
            scope.outcomes |= dict.fromkeys(held, _HELD)
            members = [each for each in self.state.within(str(scope.stack_id)) if each.name in held]
            self._staying.update(each.id for each in members)
            if self._known and scope.nodes:  # The count is not exact, so it must not keep a group from shrinking.
                self._count(scope, (each for each in members if each.is_current))
        super().walk(scope)
        scope.nodes = nodes

    def _count(self, scope: Scope, members: Iterable[Record]) -> None:
        """Count members that are not evaluated towards the limits, by what is stored of them.

        Each value counts under the place that evaluating it uses, so that it still counts once if something reads it.
        """

        def count(stack: Stack, place: tuple[str, ...], value: Value) -> None:
            if value:
                scope.kept(place, value, scope.template.at, tuple(stack.path))

        for record in (each for top in members for each in (top, *self.state.beneath(top)) if each.is_current):
            self._size += 1
            count(self.state.stacks[record.stack_id], ("properties", record.name), record.spec.properties)
            count(self.state.stacks[record.stack_id], ("metadata", record.name), record.spec.metadata)
            if record.is_nested and (inner := self.state.stacks.get(record.physical_id or "")):
                count(inner, ("stack",), [each["value"] for each in inner.parameters.values()])
                for name, output in inner.outputs.items():
                    count(inner, ("outputs", name), output["value"])

    def delete(self, records: Iterable[Record], is_certain: bool = True, retained: bool = False) -> None:
        super().delete((each for each in records if each.id not in self._staying), is_certain, retained)

    def finish(self) -> Plan:
        plan, fresh = self.plan, list(self.plan.changes.values())
        if plan.deletions or not all(map(_disturbs_nothing, fresh)):
            return super().finish()
        # The usual checks go through the whole stack, and each of many members may have a stack that is planned late.
        add_implied_needs(plan.changes, fresh)
        plan.diagnostics = list(self.context.problems)
        return plan


def _disturbs_nothing(change: Change) -> bool:
    """Whether a change only adds an object, and needs nothing that an existing one may have."""
    desired = change.desired
    return not (change.record or desired is None or desired.external_id or claims_of(desired.type, desired.props))
