"""The step for a resource that is not a nested stack: keep, create, update or replace its object."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

from msgspec import structs

from calor.cloud.client import Documents
from calor.engine.adopt_data import adoption_entry, is_takeover
from calor.engine.deletion import begin, remove_early, run_deleting_blockers
from calor.engine.drift.cloud_defaults import has_cloud_defaults, record_cloud_defaults
from calor.engine.drift.ignored import take_ignored_as_found
from calor.engine.drift.recheck import require_nothing_unseen
from calor.engine.existing_objects import take_over
from calor.engine.intents import resolve_intents
from calor.engine.left_out import note_step, pass_on
from calor.engine.new_records import fresh_record
from calor.engine.observer import stored_attributes
from calor.engine.run import Run, StepFailed
from calor.engine.schedule import run_graph
from calor.engine.verbs import ApplyContext, perform
from calor.model import COMPLETE, FAILED, ActionName, Record, Safeguard, Stack, reasons
from calor.model.records import TypeNotes
from calor.plan.claims import HeldClaims, claims_of, described, goes_with_holder, users_of
from calor.plan.decide import Action, Decision
from calor.plan.deleting_first import blocked_by, early_work, old_objects
from calor.plan.desired import Desired
from calor.plan.facts import AttributeOf
from calor.plan.graph import acyclic
from calor.plan.outcomes import stale_attributes
from calor.plan.safeguards import apply_safeguards, strongest
from calor.types.contract import SELF, BlockedBy, Claim, Failure, Health, Instance, ResourceType, Wait
from calor.types.nesting import NestingType


def new_record(run: Run, stack: Stack, name: str, declared_type: str, found: ResourceType | None) -> Record:
    """Create a record and make it the resource's current one."""
    record = fresh_record(run.runtime, stack, name, declared_type, found)
    copies = run.state.copies(stack.id, name)
    record.origin.former_places = next((list(each.origin.former_places) for each in copies), [])
    record.progress.displaced_for = next(
        (each.progress.displaced_for for each in copies if each.is_current and not each.origin.is_made), ""
    )
    pass_on(run, copies, record)
    run.state.add_new(record)
    make_current(run, record)
    return record


def make_current(run: Run, record: Record) -> None:
    for copy in run.state.copies(record.stack_id, record.name):
        if copy.is_current != (copy is record):
            copy.is_current = copy is record
            run.journal.save(copy)


def store_settings(run: Run, record: Record, desired: Desired, needs: Sequence[str]) -> None:
    """Store the template's settings that need no cloud request, such as policies, hooks and dependencies."""
    note_step(run, record)
    if desired.pin:
        needs = list(dict.fromkeys([*needs, *desired.pin.needs]))
    policy, is_protected = str(desired.deletion_policy), bool(desired.marks.is_protected)
    copies, is_disposable = run.state.copies(record.stack_id, record.name), desired.marks.is_disposable
    if is_disposable is None:
        is_disposable = any(holder.spec.is_disposable for holder in run.state.lineage(record)[-2:-1])
    if run.context.rolls_back or run.context.scales or run.operation.options.restore:
        # Rollbacks, scaling and restores must not weaken a deletion policy or remove protection.
        served = [each for each in copies if each.has_served or each is record]
        policy = strongest(
            [policy, *(each.spec.deletion_policy for each in served if each.implementation == record.implementation)]
        )
        is_protected = is_protected or any(each.spec.is_protected for each in served)
        is_disposable = is_disposable and (record.spec.is_disposable or not record.has_served)
    if record.implementation != desired.type.name:  # The template now uses another name of the same type.
        record.implementation = desired.type.name
        run.journal.save(record)
    spec = structs.replace(
        record.spec,
        metadata=desired.metadata,
        update_policy=desired.update_policy,
        deletion_policy=policy,
        description=desired.description,
        hooks=list(desired.hooks),
        needs=list(needs),
        former_needs=record.needs_other_than(needs),
        is_protected=is_protected,
        is_disposable=is_disposable,
        deletes_first=bool(desired.marks.deletes_first),
        ignored=[list(path) for path in desired.marks.ignored],
    )
    stated = desired.declared_type, record.hides_id or desired.hides_id, isinstance(desired.type, NestingType), spec
    if (record.type, record.hides_id, record.is_nested, record.spec) != stated:
        record.type, record.hides_id, record.is_nested, record.spec = stated
        run.journal.save(record)


