"""Freeing the claims that a step finds in its way while it runs, such as the routes through a router interface."""

from functools import partial

from calor.engine.intents import resolve_intents
from calor.engine.run import Run
from calor.engine.verbs import perform
from calor.model import Record
from calor.plan.claims import HeldClaims
from calor.types.contract import Claim, ClaimsInTheWay, Instance, Wait


async def clear_the_way(run: Run, record: Record, obstacle: ClaimsInTheWay) -> None:
    """Have the claims' holders release them. If the plan does not allow that for all, raise and release none."""
    holdings, plan, found = HeldClaims(run.context), run.plan, list[tuple[Record, Claim]]()
    for claim in obstacle.claims:
        leaving = holdings.to_free([claim], record, plan)
        willing = [pair for pair in leaving if not (plan.may_remove(pair[0]) and plan.retains(pair[0]))]
        if not willing and claim.key in obstacle.briefly:
            # The holder keeps its claim. Its own step must be still to come, since that step takes the claim back.
            staying = (pair for pair in holdings.rivals([claim], record) if not plan.will_remove(pair[0]))
            willing = [pair for pair in staying if pair[0].id in plan.lenders and pair[0].id not in run.settled]
        if not willing:
            raise obstacle
        found += willing
    for holder, claim in found:
        holder.progress.touched = sorted({*holder.progress.touched, claim.property})
    for holder, claim in found:
        async with run.locks[holder.id]:
            if holdings.held(holder, claim):
                await perform(run, holder, True, partial(_release, run, holder, claim))
                holder.progress.lent = [*holder.progress.lent, list(claim.key)]
                run.journal.save(holder)


async def _release(run: Run, holder: Record, claim: Claim, obj: Instance) -> Wait | None:
    await resolve_intents(run, holder)
    return await run.type_of(holder).release(obj, claim)
