"""The command line's grammar. It imports nothing but argparse, so that `--help` is instant."""

from __future__ import annotations

import argparse

from calor import __version__
from calor.cli.listening import add_listening, listening_mistake
from calor.cli.server_arguments import add_server_commands

TYPE_CHECKING = False  # Importing `typing` would add a tenth to the time of `--help`.
if TYPE_CHECKING:
    from typing import NoReturn

_EXIT_CODES = """exit codes:
  0    done
  1    the operation failed, or was rolled back
  2    the command line is wrong
  3    the template, an environment or a parameter is wrong; nothing was changed
  4    refused: no such stack, another command holds it, or the plan was not approved
  5    the cloud, the login or the state folder cannot be used
  130  stopped by Ctrl-C or a signal

State is kept in the user's data folder, or in CALOR_HOME."""


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


def _minutes(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 10**7:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of minutes from 1 to 9999999")
    return int(text)


def _add_inputs(command: argparse.ArgumentParser, needs_template: bool) -> None:
    add = command.add_argument
    add("-t", "--template", metavar="FILE", required=needs_template, help="the template: a path or a URL")
    _add_values(command)


def _add_values(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-e", "--environment", metavar="FILE", action="append", default=[], help="an environment; later ones win")
    add("--parameter", metavar="KEY=VALUE", action="append", default=[], help="repeat it, or give one as 'a=1;b=2'")
    add("--parameter-file", metavar="KEY=FILE", action="append", default=[], help="take a value from a file")


def _add_settings(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--existing", action="store_true", help="keep the stack's template, environments, parameters and tags")
    add("--clear-parameter", metavar="KEY", action="append", default=[], help="with --existing: back to its default")
    add("--tags", metavar="A,B", help="the stack's tags")
    add("--timeout", metavar="MINUTES", type=_minutes, help="the limit on each operation from now on (at first, 60)")
    add = command.add_mutually_exclusive_group().add_argument
    add("--enable-rollback", dest="rollback", action="store_const", const=True, help="undo an operation that fails")
    add("--disable-rollback", dest="rollback", action="store_const", const=False, help="leave it as it failed")


def _add_adoption(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--from", dest="source", metavar="URL", help="Heat's address, if the catalogue no longer has it")
    _add_values(command)
    add("-y", "--yes", action="store_true", help="do not ask about guests that go on calling Heat")
    add_listening(command)
    add = command.add_mutually_exclusive_group().add_argument
    add("--dry-run", action="store_true", help="only report what would be adopted, and what cannot be carried")
    add("--write-retaining", metavar="FILE", help="only write the template with which Heat can let go")
    command.set_defaults(template=None)


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="calor",
        description="Runs OpenStack Heat templates, and shows exactly what an update will do.",
        epilog=_EXIT_CODES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"calor {__version__}")
    _add_common(parser)
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True, prog="calor")

    def command(name: str, summary: str, of_stack: bool = True) -> argparse.ArgumentParser:
        description = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if of_stack:
            added.add_argument("name", metavar="NAME", help="the stack's name")
        _add_common(added)
        return added

    check = command("check", "find a template's mistakes; needs no cloud", of_stack=False)
    _add_inputs(check, needs_template=True)
    check.add_argument("--offline", action="store_true", help="do not check names, even if a cloud is configured")
    plan = command("plan", "show what `up` would do, and change nothing")
    up = command("up", "create a stack, or update it to match its template")
    for each in (plan, up):
        _add_inputs(each, needs_template=False)
        _add_settings(each)
    down = command("down", "delete a stack and all that it made")
    down.add_argument("--force", action="store_true", help="end the stack even if objects stay, and list them")
    down.add_argument("--abandon", action="store_true", help="only forget the stack, and leave its objects as they are")
    for each in (up, down):
        each.add_argument("-y", "--yes", action="store_true", help="do not ask before changes that are not harmless")
        add_listening(each)
    add_listening(plan)
    _add_adoption(command("adopt", "take a live stack over from Heat, changing nothing in the cloud"))
    command("list", "list the stacks", of_stack=False)
    command("show", "show a stack's status, parameters and resources")
    outputs = command("outputs", "show a stack's outputs, secret ones too")
    outputs.add_argument("key", metavar="OUTPUT", nargs="?", help="print only this output's value")
    command("events", "show a stack's history")
    add_server_commands(commands, _add_common)
    return parser


def _add_common(parser: argparse.ArgumentParser) -> None:
    # These may come before or after the command, so no parser has defaults to put over them.
    add, unset = parser.add_argument, argparse.SUPPRESS
    add("--os-cloud", metavar="CLOUD", default=unset, help="a cloud in clouds.yaml (or set OS_CLOUD)")
    add("--sandbox", action="store_true", default=unset, help="use the built-in imitation cloud")
    add("--remote", action="store_true", default=unset, help="use the calor server in the cloud's catalogue")
    add("--server", metavar="URL", default=unset, help="use the calor server at this URL")
    add("-f", "--format", choices=("text", "json"), default=unset, help="json prints one document")


def parse(argv: list[str]) -> argparse.Namespace:
    defaults = argparse.Namespace(os_cloud=None, sandbox=False, remote=False, server=None, format="text")
    args = build_parser().parse_args(argv, defaults)
    if args.server is not None and not args.server.startswith(("http://", "https://")):
        raise UsageError("--server takes a URL that begins with http:// or https://")
    if (args.server or args.remote) and args.command in ("serve", "admin"):
        raise UsageError(f"`calor {args.command}` works on this machine; it takes neither --server nor --remote")
    if (args.server or args.remote) and args.sandbox:
        raise UsageError("--sandbox is local; reach a server's sandbox through the clouds.yaml that it wrote")
    if mistake := listening_mistake(args):
        raise UsageError(mistake)
    if args.sandbox and args.os_cloud:
        raise UsageError("--sandbox and --os-cloud name different clouds; give one of them")
    if args.os_cloud == "":
        raise UsageError("--os-cloud is empty; give the name of a cloud in clouds.yaml")
    if args.command == "adopt":
        _check_source(args)
    if args.command in ("plan", "up") and not args.existing:
        if not args.template:
            raise UsageError(f"{args.command} needs a template (-t FILE), or --existing to keep the stack's own")
        if args.clear_parameter:
            raise UsageError("--clear-parameter needs --existing; without that, what is not given is cleared anyway")
    return args


def _check_source(args: argparse.Namespace) -> None:
    if args.sandbox:
        raise UsageError("The sandbox has no Heat to adopt a stack from")
    if args.source is not None and not args.source.startswith(("http://", "https://")):
        raise UsageError("--from takes a URL that begins with http:// or https://")
    if args.remote and not args.server and not args.source:
        raise UsageError("With --remote, the catalogue leads to calor; give Heat's address with --from URL")


def asks_for_json(argv: list[str]) -> bool:
    """For a command line that could not be parsed."""
    line = " ".join(["", *argv, ""])
    return any(f" {spelling} " in line for spelling in ("--format json", "--format=json", "-f json", "-fjson"))
