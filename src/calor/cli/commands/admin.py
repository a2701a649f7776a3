"""`calor admin`: looking after a server's settings and state. It loads none of the web server's packages."""

from __future__ import annotations

import asyncio
import os
import time
from argparse import Namespace
from contextlib import closing
from pathlib import Path

from calor.api.identity import Identity
from calor.cli.arguments import UsageError
from calor.cli.exits import CommandError, Exit
from calor.cli.server_settings import read_config
from calor.cli.terminal import Terminal
from calor.cloud.client import Cloud
from calor.cloud.configured import ConfiguredLogin, configured_cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import SeveralRegions
from calor.cluster import joining
from calor.cluster.settings import Cluster
from calor.runtime import Runtime
from calor.server import registration
from calor.server.account import service_account
from calor.server.own_cloud import OwnCloud
from calor.server.policies import operators_rules
from calor.server.state_folder import claim, state_dir
from calor.server.tls import check_tls
from calor.store import purging, upkeep
from calor.store.sealing import StoreError
from calor.store.store import Store


def check(args: Namespace, terminal: Terminal) -> None:
    config = read_config(args)
    check_tls(config.server)
    rules = operators_rules(config)
    folder = state_dir(config, args.sandbox).absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StoreError(f"Cannot keep the state in {folder}: {nearest} is not a folder that this user can write to")
    found = [f"The settings are valid. State is kept in {'PostgreSQL' if config.cluster.database else folder}."]
    if rules:
        found += [f"The policies compile: {', '.join(rules['modules'])}."]
    if config.cluster.database and not args.offline:
        from calor.store.postgres import may_lose_commits

        with closing(joining.shared_store(config.cluster, folder)) as store:
            is_at_risk = may_lose_commits(store)
        asyncio.run(joining.through_temporal(config.cluster))
        found += ["PostgreSQL and Temporal answer."]
        if is_at_risk:
            found += ["PostgreSQL's replicas are asynchronous. A fail-over to one can make calor lose cloud objects."]
    if not args.sandbox:
        identity = Identity(service_account(config.keystone), Runtime())
        found += [] if args.offline else asyncio.run(_try_keystone(identity))
    terminal.result({"findings": found}, [[line] for line in found])


async def _try_keystone(identity: Identity) -> list[str]:
    try:
        session = await identity.service.session()
        caller = await identity.caller(session.token)
    finally:
        await identity.service.close()
    if not caller or not caller.roles & {"admin", "service"}:
        raise Unavailable(f"{session.user_name} needs the role service to validate other users' tokens")
    if not session.endpoints:
        raise Unavailable("The catalogue has no endpoint for keystone.region and keystone.interface")
    services = ", ".join(sorted(session.endpoints))
    return [f"Logged in as {session.user_name}.", f"Region {session.region} has: {services}."]


def register(args: Namespace, terminal: Terminal) -> None:
    if args.sandbox:
        raise UsageError("`calor serve --sandbox` is in its sandbox's catalogue already")
    config, runtime = read_config(args), Runtime()
    if not config.server.public_url:
        raise CommandError(Exit.USAGE, "bad-settings", "Set server.public_url, the URL at which users reach calor")
    account = service_account(config.keystone)
    cloud = configured_cloud(args.os_cloud, runtime) if args.os_cloud else Cloud(account, account.transport, runtime)

    async def work() -> list[str]:
        try:
            session, login = await cloud.session(), cloud.login
            is_guess = not (config.keystone.region or session.names_region)
            if is_guess and isinstance(login, ConfiguredLogin) and len(login.regions) > 1:
                raise SeveralRegions(login.regions)
            region = config.keystone.region or session.region
            return await registration.register(cloud, config.server.public_url, region, replace=args.replace)
        except CloudError as error:
            if error.status == 403:
                raise Unavailable(f"{error}\nName an administrator's entry in clouds.yaml with --os-cloud.") from None
            raise
        finally:
            await cloud.close()

    done = asyncio.run(work())
    terminal.result({"endpoints": done}, [[line] for line in done])


