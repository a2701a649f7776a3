"""The command line's grammar. It imports nothing but argparse, so that `--help` is instant."""

from __future__ import annotations

import argparse

from calor import __version__
from calor.cli.arguments.changes import add_change_commands, add_exit_code, add_inputs, add_values, change_mistake
from calor.cli.arguments.generate import add_generate_command
from calor.cli.arguments.listening import add_listening, listening_mistake
from calor.cli.arguments.project import (
    ON_STAGES,
    PROJECT_DEFAULTS,
    STACK_HELP,
    STAGE_HELP,
    add_project_flag,
    project_mistake,
)
from calor.cli.arguments.server import add_server_commands
from calor.cli.arguments.state import STATE_DEFAULTS, add_state_commands, add_state_flags, state_mistake
from calor.cli.arguments.trials import add_trial_commands

TYPE_CHECKING = False  # Importing `typing` would add a tenth to the time of `--help`.
if TYPE_CHECKING:
    from typing import Any, NoReturn

_EXIT_CODES = """exit codes:
  0    done
  1    the operation failed, or was rolled back
  2    the command line is wrong
  3    the template, an environment or a parameter is wrong; nothing was changed
  4    refused: no such stack, another command holds it, or the plan was not approved
  5    the cloud, the login or the state cannot be used
  6    with --exit-code: something would change, or has drifted
  130  stopped by Ctrl-C or a signal

State is kept in the user's data folder, or in CALOR_HOME. A team shares one with --state.
A project file, calor.yaml, names the state and the stacks of each stage, so that `calor plan prod` needs no flags."""


class UsageError(Exception):
    pass


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}\nSee `{self.prog} --help`.")


class _Skipped:
    """Takes the place of a parser that is not needed, and ignores whatever is added to it."""

    def __getattr__(self, name: str) -> _Skipped:
        return self

    def __call__(self, *arguments: object, **options: object) -> _Skipped:
        return self


_SKIPPED: Any = _Skipped()


