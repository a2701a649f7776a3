"""The gate: the last check on every request that deletes, overwrites or detaches, just before it is sent.

Checks on a plan cannot see what a rollback, a signal or the cloud itself destroys, or what appeared after planning. The
cloud client passes each such request to the current gate, so no resource type can bypass it.
"""

from __future__ import annotations

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from calor.classes import dataclass
from calor.cloud.client import Gate
from calor.cloud.destructive import Act, DestructiveCall
from calor.engine.contexts import ReadContext
from calor.engine.control import Stopped, StopReason
from calor.engine.dependents import AffectedObject, AffectedObjects
from calor.engine.ownership import Holder, is_object
from calor.model import Grantor, Permission, Record
from calor.plan.consent import permission_for
from calor.plan.protection import is_protected
from calor.types.contract import Failure, Health
from calor.types.dependents import Standing
from calor.types.notes import snapshot_scratch

if TYPE_CHECKING:
    from calor.engine.run import Run

_VERBS = {Permission.INTERRUPT: "interrupt", Permission.OVERWRITE: "overwrite", Permission.DESTROY: "delete"}
_NAMED = 5


class DeletionPending(Exception):
    """The request would also destroy an object that another stack is already deleting. The engine retries soon."""


class WouldDestroy(Failure):
    """The request would also destroy an object that the user has not agreed to lose."""


class HeldElsewhere(Failure):
    """The request targets an object that another resource owns or has retained."""

    def __init__(self, id: str, message: str) -> None:
        super().__init__(message)
        self.id = id


async def closed(call: DestructiveCall) -> None:
    """A gate that refuses every destructive request. It applies outside a resource's step."""
    raise Failure(f"A request to {call.act.value} an object was made outside any step, so it was not sent")


def only(ids: Collection[object]) -> Gate:
    """Return a gate that allows destructive requests only on these ids.

    Used outside a step, to delete a snapshot, or a stray object from a create request whose reply was lost.
    """

    async def judge(call: DestructiveCall) -> None:
        if call.id not in ids:
            await closed(call)

    return judge


def require(run: Run, record: Record, needed: Permission) -> None:
    """Raise `Failure` unless the operation's consent and the record's protection allow `needed`."""
    if needed is Permission.NONE or record.id in run.known_gone:
        return
    if needed > permission_for(record, run.context):
        raise Failure(f"It would have to {_VERBS[needed]} the object, {why_not(run)}")
    if needed >= Permission.OVERWRITE and is_protected(record, run.context):
        raise Failure(f"It would have to {_VERBS[needed]} the object, which is protected")


def why_not(run: Run) -> str:
    assert run.context.consent
    return {
        Grantor.PLAN: "which the plan did not show. Plan again",
        Grantor.REQUEST: "which the request did not need when it was accepted. Send it again to agree",
        Grantor.ROLLBACK: "which is more than undoing the operation that failed. Update the stack instead",
        Grantor.SIGNAL: "which a scaling signal may not do. Update the stack first",
    }[run.context.consent.grantor]


async def other_owner(run: Run, record: Record) -> Holder | None:
    """Return the resource of another stack that owns the same object as `record`, if there is one."""
    found = run.installation.catalog.get(record.implementation)
    if not (found and is_object(record) and record.physical_id):
        return None
    if found.referenced_by == "name":
        return await run.owners.holder_of_name(found, record.physical_id, run)
    holder = await run.owners.holder_of([record.physical_id])
    return holder if holder and holder.record else None


