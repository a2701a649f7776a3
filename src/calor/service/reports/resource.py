"""One resource as calor has recorded it. Nothing here asks the cloud."""

from __future__ import annotations

from dataclasses import dataclass

from calor.changes.errors import NoSuchResource
from calor.engine.installation import Installation
from calor.model import Address, Record, Stack, State, format_address, timestamp
from calor.plan.desired import Desired
from calor.plan.security_rules import rules_of
from calor.plan.selected import parse_address
from calor.plan.shown_properties import ShownProperties, defaulted
from calor.service import views
from calor.service.reports.graph import NOT_MADE, is_nested_type, state_of
from calor.service.reports.places import Templates, file_and_line
from calor.service.reports.subject import Subject
from calor.service.reports.waits import waits_by_address
from calor.store.queries import resource_events
from calor.template.bundle import Program
from calor.template.values import Json, masked, reveal

_EVENTS_SHOWN = 50


@dataclass(frozen=True)
class Located:
    state: State
    stack: Stack
    address: Address
    record: Record | None  # None if the resource is declared and not made yet
    old_copies: list[Record]


def locate(subject: Subject) -> Located:
    """Find the resource that the query's `address` names. This blocks."""
    state, text = subject.installation.store.load(subject.root.id), subject.query.get("address", "")
    address = parse_address(text)
    stack: Stack | None = state.root
    for name in address[:-1]:
        holders = state.copies(stack.id, name)[:1] if stack else []
        stack = next((state.stacks.get(each.physical_id or "") for each in holders if each.is_nested), None)
    if stack and address:
        copies = state.copies(stack.id, address[-1])
        # During a deletion, a resource with no record has been deleted.
        if copies or (address[-1] in stack.declared and "DELETE" not in (state.root.action, stack.action)):
            return Located(state, stack, address, next(iter(copies), None), copies[1:])
    raise NoSuchResource(f"Stack {state.root.name} has no resource `{text[:300]}`.")


async def report(subject: Subject) -> Json:
    installation = subject.installation
    program = await installation.program(subject.root.revision_id)
    return await installation.runtime.planning(
        subject.root.project_id, lambda: _described(installation, locate(subject), program.copy())
    )


def _described(installation: Installation, at: Located, program: Program) -> Json:
    state, record, address = at.state, at.record, format_address(at.address)
    templates = Templates(program, installation, state)
    found = templates.find(at.address)
    desired = found.chain[-1] if found.is_whole and at.address[-1] in at.stack.declared else None
    kind = record.type if record else at.stack.declared[at.address[-1]]["type"]
    is_nested = is_nested_type(installation.catalog, record.implementation if record else kind, kind)
    return {
        "address": address,
        "type": kind,
        **(state_of(record) if record else NOT_MADE),
        "created": timestamp(record.created_at if record else None),
        "updated": timestamp(record.updated_at if record else None),
        "nested": is_nested,
        "external": record.origin.is_external if record else bool(desired and desired.external_id),
        "is_replaceable": _is_replaceable(record, desired) and not templates.restricts(at.address, "replace"),
        "waiting": waits_by_address(installation, state.root).get(address),
        **masked(_definition(installation, at, desired, templates, is_nested)),
        "place": file_and_line(desired.at) if desired else None,
        "old_copies": [{"physical_id": each.shown_id, "status": each.state} for each in at.old_copies],
        "events": [
            views.event_summary(each)
            for each in resource_events(installation.store, state.root.id, address, _EVENTS_SHOWN)
        ],
    }


def _is_replaceable(record: Record | None, desired: Desired | None) -> bool:
    if not (record and desired and record.origin.is_made) or record.origin.is_external:
        return False
    props = reveal(record.spec.properties)
    return desired.type.name != record.implementation or not desired.type.why_irreplaceable(props, props)


def _definition(
    installation: Installation, at: Located, desired: Desired | None, templates: Templates, is_nested: bool
) -> Json:
    """The properties and metadata that were last applied. Before that, the template's, as far as it alone tells."""
    record, shown = at.record, ShownProperties(installation.catalog, at.state, templates.parsed)
    if record and (record.spec.properties or record.origin.is_made or not desired):
        type, props = installation.catalog.get(record.implementation), record.spec.properties
        properties, metadata = shown.stored(type, record), record.spec.metadata
    elif desired:
        type, props = desired.type, desired.props
        properties = shown.of(type, props, {}, is_nested, is_empty=True)
        metadata = desired.metadata if isinstance(desired.metadata, dict) else {}
    else:
        type, props, properties, metadata = None, {}, {}, {}
    return {
        "properties": properties,
        "defaulted": defaulted(type, props),
        "security_rules": rules_of(type, properties),
        "metadata": metadata,
    }
