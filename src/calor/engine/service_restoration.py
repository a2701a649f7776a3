"""Undoing handovers after a failed operation, so that old objects work again.

During a replacement, the old object (the *lender*) may release a claim, such as a fixed address, to the new one (the
*taker*). If the new object never starts, the old one gets the claim back.
"""

from __future__ import annotations

import asyncio
from collections.abc import Sequence

from calor.engine.control import Stopped, StopReason
from calor.engine.deletion import delete_object
from calor.engine.run import Run
from calor.engine.schedule import run_graph
from calor.engine.steps import allow_deleting_unfinished, apply_object, release_claim
from calor.engine.verbs import perform
from calor.model import Record, format_address
from calor.plan.claims import HeldClaims, claims_of, described
from calor.plan.current_scopes import as_peer
from calor.plan.decide import Action, Decision, Why
from calor.plan.desired import Desired
from calor.plan.graph import acyclic
from calor.plan.selected import parse_address
from calor.store.sealing import StoreError
from calor.store.store import Overtaken
from calor.template.diagnostics import NOWHERE
from calor.template.values import reveal
from calor.types.contract import BlockedBy, Claim, Health, Instance, Wait
from calor.types.schema import Harm

_TIMEOUT_S = 600
# How long to wait for a replacement to become ready, if it was interrupted rather than failed.
_PATIENCE_S = 300
_ADVICE = "Fix the cause and update the stack again, or go back to an earlier revision"


async def restore_service(run: Run) -> list[str]:
    """After a failure, give old objects back what they gave up for their replacements, such as fixed addresses.

    Return a status line for each object that works again or is still down.
    """
    records = sorted(run.state.records.values(), key=lambda each: -each.serial)
    lenders = [
        each for each in records if each.progress.touched and each.progress.pending is None and each.origin.is_made
    ]
    lines = await _give_back_all(run, [each for each in lenders if each.action != "DELETE"]) if lenders else []
    for record in records:
        if record.progress.displaced_for and record.is_current and not record.origin.is_made:
            address = format_address(run.state.address(record))
            lines.append(
                f"`{address}` is down: the old one was deleted first, "
                f"to free {record.progress.displaced_for}. {_ADVICE}"
            )
        if names := ", ".join(_possibly_detached(run, record)):
            address = format_address(run.state.address(record))
            lines.append(f"`{address}` may be down: the change of its {names} did not finish. {_ADVICE}")
    # These were deleted along with an old object that they used, and their own steps were not reached.
    present = {format_address(run.state.address(each)) for each in records}
    for address in run.operation.progress.deleted_first if not run.operation.is_done else ():
        if address not in present and parse_address(address) in run.plan.changes:
            lines.append(f"`{address}` is down: it was deleted to make way, and has not been made again. {_ADVICE}")
    return lines


async def restore_left_out(run: Run) -> None:
    """Before a rollback's steps: give back what was taken from the resources whose deletion `--only` had left out.

    No template has them, so they get no step. Yet the resources that do may return to them.
    """
    kept = (each.record for each in run.plan.kept.values() if each.record)
    lenders = {
        each.id: each for each in kept if each.progress.left_at and each.progress.touched and each.origin.is_made
    }
    holdings = HeldClaims(run.context)

    async def take_back(id: str) -> None:
        record, spec = lenders[id], lenders[id].spec
        about = run.state.address(record), record.type, run.type_of(record), NOWHERE, NOWHERE
        desired = Desired(*about, spec.properties, spec.metadata, {}, names=spec.names, overrides=spec.overrides)
        if record.action != "DELETE":
            await apply_object(run, holdings, record, desired, Decision(Action.UPDATE, why=Why.CARRYING_ON))

    await run_graph(acyclic({id: each.spec.needs for id, each in lenders.items()}), take_back, run.journal)


def _possibly_detached(run: Run, record: Record) -> list[str]:
    """Return the properties of a link, such as a volume attachment, whose change was started but not finished.

    Changing a link can mean detaching and then attaching again, so the link may have been left detached.
    """
    found = run.installation.catalog.get(record.implementation)
    if not (found and record.progress.pending and record.is_current and claims_of(found, record.spec.properties)):
        return []
    if not found.may_have_let_go(as_peer(record)):
        return []
    old, new = reveal(record.spec.properties), reveal(record.progress.pending)
    changed = (name for name in record.progress.touched if name in found.properties and old.get(name) != new.get(name))
    return [name for name in changed if found.loss < Harm.DATA_LOSS and found.properties[name].change.harm]


