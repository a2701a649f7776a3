"""Constructing new records and new nested stacks."""

import base64

from calor.model import Record, Stack
from calor.runtime import Runtime
from calor.types.contract import ResourceType


def fresh_record(runtime: Runtime, stack: Stack, name: str, declared_type: str, found: ResourceType | None) -> Record:
    suffix = base64.b32encode(runtime.chance.randbytes(8)).decode()[:12].lower()
    physical_name = f"{stack.name}-{name}-{suffix}"
    if len(physical_name) > (limit := (found or ResourceType).generated_name_limit):
        physical_name = f"{physical_name[:2]}-{physical_name[3 - limit :]}"
    now = runtime.now()
    return Record(
        id=runtime.new_id(),
        root_id=stack.root_id,
        stack_id=stack.id,
        name=name,
        type=declared_type,
        implementation=found.name if found else "",
        physical_name=physical_name,
        created_at=now,
        updated_at=now,
    )


def fresh_stack(runtime: Runtime, parent: Stack, record: Record) -> Stack:
    assert record.physical_id
    return Stack(
        id=record.physical_id,
        root_id=parent.root_id,
        parent_id=parent.id,
        name=record.physical_name,
        project_id=parent.project_id,
        region=parent.region,
        user_name=parent.user_name,
        timeout_mins=parent.timeout_mins,
        created_at=runtime.now(),
        path=[*parent.path, record.name],
    )
