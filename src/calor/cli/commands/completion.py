"""`calor completion`: a shell's completion script, derived from the parser."""

import argparse
import shlex
import sys
from collections.abc import Iterator, Mapping

import shtab

from calor.cli.arguments import build_parser
from calor.cli.terminal import Terminal

_STACKS = {"bash": "_calor_stacks", "zsh": "_calor_stacks"}
_BY_METAVAR: dict[object, Mapping[str, object]] = {
    "FILE": shtab.FILE,
    "FOLDER": shtab.DIRECTORY,
    "KEY=FILE": {"zsh": "_calor_keyed_file"},
}

# Shell functions that complete stack names. They offer none with --server or --remote: those stacks are on a server,
# and listing them would need a login.
_PREAMBLES = {
    "bash": """
_calor_stacks() {
  [[ " $COMP_LINE " =~ \\ --(remote|server)[\\ =] ]] || compgen -W "$(NAMES 2>/dev/null)" -- "$1"
}
""",
    "zsh": """
_calor_stacks() {
  [[ " $BUFFER " != *\\ --(remote|server)[\\ =]* ]] && compadd -- $(NAMES 2>/dev/null)
}
_calor_keyed_file() {
  compset -P 1 '*=' && _files
}
""",
}
# Bash splits `KEY=FILE` and `--template=FILE` at the `=`, so the generated script cannot complete the file name. `-o
# default` falls back on Bash's own file completion, which can.
_ENDINGS = {"bash": "compopt -o default calor 2>/dev/null\n", "zsh": ""}


def run(args: argparse.Namespace, terminal: Terminal) -> None:
    parser = build_parser()
    for command, action in _actions(parser, ""):
        # `adopt` takes the name of a stack in Heat, which is not among the local ones. `check` and `list` take stages.
        if action.dest == "name" and not action.option_strings and command not in ("adopt", "check", "list"):
            vars(action)["complete"] = _STACKS
        elif action.metavar in _BY_METAVAR and args.shell in _BY_METAVAR[action.metavar]:
            vars(action)["complete"] = _BY_METAVAR[action.metavar]
    # -P keeps Python from importing whatever lies in the folder where Tab is pressed.
    names = shlex.join([sys.executable, "-P", "-m", "calor.cli.stack_names"])
    script = shtab.complete(parser, args.shell, preamble=_PREAMBLES[args.shell].replace("NAMES", names))
    # Without `(-)`, zsh takes a `--format` after the command for the global flag, and misses the command's extra
    # formats.
    script = script.replace("': :_shtab_calor_commands'", "'(-): :_shtab_calor_commands'")
    terminal.out.write(f"{script}\n{_ENDINGS[args.shell]}")


def _actions(parser: argparse.ArgumentParser, command: str) -> Iterator[tuple[str, argparse.Action]]:
    for action in parser._actions:
        yield command, action
        if isinstance(action, argparse._SubParsersAction):
            for name, inner in action.choices.items():
                yield from _actions(inner, name)
