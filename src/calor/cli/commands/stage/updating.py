"""`plan` and `up` on a stage. Every stack is planned and approved before the first is changed."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial

from calor.changes.allowing import LEVELS
from calor.changes.errors import AlreadyApplied, Conflict
from calor.changes.request import CreateOrUpdate, DriftCheck
from calor.cli.approving import is_worse
from calor.cli.commands.changes import apply_plan, exit_code_of, with_checks
from calor.cli.commands.stage.ledger import UNCHANGED, Ledger, Step
from calor.cli.exits import CommandError, Exit
from calor.cli.linking import Linker
from calor.cli.members import Member
from calor.cli.plan_files import without_seal, write_stage_plan
from calor.cli.review import read_inputs, review
from calor.cli.terminal import Terminal
from calor.cli.views import stacks
from calor.cli.views.links import linked_plan_lines
from calor.cli.views.next_command import next_stage_command
from calor.cli.views.stage import stage_markdown
from calor.service.taken_outputs import Outputs
from calor.template.values import Json


class _Update(Step):
    """One stack is planned while the outputs that it takes may be unknown, and later applied as a saved plan."""

    saved: Json

    def read(self, drift: DriftCheck, terminal: Terminal, saved: Json | None = None) -> None:
        self._terminal, self._is_from_file = terminal, saved is not None
        self._inputs = read_inputs(self.args, terminal)
        self.saved = saved or {}
        request = CreateOrUpdate(saved=saved) if saved else self._inputs.request()
        self.request = with_checks(request, drift, self.args, terminal)

    def plan(self, earlier: Sequence[_Update], save: bool) -> None:
        """`earlier` are the stacks that will be applied before this one."""
        self._linker = Linker(self.args, self._inputs, self.backend, self._terminal, self.saved)
        planned = {each.address: each.outputs for each in earlier}
        if self._is_from_file:
            request = self._linker.linked(self.request, pending=planned)
        else:
            request = self._linker.linked(self.request, planned)
        found = self._linker.noted(self.backend.plan(self.args.name, request, save))
        self.entry["plan"] = without_seal(found)
        found["diagnostics"] = self._reviewed(found["diagnostics"], bool(earlier))
        self.saved = self.saved or found
        self.entry |= {"result": "planned", "plan": without_seal(found)}
        self.outputs: Callable[[], Outputs] = cache(partial(Outputs.planned, self.backend, found))

    def _reviewed(self, diagnostics: list[Json], has_earlier: bool) -> list[Json]:
        try:
            return review(self._inputs, diagnostics, self._terminal)
        except CommandError as error:
            if has_earlier and self.args.member.stack.after and any(e["code"] == "unknown-name" for e in diagnostics):
                error.message += (
                    " An object is found by its name only once it exists. If an earlier stack makes it, "
                    "take its id from an output, or apply that stack by itself first."
                )
            raise

    def apply(self) -> None:
        shown, terminal = self.entry["plan"], self._terminal
        # A plan that was made just now has the project's policies sealed in it.
        request = replace(self.request, drift="never") if self._is_from_file else CreateOrUpdate(saved=self.saved)
        with self.backend.change(self.args.name, self._linker.linked(request)) as change:
            plan = self._linker.noted(change.plan)
            plan["links"]["affected"], plan["drift"] = shown["links"]["affected"], shown["drift"]
            said = {(each["code"], each["message"]) for each in shown["diagnostics"]}
            fresh = [each for each in plan["diagnostics"] if (each["code"], each["message"]) not in said]
            plan["diagnostics"] = [*shown["diagnostics"], *review(self._inputs, fresh, terminal)]
            if is_worse(plan, shown):
                raise Conflict(f"Stack {self.args.name} now needs more harm than its plan showed. Plan again.")
            if not (terminal.as_json or all(each["known"] for each in shown["links"]["taken"])):
                terminal.out.lines([["Now that its parameters are known:"], *linked_plan_lines(plan), []])
            stack = apply_plan(change, plan, self.args, terminal, at_once=True)
        self.entry |= {"result": "done", "plan": plan, "stack": stack}
        if not terminal.as_json:
            terminal.out.lines([*stacks.outcome_lines(stack), []])


def _begin(members: Sequence[Member], terminal: Terminal, *keys: str) -> tuple[list[_Update], Ledger]:
    steps = [_Update(each, *keys) for each in members]
    return steps, Ledger(members[0].stack.stage, steps, terminal)


def _show(step: Step, args: Namespace, terminal: Terminal) -> None:
    if args.format == "text":
        terminal.out.lines([*linked_plan_lines(step.entry["plan"]), []])


def plan(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    steps, ledger = _begin(members, terminal, "plan")
    try:
        for step in steps:
            with ledger.working_on(step):
                step.read("always", terminal)
        for index, step in enumerate(steps):
            with ledger.working_on(step):
                step.plan(steps[:index], save=bool(args.out))
            _show(step, args, terminal)
    except CommandError as error:
        if args.format == "markdown":  # Reviewers need to see why there is no plan.
            terminal.out.write(stage_markdown(ledger.stage, ledger.entries, error.to_json()))
        raise
    ledger.warn_of_unlisted()
    plans = [each["plan"] for each in ledger.entries]
    harm = max((each["harm"] for each in plans), key=list(LEVELS.values()).index)
    whole = {"harm": harm, "has_changes": any(each["has_changes"] for each in plans)}
    if args.out:
        entries = [each.entry | {"plan": each.saved} for each in steps]
        write_stage_plan(args.out, {"stage": ledger.stage, **whole, "stacks": entries})
    if args.format == "markdown":
        terminal.out.write(stage_markdown(ledger.stage, ledger.entries, unlisted=ledger.unlisted))
    else:
        how = f"Saved. To carry it out: {next_stage_command(args, ledger.stage, 'up', '--plan', args.out or '')}"
        ledger.finish(*(["", how] if args.out else []), **whole)
    if args.exit_code:
        terminal.exit_code = max(map(exit_code_of, plans))


def up(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    steps, ledger = _begin(members, terminal, "plan", "stack")
    saved = args.saved and args.saved.of_stage(ledger.stage, [each.address for each in steps])
    ledger.last_words, pending = UNCHANGED, list[_Update]()
    for index, step in enumerate(steps):
        with ledger.working_on(step):
            step.read("if-unchanged", terminal, saved[index] if saved else None)
    for step in steps:
        with ledger.working_on(step):
            try:
                step.require_free(step.request)
                step.plan(pending, save=not saved)
            except AlreadyApplied:
                step.entry["result"] = "done-before"
                continue
        _show(step, args, terminal)
        pending.append(step)
    if not pending:
        raise CommandError(Exit.REFUSED, "conflict", f"This plan has been applied to stage {ledger.stage} already.")
    ledger.warn_of_unlisted()
    ledger.approve(pending)
    for step in pending:
        ledger.require_not_stopped()
        with ledger.working_on(step):
            step.apply()
    ledger.finish()
