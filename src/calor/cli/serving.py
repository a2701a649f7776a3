"""The commands that run and look after a server."""

from __future__ import annotations

import asyncio
import os
import shlex
import time
from argparse import Namespace
from pathlib import Path

from calor.api.identity import Identity
from calor.cli.arguments import UsageError
from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Terminal
from calor.cloud.client import Cloud
from calor.cloud.configured import configured_cloud
from calor.cloud.errors import CloudError, Unavailable
from calor.runtime import Runtime
from calor.server import config as settings
from calor.server import registration, running
from calor.server.account import service_account
from calor.server.assembly import Assembly, state_dir
from calor.service import purging
from calor.service.errors import Refused
from calor.store.sealing import StoreError
from calor.store.store import Store


def _config(args: Namespace) -> settings.Config:
    path = args.config or os.environ.get("CALOR_CONFIG")
    if not path and not args.sandbox and settings.DEFAULT_FILE.exists():
        path = settings.DEFAULT_FILE
    flags = {key: getattr(args, key, None) for key in ("host", "port", "state_dir", "answer_for_guests")}
    try:
        return settings.load(Path(path) if path else None, os.environ, flags, sandbox=args.sandbox)
    except Refused as error:
        raise CommandError(Exit.USAGE, "bad-settings", str(error)) from None


def serve(args: Namespace, terminal: Terminal) -> None:
    if args.write_clouds and not args.sandbox:
        raise UsageError("--write-clouds needs --sandbox; a real cloud's users keep the clouds.yaml that they have")
    if args.os_cloud:
        raise UsageError("A server takes its cloud from the keystone section of its settings, not from --os-cloud")
    config = _config(args)

    def announce(url: str, assembly: Assembly) -> None:
        if not assembly.sandbox:
            terminal.result({"url": url}, [[f"calor is serving at {url}"]])
            return
        clouds = Path(args.write_clouds or state_dir(config, True) / "clouds.yaml").absolute()
        assembly.sandbox.write_clouds(clouds)
        lines = [
            f"calor is serving at {url}, with an imitation cloud. In another terminal:",
            "",
            f"  export OS_CLIENT_CONFIG_FILE={shlex.quote(str(clouds))} OS_CLOUD=calor",
            "  openstack stack create --wait -t TEMPLATE NAME",
            "",
        ]
        terminal.result({"url": url, "clouds": str(clouds)}, [[line] for line in lines])

    running.serve(config, args.sandbox, announce)


def check(args: Namespace, terminal: Terminal) -> None:
    config = _config(args)
    running.check_tls(config.server)
    folder = state_dir(config, args.sandbox).absolute()
    nearest = next(each for each in (folder, *folder.parents) if each.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        raise StoreError(f"Cannot keep the state in {folder}: {nearest} is not a folder that this user can write to")
    found = [f"The settings are valid. State is kept in {folder}."]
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
    config, runtime = _config(args), Runtime()
    if not config.server.public_url:
        raise CommandError(Exit.USAGE, "bad-settings", "Set server.public_url, the URL at which users reach calor")
    account = service_account(config.keystone)
    cloud = configured_cloud(args.os_cloud, runtime) if args.os_cloud else Cloud(account, account.transport, runtime)

    async def work() -> list[str]:
        try:
            region = config.keystone.region or (await cloud.session()).region
            return await registration.register(cloud, config.server.public_url, region, replace=args.replace)
        except CloudError as error:
            if error.status == 403:
                raise Unavailable(f"{error}\nName an administrator's entry in clouds.yaml with --os-cloud.") from None
            raise
        finally:
            await cloud.close()

    done = asyncio.run(work())
    terminal.result({"endpoints": done}, [[line] for line in done])


def purge(args: Namespace, terminal: Terminal) -> None:
    folder = Path(args.state_dir) if args.state_dir else state_dir(_config(args), args.sandbox)
    if not (folder / "state.db").exists():
        raise StoreError(f"There is no state in {folder}")
    store = Store.in_folder(folder)
    try:
        count = purging.purge(store, time.time() - args.days * purging.DAY_S)
    finally:
        store.close()
    terminal.result({"purged": count}, [[f"Purged {count} deleted stack{'' if count == 1 else 's'}."]])


def run_command(args: Namespace, terminal: Terminal) -> None:
    tasks = {"check": check, "register": register, "purge": purge}
    (serve if args.command == "serve" else tasks[args.task])(args, terminal)
