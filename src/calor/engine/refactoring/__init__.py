"""Moving, importing and forgetting resources. These edit records but no objects, so they run before the final plan.

A preview edits its own copy of the records. The operation repeats the edits, and stores them in one commit.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace

from calor.engine.observer import Observer
from calor.engine.refactoring.editor import Editor
from calor.engine.refactoring.forgetting import forget, reimport_forgotten
from calor.engine.refactoring.importing import Importer
from calor.engine.refactoring.moving import move, reorder
from calor.model import Options, Reason, Record, Selection, Stack, format_address
from calor.plan.changes import Move, Plan
from calor.plan.moves import find_moves, review_moves
from calor.plan.planner import plan_stack
from calor.plan.safeguards import apply_safeguards, decisive, merged, stated_safeguards
from calor.plan.selected import parse_address
from calor.plan.selecting import select


async def plan_update(
    observer: Observer,
    save: Callable[[Record | Stack], None] = lambda _: None,
    announce: Callable[[Record, Reason], None] = lambda *_: None,
    may_repeat: bool = False,
    begun: Sequence[str] = (),
) -> Plan:
    """Apply moves, forgets and imports to the records, and plan the update.

    With `may_repeat`, it is no error if an earlier attempt has already removed a resource to be forgotten. `begun` has
    what an earlier attempt with the same `--only` had selected.
    """
    context, editor, asked = observer.context, Editor(observer, save, announce), observer.context.options
    if asked.only:  # Finding moves, and what the named resources need, takes a plan of everything.
        context.inputs = replace(context.inputs, options=replace(asked, selection=None, converge=False))
    if context.options.target:
        # Resources outside the nested stack may imply values for its new objects, as a deployment does for a server.
        await observer.plan(plan_stack)
    plan, moves = await observer.plan(), list[Move]()
    while found := find_moves(plan, context, {id for each in moves for id in each.record_ids}):
        origins = [context.state.address(record) for record, _ in found]
        moves += [move(editor, plan, record, old, new) for (record, new), old in zip(found, origins, strict=True)]
        plan = await observer.plan()
    if any(each.old[:-1] != each.new[:-1] for each in moves):
        reorder(editor, plan)
    problems = list(forget(editor, plan, may_repeat))
    if context.options.forgets:
        plan = await observer.plan()
    reimport_forgotten(context, plan)
    importer = Importer(editor)
    plan = await importer.run(plan)
    if asked.only:
        plan = await _limited(observer, plan, asked, begun)
    safeguards = stated_safeguards(plan, context)
    # The request may protect, or set a policy such as Retain on, an object that this plan removes. That changes what
    # happens to the object, so apply the setting and plan again.
    if needed := decisive(safeguards, plan, context):
        for record in apply_safeguards(needed, context.state):
            save(record)
        plan = await observer.plan()
    plan.safeguards = merged(editor.safeguards, safeguards)
    plan.moves, plan.imports, plan.edits_records = moves, importer.imported, editor.has_edited
    plan.diagnostics += [*review_moves(plan, context), *problems, *importer.problems(plan)]
    return plan


async def _limited(observer: Observer, whole: Plan, asked: Options, begun: Sequence[str]) -> Plan:
    """Plan again, for only the resources that the request names and what those need."""
    context, options = observer.context, observer.context.options
    named = map(parse_address, (*options.only, *options.replaces, *options.imports, *options.forgets, *begun))
    selection = asked.selection
    if selection is None:
        chosen = await observer.in_thread(lambda: select(whole, named, context))
        selection = Selection(addresses=[*map(format_address, chosen)])
    context.inputs = replace(context.inputs, options=replace(options, selection=selection, converge=asked.converge))
    plan = await observer.plan()
    selection.lingering = sorted(plan.lingering)
    return plan
