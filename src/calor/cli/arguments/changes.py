"""The grammar of the commands that change a stack, and of the inputs that others share with them."""

from __future__ import annotations

import argparse

from calor.cli.arguments.listening import add_listening
from calor.cli.arguments.targets import add_targets

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_CHECKS = ("over-quota", "in-use", "needs-admin", "already-exists")
_LEVELS = ("harmless", "overriding", "interrupting", "destroys-data")
# Every command that changes a stack gets all these defaults, so shared code can read a flag that a command lacks.
_DEFAULTS: dict[str, object] = {
    **dict.fromkeys(("template", "tags", "timeout", "rollback", "revision", "plan")),
    **{name: [] for name in ("environment", "parameter", "parameter_file", "clear_parameter", "imports", "forgets")},
    **{name: [] for name in ("replaces", "only")},
    **{name: [] for name in ("parameter_env", "parameters_from")},
    **dict.fromkeys(("existing", "refresh"), False),
}


def _minutes(text: str) -> int:
    if not text.isdecimal() or int(text) >= 10**7:
        raise argparse.ArgumentTypeError(f"{text!r} is not a whole number of minutes from 0 to 9999999")
    return int(text)


def _revision(text: str) -> int:
    if text != "previous" and not (text.isdecimal() and 0 < int(text) < 10**9):
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number from `calor history` nor `previous`")
    return 0 if text == "previous" else int(text)


def _object(text: str) -> tuple[str, str]:
    address, _, id = text.partition("=")
    if not (address.strip("/ ") and id.strip()):
        raise argparse.ArgumentTypeError(f"{text!r} is not ADDRESS=ID")
    return address.strip("/ "), id.strip()


def add_inputs(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-t", "--template", metavar="FILE", help="the template: a path or a URL")
    add_values(command)


def add_values(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("-e", "--environment", metavar="FILE", action="append", default=[], help="an environment; later ones win")
    add("--parameter", metavar="KEY=VALUE", action="append", default=[], help="repeat it, or give one as 'a=1;b=2'")
    add("--parameter-file", metavar="KEY=FILE", action="append", default=[], help="take a value from a file")
    said = "take a secret from a variable; it stays hidden"
    add("--parameter-env", metavar="KEY=VARIABLE", action="append", default=[], help=said)


def add_exit_code(command: argparse.ArgumentParser, when: str) -> None:
    command.add_argument("--exit-code", action="store_true", help=f"exit with 6 if anything {when}")


def _add_settings(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--existing", action="store_true", help="keep the stack's template, environments, parameters and tags")
    said = "take the outputs of this stack that have the names of parameters"
    add("--parameters-from", metavar="STACK", action="append", default=[], help=said)
    add("--clear-parameter", metavar="KEY", action="append", default=[], help="with --existing: back to its default")
    add("--refresh", action="store_true", help="also repair what has drifted")
    add("--tags", metavar="A,B", help="the stack's tags")
    add(
        "--timeout",
        metavar="MINUTES",
        type=_minutes,
        help="the limit on each operation from now on; 0 for the default, 60",
    )
    add = command.add_mutually_exclusive_group().add_argument
    add("--enable-rollback", dest="rollback", action="store_const", const=True, help="undo an operation that fails")
    add("--disable-rollback", dest="rollback", action="store_const", const=False, help="leave it as it failed")


def _add_waivers(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--ignore", choices=_CHECKS, action="append", default=[], help="go ahead in spite of this check")
    add("--unprotect", metavar="ADDRESS", action="append", default=[], help="lift protection once; / is the stack")


def add_change_commands(command: Callable[..., argparse.ArgumentParser]) -> None:
    plan = command("plan", "show what `up` would do, and change nothing", formats=("markdown",))
    up = command("up", "create a stack, or update it to match its template")
    down = command("down", "delete a stack and all that it made")
    rollback = command("rollback", "return a stack to an earlier revision")
    importing = command("import", "bring existing objects under resources of the template")
    forget = command("forget", "release objects from a stack, and leave them in the cloud")
    importing.add_argument("imports", metavar="ADDRESS=ID", type=_object, nargs="+", help="a resource, and its object")
    forget.add_argument("forgets", metavar="ADDRESS", nargs="+", help="a resource that the template no longer manages")
    said = "a number from `calor history`; by default, the last completed one before this"
    rollback.add_argument("revision", metavar="REVISION", type=_revision, nargs="?", default=0, help=said)
    for each in (plan, up, importing, forget):
        add_inputs(each)
        _add_settings(each)
    for each in (plan, up):
        add_targets(each)
    add = plan.add_argument
    add("--import", dest="imports", metavar="ADDRESS=ID", type=_object, action="append", help="as `calor import`")
    add("--forget", dest="forgets", metavar="ADDRESS", action="append", help="as `calor forget`")
    add("--revision", metavar="REVISION", type=_revision, help="as `calor rollback`: a number, or `previous`")
    add("--out", metavar="FILE", help="save the plan, for `up --plan`")
    add_exit_code(plan, "would change, or has drifted")
    up.add_argument("--plan", metavar="FILE", help="do what this saved plan shows, or less, without asking")
    down.add_argument("--force", action="store_true", help="end the stack even if objects stay, and list them")
    down.add_argument("--abandon", action="store_true", help="only forget the stack, and leave its objects as they are")
    for each in (up, down, rollback, importing, forget):
        each.add_argument("-y", "--yes", action="store_true", help="do not ask before changes that are not harmless")
        said = f"approve up to this harm and refuse any more, without asking: {', '.join(_LEVELS)}"
        each.add_argument("--allow", metavar="LEVEL", choices=_LEVELS, help=said)
    for each in (plan, up, rollback, importing, forget):
        each.add_argument("--skip-drift", action="store_true", help="do not read the objects that would not change")
    for each in (plan, up, down, rollback, importing, forget):
        said = "refuse a plan that these rules deny: a Rego file, or a folder; repeatable"
        each.add_argument("--policy", metavar="PATH", action="append", default=[], help=said)
        _add_waivers(each)
        add_listening(each)
        each.set_defaults(**{name: value for name, value in _DEFAULTS.items() if each.get_default(name) is None})
    _add_template_command(command("template", "print the template that a stack has now"))


def _add_template_command(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("address", metavar="ADDRESS", nargs="?", help="a nested stack or a group, to print its template instead")
    add("--as-written", action="store_true", help="do not mask the secrets that are written in templates")
    add = command.add_mutually_exclusive_group().add_argument
    add("--file", metavar="NAME", help="print this nested template or other file; the end of its path is enough")
    add("--environment", dest="of_environment", action="store_true", help="print the merged environment")


def change_mistake(args: argparse.Namespace) -> str | None:
    if args.command not in ("plan", "up", "import", "forget"):
        return None
    if "" in (args.plan, getattr(args, "out", None)):
        return "The plan's file name is empty"
    if args.refresh and args.skip_drift:
        return "--refresh repairs drift, so it cannot go with --skip-drift"
    if args.plan:
        is_given = (vars(args)[name] != unsaid for name, unsaid in _DEFAULTS.items() if name != "plan")
        if any(is_given) or args.ignore or args.unprotect:
            return "A saved plan has all of its inputs and settings; give them to `calor plan` instead"
    elif len(dict(args.imports)) < len(args.imports):
        return "One address is given two objects to import"
    elif args.revision is not None and args.template:
        return "--revision brings its own template; leave -t out"
    elif args.clear_parameter and not args.existing and args.revision is None:
        return "--clear-parameter needs --existing; without that, what is not given is cleared anyway"
    return None
