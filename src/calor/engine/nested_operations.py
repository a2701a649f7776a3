"""An operation on a nested stack alone. It is the root's newest operation, but the root's status does not change."""

from __future__ import annotations

from calor.engine.converge import Convergence
from calor.engine.deletion import begin, clean_up
from calor.engine.left_out import note_step
from calor.engine.membership import publish
from calor.engine.run import Run
from calor.model import COMPLETE, FAILED, ActionName, Reason, Record, Stack, Status, reasons
from calor.plan.nested_stacks import holder_of, in_parent
from calor.types.contract import Failure


class NestedRun(Run):
    """`subject` is the nested stack, and `holder` the record that stands for it in its parent."""

    def __post_init__(self) -> None:
        super().__post_init__()
        assert self.operation.options.target
        self.subject = self.state.stacks[self.operation.options.target.stack_id]
        self.holder: Record = holder_of(self.state, self.subject)
        self.settled |= self.state.records.keys() - {each.id for each in self.state.beneath(self.holder)}

    def mark_stack(self, stack: Stack, action: ActionName, status: Status, reason: Reason) -> None:
        # The subject's status follows the operation, which includes the clean-up, and not the holder's step.
        if stack is not self.subject or self.operation.is_done or self.operation.options.cancelled:
            super().mark_stack(stack, action, status, reason)

    async def change_subject(self) -> None:
        """Carry out the plan of an update or a deletion."""
        await (self._withdraw() if self.operation.action == "DELETE" else self._converge())
        self.is_cleaning = True
        await clean_up(self, self.subject)
        for record in self.state.beneath(self.holder):
            if record.spec.former_needs:
                record.spec.former_needs = []
                self.journal.save(record)

    async def _converge(self) -> None:
        found, problems = await self.observer.evaluate(lambda: in_parent(self.context))
        problems.raise_errors()
        if found is None:
            raise Failure("Its parent's template no longer has this stack")
        scope, node, desired = found
        parent, planned = self.state.stacks[self.holder.stack_id], self.plan.changes[desired.address]
        note_step(self, self.holder)
        await Convergence(self).nested(scope, parent, node, self.holder, desired, planned)

    async def _withdraw(self) -> None:
        """Take what is about to be deleted out of service, such as from a group's load balancer."""
        holder = self.holder
        begin(self, holder, "DELETE")
        with self.failing(holder, "DELETE"):
            if not self.plan.retains(holder):
                await publish(self, holder, holder.spec.properties, lambda _: False)
            for parent in self.state.lineage(holder)[-2:-1]:
                await publish(self, parent, parent.spec.properties, lambda name: name != holder.name)

    def end_holder(self, reason: Reason | None) -> None:
        """Give the holder the operation's outcome, so that the parent's next update makes up for it.

        Call this in the commit that ends the operation, since `NestedRun` cannot resume without the holder.
        """
        holder, action = self.holder, self.operation.action
        progress = self.operation.progress
        if not reason and action in ("UPDATE", "ROLLBACK") and progress.refreshable is not None:
            progress.refreshable = sorted({*progress.refreshable, *(each.id for each in self.state.beneath(holder))})
        if reason and holder.status != FAILED:
            self.mark(holder, "UPDATE" if action == "ROLLBACK" else action, FAILED, reason)
        elif not reason and action == "DELETE":
            kept = reasons.forgotten("its objects stay") if self.plan.retains(holder) else reasons.STATE_CHANGED
            self.mark(holder, "DELETE", COMPLETE, kept)
            self.state.remove(holder)
            self.journal.remove(holder)
            self.subject.deleted_at = self.runtime.now()