async def _give_back_all(run: Run, lenders: Sequence[Record]) -> list[str]:
    """Give each old object in `lenders` back what it released, such as a fixed address. Return status lines.

    `lenders` is newest first. If two of them released the same thing, the newer one gets it.
    """
    control, holdings, wanted, work = run.control, HeldClaims(run.context), set[str](), []
    for lender in lenders:
        claims = claims_of(run.installation.catalog.get(lender.implementation), lender.spec.properties)
        lent = [each for each in claims if each.property in lender.progress.touched and repr(each.key) not in wanted]
        takers = list(holdings.rivals((each for each in lent if list(each.key) in lender.progress.lent), lender))
        if lent and not (
            takers and all(taker.origin.is_made and not _is_still_taking(taker, claim) for taker, claim in takers)
        ):
            wanted.update(repr(each.key) for each in lent)
            work.append((lender, takers))
    # The failed operation has been told to stop, so every wait below would raise `Stopped`. Lift the stop for now,
    # unless it is LEAVE, which means that another operation or process has the stack.
    stopped_by, control.halt = control.halt, None if control.halt is not StopReason.LEAVE else StopReason.LEAVE
    timer = asyncio.get_running_loop().call_later(_TIMEOUT_S, control.stop, StopReason.TIMEOUT)
    run.is_restoring_service = True
    try:
        lines = await asyncio.gather(*(_give_back(run, holdings, *each) for each in work))
    finally:
        run.is_restoring_service = False
        timer.cancel()
        control.halt = control.halt if control.halt in (StopReason.CANCEL, StopReason.LEAVE) else stopped_by
    return [line for line in lines if line]


def _is_still_taking(taker: Record, claim: Claim) -> bool:
    """Whether an existing object may not have what it was taking, as when a rollback times out."""
    return taker.origin.is_made and taker.state == "UPDATE_FAILED" and claim.property in taker.progress.touched


async def _give_back(run: Run, holdings: HeldClaims, lender: Record, takers: list[tuple[Record, Claim]]) -> str:
    address = f"`{format_address(run.state.address(lender))}`"
    who = address if lender.is_current else f"The old {address}"
    what = ", ".join(dict.fromkeys(described(taker, claim) for taker, claim in takers)) or "what it lent"
    try:
        if any(_is_still_taking(*each) for each in takers):
            return (
                f"{who} is down: it has given up {what}, and the update that takes that over did not finish. {_ADVICE}"
            )
        if any(taker.origin.is_made for taker, _ in takers):
            return f"{who} is down: it has given up {what}, and part of that is in use elsewhere. {_ADVICE}"
        if any([await _becomes_ready(run, taker) for taker, _ in takers]):
            return ""
        for taker, claim in takers:
            await _take_from(run, holdings, taker, claim)
        async with run.locks[lender.id]:
            lender.progress.lent, lender.notes.scratch, lender.progress.started_at = [], {}, run.runtime.now()
            await perform(run, lender, True, run.type_of(lender).update)
            lender.progress.touched, lender.notes.scratch = [], {}
            run.journal.save(lender)
    except (StoreError, Overtaken):
        raise
    except Exception as error:
        cause = "that was stopped" if isinstance(error, Stopped) else run.explain(error, lender)
        return f"{who} is down: it could not get back {what} ({cause}). {_ADVICE}"
    return f"{who} serves again: it got back {what}"


async def _becomes_ready(run: Run, taker: Record) -> bool:
    """Wait for a replacement whose creation was interrupted, and return whether it becomes ready.

    If it does, it keeps what it took from the old object, such as a fixed address.
    """
    if not (taker.progress.was_interrupted and taker.physical_id):
        return False
    health, began = Health.BUSY, run.runtime.now()

    async def watch(obj: Instance) -> Wait | None:
        nonlocal health
        health = await run.type_of(taker).observe(obj)
        return Wait("its start") if health is Health.BUSY and run.runtime.now() < began + _PATIENCE_S else None

    await perform(run, taker, False, watch)
    return health is Health.READY


async def _take_from(run: Run, holdings: HeldClaims, taker: Record, claim: Claim) -> None:
    """Take a claim, such as a fixed address, back from `taker`, a replacement that failed.

    The replacement is deleted, since that works even if it is stuck being built. If it has the Retain policy, it is
    first asked to release the claim instead.
    """
    if taker.spec.deletion_policy == "Retain":
        try:
            return await release_claim(
                run, holdings, taker, claim, claims_of(run.type_of(taker), taker.spec.properties)
            )
        except BlockedBy as blocked:
            if not (blocked.id == taker.physical_id and allow_deleting_unfinished(run, taker)):
                raise
    async with run.locks[taker.id]:
        if holdings.held(taker, claim):
            held = claims_of(run.type_of(taker), taker.spec.properties)
            taker.observed.is_unhealthy, taker.progress.was_interrupted, taker.notes.scratch = True, False, {}
            await delete_object(run, taker, [each.key for each in held])
            taker.progress.lent, taker.notes.scratch = [list(each.key) for each in held], {}
            run.journal.save(taker)
    return None