def _state_of(args: Namespace) -> tuple[Path, Cluster | None]:
    """The state folder, and the cluster's settings if the state is in a cluster.

    If only `--state-dir` is given, no server settings are read. That lets `calor admin` work on the command line's own
    state too.
    """
    is_configured = args.config or any(name in os.environ for name in ("CALOR_CONFIG", "CALOR_CLUSTER_DATABASE"))
    config = read_config(args) if is_configured or not args.state_dir else None
    folder = state_dir(config, args.sandbox) if config else Path(args.state_dir)
    return (folder, config.cluster) if config and config.cluster.database else (_with_state(folder), None)


def _opened(args: Namespace) -> closing[Store]:
    folder, cluster = _state_of(args)
    return closing(joining.shared_store(cluster, folder) if cluster else Store.in_folder(folder))


def purge(args: Namespace, terminal: Terminal) -> None:
    with _opened(args) as store:
        count = purging.purge(store, time.time() - args.days * purging.DAY_S)
    terminal.result({"purged": count}, [[f"Purged {count} deleted stack{'' if count == 1 else 's'}."]])


def same_cloud(args: Namespace, terminal: Terminal) -> None:
    if args.sandbox or args.os_cloud:
        raise UsageError("`calor admin same-cloud` takes its cloud from the keystone section of the settings")
    config = read_config(args)
    account, folder, is_node = service_account(config.keystone), state_dir(config, False), bool(config.cluster.database)

    async def work(store: Store) -> str:
        try:
            return await OwnCloud(store, Runtime(), is_node).declare_same(account)
        finally:
            await account.transport.close()

    store = joining.shared_store(config.cluster, folder) if is_node else Store.in_folder(_with_state(folder))
    with closing(store):
        address = asyncio.run(work(store))
    terminal.result({"keystone": address}, [[f"The state now belongs to the cloud whose Keystone is at {address}."]])


def move(args: Namespace, terminal: Terminal) -> None:
    config = read_config(args)
    if not config.cluster.database:
        raise CommandError(Exit.USAGE, "bad-settings", "Set cluster.database, the PostgreSQL to move the state into")
    folder = _with_state(state_dir(config, args.sandbox))
    lock = claim(folder, args.sandbox)
    try:
        counts = joining.move_in(config.cluster, folder)
    finally:
        lock.release()
    done = f"Moved {sum(counts.values())} rows into PostgreSQL. The old state is kept as {folder / 'moved.db'}."
    terminal.result({"moved": counts}, [[done]])


def _with_state(folder: Path) -> Path:
    if not (folder / "state.db").exists():
        raise StoreError(f"There is no state in {folder}")
    return folder


def rotate_key(args: Namespace, terminal: Terminal) -> None:
    folder, cluster = _state_of(args)
    if cluster:
        raise UsageError("Each node has its own key file. Put a new key in all of them, then run `calor admin reseal`")
    with closing(Store.in_folder(folder)) as store:
        count = upkeep.rotate_key(store, folder / "state.key", keep_old=args.keep_old)
    fate = "kept" if args.keep_old else "retired"
    terminal.result({"rows": count}, [[f"Encrypted {count} rows with a new key. The old keys are {fate}."]])


def reseal(args: Namespace, terminal: Terminal) -> None:
    with _opened(args) as store:
        count = upkeep.reseal(store)
    terminal.result({"rows": count}, [[f"Encrypted {count} rows with the first key of the key file."]])


def backup(args: Namespace, terminal: Terminal) -> None:
    folder, cluster = _state_of(args)
    if cluster:
        raise UsageError("A cluster's state is in PostgreSQL. Back it up with pg_dump, and copy the key file")
    upkeep.back_up(folder, Path(args.folder))
    terminal.result({"folder": args.folder}, [[f"Backed up to {args.folder}. It holds the key, so keep it private."]])


def run(args: Namespace, terminal: Terminal) -> None:
    tasks = {
        "check": check,
        "register": register,
        "same-cloud": same_cloud,
        "purge": purge,
        "rotate-key": rotate_key,
        "reseal": reseal,
        "backup": backup,
        "move": move,
    }
    tasks[args.task](args, terminal)
