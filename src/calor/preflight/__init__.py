"""Checks of a plan that need the cloud: quota, use from outside, manual changes and existing objects."""

import asyncio

from calor.engine.observer import Observer
from calor.model import format_address
from calor.plan.changes import Plan
from calor.preflight import dependents, drift, existing_objects, groups, quota, reassignments
from calor.preflight.dependents import IN_USE
from calor.preflight.quota import OVER_QUOTA

__all__ = ["CODES", "IN_USE", "OVER_QUOTA", "find_obstacles", "run_checks"]

CODES = [OVER_QUOTA, IN_USE]  # the error codes that a user may choose to ignore


async def run_checks(plan: Plan, observer: Observer, *, is_new: bool = False, reads_all: bool = False) -> None:
    """Run every check on a plan that has no errors, and add the results to it for the user to read.

    `is_new` says that the plan creates the stack. With `reads_all`, every object is compared with its record.
    """
    groups.review(plan, observer.context)
    names = [existing_objects.review(plan, observer)] if is_new else []
    await asyncio.gather(find_obstacles(plan, observer), drift.review(plan, observer, reads_all), *names)
    await reassignments.review(plan, observer)


async def find_obstacles(plan: Plan, observer: Observer) -> None:
    """Run only the checks that can show that a plan will fail. Errors that the request ignores become warnings."""
    reviews = await asyncio.gather(quota.review(plan, observer), dependents.review(plan, observer))
    if any(reviews):
        uncounted, unsearched = ([format_address(address) for address in sorted(each)] for each in reviews)
        plan.findings["not_checked"] = {"quota": uncounted, "dependents": unsearched}
    ignored = observer.context.options.ignore
    plan.diagnostics = [each.as_waived() if each.code in ignored else each for each in plan.diagnostics]
