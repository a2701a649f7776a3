"""`calor check`."""

from __future__ import annotations

import json
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from calor.cli.arguments import UsageError
from calor.cli.backends import open_backend
from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.review import missing_policies, review
from calor.cli.terminal import Styled, Terminal, some
from calor.cli.views.diagnostics import fails, in_order, tally
from calor.cloud.choosing import is_configured
from calor.resources.catalog import installed
from calor.service.checking import diagnose_offline
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.values import Json

if TYPE_CHECKING:
    from calor.cli.members import Member


def run(args: Namespace, terminal: Terminal) -> None:
    is_online = not args.offline and _has_cloud(args)
    _report(args, _diagnose(args, is_online), is_online, f"{args.template} is", args.template, terminal)


def check_project(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    """Without a NAME, every stage is checked, and no real cloud is asked: few people can log in to them all."""
    if args.name is None and (args.os_cloud or args.server or args.remote):
        raise UsageError("To check names in a cloud, name its stage: `calor check STAGE`")
    may_ask = not args.offline and bool(args.name or args.sandbox)
    found, were_online = dict[str, Json](), list[bool]()
    for own in [member.arguments(is_placed=may_ask) for member in members]:
        were_online.append(may_ask and _has_cloud(own))
        for each in [*_diagnose(own, were_online[-1]), *missing_policies(own)]:
            found.setdefault(json.dumps(each), {**each, "stacks": []})["stacks"].append(own.member.stack.address)
    subject = f"{some([each.stack.address for each in members], 8)} {'are' if members[1:] else 'is'}"
    _report(args, list(found.values()), all(were_online), subject, members[0].project.path, terminal)


def _has_cloud(args: Namespace) -> bool:
    return bool(args.sandbox or args.server or args.remote or is_configured(args.os_cloud))


def _diagnose(args: Namespace, is_online: bool) -> list[Json]:
    inputs = Inputs(args)
    if not inputs.is_whole:
        found = []
    elif is_online:
        with open_backend(args) as backend:
            found = backend.check(_bundle(args, inputs))
    else:
        program = Program(_bundle(args, inputs), inputs.gatherer.limits)
        found = [each.to_json() for each in diagnose_offline(program, installed())]
    return inputs.gatherer.with_own_errors(found)


def _bundle(args: Namespace, inputs: Inputs) -> Bundle:
    if not args.member:
        return inputs.bundle()
    for link in inputs.links:
        inputs.gatherer.attribute(link.origin, link.parameter, link.at)
    taken = [SourceDocument(each.origin, {each.parameter: None}, "unknowns") for each in inputs.links]
    # A project file gives all that a stack will get. So it counts as an environment, which a parameter can be left
    # out of.
    return replace(inputs.bundle(), layers=(SourceDocument(args.member.project.path, {}), *inputs.layers, *taken))


def _report(args: Namespace, found: list[Json], is_online: bool, subject: str, file: str, terminal: Terminal) -> None:
    if args.format == "sarif":
        from calor.cli.views.sarif import sarif

        terminal.out.write(json.dumps(sarif(in_order(found), file), indent=2) + "\n")
        terminal.exit_code = Exit.INVALID if fails(found, args.strict) else Exit.DONE
        return
    diagnostics = review(None, found, terminal)
    if fails(diagnostics, args.strict):
        message = f"Found {tally(diagnostics)}, and --strict allows none."
        raise CommandError(Exit.INVALID, "invalid", message, diagnostics=diagnostics)
    verdict = f"{subject} valid" + (f", with {tally(diagnostics)}." if diagnostics else ".")
    caveat = [] if is_online else [Styled(" Names of images, flavors and networks were not checked.", "dim")]
    terminal.result({"names_checked": is_online, "diagnostics": diagnostics}, [[verdict, *caveat]])
