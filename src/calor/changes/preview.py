"""The results of planning a request, before anything is stored."""

from __future__ import annotations

from dataclasses import field

from calor.changes.approval import Approval
from calor.classes import dataclass
from calor.cloud.client import Cloud
from calor.model import COMPLETE, ActionName, Operation, Revision, Snapshot, Stack, timestamp
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.document import PlanDocument
from calor.store.store import Base
from calor.template.values import Json


@dataclass
class Draft:
    """An operation that is ready to be stored."""

    stack: Stack
    operation: Operation
    base: Base | None  # the stack as the request found it; None for a new stack
    revision: Revision | None = None
    new_rows: list[Revision | Snapshot] = field(default_factory=list)
    nested: Stack | None = None  # the stack that the operation is on, if that is not the root


@dataclass
class Preview:
    """A planned request. Nothing has been stored or changed yet, and any errors are in `plan.errors`."""

    action: ActionName
    stack: Stack
    revision: Revision | None
    plan: Plan
    context: PlanContext
    cloud: Cloud  # the client that was used for planning
    last_operation: Operation | None  # the stack's last operation; None for a new stack
    # The highest `Record.serial` before planning, which tells existing records from those that are added later.
    last_serial: int
    condition: str | None = None  # a digest of the stack before planning; see `saved_plans.condition`
    nested: Stack | None = None  # the stack that the request is made of, if that is not the root
    interrupts: Operation | None = None  # the running operation that this one would take over from

    @property
    def is_new(self) -> bool:
        return self.last_operation is None

    @property
    def approval(self) -> Approval:
        """What a user agrees to by approving this preview. This blocks."""
        return Approval.of(self.plan, self.last_operation.id if self.last_operation else None)

    def document(self) -> PlanDocument:
        tags = self.revision.tags if self.revision else self.stack.tags
        # To the root stack, the deletion of a nested one is an update.
        document = PlanDocument(self.plan, self.context, "update" if self.nested else self.action.lower(), tags)
        shown = document.marked
        parts = [shown[key] for key in ("changes", "parameters", "moves", "imports", "outputs", "settings", "left_out")]
        has_drifted = any(each["state"] != "unknown" for each in shown["drift"] or ())
        is_marked = any(each.record and each.record.observed.is_unhealthy for each in self.plan.changes.values())
        is_settled = self.action == "UPDATE" and self.stack.status == COMPLETE and not self.plan.edits_records
        parts.append(self.context.program.bundle.unknown_names)
        shown["has_changes"] = (
            is_marked or has_drifted or not is_settled or any([*parts, *shown["protection"].values()])
        )
        shown["only"] = self.context.options.only
        shown["ignored"] = sorted(set(self.context.options.ignore))
        shown["interrupts"] = None
        if running := self.interrupts:
            began = timestamp(running.created_at)
            shown["interrupts"] = {"action": running.action, "user": running.user_name, "began": began}
            shown["harm"] = "overriding" if shown["harm"] == "harmless" else shown["harm"]
        return document

    def to_json(self) -> Json:
        return self.document().shown()
