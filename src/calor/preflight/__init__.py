"""What a plan cannot tell from the records alone: quota, outside users, and changes made by hand."""

import asyncio
from dataclasses import replace

from calor.engine.observer import Observer
from calor.model import format_address
from calor.plan.changes import Plan
from calor.preflight import dependents, drift, groups, quota, reassignments
from calor.preflight.dependents import IN_USE
from calor.preflight.quota import OVER_QUOTA

__all__ = ["CODES", "IN_USE", "OVER_QUOTA", "find_obstacles", "look_ahead"]

CODES = [OVER_QUOTA, IN_USE]  # of the errors that a user may choose to ignore


async def look_ahead(plan: Plan, observer: Observer) -> None:
    """Add to a sound plan's findings, notes and diagnostics, for a person to read."""
    groups.review(plan, observer.context)
    await asyncio.gather(find_obstacles(plan, observer), drift.review(plan, observer))
    await reassignments.review(plan, observer)


async def find_obstacles(plan: Plan, observer: Observer) -> None:
    """Only the checks that can show a plan sure to fail. The errors that the request ignores become warnings."""
    reviews = await asyncio.gather(quota.review(plan, observer), dependents.review(plan, observer))
    if any(reviews):
        uncounted, unsearched = ([format_address(address) for address in sorted(each)] for each in reviews)
        plan.findings["not_checked"] = {"quota": uncounted, "dependents": unsearched}
    ignored = observer.context.options.ignore
    plan.diagnostics = [
        replace(each, severity="warning") if each.code in ignored else each for each in plan.diagnostics
    ]
