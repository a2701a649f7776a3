"""Finding the manual changes that a plan would overwrite, and those that a refresh cannot repair."""

import asyncio

from calor.engine.drift.comparison import ComparisonContext, difference, is_settled
from calor.engine.drift.overwrites import OverwriteCheck, in_words
from calor.engine.observer import Observer
from calor.model import Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.template.diagnostics import Problems
from calor.template.values import Json, reveal
from calor.types.contract import Health


async def review(plan: Plan, observer: Observer) -> None:
    refreshes, problems, reviews = observer.context.options.converge, Problems(), []
    around = ComparisonContext(observer.cloud, observer.state, observer.installation)
    for change in plan.changes.values():
        record, desired = change.record, change.desired
        if not (record and desired and record.origin.is_made) or record.is_nested or record.origin.is_external:
            continue
        # If an object's last action did not finish, check it for manual changes only if this plan updates it in place.
        if not is_settled(record) and (record.action == "DELETE" or change.decision.action is not Action.UPDATE):
            continue
        type = observer.context.catalog.get(record.implementation)
        if type and type.service and (refreshes or change.decision.action is not Action.KEEP):
            reviews.append(
                _review(
                    change,
                    OverwriteCheck(record, desired, change.decision, type, around),
                    problems if refreshes else None,
                )
            )
    await asyncio.gather(*reviews)
    plan.diagnostics += sorted(problems, key=lambda each: each.message)


async def _review(change: Change, overwriting: OverwriteCheck, problems: Problems | None) -> None:
    """Note the manual changes that `change` would overwrite.

    `problems` is given when the update repairs drift. It collects warnings about drift that cannot be repaired.
    """
    found, replaces = await overwriting.look(), change.decision.action is Action.REPLACE
    if problems is not None and not replaces:
        _warn(overwriting.record, overwriting.desired, found.beyond_repair, problems)
    if change.decision.action is Action.KEEP or found.health is Health.GONE:
        return
    if found.health is None:
        change.notes.append(f"could not be checked for changes made by hand: {found.reason}")
        change.overwrites = ["may overwrite changes made by hand"]
        return
    undone = await overwriting.undone(found)
    verb = ("loses", "may lose") if replaces else ("overwrites", "may overwrite")
    change.overwrites = [
        f"{verb[not (change.decision.is_certain and each.is_sure)]} a change made by hand: {each.words}"
        for each in undone
    ]
    change.undone = [each.digest for each in undone]


def _warn(record: Record, desired: Desired, beyond_repair: Json, problems: Problems) -> None:
    for name, real in beyond_repair.items():
        if reveal(desired.props.get(name)) == reveal(record.spec.properties.get(name)):
            found = difference(record, name, real)
            message = (
                f"The {name} of `{format_address(desired.address)}` is {in_words(found['actual'])} in the cloud,"
                f" not {in_words(found['recorded'])}, and cannot be put back in place"
            )
            hint = "state the real value in the template, or rename the resource to have it made anew"
            problems.warn("unrepairable-drift", message, desired.properties_at / name, hint)
