"""The pre-commit hook: `python -m calor.cli.hook [OPTION]... FILE...` checks the files that are templates."""

import argparse
import json
import os
import re
import sys
from collections.abc import Sequence

from calor.cli.exits import CommandError, Exit
from calor.cli.run import report
from calor.cli.signals import on_signal
from calor.cli.terminal import Terminal, counted
from calor.cli.views.diagnostics import diagnostic_lines, fails, in_order, tally
from calor.cloud.errors import Unavailable
from calor.resources.catalog import installed
from calor.service.checking import diagnose_offline
from calor.service.decoding import to_text
from calor.service.local.files import Gatherer
from calor.template.bundle import Bundle, Program, locate
from calor.template.diagnostics import Place, Problems, Source
from calor.template.limits import Limits
from calor.template.loading import load
from calor.template.registry import Registry
from calor.template.values import Json
from calor.template.versions import VERSION_KEYS

_KEYS = "|".join(VERSION_KEYS)
_TOP_LEVEL_VERSION = re.compile(rf"""^["']?({_KEYS})["']?\s*:|\A\s*\{{.*"({_KEYS})"\s*:""", re.MULTILINE | re.DOTALL)


class _LocalGatherer(Gatherer):
    """Reads only local files: a commit must not wait for the network, nor reveal to a server what is being written."""

    def _bytes(self, name: str, at: Place) -> bytes | None:
        if "://" not in name or name.startswith("file://"):
            return super()._bytes(name, at)
        self.problems.warn(
            "not-fetched", f"{name} is not fetched, so it is not checked", at, "`calor check` fetches it"
        )
        return None


def _is_template(path: str) -> bool:
    limits = Limits()
    try:
        with open(path, "rb") as file:
            data = file.read(limits.template_bytes + 1)
    except OSError:
        return True  # The check then reports why the file cannot be read.
    text = to_text(data, "replace")
    if not any(key in text for key in VERSION_KEYS):
        return False
    found = load(Source(path, text), Problems(), limits)
    # If the file is not valid YAML, look for the version key in its text, so that a broken template is still checked.
    return bool(_TOP_LEVEL_VERSION.search(text) if found is None else found.keys() & VERSION_KEYS)


def _check(path: str, environments: Sequence[str], is_root: bool) -> list[Json]:
    gatherer = _LocalGatherer(Limits())
    template, layers = gatherer.template(path), gatherer.environments(environments)
    if template is None or len(layers) < len(environments):
        return gatherer.with_own_errors([])
    program = Program(Bundle(template, gatherer.files, tuple(layers)), gatherer.limits)
    if not is_root:
        _fit_environment(program)
    found = gatherer.with_own_errors(each.to_json() for each in diagnose_offline(program, installed()))
    # Any other template may be a nested one. Its parent then gives it its parameters, and a `parameter_defaults` entry
    # that it does not use may be meant for another template.
    return [each for each in found if is_root or each["code"] not in ("missing-parameter", "unused-default")]


def _fit_environment(program: Program) -> None:
    """Drop the parts of the environment that do not apply to the template being checked.

    The hook checks every template with the same environments. Those are written for the root template, so their
    parameters may not fit a nested one.
    """
    environment, name = program.environment, program.bundle.template.name
    if program.root and environment.parameters.keys() - program.root.parameters.keys():
        environment.parameters.clear()
    # The registry may map a type to this very template, which may in turn use the original type. Drop such mappings, or
    # the template would seem to include itself.
    registry = environment.registry
    others = {key: each for key, each in registry.types.items() if locate(each.name, each.at.source.name) != name}
    environment.registry = Registry(others, registry.resources)


def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m calor.cli.hook", description="Check the files that are templates, offline.", allow_abbrev=False
    )
    add = parser.add_argument
    add("-e", "--environment", metavar="FILE", action="append", default=[], help="an environment; later ones win")
    add("-t", "--template", metavar="FILE", help="the root template that the environments are for; always checked")
    add("--strict", action="store_true", help="fail on warnings too")
    add("files", metavar="FILE", nargs="*", help="those that are not templates are skipped")
    args, terminal = parser.parse_intermixed_args(), Terminal(as_json=False)
    if any("://" in each for each in (*args.environment, args.template or "")):
        parser.error("a template or an environment must be a path, since the hook fetches nothing")
    with on_signal(terminal, "Stopped."):
        paths = [path for path in dict.fromkeys(map(os.path.abspath, args.files)) if _is_template(path)]
        root = args.template and os.path.abspath(args.template)
        paths += [root] if root and root not in paths else []
        try:
            # Remove duplicates: a nested template's mistakes are also found through each of its parents.
            found = {json.dumps(each): each for path in paths for each in _check(path, args.environment, path == root)}
        except Unavailable as error:
            return report(CommandError(Exit.UNAVAILABLE, "cloud", str(error)), terminal)
    diagnostics = in_order(found.values())
    terminal.err.lines(diagnostic_lines(diagnostics))
    terminal.err.line(f"Checked {counted(len(paths), 'template')}, and found {tally(diagnostics) or 'no mistakes'}.")
    return Exit.INVALID if fails(diagnostics, args.strict) else Exit.DONE


if __name__ == "__main__":
    sys.exit(main())
