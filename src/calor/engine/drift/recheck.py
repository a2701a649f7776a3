"""Checking for manual changes again just before an update writes, if a user approved the plan."""

from dataclasses import replace

from calor.cloud.client import Documents
from calor.engine.drift.comparison import ComparisonContext, is_settled
from calor.engine.drift.findings import has_properties_compared
from calor.engine.drift.overwrites import OverwriteCheck, without_removals
from calor.engine.run import Run
from calor.model import IN_PROGRESS, Record, format_address
from calor.plan.decide import Decision
from calor.plan.desired import Desired
from calor.template.values import Json, reveal
from calor.types.contract import BY_HAND, Failure, Health

_NAMED = 5


async def require_nothing_unseen(run: Run, record: Record, desired: Desired, decision: Decision) -> Documents:
    """Raise `Failure` if the update would undo a manual change that the plan did not show.

    Return the documents that were read, so that the update need not fetch them again.
    """
    operation, address = run.operation, format_address(desired.address)
    if operation.overwrites is None or operation.is_done or not desired.type.service or record.origin.is_external:
        return {}
    shown = operation.overwrites.get(address, [])
    # If this same update was interrupted midway (the type left scratch notes), the object is partly changed. calor's
    # own changes could not be told from manual ones, so the check is skipped.
    is_under_way = (
        record.progress.pending == desired.props
        and record.notes.scratch
        and (record.status == IN_PROGRESS or record.progress.was_interrupted)
    )
    if shown is None or is_under_way or not (decision.changed or decision.why):
        return {}
    written = [*decision.changed, *desired.type.rewrites(decision.changed, reveal(desired.props))]
    around = ComparisonContext(run.cloud, run.state, run.installation, {key.removesuffix(BY_HAND) for key in written})
    overwriting = OverwriteCheck(record, desired, decision, desired.type, around, operation.options.converge)
    found = await overwriting.look()
    if found.health is Health.GONE or (found.is_unseen and not has_properties_compared(desired.type)):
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
        # Earlier unfinished work changed the object, as the record's `pending` and `lent` fields show. This update is
        # about to overwrite those fields. If it then crashed, the earlier changes would look manual, so turn off the
        # check for this resource.
        operation.overwrites[address] = None
        run.journal.save(operation)
    return {}


def _not_by_other_steps(run: Run, record: Record, drifted: Json) -> Json:
    """Drop the drift that other steps caused, by taking or deleting something that the object uses, such as an IP."""
    lent = record.progress.touched if record.progress.lent or record.progress.pending is None else ()
    drifted = {key: real for key, real in drifted.items() if key.removesuffix(BY_HAND) not in lent}
    planned = (id for id in (*record.spec.needs, *record.spec.former_needs) if id in run.operation.consent.records)
    used = (run.state.records.get(id) for id in planned)
    is_disturbed = any(each is None or each.progress.lent or each.action == "DELETE" for each in used)
    return without_removals(drifted) if is_disturbed else drifted
