"""Planning a request that is made of a nested stack. Nothing outside that stack is planned or changed."""

from __future__ import annotations

from msgspec import structs

from calor.model import Record, Stack, State
from calor.plan.assess import assess
from calor.plan.changes import Change
from calor.plan.context import PlanContext
from calor.plan.current_scopes import current_scopes
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired, declare
from calor.plan.facts import Facts, Questions
from calor.plan.implied_order import names_outside
from calor.plan.inputs import PlanInputs
from calor.plan.parameters import review_inputs
from calor.plan.planner import Pass, Planner, finished_pass
from calor.plan.scope import Node, Scope
from calor.template.diagnostics import NOWHERE
from calor.template.values import first_unknown


def holder_of(state: State, stack: Stack) -> Record:
    """The record that stands for a nested stack in its parent."""
    return next(each for each in state.copies(stack.parent_id or "", stack.path[-1]) if each.physical_id == stack.id)


def _holder(context: PlanContext) -> Record:
    assert context.options.target
    return holder_of(context.state, context.state.stacks[context.options.target.stack_id])


def in_parent(context: PlanContext) -> tuple[Scope, Node, Desired] | None:
    """The target's definition in its parent, as the parent's resources are now. None if there is a problem."""
    record = _holder(context)
    with context.capturing():  # A mistake elsewhere in the root stack is not this request's.
        scope = current_scopes(context).get(record.stack_id)
    if not (scope and record.is_current and record.name in scope.outcomes):
        message = "Its parent's template no longer has this stack"
        context.problems.error("not-in-parent", message, NOWHERE, "update the parent instead")
        return None
    declared = declare(scope, node := scope.nodes[record.name])
    assert declared, "It has an outcome, so its type is valid"
    desired = assess(context, declared, [record]).desired
    if context.options.target and context.options.target.keeps_values:
        # They may read a sibling that was updated by itself since. That must not replace anything here.
        desired = structs.replace(desired, props=record.spec.properties)
    elif unknown := first_unknown(desired.props):
        if not record.origin.is_made:
            context.problems.error("not-in-parent", f"It needs {unknown.source}", desired.at, "update the parent")
            return None
        desired = structs.replace(desired, props=record.spec.properties)
    return scope, node, desired


def plan_nested_update(inputs: PlanInputs, facts: Facts) -> Pass:
    context = PlanContext(inputs, facts)
    planner, record = Planner(context), _holder(context)
    context.named = names_outside(record, context)
    own = context.program.overrides.get(address := context.state.address(record))
    if not (own and own.root is None) and (found := in_parent(context)):
        scope, node, desired = found
        change = planner.plan.changes[address] = Change(address, record.type, Decision(Action.UPDATE), record, desired)
        planner.plan_nested(scope, node, change, desired, record)
        if own:
            review_inputs(own, context.problems)
            for sink in own.environment.event_sinks:
                context.problems.error("bad-environment", "Only a root stack has event_sinks", sink.at)
    return finished_pass(planner)


def plan_nested_deletion(inputs: PlanInputs, facts: Facts) -> Pass:
    context = PlanContext(inputs, facts)
    planner, holder = Planner(context), _holder(context)
    is_retained = any(each.spec.deletion_policy == "Retain" for each in context.state.lineage(holder))
    planner.delete([holder], retained=is_retained)
    return Pass(planner.finish(), Questions(list(context.questions)), context)
