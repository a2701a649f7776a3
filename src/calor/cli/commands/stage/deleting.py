"""`down` on a stage. Every deletion is shown and approved first, and the stacks then go in reverse order."""

from __future__ import annotations

from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace

from calor.changes.errors import Conflict, NoSuchStack
from calor.changes.request import Deletion
from calor.cli.approving import is_worse
from calor.cli.commands.changes import apply_plan, deletion_for
from calor.cli.commands.stage.ledger import UNCHANGED, Ledger, Step
from calor.cli.members import Member
from calor.cli.review import review
from calor.cli.terminal import Terminal
from calor.cli.views import stacks
from calor.cli.views.plan import plan_lines
from calor.template.values import Json

_IN_USE = "in-use"


def down(args: Namespace, members: Sequence[Member], terminal: Terminal) -> None:
    steps = [Step(each, "plan", "stack") for each in reversed(members)]
    ledger, pending, absences = Ledger(members[0].stack.stage, steps, terminal), dict[Step, Deletion](), []
    ledger.last_words = UNCHANGED
    for step in steps:
        with ledger.working_on(step):
            deletion = deletion_for(step.args, terminal)
            try:
                step.require_free(deletion)
                plan = _foreseen(step, deletion, [each.args.name for each in pending])
            except NoSuchStack as error:
                step.entry["result"] = "absent"
                absences.append(error)
                continue
            step.entry |= {"plan": plan}
            review(None, plan["diagnostics"], terminal)
        step.entry["result"], pending[step] = "planned", deletion
        if not terminal.as_json:
            terminal.out.lines([*plan_lines(plan), []])
    ledger.warn_of_unlisted()
    if not pending:
        raise NoSuchStack(f"Stage {ledger.stage} has no stack to delete. {absences[-1]}")
    ledger.approve(pending)
    for step, deletion in pending.items():
        ledger.require_not_stopped()
        with ledger.working_on(step):
            _delete(step, deletion, terminal)
    ledger.finish()


def _foreseen(step: Step, deletion: Deletion, gone: Collection[str]) -> Json:
    """The plan as it should be once the stacks in `gone` have been deleted, and no longer use this one's objects."""
    if not gone:
        return step.backend.plan(step.args.name, deletion)
    waivers = replace(deletion.waivers, ignore=[*deletion.waivers.ignore, _IN_USE])
    plan = step.backend.plan(step.args.name, replace(deletion, waivers=waivers))
    # Any other user may yet turn out to go with those stacks. It is a warning now, and is checked again in its turn.
    if all(each["stack"] in gone for each in plan.get("outside_users", ())):
        plan["diagnostics"] = [each for each in plan["diagnostics"] if each["code"] != _IN_USE]
    return plan | {"ignored": sorted(set(deletion.waivers.ignore))}


def _exceeds(plan: Json, shown: Json) -> bool:
    """Whether a deletion would remove, harm or interrupt anything that the approved one did not."""

    def key(change: Json) -> tuple[str, str | None, bool]:
        return change["address"], change["physical_id"], change["forgets"]

    def users(of: Json) -> set[tuple[str, str, str]]:
        return {(each["address"], each["id"], each["effect"]) for each in of.get("outside_users", ())}

    def snapshots(of: Json) -> set[str]:
        return {each["message"] for each in of["diagnostics"] if each["code"] == "deletes-snapshots"}

    if plan.get("interrupts") not in (None, shown.get("interrupts")):
        return True
    approved = {key(each): each for each in shown["changes"]}
    is_more = (key(each) not in approved or is_worse(each, approved[key(each)]) for each in plan["changes"])
    return (
        any(is_more) or is_worse(plan, shown) or bool(users(plan) - users(shown) or snapshots(plan) - snapshots(shown))
    )


def _delete(step: Step, deletion: Deletion, terminal: Terminal) -> None:
    shown, name = step.entry["plan"], step.args.name
    with step.backend.change(name, deletion) as change:
        plan = change.plan
        review(None, [each for each in plan["diagnostics"] if each not in shown["diagnostics"]], terminal)
        if _exceeds(plan, shown):
            raise Conflict(f"Stack {name} has changed since its deletion was shown. Run the command again.")
        stack = apply_plan(change, plan, step.args, terminal, at_once=True)
    step.entry |= {"result": "done", "plan": plan, "stack": stack}
    if not terminal.as_json:
        terminal.out.lines([*stacks.outcome_lines(stack), []])
