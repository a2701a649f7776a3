"""Keeping what `--only` left out as it is, through later signals and rollbacks, until an update reaches it."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from calor.engine.run import Run
from calor.model import Address, Record, format_address
from calor.plan.pins import pin_of
from calor.types.nesting import NestingType


async def set_aside(run: Run) -> None:
    """Before the first step: keep the clean-up from what is left out, and mark it as following an earlier revision."""
    plan, state = run.plan, run.state
    run.settled |= plan.untouched | plan.lingering.keys()
    for change in plan.left:
        if (record := change.record) and record.is_current and record.id in plan.untouched:
            leave_behind(run, record)
            stack = state.stacks.get(record.physical_id or "") if record.is_nested else None
            if stack and not run.context.selected.enters(change.address):
                stack.is_behind = True
                run.journal.save(stack)
    # A plan shows no change in a group whose members would all stay as they are. New members might still differ.
    untouched = (state.records[id] for id in plan.untouched)
    groups = [each for each in untouched if each.is_nested and _may_grow(run, each)]
    if groups and (await run.installation.program(state.root.good_revision_id)).bundle != run.context.program.bundle:
        for group in groups:
            leave_behind(run, group)


def _may_grow(run: Run, record: Record) -> bool:
    found = run.installation.catalog.get(record.implementation)
    return isinstance(found, NestingType) and found.rolls


def leave_behind(run: Run, record: Record, in_part: bool = False) -> None:
    root, progress = run.state.root, record.progress
    progress.left_at = progress.left_at or root.good_revision_id or root.revision_id
    progress.is_left_in_part |= in_part
    run.journal.save(record)


def note_step(run: Run, record: Record) -> None:
    """Call this before a step stores a resource's new definition."""
    progress, pin = record.progress, pin_of(record)
    before = progress.left_at, progress.pin
    if run.context.scales:  # A member follows the revision that its group does.
        progress.left_at = next((each.progress.left_at for each in run.state.lineage(record)[-2:-1]), None)
    elif run.context.rolls_back:
        progress.left_at, progress.is_left_in_part = (pin.left_at, pin.is_left_in_part) if pin else (None, False)
    else:
        progress.left_at, progress.is_left_in_part, progress.pin = None, False, pin
    if (progress.left_at, progress.pin) != before:
        run.journal.save(record)


def pass_on(run: Run, replaced: list[Record], record: Record) -> None:
    """Give a new record what the others know of its resource. A resource that is left out must go before it too."""
    record.progress.pin = next(filter(None, map(pin_of, replaced)), None)
    ids = {each.id for each in replaced}
    for user in run.state.within(record.stack_id) if ids and run.plan.untouched else ():
        if user.id in run.plan.untouched and not ids.isdisjoint(user.spec.needs):
            user.spec.needs = [*user.spec.needs, record.id]
            run.journal.save(user)


def note_completion(run: Run) -> None:
    """Call this when the revision that a rollback returns to has been set."""
    root, rolls_back = run.state.root, run.context.rolls_back
    if not (rolls_back or run.context.options.target):
        root.left_out = sorted({format_address(each.address) for each in run.plan.left})
    behind = {each.address for each in run.plan.left}
    for record in run.state.records.values():
        progress = record.progress
        is_undone = rolls_back and not root.left_out and progress.left_at == root.good_revision_id  # what left it out
        if progress.left_at and (is_undone or not record.is_current or _has_caught_up(run, record, behind)):
            progress.left_at, progress.is_left_in_part = None, False
            run.journal.save(record)
        if progress.pin:
            progress.pin = None
            run.journal.save(record)


def _has_caught_up(run: Run, record: Record, behind: set[Address]) -> bool:
    """Whether a resource that gets no step matches the template again, which has taken back the change left out."""
    is_unchanged = record.id in run.plan.untouched and run.state.address(record) not in behind
    return is_unchanged and not any(each.is_nested and each.progress.left_at for each in run.state.lineage(record))


@asynccontextmanager
async def as_last_applied(run: Run, group: Record) -> AsyncIterator[None]:
    """Within the block, use the templates that a group still follows, so that its new members are like the others."""
    context, newest = run.context, run.context.program
    if group.progress.left_at:
        context.program = (await run.installation.program(group.progress.left_at)).copy()
    run.followed_revision = group.progress.left_at
    try:
        yield
    finally:
        if run.followed_revision:
            context.program, run.followed_revision = newest, None