def _add_adoption(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--from", dest="source", metavar="URL", help="Heat's address, if the catalogue no longer has it")
    add_values(command)
    add("-y", "--yes", action="store_true", help="do not ask about guests that go on calling Heat")
    add_listening(command)
    add = command.add_mutually_exclusive_group().add_argument
    add("--dry-run", action="store_true", help="only report what would be adopted, and what cannot be carried")
    add("--write-retaining", metavar="FILE", help="only write the template with which Heat can let go")
    command.set_defaults(template=None)


def _add_verdict(command: argparse.ArgumentParser) -> None:
    add = command.add_mutually_exclusive_group(required=True).add_argument
    add("--same", action="store_true", help="it is the same cloud, at other addresses")
    add("--different", action="store_true", help="it is another cloud, such as a clone")
    command.add_argument("--force", action="store_true", help="with --same: even if none of the objects is found")


def build_parser(only: str | None = None) -> argparse.ArgumentParser:
    """If `only` names a command, the others may be left out, which is much quicker."""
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

    def command(
        name: str, summary: str, of_stack: bool = True, formats: tuple[str, ...] = ()
    ) -> argparse.ArgumentParser:
        skipped: argparse.ArgumentParser = _SKIPPED
        if only not in (None, name):
            return skipped
        description = f"{summary[0].upper()}{summary[1:]}."
        added = commands.add_parser(name, help=summary, description=description, allow_abbrev=False)
        if of_stack:
            said = STAGE_HELP if name in ON_STAGES else "the stack's name" if name == "adopt" else STACK_HELP
            added.add_argument("name", metavar="NAME", help=said)
        _add_common(added, formats)
        return added

    add_trial_commands(command)
    add_change_commands(command)
    add_generate_command(command)
    _add_adoption(command("adopt", "take a live stack over from Heat, changing nothing in the cloud"))
    _add_verdict(command("cloud", "say whether a stack's cloud is the one that this login leads to"))
    doctor = command("doctor", "say what a cloud offers, and what will not work on it", of_stack=False)
    doctor.add_argument(
        "--json",
        dest="format",
        action="store_const",
        const="json",
        default=argparse.SUPPRESS,
        help="the same as --format json",
    )
    listing = command("list", "list the stacks", of_stack=False)
    listing.add_argument("name", metavar="STAGE", nargs="?", help="list those in the cloud and state of this stage")
    command("show", "show a stack's status, parameters and resources")
    outputs = command("outputs", "show a stack's outputs, secret ones too")
    outputs.add_argument("key", metavar="OUTPUT", nargs="?", help="print only this output's value")
    command("events", "show a stack's events")
    history = command("history", "list a stack's revisions: who, when and what changed")
    history.add_argument("--limit", metavar="N", type=int, help="show the newest N: 20 unless given, and 100 at most")
    history.add_argument("--before", metavar="REVISION", type=int, help="show only revisions before this one")
    add_exit_code(command("drift", "compare a stack's objects with their records, and change nothing"), "differs")
    command("why", "find the first cause of a stack's failure, or what it waits for")
    graph = command(
        "graph", "draw a stack or a template, as Mermaid or DOT", of_stack=False, formats=("mermaid", "dot")
    )
    graph.add_argument("name", metavar="NAME", nargs="?", help="the stack's name; or give a template")
    add_inputs(graph)
    command("schema", "print a JSON Schema of templates, for editors", of_stack=False)
    completion = command("completion", "print a shell's completion script", of_stack=False)
    completion.add_argument("shell", choices=("bash", "zsh"))
    if only is not None:
        return parser if commands.choices else build_parser()
    add_state_commands(commands, _add_common)
    add_server_commands(commands, _add_common)
    return parser


def _add_common(parser: argparse.ArgumentParser, formats: tuple[str, ...] = ()) -> None:
    # These flags may come before or after the command. A subparser's default would overwrite an earlier value.
    add, unset = parser.add_argument, argparse.SUPPRESS
    add("--os-cloud", metavar="CLOUD", default=unset, help="a cloud in clouds.yaml (or set OS_CLOUD)")
    add("--sandbox", action="store_true", default=unset, help="use the built-in imitation cloud")
    add("--sandbox-profile", metavar="NAMES", default=unset, help="as --sandbox, and make it like a production cloud")
    add("--remote", action="store_true", default=unset, help="use the calor server in the cloud's catalogue")
    add("--server", metavar="URL", default=unset, help="use the calor server at this URL")
    add_state_flags(parser)
    add_project_flag(parser)
    add("-f", "--format", choices=("text", "json", *formats), default=unset, help="how to print the result")


def parse(argv: list[str]) -> argparse.Namespace:
    defaults = argparse.Namespace(
        os_cloud=None, sandbox=False, sandbox_profile=None, remote=False, server=None, format="text", **STATE_DEFAULTS
    )
    vars(defaults).update(PROJECT_DEFAULTS)
    args, unknown = build_parser(argv[0] if argv else None).parse_known_args(argv, defaults)
    if args.command == "check" and None not in (args.template, args.name):  # A stage cannot go with a template.
        unknown.append(args.name)
    if unknown:
        raise UsageError(f"unrecognized arguments: {_without_values(unknown, argv)}\nSee `calor --help`.")
    if args.sandbox_profile is not None:
        _check_profile(args)
        args.sandbox = True
    if args.server is not None and not args.server.startswith(("http://", "https://")):
        raise UsageError("--server takes a URL that begins with http:// or https://")
    if (args.server or args.remote) and args.command in ("serve", "admin"):
        raise UsageError(f"`calor {args.command}` works on this machine; it takes neither --server nor --remote")
    if (args.server or args.remote) and args.command == "doctor":
        raise UsageError(
            "`calor doctor` examines the cloud with your own login; it takes neither --server nor --remote"
        )
    if (args.server or args.remote) and args.sandbox:
        raise UsageError("--sandbox is local; reach a server's sandbox through the clouds.yaml that it wrote")
    if mistake := listening_mistake(args) or state_mistake(args):
        raise UsageError(mistake)
    if args.sandbox and args.os_cloud and args.command != "seed":  # `seed` copies from the one into the other.
        raise UsageError("--sandbox and --os-cloud name different clouds; give one of them")
    if args.os_cloud == "":
        raise UsageError("--os-cloud is empty; give the name of a cloud in clouds.yaml")
    if args.command == "graph" and bool(args.name) == bool(args.template):
        raise UsageError("graph takes either a stack's name or a template (-t FILE)")
    if args.command == "cloud" and (args.server or args.remote or args.sandbox):
        raise UsageError("`calor cloud` is for a real cloud's local stacks; a server has `calor admin same-cloud`")
    if args.command == "cloud" and args.force and not args.same:
        raise UsageError("--force goes with --same")
    if args.command == "adopt":
        _check_source(args)
    if mistake := project_mistake(args) or change_mistake(args):
        raise UsageError(mistake)
    return args


def _without_values(unknown: list[str], argv: list[str]) -> str:
    """The unrecognised arguments, masked: a misspelt flag or an unquoted space leaves values that may be secret."""
    if not any("=" in each or "@" in each or each.startswith("--state-key") for each in argv):
        return " ".join(unknown)
    flags = (each.partition("=")[0] for each in unknown)
    return " ".join(each if each.startswith("--") and each.replace("-", "").isalpha() else "******" for each in flags)


def _check_profile(args: argparse.Namespace) -> None:
    from calor.sandbox import profile_named

    if args.command == "admin":
        raise UsageError("`calor admin` does not use the sandbox's cloud, so it takes no --sandbox-profile")
    try:
        profile_named(args.sandbox_profile)
    except ValueError as error:
        raise UsageError(str(error)) from None


def _check_source(args: argparse.Namespace) -> None:
    if args.sandbox:
        raise UsageError("The sandbox has no Heat to adopt a stack from")
    if args.source is not None and not args.source.startswith(("http://", "https://")):
        raise UsageError("--from takes a URL that begins with http:// or https://")
    if args.remote and not args.server and not args.source:
        raise UsageError("With --remote, the catalogue leads to calor; give Heat's address with --from URL")


def asks_for_json(argv: list[str]) -> bool:
    """Whether a command line that could not be parsed asks for JSON output."""
    line = " ".join(["", *argv, ""])
    spellings = ("--format json", "--format=json", "-f json", "-fjson", *["--json"] * ("doctor" in argv))
    return any(f" {spelling} " in line for spelling in spellings)
