"""Running the operations that the pipeline has accepted."""

from __future__ import annotations

import contextlib

from calor.changes.pipeline import Accepted
from calor.cloud.client import Cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.control import Control
from calor.engine.drive import CachedPlan, drive
from calor.engine.installation import Installation
from calor.engine.sweeper import sweep
from calor.model import Stack
from calor.preflight.waiting import check_before_first_step


async def run_stack(
    installation: Installation, cloud: Cloud, root_id: str, control: Control, cached_plan: CachedPlan | None = None
) -> Stack:
    """Run the stack's stored operation and inbox messages, with the preflight checks."""
    return await drive(installation, cloud, root_id, control, check_before_first_step, cached_plan)


async def carry_out(installation: Installation, cloud: Cloud, accepted: Accepted, control: Control) -> Stack:
    """Run an accepted request and then the sweeper. For a process without background workers, such as a command."""
    stack = await run_stack(installation, cloud, accepted.stack.id, control, accepted.cached_plan)
    if ends_with_sweep(accepted, control):
        with contextlib.suppress(CloudError, Unavailable):  # A failed login must not hide how the operation ended.
            await sweep(installation, cloud, cloud_id=stack.cloud_id)
    return stack


def ends_with_sweep(accepted: Accepted, control: Control) -> bool:
    return control.halt is None and not accepted.operation.options.is_takeover
