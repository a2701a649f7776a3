"""Finding what a plan would take from its current use, such as a floating IP. The cloud moves it silently."""

import asyncio

from calor.cloud.reading import UNREADABLE
from calor.engine.observer import Observer
from calor.plan.changes import Change, Plan
from calor.plan.claims import HeldClaims, claims_of
from calor.plan.decide import Action
from calor.preflight import other_stacks
from calor.template.values import has_secret, leaves, reveal
from calor.types.contract import Claim


async def review(plan: Plan, observer: Observer) -> None:
    """Note each reassignment in the plan. Handovers within the stack are skipped, since the plan shows them."""
    changing = (each for each in plan.changes.values() if each.desired and each.decision.action is not Action.KEEP)
    wanted = [
        (change, claim)
        for change in changing
        if change.desired
        for claim in claims_of(change.desired.type, change.desired.props)
        if claim.key[0] in observer.context.catalog.reassignables
    ]
    if wanted:
        own = HeldClaims(observer.context)
        await asyncio.gather(
            *(_look(change, claim, observer) for change, claim in wanted if not any(own.rivals([claim], None)))
        )
    for taking in await other_stacks.find(plan, observer):
        if not taking.holder.deleting_operation:
            taking.change.overwrites.append(f"takes {taking}")


async def _look(change: Change, claim: Claim, observer: Observer) -> None:
    assert change.desired
    props = change.desired.props
    stated = {each for each in leaves(reveal(props)) if isinstance(each, str)}
    try:
        note = await observer.context.catalog.reassignables[claim.key[0]].present_use(
            observer.cloud, claim.key[1], stated
        )
    except UNREADABLE:
        note = f"may take what {claim.property} names from its present use, which could not be read"
    if note:
        change.overwrites.append(
            f"takes what {claim.property} names from its present use" if has_secret(props) else note
        )
