"""Opening the backend that the flags choose. Each is imported only when it is chosen."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING

from calor.cli.arguments import UsageError
from calor.cli.signals import before_exit
from calor.cli.terminal import Terminal
from calor.service.backend import Backend

if TYPE_CHECKING:
    from calor.service.local.connection import Connection, Listener


def open_backend(args: Namespace) -> closing[Backend]:
    if args.server or args.remote:
        from calor.service.remote import RemoteBackend

        return closing(RemoteBackend(args.os_cloud, args.server))
    from calor.service.local.backend import LocalBackend

    return closing(LocalBackend(open_connection(args)))


def open_connection(args: Namespace, state: str | None = None, key_from: str | None = None) -> Connection:
    """`state` and `key_from` take the place of the flags."""
    from calor.service.home import state_folder
    from calor.service.local.connection import Connection
    from calor.service.local.state_choice import BadChoice, StateChoice

    try:
        key_from = args.state_key_from if key_from is None else key_from
        choice = StateChoice.of(args.state if state is None else state, key_from, args.wait)
    except BadChoice as error:
        raise UsageError(str(error)) from None
    choice = replace(choice, on_wait=Terminal(as_json=False).err.line)
    connection = Connection(state_folder(), args.os_cloud, args.sandbox, _listener_for(args), _fetch, choice)
    before_exit(connection.abandon)
    if args.sandbox_profile:
        connection.set_sandbox_profile(args.sandbox_profile)
    return connection


def _listener_for(args: Namespace) -> Listener | None:
    if not getattr(args, "listen", None):
        return None
    from calor.server.listener import HttpListener

    return HttpListener(args.listen[0], args.listen[1], args.listen_url)


async def _fetch(url: str) -> str:
    """Fetch a URL. A command runs with the user's own rights, so, unlike a server, it may reach any address."""
    from ipaddress import ip_network

    from calor.api.fetching import Fetcher

    return await Fetcher([ip_network("0.0.0.0/0"), ip_network("::/0")]).text(url)
