"""A planned change that the command itself carries out."""

from __future__ import annotations

import asyncio
from contextlib import AbstractAsyncContextManager, nullcontext

from calor.changes.approval import Approval
from calor.changes.errors import Conflict
from calor.changes.pipeline import Pipeline
from calor.changes.policy import LOCAL
from calor.changes.preview import Preview
from calor.changes.request import ChangeRequest
from calor.changes.running import carry_out, ends_with_sweep
from calor.engine.control import Control, StopReason
from calor.model import Address, Event, Stack, format_address
from calor.service import views
from calor.service.backend import Progress
from calor.service.failures import failure_of
from calor.service.local.connection import Listener
from calor.store.store import Overtaken
from calor.template.values import Json


class _ProgressRelay(Control):
    progress: Progress

    def event(self, event: Event) -> None:
        self.progress.event(views.event_summary(event))

    def waiting(self, address: Address, why: str) -> None:
        self.progress.waiting(format_address(address), why)


class LocalChange:
    """A `PendingChange` that runs in this process."""

    def __init__(
        self,
        pipeline: Pipeline,
        runner: asyncio.Runner,
        request: ChangeRequest,
        preview: Preview,
        listener: Listener | None,
    ) -> None:
        self._pipeline, self._runner, self._listener, self._control = pipeline, runner, listener, _ProgressRelay()
        self._request, self._preview = request, preview
        self.has_swept = False
        self.plan = {**preview.to_json(), "cloud": pipeline.label}

    def apply(self, progress: Progress, at_once: bool = False) -> Json:
        self._control.progress = progress
        try:
            stack = self._runner.run(self._apply(self._preview if at_once else self._preview.approval))
        except Overtaken:
            raise Conflict(f"Another process has taken stack {self._request.name} over.") from None
        store = self._pipeline.installation.store
        return views.stack_details(store.load(stack.id)) | {"failure": failure_of(store, stack)}

    async def _apply(self, approval: Approval | Preview) -> Stack:
        installation = self._pipeline.installation
        async with self._serving_guests():
            accepted = await self._pipeline.submit(self._request, LOCAL, approval)
            stack = await carry_out(installation, self._pipeline.cloud, accepted, self._control)
        self.has_swept = ends_with_sweep(accepted, self._control)
        return stack

    def _serving_guests(self) -> AbstractAsyncContextManager[None]:
        if self._listener is None:
            return nullcontext()
        from calor.service.guests import Guests, LocalInboxes

        installation = self._pipeline.installation
        return self._listener.serving(Guests(installation, LocalInboxes(installation, self._control.mail.set)))

    def cancel(self) -> None:
        self._runner.get_loop().call_soon_threadsafe(self._control.stop, StopReason.CANCEL)
