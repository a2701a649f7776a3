"""Where a request is answered. It begins in the front, and begins again in a worker if it proves large."""

from __future__ import annotations

from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from starlette.responses import Response

from calor.api.buffers import Holding
from calor.api.call import ApiCall, Work
from calor.api.encoding import batches
from calor.api.errors import Fault
from calor.api.identity import TokenLogin
from calor.api.streaming import DocumentStream, Stream
from calor.server.meters import Meter, Outgrown, is_large
from calor.server.workers import machine
from calor.server.workers.channel import Channel, Closed
from calor.server.workers.messages import Answered, Asked
from calor.server.workers.pool import Pool
from calor.server.workers.process import Job
from calor.template.limits import Limits

_SMALL_BODY_BYTES = 2 * 1024 * 1024
_MIDDLING = 1 / 3  # of `small_s`


@dataclass(eq=False)
class _Request:
    project_id: str
    moves: bool | None = None  # whether it goes to a worker; None while it is too small for that to be decided


class RequestPlacement:
    def __init__(self, pool: Pool, limits: Limits) -> None:
        self._pool, self._limits = pool, limits
        self._requests: set[_Request] = set()

    async def __call__(self, call: ApiCall, work: Work, holding: Holding, size: int, may_restart: bool) -> Response:
        is_small = size <= _SMALL_BODY_BYTES
        if is_small and not may_restart:
            return await work(call)
        self._requests.add(request := _Request(call.caller.project_id))
        try:
            if is_small and (response := await self._if_small(request, call, work, holding)):
                return response
            request.moves, job = True, Job(request.project_id, not may_restart, call.client_has_left)
            try:
                return await self._in_worker(call, work, holding, job)
            except Closed as error:
                cause = str(error) or "The process that worked on the request ended"
                outcome = "It may have been accepted; check first." if job.may_have_stored else "Nothing was changed."
                raise job.refusal or Fault(503, f"{cause}. {outcome}", retry_after_s=1) from None
        finally:
            self._requests.remove(request)

    async def _if_small(self, request: _Request, call: ApiCall, work: Work, holding: Holding) -> Response | None:
        is_read = call.request is not None and call.request.method == "GET"
        meter = Meter(partial(self._is_too_much, request), is_read)
        try:
            with meter.measuring():
                response = await work(call)
                # A worker can keep a reply for which this process has no room.
                may_move = is_read and meter.is_armed
                if may_move and isinstance(response, DocumentStream) and not holding.fits(sum(response.document.sizes)):
                    return None
        except (Outgrown, Exception, BaseExceptionGroup):
            if not meter.is_outgrown:
                raise
        return None if meter.is_outgrown else response

    def _is_too_much(self, request: _Request, resources: int, size: int, seconds: float) -> bool:
        """Starting a worker takes about a second. So a middling request moves only if one is idle, or to use a core.

        It never joins a queue, in which it could be refused. This runs in any thread.
        """
        if is_large(self._limits, resources, size, seconds):
            return True
        if request.moves is None and seconds > _MIDDLING * self._limits.small_s:
            others = list(self._requests)
            is_of_use = self._pool.has_spare or any(each.moves is False for each in others)
            ahead = [each.project_id for each in others if each.moves]
            request.moves = is_of_use and self._pool.has_room(request.project_id, ahead)
        return bool(request.moves)

    async def _in_worker(self, call: ApiCall, work: Work, holding: Holding, job: Job) -> Response:
        login, no_cloud = call.caller.cloud.login, dict[str, Any](cloud=None)
        assert isinstance(login, TokenLogin)
        caller, query = replace(call.caller, **no_cloud), call.query.multi_items()
        asked = Asked(work, caller, login, call.base_url, call.path, query, call.fetched)
        async with AsyncExitStack() as lent:
            worker = await lent.enter_async_context(self._pool.answering(job))
            channel = await worker.channel()
            job.began_s = machine.usage(worker.pid)[0]
            answered: Answered = await channel.call("answer", asked)
            job.began_s = None
            if answered.body is not None:
                return Response(answered.body, answered.status, answered.headers)
            lent.callback(channel.tell, "forget_reply")
            fetch = partial(channel.call, "chunks")
            if holding.add_if_fits(sum(answered.sizes)):
                fetch = partial(_picked, await _all_chunks(channel, answered))
            else:  # The reply stays in the worker, which is then not free until the client has read it.
                holding.until_sent.push_async_exit(lent.pop_all())
            return Stream(answered.sizes, answered.order, fetch, answered.status, answered.headers["content-type"])


async def _all_chunks(channel: Channel, answered: Answered) -> list[bytes]:
    chunks: list[bytes] = []
    for batch in batches(range(len(answered.sizes)), answered.sizes):
        chunks += await channel.call("chunks", batch)
    return chunks


async def _picked(chunks: list[bytes], indexes: list[int]) -> list[bytes]:
    return [chunks[index] for index in indexes]
