"""What an update changes besides resources and parameters."""

from __future__ import annotations

from collections.abc import Iterator

from calor.changes.output_values import output_values
from calor.engine.installation import Installation
from calor.model import Address, Revision, Stack, format_address
from calor.plan.annotations import DELETE_FIRST, DISPOSABLE, IGNORE, PROTECT
from calor.plan.changes import Change, Plan
from calor.plan.context import PlanContext
from calor.plan.disposable import StatedMarks
from calor.plan.findings import Findings, SettingChange
from calor.plan.protection import protection_changes
from calor.plan.safeguards import strongest
from calor.template.bundle import Bundle, Program
from calor.template.template import Template
from calor.template.values import Unknown, Value, masked


def differences(installation: Installation, revision: Revision, plan: Plan, context: PlanContext) -> Findings:
    """Return the plan's findings on changed protection, outputs and stack settings. This blocks."""
    root, program = context.state.root, context.program
    found: Findings = {"protection": protection_changes(plan, context)}
    found["output_values"] = output_values(installation, plan, context)
    if not (program.root and (previous := installation.store.get(installation.store.revisions, root.revision_id))):
        return found
    is_same = (old := previous.bundle)["template"] == revision.bundle["template"] and old["files"] == revision.bundle[
        "files"
    ]
    outputs = (
        [] if is_same else _changed_outputs(Program(Bundle.from_json(previous.bundle), installation.limits), program)
    )
    settings = [*_changed_settings(root, revision, plan, program.root.description), *_overrides(previous, revision)]
    settings += [*_changed_marks(plan, context), *_changed_handling(plan), *_safeguards_outside(plan, context)]
    return found | {"outputs": outputs, "settings": settings}


def _changed_marks(plan: Plan, context: PlanContext) -> Iterator[SettingChange]:
    """The resources that become disposable or cease to be. What follows the stack around it is not listed."""
    stated, changed = StatedMarks(plan, context.state), dict[Address, bool]()
    for address, change in plan.changes.items():
        record = change.record
        if (
            record
            and _has_comparable_marks(change)
            and (new := bool(stated.says(address))) != record.spec.is_disposable
        ):
            changed[address] = new
    for address, new in changed.items():
        if changed.get(address[:-1]) != new:
            yield {"name": f"{DISPOSABLE} of {format_address(address)}", "old": not new, "new": new}


def _has_comparable_marks(change: Change) -> bool:
    record, desired = change.record, change.desired
    is_stated = desired and desired.marks.is_protected is not None
    return bool(record and record.origin.is_made and is_stated and not change.is_partial)


def _changed_handling(plan: Plan) -> Iterator[SettingChange]:
    """The changes of `calor:ignore` and `calor:delete_first`. What follows the stack around it is not listed."""
    first = dict[Address, bool]()
    for address, change in plan.changes.items():
        if not (change.record and change.desired and _has_comparable_marks(change)):
            continue
        spec, marks = change.record.spec, change.desired.marks
        old, new = ([".".join(path) for path in each] for each in (spec.ignored, marks.ignored))
        if old != new:
            yield {"name": f"{IGNORE} of {format_address(address)}", "old": old, "new": new}
        if spec.deletes_first != bool(marks.deletes_first):
            now = first[address] = not spec.deletes_first
            if first.get(address[:-1]) != now:
                yield {"name": f"{DELETE_FIRST} of {format_address(address)}", "old": not now, "new": now}


def _safeguards_outside(plan: Plan, context: PlanContext) -> Iterator[SettingChange]:
    """What the resources that `--only` leaves out gain all the same, besides protection."""
    for id, safeguard in plan.safeguards.items():
        if id in plan.untouched and (record := context.state.records[id]).is_current:
            address, old = format_address(context.state.address(record)), record.spec.deletion_policy
            if (new := strongest([old, safeguard.deletion_policy])) != old:
                yield {"name": f"deletion_policy of {address}", "old": old, "new": new}
            if safeguard.is_no_longer_disposable:
                yield {"name": f"{DISPOSABLE} of {address}", "old": True, "new": False}


def _overrides(previous: Revision, revision: Revision) -> Iterator[SettingChange]:
    """The nested stacks' own updates that a revision undoes or returns to. They may change nothing but outputs."""
    old, new = previous.bundle.get("overrides", {}), revision.bundle.get("overrides", {})
    for address in sorted(old.keys() | new.keys()):
        if old.get(address) != new.get(address):
            yield {
                "name": f"template and values of {address}",
                "old": "its own" if address in old else "its parent's",
                "new": "its own earlier ones" if address in new else "its parent's",
            }


def _changed_settings(root: Stack, revision: Revision, plan: Plan, description: str | None) -> list[SettingChange]:
    def pairs() -> Iterator[tuple[str, Value, Value]]:
        yield "description", root.description, description
        yield "tags", sorted({*root.tags} - {PROTECT}), sorted({*revision.tags} - {PROTECT})
        yield "timeout_mins", root.timeout_mins, revision.timeout_mins
        yield "rollback", root.rollback, revision.rollback
        for address, change in plan.changes.items():
            record, desired = change.record, change.desired
            if not (record and desired and record.origin.is_made) or change.is_partial:
                continue
            for name in ("deletion_policy", "update_policy"):
                old, new = getattr(record.spec, name), getattr(desired, name)
                if old != new and not isinstance(new, Unknown):
                    yield f"{name} of {format_address(address)}", masked(old), masked(new)

    return [{"name": name, "old": old, "new": new} for name, old, new in pairs() if old != new]


def _changed_outputs(old: Program, new: Program) -> list[str]:
    """Return the names of added, removed or edited outputs. A nested template's are prefixed with its file name."""
    names = list(_rewritten(old.root, new.root))
    for key, template in new.templates.items():
        if old.bundle.files.get(key, new.bundle.files[key]) != new.bundle.files[key] and template:
            names += [f"{key}: {name}" for name in _rewritten(old.nested(key, template.at), template)]
    return names


def _rewritten(old: Template | None, new: Template | None) -> Iterator[str]:
    before, after = (each.data.get(each.version.keyword("outputs")) or {} if each else {} for each in (old, new))
    return (str(name) for name in {**before, **after} if before.get(name) != after.get(name))
