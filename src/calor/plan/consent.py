"""What an operation may destroy or interrupt. `engine/gate.py` checks each such call against that consent."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from calor.model import COMPLETE, Consent, Grantor, Permission, Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action, Decision
from calor.plan.harm import is_only_a_record, worst_harm
from calor.template.diagnostics import NOWHERE
from calor.template.values import leaves, reveal
from calor.types.schema import Harm

_FOR_HARM = {Harm.NONE: Permission.NONE, Harm.INTERRUPTION: Permission.INTERRUPT, Harm.DATA_LOSS: Permission.OVERWRITE}


def needed_for(decision: Decision) -> Permission:
    return Permission.DESTROY if decision.action in (Action.REPLACE, Action.DELETE) else _FOR_HARM[decision.harm]


def consent_to(plan: Plan, grantor: Grantor, last_serial: int) -> Consent:
    """Consent to everything in a plan, including the changes that are only possible."""
    records = dict.fromkeys(plan.lenders, Permission.INTERRUPT)
    for change in plan:
        if change.record:
            # An object that takes a claim may itself send the request that interrupts the holder.
            needed = max(needed_for(change.decision), _FOR_HARM[change.harm_to_others])
            records[change.record.id] = max(needed, records.get(change.record.id, Permission.NONE))
    return Consent(grantor=grantor, records=records, last_serial=last_serial)


def carry_over(earlier: Consent, consent: Consent) -> None:
    """Add an earlier operation's consent to that of its successor, which may have to finish or undo its work."""
    for id, permission in earlier.records.items():
        consent.records[id] = max(permission, Permission.INTERRUPT, consent.records.get(id, Permission.NONE))


def for_rollback(failed: Consent) -> Consent:
    """The consent for rolling back a failed operation, which may interrupt any object that the operation covered.

    Undoing a harmless change can do harm: adding a firewall rule interrupts nothing, but removing it may.
    """
    records = {id: max(permission, Permission.INTERRUPT) for id, permission in failed.records.items()}
    return Consent(grantor=Grantor.ROLLBACK, records=records, last_serial=failed.last_serial)


def permission_for(record: Record, context: PlanContext) -> Permission:
    consent = context.consent
    assert consent, "Only an operation has a consent"
    if not record.has_served or (context.is_new(record) and not record.origin.was_imported):
        return Permission.DESTROY
    granted = consent.records.get(record.id, Permission.NONE)
    if consent.grantor is Grantor.ROLLBACK:
        return _in_rollback(record, granted, context)
    # Marking a resource unhealthy asks for its replacement. So an update may destroy it, even if the mark arrived just
    # after the update was approved.
    if consent.grantor is Grantor.REQUEST and record.observed.is_unhealthy:
        return Permission.DESTROY
    return Permission.DESTROY if consent.grantor is Grantor.SIGNAL and record.action == "DELETE" else granted


def _in_rollback(record: Record, granted: Permission, context: PlanContext) -> Permission:
    """What a rollback may do to an object that existed before the failed operation.

    It may undo changes to the object. It may not delete the object merely because the failed operation planned to.
    """
    state = context.state
    is_left_out = record.progress.left_at or format_address(state.address(record)) in state.root.left_out
    if _is_harmless_to_lose(record, context) and not is_left_out:
        return Permission.DESTROY
    is_spoiled = record.status != COMPLETE and (record.action == "DELETE" or record.progress.pending is not None)
    # An object that was left half deleted or half updated may have to be replaced. Permission to destroy a half-updated
    # object is not enough here: it was given for a replacement, which leaves the old object untouched.
    if is_spoiled and granted is (Permission.DESTROY if record.action == "DELETE" else Permission.OVERWRITE):
        return Permission.DESTROY
    if is_spoiled and granted >= Permission.INTERRUPT and worst_harm(record, context) < Harm.DATA_LOSS:
        return Permission.DESTROY
    return min(granted, Permission.OVERWRITE)


def skip_unconsented_deletions(plan: Plan, context: PlanContext) -> None:
    """Move the deletions that the operation has no consent for from `plan.deletions` to `plan.kept`.

    This is for rollbacks and scaling signals, where no user sees the plan and could approve more.
    """
    going = [each.record for each in plan.deletions.values() if each.record]
    staying = [each for each in going if permission_for(each, context) < Permission.DESTROY]
    staying = [each for each in staying if not context.is_new(each)]
    made, parts = defaultdict[str | None, list[Record]](list), defaultdict[str | None, list[Record]](list)
    for record in (each for each in going if each.origin.is_made and context.is_new(each)):
        made[record.physical_id].append(record)
        found = context.catalog.get(record.implementation)
        for id in _ids_given_to(record) if found and found.is_part else ():
            parts[id].append(record)
    while staying:
        record = staying.pop()
        deletion = plan.deletions.pop(record.id, None)
        if record.is_nested and plan.replaced.pop(record.id, None) is not None:
            deletion = Change(
                context.state.address(record), record.type, Decision(Action.DELETE), record, is_nested=True
            )
        if deletion:
            plan.kept[record.id] = deletion
            used = (context.state.records.get(id) for id in record.spec.needs)
            staying += [*context.state.lineage(record)[:-1], *(e for e in used if e and not context.is_new(e))]
            # The failed operation may have given it a new object, such as a port, that it cannot do without.
            staying += [each for id in _ids_given_to(record) for each in made[id]]
            # Such an object is kept whole, as a network with its subnets or a security group with its rules.
            staying += parts[record.physical_id] if context.is_new(record) else ()


def _ids_given_to(record: Record) -> set[str]:
    given = () if record.is_nested else leaves(reveal([record.spec.properties, record.progress.pending]))
    return {each for each in given if isinstance(each, str)}


def refuse_deletions_from_before_snapshot(plan: Plan, context: PlanContext) -> None:
    """Refuse a restore that would delete an object which the stack already had when the snapshot was taken.

    A rollback can leave such an object outside the template. Keeping it is no way out, since it may use or block what
    the restore replaces.
    """
    assert context.options.restore
    for change in plan.deletions.values():
        record, address = change.record, change.address
        if not (record and record.has_served and record.created_at < context.options.restore.taken_at):
            continue
        is_succeeded = address in plan.changes or not record.is_current or record.origin.former_places
        goes_with_parent = any(each.id in plan.replaced for each in context.state.lineage(record))
        is_lost = change.decision.is_certain and not (change.only_forgets or _is_harmless_to_lose(record, context))
        if is_lost and not (is_succeeded or goes_with_parent):
            message = (
                f"The restore would delete `{format_address(address)}`, which the stack had when the snapshot was "
                "taken, but which is not in the snapshot's template"
            )
            context.problems.error("not-in-snapshot", message, NOWHERE, "first forget it, or delete it with an update")


def _is_harmless_to_lose(record: Record, context: PlanContext) -> bool:
    is_harmless = record.is_nested or record.origin.is_external
    return is_harmless or (is_only_a_record(record, context) and worst_harm(record, context) is Harm.NONE)


def beyond_consent(plan: Plan, context: PlanContext) -> Iterator[str]:
    """The certain changes that the gate would refuse. A possible one is judged when its step is reached."""
    for change in plan:
        record, decision = change.record, change.decision
        if record is None or not decision.is_certain or decision.is_gone:
            continue
        is_only_forgotten = decision.action is not Action.UPDATE and plan.retains(record)
        if not is_only_forgotten and needed_for(decision) > permission_for(record, context):
            yield f"{decision.action} `{format_address(change.address)}`"
