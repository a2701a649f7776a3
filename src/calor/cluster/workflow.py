"""All that Temporal knows of a stack: its id, and that some node should drive it."""

import asyncio
import contextlib
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

DRIVE = "drive"
WAKE = "wake"
# If a node sends no heartbeat for this long, Temporal hands out its stacks again.
SILENCE = timedelta(seconds=10)
_LONGEST_HISTORY = 2000
_RETRIES = RetryPolicy(initial_interval=timedelta(seconds=0.5), maximum_interval=timedelta(seconds=5))


@workflow.defn(name="stack", sandboxed=False)
class StackWorkflow:
    """Has a node drive one stack until it has no work left.

    A `wake` signal that arrives just as the workflow ends is not lost: Temporal does not let a workflow finish while a
    signal is unhandled.
    """

    def __init__(self) -> None:
        self._is_due = True

    @workflow.signal(name=WAKE)
    def wake(self) -> None:
        self._is_due = True

    @workflow.run
    async def run(self, root_id: str) -> None:
        while self._is_due:
            self._is_due = False
            await self._drive(root_id)
            if self._is_due and _is_long():
                workflow.continue_as_new(root_id)

    async def _drive(self, root_id: str) -> None:
        driving: workflow.ActivityHandle[bool] = workflow.start_activity(
            DRIVE,
            root_id,
            result_type=bool,
            start_to_close_timeout=timedelta(days=365),  # The operation has its own deadline.
            heartbeat_timeout=SILENCE,
            retry_policy=_RETRIES,
            cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
        )
        # Temporal limits a workflow's history, and every signal adds to it, even during one long operation. If it gets
        # too long, interrupt the work so that `run` can continue with a fresh history.
        await workflow.wait_condition(lambda: driving.done() or _is_long())
        if driving.done():
            self._is_due |= driving.result()
            return
        driving.cancel()
        with contextlib.suppress(ActivityError, asyncio.CancelledError):
            await driving
        self._is_due = True


def _is_long() -> bool:
    info = workflow.info()
    return info.get_current_history_length() > _LONGEST_HISTORY or info.is_continue_as_new_suggested()
