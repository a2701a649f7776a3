"""Forgetting a resource: removing it from its stack while its object stays in the cloud."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from calor.engine.refactoring.editor import Editor
from calor.model import Safeguard, format_address
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.template.diagnostics import NOWHERE, Diagnostic, one_of


def forget(editor: Editor, plan: Plan, may_repeat: bool) -> Iterator[Diagnostic]:
    """Mark the forgotten records as retained or external, so that no later operation deletes their objects."""
    state, wanted = editor.state, editor.observer.context.options.forgets
    records = {
        format_address(state.address(each)): each for each in state.records.values() if wanted and each.is_current
    }
    for address in wanted:
        if (record := records.get(address)) is None:
            if not may_repeat:
                yield Diagnostic("bad-forget", f"The stack has no resource `{address}`", hint=one_of(address, records))
            continue
        change, deletion = plan.changes.get(state.address(record)), plan.deletions.get(record.id)
        if change and change.desired and change.desired.external_id == record.physical_id and not record.is_nested:
            record.origin.was_released |= not record.origin.is_external
            record.origin.is_external = True
        elif change is None and deletion and deletion.decision.is_certain:
            # After a failed replacement, a resource has both an old and a new object. Retain both, since the user may
            # mean the old one.
            for copy in state.copies(record.stack_id, record.name):
                if copy is record or copy.origin.is_made:
                    copy.spec.deletion_policy = "Retain"
                    editor.safeguards[copy.id] = Safeguard(deletion_policy="Retain")
                    editor.save(copy)
        else:
            message = f"`{address}` is still in the template, so it would be made again"
            hint = "give a template without it"
            if not record.is_nested:
                hint += f", or one that goes on reading it with `external_id: {record.shown_id}`"
            yield Diagnostic("bad-forget", message, change.desired.at if change and change.desired else NOWHERE, hint)
            continue
        editor.save(record)


def reimport_forgotten(context: PlanContext, plan: Plan) -> None:
    """In a rollback, import the forgotten objects that the earlier template manages.

    This covers an object that was forgotten but stayed in the template as an `external_id` reference.
    """
    if not (context.rolls_back or context.options.returns):
        return
    released = {
        format_address(change.address): change.record.physical_id or ""
        for change in plan.changes.values()
        if change.record and change.record.origin.was_released and change.desired and not change.desired.external_id
    }
    if released:
        options = replace(context.options, imports=released | context.options.imports)
        context.inputs = replace(context.inputs, options=options)
