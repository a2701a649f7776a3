"""How a stack's objects differ from their records."""

import asyncio
from functools import partial

from calor.engine.drift.comparison import ComparisonContext, compare
from calor.engine.drift.findings import finding_of, has_properties_compared, is_compared
from calor.model import Record, format_address
from calor.service.reports.subject import Subject
from calor.template.values import Json
from calor.types.contract import ResourceType


async def report(subject: Subject) -> Json:
    installation, cloud = subject.installation, await subject.login()
    state = await installation.runtime.blocking(partial(installation.store.load, subject.root.id))
    compared, not_compared = dict[str, tuple[Record, ResourceType]](), []
    for record in sorted(state.records.values(), key=state.address):
        type, address = installation.catalog.get(record.implementation), format_address(state.address(record))
        if not record.is_current or record.is_nested or (type and not type.service):
            continue  # Skip records of replaced objects, and resources that have no cloud object of their own.
        if type and is_compared(record, type):
            compared[address] = record, type
        else:
            not_compared.append(address)
    around = ComparisonContext(cloud, state, installation)
    results = await asyncio.gather(*(compare(record, type, around) for record, type in compared.values()))
    unseen = [address for address, found in zip(compared, results, strict=True) if found.is_unseen]
    return {
        "stack": state.root.name,
        "checked": sum(found.health is not None for found in results),
        "resources": [
            {"address": address, **finding}
            for (address, (record, type)), found in zip(compared.items(), results, strict=True)
            if (finding := finding_of(record, type, found))
        ],
        "not_compared": sorted([*not_compared, *unseen], key=lambda address: address.split("/")),
        "existence_only": [
            address
            for address, (record, type) in compared.items()
            if address not in unseen and (record.origin.is_external or not has_properties_compared(type))
        ],
    }