def store_safeguards(run: Run, safeguards: Mapping[str, Safeguard]) -> None:
    for record in apply_safeguards(safeguards, run.state):
        run.journal.save(record)


def store_properties(run: Run, record: Record, desired: Desired) -> None:
    restoration_id = desired.restoration_id or (record.origin.restoration_id if desired.overrides else None)
    props = desired.pin.properties if desired.pin and record.is_nested else desired.props
    wanted = props, desired.names, desired.overrides, restoration_id
    if (record.spec.properties, record.spec.names, record.spec.overrides, record.origin.restoration_id) != wanted:
        record.spec.properties, record.spec.names, record.spec.overrides, record.origin.restoration_id = wanted
        run.journal.save(record)


async def apply_object(run: Run, holdings: HeldClaims, record: Record, desired: Desired, decision: Decision) -> None:
    """Carry out `decision`. For a create or a replacement, `record` is the new record."""
    if record.observed.is_unhealthy and desired.type.schemaless:
        record.observed.is_unhealthy = False
        run.mark(record, "CHECK", COMPLETE, reasons.note("A placeholder has nothing to replace"))
    if decision.action is Action.KEEP:
        store_properties(run, record, desired)
        with run.failing(record, "UPDATE"):
            await _read(run, record, desired, record.observed.stale)
    elif record.origin.is_made and not is_takeover(run):
        await _update(run, holdings, record, desired, decision)
    else:
        await _create(run, holdings, record, desired)
    if record.physical_id:
        run.context.own_ids.add(record.physical_id)


async def _create(run: Run, holdings: HeldClaims, record: Record, desired: Desired) -> None:
    store_properties(run, record, desired)
    action = first_action(run)
    begin(run, record, action)
    with run.failing(record, action):
        if isinstance(desired.external_id, str):
            record.physical_id, record.origin.is_external = desired.external_id, True
        elif action == "ADOPT":
            await _adopt_if_unowned(run, record, desired)
        else:
            await delete_old_first(run, holdings, record, desired)
            await _free_claims(run, holdings, record, desired)
            async with run.locks[record.id]:
                await run_deleting_blockers(run, record, partial(perform, run, record, False, desired.type.create))
        await _read(run, record, desired, stored_attributes(desired.type))
    record.origin.is_made, record.progress.displaced_for = True, ""
    _complete(run, record, desired)


def first_action(run: Run) -> ActionName:
    return "ADOPT" if run.operation.action == "ADOPT" and not run.operation.is_done else "CREATE"


async def _adopt_if_unowned(run: Run, record: Record, desired: Desired) -> None:
    """Adopt an existing object, unless another resource owns it.

    The work is done on a copy of the record. If the real record kept the id after a refusal, deleting this stack would
    delete the other resource's object.
    """
    draft = record.copy()
    draft.notes = TypeNotes()
    await _adopt(run, draft, desired)
    await run.owners.require_unowned(draft)
    for name, value in structs.asdict(draft).items():
        setattr(record, name, value)


async def _adopt(run: Run, record: Record, desired: Desired) -> None:
    given = adoption_entry(run, desired.address)
    id, data = given.get("resource_id"), given.get("resource_data")
    if is_takeover(run):
        return await take_over(run, record, desired.type, id, given.get("facts", {}))
    if not (id and isinstance(id, str)):
        raise Failure("Resource ID was not provided.")
    notes = dict(data) if isinstance(data, dict) else {}
    id, made, record.notes.data = notes.pop("calor:id", id), notes.pop("calor:made", None), notes
    if not isinstance(id, str):
        raise Failure("Resource ID was not provided.")
    if not desired.type.service and not record.notes.data:
        # This type has no cloud object, and the adoption data has no notes for it. Run `create` to generate them.
        await perform(run, record, False, desired.type.create)
    record.physical_id, record.notes.made = id, made if isinstance(made, dict) else {SELF: id}
    if await desired.type.observe(ApplyContext(record, run)) is Health.GONE:
        raise Failure(f"{id} does not exist")
    return None


