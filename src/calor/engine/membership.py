"""Calling two methods of the resource types that are nested stacks, such as groups.

`prepare` reads from the cloud what the type needs to list its members. `publish` announces which members are in
service, such as to a load balancer.
"""

from collections.abc import Callable
from functools import partial

from calor.engine.run import Run
from calor.engine.verbs import perform
from calor.model import COMPLETE, Record
from calor.template.values import Json, reveal
from calor.types.nesting import NestingType


async def prepare(run: Run, record: Record, props: Json) -> None:
    found = run.installation.catalog.get(record.implementation)
    if isinstance(found, NestingType) and type(found).prepare is not NestingType.prepare:
        await perform(run, record, False, partial(found.prepare, props=reveal(props)))


async def publish(run: Run, record: Record, props: Json, stays: Callable[[str], bool]) -> None:
    """Tell a group's type which members are in service: the complete ones for which `stays(name)` is true."""
    found = run.installation.catalog.get(record.implementation)
    if isinstance(found, NestingType) and type(found).publish is not NestingType.publish:
        members = sorted(run.state.within(record.physical_id or ""), key=lambda each: (each.created_at, each.name))
        made = (each for each in members if each.is_current and each.origin.is_made)
        sound = (each for each in made if each.status == COMPLETE and stays(each.name))
        serving = [reveal(each.observed.reference) for each in sound if each.observed.reference]
        await perform(run, record, False, partial(found.publish, props=reveal(props), serving=serving))
