"""Reading a stack's stored resources and outputs. These functions block on the database."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator

from msgspec import Struct

from calor.changes.errors import NoSuchResource
from calor.model import COMPLETE, Record, Stack
from calor.model.references import reference_so_far
from calor.service.disclosure import of_stack
from calor.store.queries import current_records, family
from calor.store.store import Store
from calor.template.values import Json, Value, reveal


class Resource(Struct, frozen=True):
    stack: Stack
    name: str
    type: str
    record: Record | None  # None if the resource is in the template but not created yet
    required_by: list[str]
    nested: Stack | None = None


def _dependants(stack: Stack) -> dict[str, list[str]]:
    found = defaultdict(list)
    for name, declared in stack.declared.items():
        for needed in declared["needs"]:
            found[needed].append(name)
    return found


def _is_awaited(stack: Stack, name: str) -> bool:
    """Whether a resource without a record has yet to be created, rather than having been deleted."""
    return name in stack.declared and stack.action != "DELETE"


def list_resources(store: Store, top: Stack, depth: int) -> list[Resource]:
    stacks = family(store, top, depth, whole=True)
    records: dict[str, dict[str, Record]] = defaultdict(dict)
    for record in current_records(store, stacks):
        records[record.stack_id][record.name] = record
    return list(_within(top, stacks, records))


def _within(stack: Stack, stacks: dict[str, Stack], records: dict[str, dict[str, Record]]) -> Iterator[Resource]:
    made, dependants = records[stack.id], _dependants(stack)
    for name in dict.fromkeys([*stack.declared, *made]):
        if record := made.get(name):
            yield Resource(stack, name, record.type, record, dependants[name], nested_in(record, stack))
            if record.is_nested and record.physical_id in stacks:
                yield from _within(stacks[record.physical_id], stacks, records)
        elif _is_awaited(stack, name):
            yield Resource(stack, name, stack.declared[name]["type"], None, dependants[name])


def nested_in(record: Record, parent: Stack) -> Stack | None:
    """Return a stub of a resource's nested stack, with just enough to build a link to it."""
    if not (record.is_nested and record.physical_id):
        return None
    id, name = record.physical_id, record.physical_name
    return Stack(id=id, root_id=record.root_id, name=name, project_id=parent.project_id, created_at=record.created_at)


def find_record(store: Store, stack: Stack, name: str) -> Record | None:
    return next(iter(current_records(store, [stack.id], name=name)), None)


def find_resource(store: Store, stack: Stack, name: str) -> Resource:
    if record := find_record(store, stack, name):
        return Resource(stack, name, record.type, record, _dependants(stack)[name], nested_in(record, stack))
    if _is_awaited(stack, name):
        return Resource(stack, name, stack.declared[name]["type"], None, _dependants(stack)[name])
    raise NoSuchResource(f"The Resource ({name}) could not be found in Stack {stack.name}.")


def _references(store: Store, stack: Stack) -> list[tuple[Record, Value]]:
    records = current_records(store, [stack.id])
    inner: dict[tuple[str, str], list[Record]] = defaultdict(list)
    level = records
    # One query for each level of nesting, however many members are unfinished.
    while ids := [each.physical_id or "" for each in level if each.observed.stands_for and each.status != COMPLETE]:
        level = current_records(store, ids)
        for each in level:
            inner[each.stack_id, each.name].append(each)
    return [(each, reference_so_far(each, lambda id, name: inner[id, name])) for each in records]


def resource_name(store: Store, stack: Stack, given: str) -> str:
    """Return the name of the resource whose name, physical id or reference is `given`."""
    if given not in stack.declared:
        for record, reference in _references(store, stack):
            if given in (record.name, record.physical_id, reveal(reference)):
                return record.name
    return find_resource(store, stack, given).name


def outputs_of(store: Store, stack: Stack) -> Json:
    outputs = dict(stack.outputs)
    # Some clients list a group's members by reading a `refs_map` output from its nested stack, so add that output.
    if isinstance(stack.template, dict) and "refs_map" not in outputs:
        known = {record.name: reference for record, reference in _references(store, stack)}
        # As in Heat, a member that has no id yet is given by its name.
        references = {
            name: known.get(name) or name for name in stack.declared if name in known or _is_awaited(stack, name)
        }
        outputs["refs_map"] = {"value": references, "description": None, "error": None}
    return {name: {**output, "value": of_stack(stack.root_id, output["value"])} for name, output in outputs.items()}
