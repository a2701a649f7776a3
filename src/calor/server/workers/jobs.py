"""What a worker does for the front. Each public method is a call on their channel."""

from __future__ import annotations

import logging
from dataclasses import replace
from functools import partial

from starlette.datastructures import QueryParams

from calor.api.call import ApiCall, Service
from calor.api.cfn.replies import CfnError
from calor.api.encoding import CHUNK_BYTES, Document
from calor.api.errors import fault_for
from calor.api.streaming import DocumentStream
from calor.api.throttle import Throttle
from calor.changes.running import run_stack
from calor.cloud.client import Cloud
from calor.cluster.joining import shared_store
from calor.engine.control import Control, StopReason
from calor.model import Event, Stack
from calor.server import logs
from calor.server.expressions import Workers
from calor.server.installing import fair_shares, install
from calor.server.meters import limiting_passes
from calor.server.workers.channel import Channel
from calor.server.workers.messages import Answered, Asked, Setup
from calor.server.workers.proxies import FrontAccess, FrontControl, FrontDispatch, FrontShares, FrontTransport
from calor.service.drivers import Ending
from calor.service.orchestrator import Orchestrator
from calor.store.sealing import StoreError
from calor.store.store import Overtaken, Store
from calor.template.values import Json
from calor.types.contract import Failure

log = logging.getLogger("calor.workers")


class Jobs:
    def __init__(self, front: Channel) -> None:
        self._front = front
        self._chunks: list[bytes] = []  # of the last reply
        self._controls: dict[str, Control] = {}

    async def start(self, setup: Setup) -> None:
        config, front = setup.config, self._front
        logs.configure(config.server.log_level)
        store = shared_store(config.cluster, setup.folder) if config.cluster.database else Store.in_folder(setup.folder)
        own = fair_shares(config)
        shares = FrontShares(own.sizes, own.calls, front=front)
        installation, fetcher = install(setup, store, shares, partial(front.tell, "count_call"), Workers(config.limits))
        access, runtime, server = FrontAccess(front, installation.runtime), installation.runtime, config.server
        self._dispatch = FrontDispatch(front, installation, access, self._on_event)
        orchestrator = Orchestrator(installation, access, dispatch=lambda *_: self._dispatch)
        throttle = Throttle(config.limits)
        self._service = Service(
            orchestrator, fetcher, server.hidden_tags, "", runtime.now(), throttle, server.max_request_bytes
        )

    def _on_event(self, event: Event, sinks: list[Json], project_id: str) -> None:
        # The log and the metrics use only the root stack's own events.
        if sinks or (event.is_of_stack and event.stack_id == event.root_id):
            self._front.tell("event", event, sinks, project_id)

    async def answer(self, asked: Asked) -> Answered:
        self._dispatch.plans.clear()
        cloud = Cloud(asked.login, FrontTransport(self._front), self._dispatch.installation.runtime)
        caller = replace(asked.caller, cloud=cloud)
        call = ApiCall(self._service, caller, asked.base_url, asked.path, QueryParams(asked.query))
        call = replace(call, fetched=asked.fetched, client_has_left=partial(self._front.call, "client_has_left"))
        try:
            response = await asked.work(call)
        except CfnError:
            raise
        except Exception as error:
            if fault := fault_for(error):
                raise fault from None
            log.exception("A request met an internal error")  # Only this process has the traceback.
            raise
        if isinstance(response, DocumentStream):
            document = response.document
        elif len(response.body) > CHUNK_BYTES:
            document = Document.of(bytes(response.body))
        else:
            return Answered(response.status_code, dict(response.headers), bytes(response.body), [], [])
        self._chunks = document.chunks
        return Answered(response.status_code, dict(response.headers), None, document.sizes, document.order)

    async def chunks(self, indexes: list[int]) -> list[bytes]:
        return [self._chunks[index] for index in indexes]

    async def forget_reply(self) -> None:
        self._chunks = []

    async def drive(self, root: Stack) -> Ending:
        installation = self._dispatch.installation
        most_s, cached_plan = installation.limits.plan_s, self._dispatch.plans.pop(root.id, None)
        too_long = partial(Failure, f"Planning took more than {most_s:g} s; the limit is `plan_s`")
        control = self._controls[root.id] = FrontControl(self._front, root, self._on_event)
        try:
            cloud = await self._dispatch.access.cloud_for(root)
            # Other stacks may be running here, so a plan that takes too long is interrupted, and not killed.
            with limiting_passes(lambda resources, size, seconds: seconds > most_s, too_long):
                ended = await run_stack(installation, cloud, root.id, control, cached_plan)
        except (Overtaken, StoreError):
            raise
        except Exception:
            log.exception("Work on stack %s met an internal error", root.id)
            raise
        finally:
            if self._controls.get(root.id) is control:
                del self._controls[root.id]
        return Ending(bool(ended.deleted_at), control.halt)

    async def mail(self, root_id: str) -> None:
        if control := self._controls.get(root_id):
            control.mail.set()

    async def leave(self, root_id: str) -> None:
        if control := self._controls.get(root_id):
            control.stop(StopReason.LEAVE)
