"""`calor adopt`."""

from __future__ import annotations

import asyncio
import json
import os
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from calor.changes.errors import Conflict, NoSuchStack, Refused
from calor.cli.backends import open_backend
from calor.cli.commands.changes import run_change
from calor.cli.exits import CommandError, Exit
from calor.cli.inputs import Inputs
from calor.cli.review import read_inputs, review
from calor.cli.terminal import Terminal
from calor.cli.views import stacks
from calor.cli.views.adoption import letting_go_lines, report_lines, verdict_lines
from calor.cli.views.progress import Quiet
from calor.cloud.client import Cloud
from calor.cloud.configured import configured_cloud
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.service.backend import Backend
from calor.service.takeover import report as reports
from calor.service.takeover.facts import gather_facts
from calor.service.takeover.request import HeatSources, require_complete
from calor.service.takeover.source import AtUrl, Heat, HeatStack
from calor.template.values import Json

# The codes of the caveats about things that stop working when Heat is shut down. The user must confirm these.
_ASKED_ABOUT = ("guests", "deployments", "swift", "alarms")


@contextmanager
def _source(args: Namespace) -> Iterator[tuple[Heat, asyncio.Runner]]:
    cloud = configured_cloud(args.os_cloud, Runtime())
    if args.source:
        cloud = Cloud(AtUrl(cloud.login, args.source), cloud.transport, cloud.runtime)
    with asyncio.Runner() as runner:
        try:
            yield Heat(cloud), runner
        finally:
            runner.run(cloud.close())


def adopt(args: Namespace, terminal: Terminal) -> None:
    inputs = read_inputs(args, terminal)
    with _source(args) as (heat, runner), open_backend(args) as backend:
        original = runner.run(heat.read(args.name))
        if original is None:
            return _released(args, backend, terminal, runner.run(heat.url()))
        if args.write_retaining:
            return _write_retaining(original, args.write_retaining, terminal)
        if held := backend.adopted(original.root.id):
            return _repeated(original, held, terminal)
        require_complete(original)
        runner.run(gather_facts(heat, original.root, installed()))
        theirs = {} if args.dry_run else runner.run(heat.outputs(original.root))
        return _take_over(HeatSources(original, inputs.layers), theirs, inputs, backend, args, terminal)


def _report(original: HeatStack, action: str, secrets: Json) -> Json:
    return {
        "stack": original.root.name,
        "id": original.root.id,
        "source": original.url,
        "action": action,
        "resources": reports.resource_rows(original, secrets, installed()) if action == "adopt" else [],
        "hidden_parameters": {},
        "caveats": [],
        "disagreements": [],
        "letting_go": reports.heat_removal_steps(original, installed()),
        "diagnostics": [],
    }


def _take_over(
    carried: HeatSources, theirs: Json, inputs: Inputs, backend: Backend, args: Namespace, terminal: Terminal
) -> None:
    original, name = carried.original, carried.original.root.name
    report = _report(original, "adopt", carried.secrets)
    report |= {"hidden_parameters": carried.hidden, "caveats": list(reports.caveats(original, installed()))}
    # A resource's id may contain the value of a hidden parameter. If the user did not supply every hidden value, calor
    # cannot know what to mask, so it leaves the ids out.
    if not all(carried.hidden.values()):
        report["resources"] = [{**each, "physical_id": None} for each in report["resources"]]
    if not terminal.as_json:
        terminal.out.lines([*report_lines(report), []])
    own = review(inputs, [each.to_json() for each in carried.diagnostics], terminal, report=report)

    def checked(plan: Json) -> Json:
        if plan["action"] != "adopt":
            raise Refused("This server is too old to adopt a stack from Heat.")
        return report | {"diagnostics": [*own, *review(inputs, plan["diagnostics"], terminal, report=report)]}

    if args.dry_run:
        report = checked(backend.plan(name, carried.request()))
        lines = [*letting_go_lines(report), [], ["This was a dry run; nothing was adopted."]]
        return terminal.result({"report": report, "stack": None, "differing_outputs": []}, lines)
    with backend.change(name, carried.request()) as change:
        report = checked(change.plan)
        _approve(report, args, terminal)
        stack = run_change(change, Quiet(), "ADOPT", args, terminal, report=report)
    ours = backend.outputs(stack["id"])
    differing = sorted(key for key in {*theirs, *ours} if theirs.get(key) != ours.get(key, {}).get("value"))
    lines = [*stacks.outcome_lines(stack), *verdict_lines(differing, len(theirs)), [], *letting_go_lines(report)]
    return terminal.result({"report": report, "stack": stack, "differing_outputs": differing}, lines)


def _approve(report: Json, args: Namespace, terminal: Terminal) -> None:
    if args.yes or not any(each["code"] in _ASKED_ABOUT for each in report["caveats"]):
        return
    if not terminal.can_ask:
        message = "Some of this stack goes on calling Heat, and there is no terminal to ask on. Add --yes to go ahead."
        raise CommandError(Exit.REFUSED, "not-approved", message, report=report)
    if terminal.as_json or not terminal.out.is_terminal:
        terminal.err.lines([*report_lines(report), []])
    if not terminal.agrees("Some of this stack goes on calling Heat. Go ahead?"):
        raise CommandError(Exit.REFUSED, "not-approved", "Not approved; nothing was changed.", report=report)


def _repeated(original: HeatStack, held: Json, terminal: Terminal) -> None:
    report = _report(original, "none", {}) | {"disagreements": reports.disagreements(original, held, installed())}
    lines = [*report_lines(report), [], *letting_go_lines(report)]
    terminal.result({"report": report, "stack": held, "differing_outputs": []}, lines)


def _released(args: Namespace, backend: Backend, terminal: Terminal, url: str) -> None:
    held = None if args.write_retaining else backend.adopted(args.name)
    if held is None:
        raise NoSuchStack(f"The orchestration service at {url} has no stack {args.name} in this project.")
    line = f"Stack {held['name']} is adopted already, and Heat has let it go."
    terminal.result({"report": None, "stack": held, "differing_outputs": []}, [[line]])


def _write_retaining(original: HeatStack, path: str, terminal: Terminal) -> None:
    if original.details["stack_status"].endswith("IN_PROGRESS"):
        raise Conflict(f"Stack {original.root.name} is {original.details['stack_status']} in Heat.")
    text = json.dumps(reports.retaining_template(original, installed()), indent=2) + "\n"
    # Only the user may read the file, since a template may hold the default of a hidden parameter.
    with open(path, "w", encoding="utf-8", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(text)
    terminal.result({"file": path}, [[f"Wrote {path}: Heat's template, with every resource retained."]])
