"""`calor state`: moving stacks between states, and going back to a stack's earlier state."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Sequence
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from calor.changes.errors import Refused
from calor.cli.arguments import UsageError
from calor.cli.backends import open_connection
from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Terminal, counted, some
from calor.cli.views.diagnostics import nearby
from calor.cli.views.state import history_lines, restore_lines
from calor.service.local import moves
from calor.service.local.connection import Connection
from calor.service.local.earlier_states import EarlierStates
from calor.service.local.state_choice import LOCAL
from calor.store.sealing import StoreError
from calor.store.store import Store
from calor.template.values import Json

_SERVER = "server:"


def history(args: Namespace, terminal: Terminal) -> None:
    with closing(open_connection(args)) as connection:
        states = EarlierStates(connection, args.name).listed()
    terminal.result(states, history_lines(states))


def restore(args: Namespace, terminal: Terminal) -> None:
    def confirm(effect: Json) -> None:
        if not terminal.as_json:
            terminal.out.lines(restore_lines(effect))
        _require_yes(args, terminal, f"This replaces the state of stack {args.name}", effect=effect)

    with closing(open_connection(args)) as connection:
        effect = EarlierStates(connection, args.name).restore(args.number, confirm)
    terminal.result(effect, [[f"Restored. `calor plan {args.name}` compares it with the cloud."]])


def _require_yes(args: Namespace, terminal: Terminal, warning: str, **details: object) -> None:
    if args.yes:
        return
    if not terminal.can_ask:
        message = f"{warning}, and there is no terminal to ask on. Add --yes to go ahead."
        raise CommandError(Exit.REFUSED, "not-approved", message, **details)
    if not terminal.agrees(f"{warning}. Go ahead?"):
        raise CommandError(Exit.REFUSED, "not-approved", "Not approved; nothing more was changed.", **details)


def move(args: Namespace, terminal: Terminal) -> None:
    def confirm_guests(name: str, addresses: Sequence[str]) -> None:
        warning = f"In stack {name}, whoever uses {some(addresses, 5)} will go on calling the server that it leaves"
        _require_yes(args, terminal, warning, resources=list(addresses))

    with ExitStack() as opened:
        login = opened.enter_context(closing(open_connection(args, LOCAL)))
        source = _side(args, args.state if args.source is None else args.source, None, login, opened, must_exist=True)
        names = list(dict.fromkeys(args.names or (each.name for each in source.stacks())))
        if args.cancel:
            _cancel(names, source, args, terminal)
            return
        absent = [name for name in names if not source.stacks(name=name)]
        target = _side(args, args.to, args.to_key_from, login, opened, must_exist=False)
        if target.is_same(source):
            raise UsageError("--to names the state that the stacks are in")
        for name in absent:
            if not target.stacks(name=name):  # Otherwise an earlier run has moved it.
                source.named(name)
        for name in (each for each in names if each not in absent):
            moves.move(name, source, target, partial(confirm_guests, name))
            if not terminal.as_json:
                terminal.out.line(f"Moved stack {name} from {source.label} to {target.label}.")
        left = sorted(source.store.root_names()) if args.all and source.connection else []
    notes = (
        [f"Stack {name} is in {target.label} already." for name in absent]
        if names
        else ["There are no stacks to move."]
    )
    if left:
        notes += [f"{source.label} still has stacks of other projects or clouds: {some(left, 10)}."]
    if names and target.connection is None:
        notes += ["The server can act on a stack by itself, as on a scaling signal, after one update through it."]
    if args.member and args.source is None and not args.sandbox:
        notes += [f"Now name that state in {nearby(args.member.project.path)}."]
    result = {"moved": names, "from": source.label, "to": target.label, "left": left}
    terminal.result(result, [[each] for each in notes])


def _cancel(names: Sequence[str], source: moves.Side, args: Namespace, terminal: Terminal) -> None:
    going = {name: to for name in names if (to := moves.destination_of(name, source))}
    if not going:
        raise Refused("No stack is being moved." if args.all else f"Stack {names[0]} is not being moved.")
    warning = (
        f"{' and '.join(sorted(set(going.values())))} may already have a copy of {some(list(going), 5)}, which you "
        "must then remove with `calor down --abandon`. Otherwise both states can change the same objects"
    )
    _require_yes(args, terminal, warning, stacks=list(going))
    for name in going:
        moves.cancel(name, source)
    terminal.result({"cancelled": list(going)}, [[f"Cancelled. {warning}."]])


def repair(args: Namespace, terminal: Terminal) -> None:
    with closing(open_connection(args)) as connection:
        report = connection.repair_state()
    lines = [[f"Built the index again. It has {counted(len(report['stacks']), 'stack')}."]]
    terminal.result(report, [*lines, *([f"Still damaged: {name}"] for name in report["damaged"])])
    if report["damaged"]:
        terminal.exit_code = Exit.UNAVAILABLE


def _side(
    args: Namespace, state: str | None, key_from: str | None, login: Connection, opened: ExitStack, must_exist: bool
) -> moves.Side:
    if state and state.startswith(_SERVER):
        return _server_side(Path(state.removeprefix(_SERVER)).expanduser().absolute(), login, opened)
    connection = opened.enter_context(closing(open_connection(args, state, key_from)))
    if must_exist and not connection.has_state:
        raise Refused(f"There are no stacks in {connection.choice.label}.")
    return moves.Side.of(connection)


def _server_side(path: Path, login: Connection, opened: ExitStack) -> moves.Side:
    """`path` is a server's state folder, or its file of settings."""
    from calor.cli.server_settings import read_config
    from calor.cluster import joining
    from calor.server.state_folder import state_dir

    if login.is_sandbox:
        raise UsageError("--sandbox is local; reach a server's sandbox through the clouds.yaml that it wrote")
    config = read_config(Namespace(config=str(path), sandbox=False)) if path.is_file() else None
    folder = state_dir(config, sandbox=False) if config else path
    if config and config.cluster.database:
        store = joining.shared_store(config.cluster, folder)
    elif (folder / "server.lock").exists() and (folder / "state.db").exists():
        store = Store.in_folder(folder)
    else:
        raise StoreError(f"No server has kept its state in {folder}")
    opened.callback(store.close)
    return moves.Side.of_server(f"{_SERVER}{path}", store, login)


def run(args: Namespace, terminal: Terminal) -> None:
    {"move": move, "history": history, "restore": restore, "repair": repair}[args.task](args, terminal)