@dataclass
class StepGate:
    """The gate for the requests that one verb, such as `update` or `delete`, sends for one record."""

    run: Run
    record: Record
    is_deleting: bool
    _has_looked: bool = False

    async def __call__(self, call: DestructiveCall) -> None:
        run, record = self.run, self.record
        is_own = call.id == (record.physical_id or "").rpartition("/")[2]
        destroys = self.is_deleting or (call.act is Act.DELETE and is_own and call.is_top_level)
        # A replacement that never started must go even after a cancel, if it holds what the old object needs back.
        is_in_the_way = run.is_restoring_service and not record.has_served
        if run.operation.options.cancelled and not is_in_the_way and (destroys or call.act is Act.OVERWRITE):
            await self._require_gone()
        if destroys:
            await self._destroying(is_own and call.act is Act.DELETE)
        elif call.act is not Act.DELETE:
            require(run, record, Permission.OVERWRITE if call.act is Act.OVERWRITE else Permission.INTERRUPT)
        if call.detaches_port:
            await self._clear_dependents(call.id)
        if not is_own and call.is_top_level and call.act is not Act.INTERRUPT:
            await self._require_no_holder(call)
        # Stop if a newer request has arrived, since it may have protected or retained the object.
        if run.control.halt is StopReason.LEAVE:
            raise Stopped

    async def _require_gone(self) -> None:
        """A user often cancels to save an object. So a step in flight may only clean up after one that is gone."""
        run, record = self.run, self.record
        if record.physical_id and await run.type_of(record).observe(ReadContext(record, run)) is not Health.GONE:
            raise Failure("The operation was cancelled, so the object was not deleted or overwritten")

    async def _destroying(self, is_own: bool) -> None:
        run, record = self.run, self.record
        require(run, record, Permission.DESTROY)
        if run.plan.retains(record) or run.operation.options.abandon:
            raise Failure("It would have to delete the object, which is retained")
        if (
            is_own
            and record.has_served
            and record.spec.deletion_policy == "Snapshot"
            and "snapshot" not in snapshot_scratch(record.notes)
        ):
            raise Failure(
                "Its deletion policy is Snapshot, but no copy of it can be made in its present state. "
                "Repair it, or delete it by hand to give up its data"
            )
        # A type may delete an object's parts, such as a server's ports, before the object itself. Check the dependents
        # before the first of those requests too, so that a refusal does not leave the object half deleted.
        if is_own or not self._has_looked:
            await self._clear_dependents()
            self._has_looked = True

    async def _clear_dependents(self, detached: str | None = None) -> None:
        """Protect the objects that the cloud would delete along with this one, unless the operation may destroy them.

        Each is detached if possible; otherwise this raises. `detached` is the id of a port that is about to be
        detached, and limits the check to that port.
        """
        run, record = self.run, self.record
        dependents = await run.type_of(record).takes_along(ReadContext(record, run)) if record.physical_id else []
        dependents = [each for each in dependents if detached in (None, each.id)]
        if not dependents:
            return
        affected_objects = await AffectedObjects(run.state, run.owners, self._is_given_up).among(dependents, record)
        barred = [each for each in affected_objects if not self._may_go(each)]
        if stuck := [each for each in barred if not each.dependent.spare]:
            if all(each.holder and each.holder.deleting_operation for each in stuck):
                raise DeletionPending
            if detached:
                raise Failure(f"Nova would delete {stuck[0]}, once it is detached. Delete that first")
            raise WouldDestroy(_would_destroy(stuck))
        for each in barred:
            assert each.dependent.spare
            await each.dependent.spare()

    def _is_given_up(self, other: Record, in_part: bool = False) -> bool:
        run = self.run
        if run.operation.options.cancelled and other.has_served:
            return False
        is_going = run.plan.may_remove(other) and other.id not in run.settled and not run.plan.retains(other)
        # An object with the Snapshot policy must survive until its own step has taken the snapshot.
        is_due_a_snapshot = other.spec.deletion_policy == "Snapshot" and other.has_served
        is_allowed = permission_for(other, run.context) is Permission.DESTROY and not is_protected(other, run.context)
        return is_going and is_allowed and not is_due_a_snapshot and (run.plan.will_remove(other) or run.is_cleaning)

    def _may_go(self, affected: AffectedObject) -> bool:
        dependent, holder, consent = affected.dependent, affected.holder, self.run.context.consent
        assert consent
        if holder:
            # Allow an object that its own stack is deleting right now. Otherwise two security groups whose rules refer
            # to each other could never be deleted.
            return bool(
                holder.deleting_operation and holder.record and holder.record.action == "DELETE" and not dependent.spare
            )
        if dependent.standing is Standing.PART or dependent.id in consent.dependents:
            return True
        return dependent.standing is Standing.ADDITION and consent.grantor is not Grantor.PLAN

    async def _require_no_holder(self, call: DestructiveCall) -> None:
        """For a request on another object, such as a security group's rule: fail if some resource owns that object."""
        run, record = self.run, self.record
        own = run.state.named_by(call.id) if call.id not in record.notes.made.values() else None
        holder = await run.owners.holder_of([call.id])
        if own and own is not record and is_object(own) and not self._is_given_up(own):
            holder = Holder(run.state.root.name, own.name, own)
        if holder:
            raise HeldElsewhere(call.id, f"It would have to {call.act.value} {call.id}, which is {holder}")


def _would_destroy(affected_objects: Sequence[AffectedObject]) -> str:
    named = "; ".join(map(str, affected_objects[:_NAMED]))
    more = f"; and {len(affected_objects) - _NAMED:,} more" if len(affected_objects) > _NAMED else ""
    return f"Deleting it would also destroy {named}{more}. Move or delete that first"
