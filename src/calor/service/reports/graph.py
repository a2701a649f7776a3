"""The resources of a stack or a template as a graph, with each one's parent and dependencies."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from calor.engine.installation import Installation
from calor.model import Record, Stack, format_address
from calor.plan.changes import Plan
from calor.resources.heat.groups import Group
from calor.resources.heat.scaling import ScalingGroup
from calor.resources.software.deployment_groups import SoftwareDeploymentGroup
from calor.service.reports.subject import Subject
from calor.service.reports.waits import waits_by_address
from calor.store.queries import stacks_and_record_headers
from calor.store.unsettled import remarkable_records
from calor.template.registry import TEMPLATE_SUFFIXES
from calor.template.values import Json
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType
from calor.types.nesting import NestingType

NOT_MADE: Json = {
    "status": "INIT_COMPLETE",
    "reason": "",
    "reason_kind": "transition",
    "physical_id": None,
    "unhealthy": False,
    "waiting": None,
}


async def report(subject: Subject) -> Json:
    return await subject.installation.runtime.blocking(partial(_of_stack, subject.installation, subject.root))


def _is_group(found: ResourceType | None) -> bool:
    return isinstance(found, Group | ScalingGroup | SoftwareDeploymentGroup)


def is_nested_type(catalog: Catalog, implementation: str, declared_type: str) -> bool:
    if found := catalog.get(implementation):
        return isinstance(found, NestingType)
    return implementation == "template" or declared_type.endswith(TEMPLATE_SUFFIXES)


def _of_stack(installation: Installation, root: Stack) -> Json:
    live, headers = stacks_and_record_headers(installation.store, root.id)
    stacks, records = {each.id: each for each in live}, defaultdict[str, dict[str, Record]](dict)
    waits = waits_by_address(installation, root)
    # A header lacks the reason's kind and the health mark, which only these few records can have.
    for record in (*headers, *remarkable_records(installation.store, root.id)):
        records[record.stack_id][record.name] = record
    root = stacks.pop(root.id, root)

    def within(stack: Stack, parent: str) -> Iterator[Json]:
        made = records[stack.id]
        # During a deletion, a resource with no record has been deleted, so leave it out.
        awaited = () if "DELETE" in (root.action, stack.action) else stack.declared
        names, prefix = dict.fromkeys([*awaited, *sorted(made)]), f"{parent}/" if parent else ""
        for name in names:
            record, declared = made.get(name), stack.declared.get(name)
            kind = record.type if record else stack.declared[name]["type"]
            implementation = record.implementation if record else kind
            found = installation.catalog.get(implementation)
            is_nested = is_nested_type(installation.catalog, implementation, kind)
            yield {
                "address": prefix + name,
                "name": name,
                "parent": parent,
                "type": kind,
                **(state_of(record) if record else NOT_MADE),
                "waiting": waits.get(prefix + name),
                "nested": is_nested,
                "group": _is_group(found),
                "needs": [prefix + each for each in (declared["needs"] if declared else ()) if each in names],
            }
            if record and is_nested and (inner := stacks.get(record.physical_id or "")):
                yield from within(inner, prefix + name)

    heading = {"name": root.name, "id": root.id, "status": root.state, "reason": root.reason}
    return {"stack": heading, "nodes": list(within(root, ""))}


def state_of(record: Record) -> Json:
    return {
        "status": record.state,
        "reason": record.reason,
        "reason_kind": record.reason_kind,
        "physical_id": record.shown_id,
        "unhealthy": record.is_marked_unhealthy,
    }


def of_plan(plan: Plan) -> Json:
    """Return the graph of a checked template.

    If a nested stack's contents depend on a value that is not known yet, its node's `deferred` names that value.
    """
    nodes = [
        {
            "address": format_address(address),
            "name": address[-1],
            "parent": format_address(address[:-1]),
            "type": change.type,
            **NOT_MADE,
            "nested": change.is_nested,
            "group": _is_group(change.desired.type if change.desired else None),
            "needs": [
                format_address(needed) for name in change.needs if (needed := (*address[:-1], name)) in plan.changes
            ],
            "deferred": change.waits_for.source if change.waits_for else None,
        }
        for address, change in plan.changes.items()
    ]
    return {"stack": None, "nodes": nodes}
