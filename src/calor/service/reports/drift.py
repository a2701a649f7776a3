"""How a stack's objects differ from their records."""

import asyncio
from functools import partial

from calor.engine.drift.comparison import Comparison, ComparisonContext, compare, difference, is_settled
from calor.model import IN_PROGRESS, Record, format_address
from calor.service.reports.subject import Subject
from calor.template.values import Json
from calor.types.contract import Health, ResourceType

_ABSENT = {Health.GONE: ("gone", "it no longer exists"), Health.BROKEN: ("broken", "the cloud says that it has failed")}


def _has(type: ResourceType, method: str) -> bool:
    return getattr(type.__class__, method) is not getattr(ResourceType, method)


def _has_properties_compared(type: ResourceType) -> bool:
    return _has(type, "drift") or _has(type, "mismatches")


def _is_compared(record: Record, type: ResourceType | None) -> bool:
    if type is None or record.origin.is_external or record.status == IN_PROGRESS or not is_settled(record):
        return False
    is_suspended = record.action in ("SUSPEND", "RESUME") and record.state != "RESUME_COMPLETE"
    return not (is_suspended and _has(type, "suspend")) and (_has(type, "observe") or _has_properties_compared(type))


def _finding(record: Record, found: Comparison) -> Json | None:
    properties = [
        difference(record, key, real) | {"repairable": key in found.drifted}
        for key, real in sorted((found.drifted | found.beyond_repair).items())
    ]
    if found.health is None:
        state, reason = "unknown", found.reason
    elif found.health in _ABSENT:
        state, reason = _ABSENT[found.health]
    elif properties:
        state, reason = "changed", ""
    else:
        return None
    about = {"type": record.type, "physical_id": record.shown_id}
    return {**about, "state": state, "reason": reason or None, "properties": properties}


async def report(subject: Subject) -> Json:
    installation, cloud = subject.installation, await subject.login()
    state = await installation.runtime.blocking(partial(installation.store.load, subject.root.id))
    compared, not_compared = dict[str, tuple[Record, ResourceType]](), []
    for record in sorted(state.records.values(), key=state.address):
        type, address = installation.catalog.get(record.implementation), format_address(state.address(record))
        if not record.is_current or record.is_nested or (type and not type.service):
            continue  # Skip records of replaced objects, and resources that have no cloud object of their own.
        if type and _is_compared(record, type):
            compared[address] = record, type
        else:
            not_compared.append(address)
    around = ComparisonContext(cloud, state, installation)
    results = await asyncio.gather(*(compare(record, type, around) for record, type in compared.values()))
    return {
        "stack": state.root.name,
        "checked": sum(found.health is not None for found in results),
        "resources": [
            {"address": address, **finding}
            for (address, (record, _)), found in zip(compared.items(), results, strict=True)
            if (finding := _finding(record, found))
        ],
        "not_compared": not_compared,
        "existence_only": [address for address, (_, type) in compared.items() if not _has_properties_compared(type)],
    }
