"""Getting the user's agreement to a plan: from flags, or on the terminal."""

from __future__ import annotations

from argparse import Namespace

from calor.changes.allowing import LEVELS, exceeds, would_duplicate
from calor.changes.wording import running_operation
from calor.cli.exits import CommandError, Exit
from calor.cli.terminal import Terminal, some
from calor.cli.views.links import linked_plan_lines
from calor.template.values import Json

_QUESTIONS = {
    "destroys data": "destroy data",
    "interrupting": "interrupt service",
    "overriding": "overwrite changes made by hand",
}


def is_worse(item: Json, other: Json) -> bool:
    """Whether a plan, or one of its changes, can do more harm than another."""
    return exceeds(item, next(level for level, harm in LEVELS.items() if harm == other["harm"]))


def require_approval(plan: Json, args: Namespace, terminal: Terminal, names_stack: bool = False) -> bool:
    """End the command unless the plan is approved. Return whether that took a question."""
    subject, this = "This plan", "this stack"
    if names_stack:
        subject, this = f"The plan of stack {plan['stack']}", f"stack {plan['stack']}"
    if args.allow and exceeds(plan, args.allow):
        beyond = [f"`{each['address']}`" for each in plan["changes"] if exceeds(each, args.allow)]
        where = f" in {some(beyond, 5)}" if beyond else ""
        message = f"{subject} can {_harm(plan)}{where}, which --allow {args.allow} does not cover. Nothing was changed."
        raise CommandError(Exit.REFUSED, "not-approved", message, plan=plan)
    questions = []
    # Every pipeline passes --yes, and one that has lost its state must not build a second copy.
    if would_duplicate(plan):
        how = "Save the plan again with" if args.plan else "Add"
        refusal = f"Objects of {this} seem to exist already, and there is no terminal to ask on. "
        refusal += f"{how} --ignore already-exists to make new ones beside them."
        questions.append((f"Objects of {this} seem to exist already in {plan['cloud']}. Make new ones?", refusal))
    if plan["harm"] != "harmless" and not (args.yes or args.allow or args.plan):
        refusal = f"{subject} can {_harm(plan)}, and there is no terminal to ask on. Add --yes to go ahead."
        question = f"{subject if names_stack else 'This'} can {_harm(plan)} in {plan['cloud']}. Go ahead?"
        questions.append((question, refusal))
    if questions and not terminal.can_ask:
        raise CommandError(Exit.REFUSED, "not-approved", questions[0][1], plan=plan)
    if questions and (terminal.as_json or not terminal.out.is_terminal):
        terminal.err.lines([*linked_plan_lines(plan), []])  # The plan has not been shown on this terminal yet.
    if not all(terminal.agrees(question) for question, _ in questions):
        raise CommandError(Exit.REFUSED, "not-approved", "Not approved; nothing was changed.", plan=plan)
    return bool(questions)


def _harm(plan: Json) -> str:
    harms = [f"interrupt {running_operation(plan['interrupts'])}"] if plan.get("interrupts") else []
    if plan["harm"] == "overriding" and plan["protection"]["lifted"]:
        harms.append("lift protection")
    elif not harms or plan["harm"] != "overriding" or any(exceeds(each, "harmless") for each in plan["changes"]):
        harms.append(_QUESTIONS[plan["harm"]])
    return " and ".join(harms)
