"""Opening the backend that the flags choose. Each is imported only when it is chosen."""

from __future__ import annotations

from argparse import Namespace
from contextlib import AbstractContextManager, ExitStack, closing, nullcontext
from dataclasses import replace
from typing import TYPE_CHECKING

from calor.cli.arguments import UsageError
from calor.cli.signals import before_exit
from calor.cli.terminal import Terminal

if TYPE_CHECKING:
    from calor.service.backend import Backend
    from calor.service.local.connection import Connection, Listener

# The flags that say which cloud a stack is in, and what keeps it.
TARGET_FLAGS = ("os_cloud", "sandbox", "state", "state_key_from", "server", "remote")


class Backends:
    """The backends of a command that works on several stacks, so that it logs in and opens each state only once."""

    def __init__(self) -> None:
        self._known: dict[tuple[object, ...], Backend] = {}
        self._connections: dict[Backend, Connection] = {}
        self._opened = ExitStack()
        self._listener: Listener | None = None

    def of(self, args: Namespace) -> Backend:
        if (key := tuple(getattr(args, flag) for flag in TARGET_FLAGS)) not in self._known:
            backend, connection = _new_backend(args)
            self._known[key] = self._opened.enter_context(closing(backend))
            self._connections |= {backend: connection} if connection else {}
        return self._known[key]

    def names_in(self, backend: Backend) -> list[str]:
        """The names of its stacks, in any cloud. A shared state has them in its index, so no stack is opened."""
        if connection := self._connections.get(backend):
            return connection.store.root_names() if connection.has_state else []
        return [each["name"] for each in backend.stacks()]

    def listener(self, args: Namespace) -> Listener | None:
        self._listener = self._listener or _new_listener(args)
        return self._listener

    def close(self) -> None:
        self._opened.close()


def open_backend(args: Namespace) -> AbstractContextManager[Backend]:
    return nullcontext(args.backends.of(args)) if args.backends else closing(_new_backend(args)[0])


def _new_backend(args: Namespace) -> tuple[Backend, Connection | None]:
    if args.server or args.remote:
        from calor.service.remote import RemoteBackend

        return RemoteBackend(args.os_cloud, args.server), None
    from calor.service.local.backend import LocalBackend

    connection = open_connection(args)
    return LocalBackend(connection), connection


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
    listener = args.backends.listener(args) if args.backends else _new_listener(args)
    connection = Connection(state_folder(), args.os_cloud, args.sandbox, listener, _fetch, choice)
    before_exit(connection.abandon)
    if args.sandbox_profile:
        connection.set_sandbox_profile(args.sandbox_profile)
    return connection


def _new_listener(args: Namespace) -> Listener | None:
    if not getattr(args, "listen", None):
        return None
    from calor.server.listener import HttpListener

    return HttpListener(args.listen[0], args.listen[1], args.listen_url)


async def _fetch(url: str) -> str:
    """Fetch a URL. A command runs with the user's own rights, so, unlike a server, it may reach any address."""
    from ipaddress import ip_network

    from calor.api.fetching import Fetcher

    return await Fetcher([ip_network("0.0.0.0/0"), ip_network("::/0")]).text(url)


def default_cloud() -> str | None:
    """The cloud that a login uses if none is named, as when clouds.yaml has only one."""
    from calor.cloud.configured import ConfiguredLogin
    from calor.cloud.errors import Unavailable
    from calor.runtime import Runtime

    try:
        label = ConfiguredLogin(None, Runtime()).label
    except Unavailable:
        return None
    return None if label == "OS_*" else label