async def _update(run: Run, holdings: HeldClaims, record: Record, desired: Desired, decision: Decision) -> None:
    async def update(obj: Instance) -> Wait | None:
        with run.cloud.reusing(just_read):
            if record.spec.ignored:
                await take_ignored_as_found(obj, record, desired.type)
            return await desired.type.update(obj)

    with run.failing(record, "UPDATE"):
        await _free_claims(run, holdings, record, desired)
        async with run.locks[record.id]:
            just_read = await _recheck_drift(run, record, desired, decision)
            changed, same_target = (
                sorted(decision.changed.union(record.progress.touched)),
                record.progress.pending == desired.props,
            )
            _note_attempt(record, desired.type)
            # `lent` lists what this object gave up for others, such as a fixed address. This update may take those
            # things back, so clear the list: a step that wants one must have it released again.
            record.progress.pending, record.progress.touched, record.progress.lent = desired.props, changed, []
            record.observed.stale = sorted(stale_attributes(desired.type, changed, ()).union(record.observed.stale))
            _mark_dependents_stale(run, record, changed)
            begin(run, record, "UPDATE", same_target)
            if changed or decision.changes_metadata or decision.why:
                await run_deleting_blockers(
                    run, record, partial(perform, run, record, bool(desired.type.service), update)
                )
            await _read(run, record, desired, record.observed.stale)
            store_properties(run, record, desired)
            record.progress.pending, record.progress.touched, record.progress.attempted = None, [], {}
    _complete(run, record, desired)


def _note_attempt(record: Record, type: ResourceType) -> None:
    """Remember the labels that an unfinished update may have set, which would otherwise pass for someone else's."""
    pending, attempted = record.progress.pending or {}, record.progress.attempted
    for name in type.shared_properties:
        if name in pending and pending[name] not in (earlier := attempted.get(name, [])):
            record.progress.attempted = attempted = attempted | {name: [*earlier, pending[name]]}


async def _recheck_drift(run: Run, record: Record, desired: Desired, decision: Decision) -> Documents:
    was_sound = record.status != FAILED or record.progress.was_interrupted
    try:
        with run.failing(record, "UPDATE"), run.waits.reading():
            just_read = await require_nothing_unseen(run, record, desired, decision)
    except StepFailed:
        record.progress.was_interrupted = was_sound  # Nothing was written, so the object is as healthy as before.
        raise
    must_wait = max(record.progress.quiet_until, record.progress.in_doubt_until) > run.runtime.now()
    return {} if must_wait else just_read


def _complete(run: Run, record: Record, desired: Desired) -> None:
    record.notes.scratch = {}
    run.mark(record, record.action, COMPLETE)
    if desired.type.service:
        # Drop the cached attributes of this record and its dependencies, which the step may have changed.
        for id in (record.id, *record.spec.needs):
            if (tied := run.state.records.get(id)) and (found := run.installation.catalog.get(tied.implementation)):
                for name in found.attributes:
                    run.context.facts.answers.pop(AttributeOf(id, name), None)


def _mark_dependents_stale(run: Run, record: Record, changed: Sequence[str]) -> None:
    """Mark the attributes of dependent records as stale. This is stored now, so that a crash cannot lose it."""
    if run.installation.catalog[record.implementation].service is None:
        return
    for sibling in run.state.needing(record):
        found = run.installation.catalog.get(sibling.implementation)
        if found and (stale := stale_attributes(found, (), changed)):
            sibling.observed.stale = sorted(stale.union(sibling.observed.stale))
            run.journal.save(sibling)


async def _read(run: Run, record: Record, desired: Desired, names: Sequence[str]) -> None:
    async def read(obj: Instance) -> Wait | None:
        values = await desired.type.read(obj, list(dict.fromkeys([*wanted, "show"])) if takes_note else wanted)
        if takes_note:
            record_cloud_defaults(record, desired.type, desired.props, values.get("show"))
        record.observed.attributes = record.observed.attributes | {name: values.get(name) for name in wanted}
        return None

    wanted = [name for name in stored_attributes(desired.type) if name in names] if names else []
    # Record the cloud's defaults only right after calor has created or updated the object. At other times, such as an
    # adoption, the values may be manual changes rather than defaults.
    has_written = record.progress.pending is not None or (record.action == "CREATE" and not record.origin.is_made)
    takes_note = has_written and has_cloud_defaults(desired.type) and not record.origin.is_external
    if wanted and type(desired.type).read is ResourceType.read:  # It only looks at the properties, so it cannot wait.
        await read(ApplyContext(record, run))
        run.journal.save(record)
    elif wanted:
        await perform(run, record, False, read)
    if record.observed.stale:
        record.observed.stale = []
        run.journal.save(record)


