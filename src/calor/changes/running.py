"""Carrying out what the pipeline has accepted."""

from __future__ import annotations

from calor.changes.pipeline import Accepted
from calor.cloud.client import Cloud
from calor.engine.control import Control
from calor.engine.drive import CachedPlan, drive
from calor.engine.installation import Installation
from calor.engine.sweeper import sweep
from calor.model import Stack
from calor.preflight.waiting import until_clear


async def run_stack(
    installation: Installation, cloud: Cloud, root_id: str, control: Control, cached_plan: CachedPlan | None = None
) -> Stack:
    """Do all the work that is stored for a stack."""
    return await drive(installation, cloud, root_id, control, until_clear, cached_plan)


async def carry_out(installation: Installation, cloud: Cloud, accepted: Accepted, control: Control) -> Stack:
    """Here and now, for a process that has no workers in the background."""
    stack = await run_stack(installation, cloud, accepted.stack.id, control, accepted.cached_plan)
    if control.halt is None and not accepted.operation.options.is_takeover:
        await sweep(installation, cloud, cloud_id=stack.cloud_id)
    return stack
