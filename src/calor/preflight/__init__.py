"""What a plan cannot tell from the records alone. calor's own commands and routes ask; Heat's API does not."""

import asyncio
from collections.abc import Collection
from dataclasses import replace

from calor.engine.observer import Observer
from calor.plan.changes import Plan
from calor.preflight import groups, outsiders, overwrites, quota


async def look_ahead(plan: Plan, observer: Observer, ignored: Collection[str]) -> None:
    """Add to a sound plan's findings, notes and diagnostics. Errors with the `ignored` codes become warnings."""
    if plan.errors:
        return
    groups.review(plan, observer.setting)
    await asyncio.gather(*(each.review(plan, observer) for each in (quota, outsiders, overwrites)))
    plan.diagnostics = [
        replace(each, severity="warning") if each.code in ignored else each for each in plan.diagnostics
    ]
