"""Refusing a plan that needs an administrator, before any of it is carried out."""

from collections.abc import Collection, Iterator

from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action
from calor.template.diagnostics import NOWHERE, Diagnostic, Hint, Place
from calor.types.restricted import NEEDS_ADMIN, needs_admin, not_authorized

_HINT = Hint(
    f"it needs the admin role; if this cloud lets you use it, `--ignore {NEEDS_ADMIN}` goes ahead",
    "it needs the admin role, unless this cloud lets you use it",
    ("ignore", NEEDS_ADMIN),
)


def refusals(plan: Plan, context: PlanContext, patterns: Collection[str]) -> list[Diagnostic]:
    """One diagnostic for each such type whose objects the plan would create, change or delete."""
    if context.options.is_takeover:  # It changes nothing in the cloud.
        return []
    places: dict[str, Place] = {}
    for name, at in _touched(plan):
        places.setdefault(name, at)
    is_waived = NEEDS_ADMIN in context.options.ignore or context.options.force
    refused = (name for name in places if needs_admin(name, patterns))
    found = [Diagnostic(NEEDS_ADMIN, not_authorized(name), places[name], _HINT) for name in refused]
    return [each.as_waived() for each in found] if is_waived else found


def _touched(plan: Plan) -> Iterator[tuple[str, Place]]:
    for change in plan:
        record, desired, action = change.record, change.desired, change.decision.action
        writes = action in (Action.CREATE, Action.REPLACE) or change.decision.causes
        if desired and writes and not desired.external_id:
            yield desired.type.name, desired.at
        if record and record.has_served and plan.may_remove(record) and not plan.retains(record):
            yield record.implementation, desired.at if desired else NOWHERE
    # The samples of nested stacks that are planned later.
    yield from ((each.type.name, each.at) for each in plan.guessed if not each.external_id)
