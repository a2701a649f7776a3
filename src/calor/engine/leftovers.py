"""The lines of a completed operation's status reason that name objects which are not as its template says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator

from calor.engine.run import Run
from calor.model import Address, format_address
from calor.plan.selected import around
from calor.template.values import Json

_MOST_NAMES = 20


def leftover_lines(run: Run) -> list[str]:
    progress, groups = run.operation.progress, defaultdict[str, list[Address]](list)
    # Automatic work, such as a rollback, may not delete what an earlier update created.
    for change in run.plan.kept.values():
        if change.is_nested:
            continue
        if change.record and run.context.is_new(change.record):
            groups["Kept, since they belong with other kept objects"].append(change.address)
        elif change.address in run.plan.changes:
            groups["Kept, as old copies until the next update"].append(change.address)
        else:
            groups["Kept, since an earlier update made them"].append(change.address)
    if data := run.operation.options.adopt:
        adopted = {run.state.address(each) for each in run.state.records.values()}
        if others := [_outermost_missing(each, adopted) for each in _objects_in(data, ()) if each not in adopted]:
            groups["Not adopted, since the template lacks them"] = others
    holders = around(each.address for each in run.plan.left)
    if later := [each.address for each in run.plan.left if each.address not in holders]:
        groups["Left for a later update"] = later
    if run.context.goes_back:
        for why, address in _not_undone(run):
            groups[why].append(address)
    left = [f"Left in the cloud: {each}" for each in progress.left]
    return [
        *left,
        *(f"{why}: {run.safe(_listed(groups[why]), None)}" for why in sorted(groups, reverse=True)),
        *progress.service,
    ]


def _not_undone(run: Run) -> Iterator[tuple[str, Address]]:
    """What a rollback could not put back as it was."""
    for record in (each for each in run.state.records.values() if each.is_current):
        address = run.state.address(record)
        for name in (name for name, each in record.spec.overrides.items() if each.is_irreversible):
            yield f"The {name} stays as it is, since that change cannot be undone", address
        is_anew = run.context.rolls_back and run.context.is_new(record)
        if is_anew and format_address(address) in run.operation.progress.deleted_first:
            yield "These are new objects, since the old ones had been deleted first", address


def _objects_in(data: Json, address: Address) -> Iterator[Address]:
    """The resources that have an id in adoption data, other than nested stacks."""
    if isinstance(inside := data.get("resources"), dict):
        for name, entry in inside.items():
            if isinstance(entry, dict):
                yield from _objects_in(entry, (*address, name))
    elif address and data.get("resource_id"):
        yield address


def _outermost_missing(address: Address, adopted: set[Address]) -> Address:
    """Stop at a group that was not adopted, since its members' names may come from a hidden value."""
    return next(address[:depth] for depth in range(1, len(address) + 1) if address[:depth] not in adopted)


def _listed(addresses: Iterable[Address]) -> str:
    names = sorted({f"`{format_address(each)}`" for each in addresses})
    return ", ".join(names[:_MOST_NAMES]) + ", and more" * (len(names) > _MOST_NAMES)
