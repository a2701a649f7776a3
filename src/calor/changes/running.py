"""Carrying out what the pipeline has accepted."""

from __future__ import annotations

from calor.changes.pipeline import Accepted
from calor.cloud.client import Cloud
from calor.engine.control import Control
from calor.engine.drive import Groundwork, drive
from calor.engine.installation import Site
from calor.engine.sweeper import sweep
from calor.model import Stack
from calor.preflight.waiting import until_clear


async def run_stack(
    site: Site, cloud: Cloud, root_id: str, control: Control, groundwork: Groundwork | None = None
) -> Stack:
    """Do all the work that is stored for a stack."""
    return await drive(site, cloud, root_id, control, until_clear, groundwork)


async def carry_out(site: Site, cloud: Cloud, accepted: Accepted, control: Control) -> Stack:
    """Here and now, for a process that has no workers in the background."""
    stack = await run_stack(site, cloud, accepted.stack.id, control, accepted.groundwork)
    if control.halt is None and not accepted.operation.options.is_takeover:
        await sweep(site, cloud, cloud_id=stack.cloud_id)
    return stack