async def delete_old_first(run: Run, holdings: HeldClaims, record: Record, desired: Desired) -> None:
    """If the plan says so, delete the objects that a new record replaces, after the users that go with them."""
    planned = run.plan.changes.get(desired.address)
    if not (planned and planned.deleted_first):
        return
    old = old_objects(run.state.copies(record.stack_id, record.name), record, run.plan)
    work = early_work(old, run.plan, run.users, run.context)
    for user, used in work.blockers[:1]:
        raise Failure(blocked_by(user, used, run.context))
    going = {id: run.state.records[id] for id in work.going}
    # What a replacement takes over, such as a boot volume, must not be deleted along with the old object.
    changes = (run.plan.changes.get(run.state.address(each)) for each in going.values())
    successors = [desired, *(each.desired for each in changes if each and each.desired)]
    wanted = [claim for each in successors for claim in claims_of(each.type, each.props)]
    for user, claim in work.releases:
        await release_claim(run, holdings, user, claim, wanted)
    spared = [each.key for each in wanted]
    await run_graph(acyclic(work.going), lambda id: remove_early(run, going[id], "its place", spared), run.journal)


async def _free_claims(run: Run, holdings: HeldClaims, record: Record, desired: Desired) -> None:
    """Free the things that this object needs but another one holds, such as a fixed address.

    Each holder releases the thing if its type can do that, and is deleted otherwise.
    """
    wanted = claims_of(desired.type, desired.props)
    # Do the deletions first: a holder that is deleted need not release its other claims.
    for holder, claim in sorted(holdings.to_free(wanted, record, run.plan), key=lambda pair: pair[1].lendable):
        if claim.lendable:
            await release_claim(run, holdings, holder, claim, wanted)
        elif holder.id in run.state.records:
            await _remove_early(run, holder, claim, wanted)


async def release_claim(run: Run, holdings: HeldClaims, holder: Record, claim: Claim, wanted: Sequence[Claim]) -> None:
    """Make `holder` release a claim, such as a fixed address. If it cannot and is obsolete, delete it instead."""
    async with run.locks[holder.id]:
        if not holdings.held(holder, claim):
            return None
        found = run.type_of(holder)
        # Releasing changes one of the holder's properties, such as its addresses. Mark that property first, so that a
        # later update of the holder, as in a rollback, sets it again.
        holder.progress.touched = sorted({*holder.progress.touched, claim.property})
        notes, holder.notes.scratch = holder.notes.scratch, {}
        run.journal.save(holder)
        is_going = run.plan.will_remove(holder) or (run.plan.may_remove(holder) and not holder.is_current)
        is_leaving = is_going and not run.plan.retains(holder)
        spared = [each.key for each in wanted] if is_leaving else []

        async def release(obj: Instance) -> Wait | None:
            # If the reply to its create request was lost, the holder's object may exist and have the claim, although
            # the record has no id. Find the id first.
            await resolve_intents(run, holder)
            return await found.release(obj, claim)

        try:
            await run_deleting_blockers(run, holder, partial(perform, run, holder, True, release, spared))
        except BlockedBy as blocked:
            if not (
                is_going and blocked.id == holder.physical_id and (is_leaving or allow_deleting_unfinished(run, holder))
            ):
                raise
            spared = [each.key for each in wanted]
        else:
            holder.progress.lent = [*holder.progress.lent, list(claim.key)]
            return run.journal.save(holder)
        finally:
            holder.notes.scratch = notes
    # The holder cannot release the claim in its present state, so delete it.
    return await remove_early(run, holder, described(holder, claim), spared)


def allow_deleting_unfinished(run: Run, holder: Record) -> bool:
    """If `holder`'s creation never completed, override its Retain policy so that it can be deleted, and return True.

    Such an object has no data to lose. If retained, it would hold things such as its fixed address for ever.
    """
    if holder.has_served or holder.origin.is_external:
        return False
    holder.spec.deletion_policy = "Delete"
    run.plan.stuck.add(holder.id)
    run.journal.save(holder)
    return True


async def _remove_early(run: Run, holder: Record, claim: Claim, wanted: Sequence[Claim]) -> None:
    going, users = {holder.id: holder}, dict[str, list[str]]()
    pending = [holder]
    while pending:
        used = pending.pop()
        found = (
            [each for each in users_of(used, run.context) if goes_with_holder(each, run.plan)]
            if claim.must_be_unused
            else []
        )
        users[used.id] = [each.id for each in found]
        pending += [each for each in found if each.id not in going]
        going.update((each.id, each) for each in found)
    spared = [each.key for each in wanted]
    await run_graph(
        acyclic(users), lambda id: remove_early(run, going[id], described(holder, claim), spared), run.journal
    )
