"""Under an approved plan, an update looks for changes made by hand once more, just before it writes."""

from dataclasses import replace

from calor.cloud.client import Documents
from calor.engine.drift.comparison import Viewpoint, is_settled
from calor.engine.drift.overwrites import Overwriting, without_removals
from calor.engine.run import Run
from calor.model import IN_PROGRESS, Record, format_address
from calor.plan.decide import Decision
from calor.plan.desired import Desired
from calor.template.values import Json, reveal
from calor.types.contract import BY_HAND, Failure, Health

_NAMED = 5


async def require_nothing_unseen(run: Run, record: Record, desired: Desired, decision: Decision) -> Documents:
    """Raises Failure for a change made by hand that the plan did not show. Gives the objects that it read."""
    operation, address = run.operation, format_address(desired.address)
    if operation.overwrites is None or operation.is_done or not desired.type.service or record.origin.is_external:
        return {}
    shown = operation.overwrites.get(address, [])
    # A type that has notes of this very update is half-way through it, where the object may look like anything.
    is_under_way = (
        record.progress.pending == desired.props
        and record.notes.scratch
        and (record.status == IN_PROGRESS or record.progress.was_interrupted)
    )
    if shown is None or is_under_way or not (decision.changed or decision.why):
        return {}
    written = [*decision.changed, *desired.type.rewrites(decision.changed, reveal(desired.props))]
    around = Viewpoint(run.cloud, run.state, run.installation, {key.removesuffix(BY_HAND) for key in written})
    overwriting = Overwriting(record, desired, decision, desired.type, around)
    found = await overwriting.look()
    if found.health is Health.GONE:
        return {}
    if found.health is None:
        raise Failure(f"It could not be checked for changes made by hand: {found.reason}")
    found = replace(found, drifted=_not_by_other_steps(run, record, found.drifted))
    if unseen := [each.words for each in await overwriting.undone(found) if each.digest not in shown]:
        named = "; ".join(unseen[:_NAMED]) + "; and more" * (len(unseen) > _NAMED)
        raise Failure(f"It would overwrite a change made by hand that the plan did not show: {named}. Plan again")
    if is_settled(record):
        return around.cloud.documents
    if record.progress.pending != desired.props:
        # The record is about to forget what it lent or last aimed at, which after a crash would pass for a hand's work.
        operation.overwrites[address] = None
        run.journal.save(operation)
    return {}


def _not_by_other_steps(run: Run, record: Record, drifted: Json) -> Json:
    """Other steps take what an object lends, and the cloud clears its references to what they delete or detach."""
    lent = record.progress.touched if record.progress.lent or record.progress.pending is None else ()
    drifted = {key: real for key, real in drifted.items() if key.removesuffix(BY_HAND) not in lent}
    planned = (id for id in (*record.spec.needs, *record.spec.former_needs) if id in run.operation.consent.records)
    used = (run.state.records.get(id) for id in planned)
    is_disturbed = any(each is None or each.progress.lent or each.action == "DELETE" for each in used)
    return without_removals(drifted) if is_disturbed else drifted
