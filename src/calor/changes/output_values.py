"""The values that a plan gives a stack's outputs, and the other stacks that take them. These functions block."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial

from calor.engine.installation import Installation
from calor.model import COMPLETE, Stack
from calor.model.state import StoredOutput
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.current_scopes import current_scopes
from calor.plan.facts import Facts
from calor.plan.findings import PlannedOutput
from calor.plan.scope import OutputValue, Scope
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.bundle import Bundle, Program
from calor.template.layers import output_origin
from calor.template.values import Unknown, Value, conceal, has_secret, is_known, masked, reveal, same


def output_values(installation: Installation, plan: Plan, context: PlanContext) -> list[PlannedOutput]:
    root, found = context.state.root, list[PlannedOutput]()
    recorded = cache(partial(_scope_before, installation, context))
    others = cache(partial(_other_stacks, installation.store, root))
    for name in {**plan.outputs, **root.outputs}:
        stored, planned = root.outputs.get(name), plan.outputs.get(name)
        old, new = stored["value"] if stored else None, planned.value if planned else None
        if stored and planned and root.status == COMPLETE:
            new = _expected(name, stored, planned, recorded, context)
        changes, is_secret = not (stored and planned and same(reveal(old), reveal(new))), has_secret([old, new])
        # Whoever applies a saved plan was told of the other stacks when it was made.
        stacks = others() if changes and stored and not context.options.saved_plan_id else []
        takers = [
            {"stack": stack.name, "parameter": parameter}
            for stack in stacks or ()
            for parameter, each in stack.parameters.items()
            if each["origin"] == output_origin(root.name, name)
        ]
        found.append(
            {
                "name": name,
                "old": masked(conceal(old) if is_secret else old),
                "new": masked(conceal(new) if is_secret else new),
                "changes": changes,
                "known": is_known(new),
                "secret": is_secret,
                "removed": planned is None,
                "error": planned.error if planned else None,
                "taken_by": None if stacks is None else takers,
            }
        )
    return found


def _expected(
    name: str, stored: StoredOutput, planned: OutputValue, recorded: Callable[[], Scope | None], context: PlanContext
) -> Value:
    """A plan reads attributes from the records, but an operation ends by reading them from the cloud again.

    The two can differ for good. So if the records already gave the planned value, the stored one will stay.
    """
    value = reveal(planned.value)
    if planned.is_live or stored["error"] or not is_known(value) or same(reveal(stored["value"]), value):
        return planned.value
    scope = recorded()
    if not (scope and name in scope.template.outputs and same(value, reveal(scope.output(name).value))):
        return planned.value
    if context.options.converge:
        return Unknown("what the cloud reports after the repair")
    return conceal(stored["value"]) if has_secret(planned.value) else stored["value"]


def _scope_before(installation: Installation, context: PlanContext) -> Scope | None:
    store, root = installation.store, context.state.root
    if (revision := store.get(store.revisions, root.revision_id)) is None:
        return None
    program = Program(Bundle.from_json(revision.bundle), installation.limits)
    return current_scopes(PlanContext(replace(context.inputs, program=program), Facts()), as_given=True).get(root.id)


def _other_stacks(store: Store, root: Stack) -> list[Stack] | None:
    """None if they were not searched. Another stack's damage must not stop this one's plan."""
    with suppress(StoreError):
        return store.roots_that_may_take(root, [output_origin(root.name, name) for name in root.outputs])
    return None
