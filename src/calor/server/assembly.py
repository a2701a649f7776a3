"""Building the application from a configuration."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial

from starlette.types import ASGIApp

from calor.api.app import create_app
from calor.api.fetching import Fetcher
from calor.api.identity import Identity
from calor.cluster.joining import shared_store, through_temporal
from calor.cluster.settings import Cluster
from calor.console.app import Console
from calor.engine.installation import Installation
from calor.model import Event
from calor.runtime import Runtime
from calor.sandbox import DatabaseError
from calor.server.account import service_account
from calor.server.config import Config, Keystone
from calor.server.expressions import Workers
from calor.server.front import Front
from calor.server.installing import allowed_networks, fair_shares, install
from calor.server.metrics import Metrics
from calor.server.own_cloud import OwnCloud, require_own_stacks
from calor.server.policies import operators_rules
from calor.server.sandboxing import ServedSandbox
from calor.server.sinks import Sinks
from calor.server.state_folder import claim, state_dir
from calor.server.trusts import Trusts
from calor.server.workers.messages import Setup
from calor.server.workers.pool import Pool
from calor.server.workers.process import Hub
from calor.server.workers.requests import RequestPlacement
from calor.server.workers.stacks import StackPlacement
from calor.service.drivers import Drivers
from calor.service.orchestrator import Orchestrator
from calor.store.purging import DAY_S, purge
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.values import Json

log = logging.getLogger("calor.server")
_TIDY_EVERY_S = 3600
_WEBHOOK_TIMEOUT_S = 10


@dataclass(frozen=True)
class Assembly:
    app: Front
    sandbox: ServedSandbox | None


@asynccontextmanager
async def assembled(
    config: Config, base_url: str, sandbox: bool, profile: str | None = None
) -> AsyncIterator[Assembly]:
    """Start the engine and build the application. On exit, operations stop where the next start can resume them."""
    folder, served, policies = state_dir(config, sandbox), None, operators_rules(config)
    async with AsyncExitStack() as opened:
        account = None if sandbox else service_account(config.keystone)
        is_node = bool(config.cluster.database)
        if not is_node:
            opened.callback(claim(folder, sandbox).release)
        if account is None:
            try:
                served = ServedSandbox.open(folder, base_url, profile)
            except DatabaseError as error:
                raise StoreError(f"Cannot open the sandbox in {folder}: {error}") from None
            opened.callback(served.sandbox.close)
            account = served.service_account()
        opened.push_async_callback(account.transport.close)
        store = shared_store(config.cluster, folder) if is_node else Store.in_folder(folder)
        opened.callback(store.close)
        require_own_stacks(store)
        if not sandbox:  # The sandbox is stored in the state folder, so it cannot be another cloud.
            account = await OwnCloud(store, Runtime(), is_node).guard(account)

        # The workers have no use for the service account's password, or for Temporal's key.
        cluster = Cluster(config.cluster.database, config.cluster.key_file)
        setup = Setup(replace(config, keystone=Keystone(), cluster=cluster), folder, base_url, sandbox, policies)
        expressions = Workers(config.limits)
        opened.callback(expressions.close)
        metrics = Metrics(lambda: orchestrator.busy)
        installation, fetcher = install(setup, store, fair_shares(config), metrics.call, expressions)
        identity = Identity(
            account, installation.runtime, config.keystone.token_cache_s, config.keystone.public_auth_url
        )
        trusts, sinks = (
            Trusts(installation, identity),
            Sinks(Fetcher(allowed_networks(setup), timeout_s=_WEBHOOK_TIMEOUT_S), metrics.webhook),
        )
        opened.push_async_callback(trusts.close)
        opened.push_async_callback(sinks.close)

        def on_event(event: Event, targets: list[Json], project_id: str) -> None:
            metrics.event(event)
            sinks.offer(event, targets, project_id)
            if event.is_of_stack and event.stack_id == event.root_id:
                log.info("stack", extra={"stack_id": event.root_id, "project_id": project_id, "status": event.state})

        dispatch = await through_temporal(config.cluster) if is_node else Drivers
        orchestrator: Orchestrator = Orchestrator(installation, trusts, on_event, dispatch)
        pool = Pool(setup, Hub(orchestrator.drivers, trusts, account.transport))
        opened.push_async_callback(pool.close)
        orchestrator.drivers.place = StackPlacement(pool, installation)
        api: ASGIApp = create_app(
            orchestrator,
            identity,
            fetcher,
            public_url=config.server.public_url or None,
            hidden_tags=config.server.hidden_tags,
            max_body_bytes=config.server.max_request_bytes,
            place=RequestPlacement(pool, config.limits),
        )
        if config.server.console:
            api = console = Console(api, identity, store, base_url, config.limits)
            opened.push_async_callback(_cancel, asyncio.create_task(console.endings.run()))
        await orchestrator.start()
        opened.push_async_callback(orchestrator.stop)
        opened.push_async_callback(
            _cancel, asyncio.create_task(_housekeeping(installation, trusts, config.server.purge_after_days))
        )
        yield Assembly(Front(api, installation, metrics, config.server.metrics, served), served)


async def _housekeeping(installation: Installation, trusts: Trusts, purge_after_days: float) -> None:
    while True:
        try:
            await trusts.tidy()
            await trusts.resume()
            if purge_after_days:
                before = installation.runtime.now() - purge_after_days * DAY_S
                if count := await installation.runtime.blocking(partial(purge, installation.store, before)):
                    log.info("purged", extra={"stacks": count})
        except Exception:  # Requests are not affected, and the next round tries again.
            log.exception("housekeeping failed")
        await asyncio.sleep(_TIDY_EVERY_S)


async def _cancel(task: asyncio.Task[None]) -> None:
    task.cancel()
    with suppress(asyncio.CancelledError):
        await task
