"""Opening the shared state that a command names."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack

from calor.cloud.client import Cloud
from calor.cloud.configured import configured_cloud
from calor.runtime import Runtime
from calor.service.local.passphrases import read_passphrase
from calor.service.local.state_choice import StateChoice
from calor.store.sealing import StoreError
from calor.store.shared.address import StateUrl
from calor.store.shared.background import Background
from calor.store.shared.objects import Objects, ObjectStore
from calor.store.shared.state import SharedState
from calor.store.shared.store import SharedStore


def open_shared(
    choice: StateChoice,
    own_cloud: Callable[[], Cloud],
    runtime: Runtime,
    opened: ExitStack,
    may_create: bool,
    is_repair: bool,
) -> SharedStore | None:
    """`own_cloud` makes a new client with the command's login. Whatever must be closed is added to `opened`."""
    url, cloud = choice.url, None
    assert url
    if url.kind == "swift" or choice.key_from.startswith("barbican:"):
        cloud = configured_cloud(url.options["cloud"], runtime) if "cloud" in url.options else own_cloud()
    background = Background()
    opened.callback(background.close)
    if cloud:
        opened.callback(lambda: background.wait(cloud.close()))
    passphrase = background.wait(read_passphrase(choice.key_from, cloud))
    objects = Objects(object_store(url, cloud), url.label, runtime)
    opened.callback(lambda: background.wait(objects.close()))
    state = background.wait(SharedState.open(objects, passphrase, may_create, choice.lease_s))
    if state is None:
        return None
    if not is_repair:
        background.wait(state.read_settings())
    store = SharedStore(state, background.wait)
    opened.callback(store.close)
    return store


def object_store(url: StateUrl, cloud: Cloud | None) -> ObjectStore:
    if url.kind == "swift":
        from calor.store.shared.swift import Swift

        assert cloud
        return Swift(cloud, url.container, url.prefix)
    try:
        if url.kind == "s3":
            from calor.store.shared.s3 import S3

            return S3(url.container, url.prefix, url.options.get("endpoint"), url.options.get("region"))
        from calor.store.shared.postgres import Postgres

        return Postgres(url.url)
    except ModuleNotFoundError:
        raise StoreError(f"State in {url.kind} needs an extra of calor: pip install 'calor[{url.kind}]'") from None
