"""What the server's own process and each of its workers build alike."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from ipaddress import ip_network

from calor.api.fetching import LOOPBACK, Fetcher, Network, is_permitted
from calor.engine.installation import GuestUrls, Installation
from calor.resources.catalog import installed
from calor.runtime import Shares
from calor.server.config import Config
from calor.server.expressions import Workers
from calor.server.meters import MeteredRuntime, before_calling
from calor.server.workers.messages import Setup
from calor.store.store import Store

_PROJECTS_AT_FULL_SHARE = 8
# While another thread is planning, a request waits this long each time that it needs the GIL, which is dozens of times.
SWITCH_INTERVAL_S = 0.0002


def allowed_networks(setup: Setup) -> list[Network]:
    return [*map(ip_network, setup.config.fetch.allowed_networks), *(LOOPBACK if setup.sandbox else ())]


def fair_shares(config: Config) -> Shares:
    threads = config.limits.project_threads
    # asyncio's default thread pool is so small that one project could occupy all of it. A large pool costs little,
    # since threads start only when they are needed.
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(2 * threads * _PROJECTS_AT_FULL_SHARE))
    sizes = {"planning": threads, "requests": threads, "cloud": config.limits.project_cloud_calls}
    return Shares(sizes, config.calls.by_service())


def install(
    setup: Setup, store: Store, shares: Shares, count_call: Callable[[str, str], None], expressions: Workers
) -> tuple[Installation, Fetcher]:
    def on_call(service: str, method: str) -> None:
        before_calling(method)
        count_call(service, method)

    config, allowed = setup.config, allowed_networks(setup)
    fetcher = Fetcher(allowed, config.limits.template_bytes, config.fetch.timeout_s)
    installation = Installation(
        store,
        installed(),
        runtime=MeteredRuntime(shares=shares, may_reach=partial(is_permitted, allowed=allowed), count_call=on_call),
        limits=replace(config.limits, runner=expressions),
        guest_urls=GuestUrls(setup.base_url),
        is_unattended=config.server.answer_for_guests,
        admin_types=config.server.admin_types,
        fetch=fetcher.text,
        policies=setup.policies,
    )
    return installation, fetcher
