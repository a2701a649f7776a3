"""Refusing what a cloud is too old for, or lacks the extension for."""

from calor.cloud.features import OLDEST, Offer
from calor.model import format_address
from calor.plan.changes import Plan
from calor.plan.context import PlanContext
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired
from calor.plan.facts import OfferOf
from calor.template.diagnostics import Invalid, Place
from calor.template.values import Json


def refuse_missing_features(context: PlanContext, desired: Desired, props: Json, decision: Decision) -> None:
    """Report each property whose microversion or extension the cloud lacks. `props` has no wrapped secrets."""
    services = context.facts.services
    if services is None or context.rolls_back or decision.action is Action.KEEP:
        return
    uses = list(desired.type.features_used(props))
    if decision.action is Action.UPDATE:
        uses += [
            (each.effect.needs, (each.property,)) for each in decision.causes if each.effect.needs and each.is_certain
        ]
    for feature, path in uses:
        # An update sends only what changes, so the object's other properties cannot make it fail.
        is_sent = decision.action is not Action.UPDATE or (path and path[0] in decision.changed)
        answer = context.ask(OfferOf(feature.service)) if is_sent and feature.service in services else None
        if not (answer and isinstance(answer.value, Offer) and (lack := feature.lack(answer.value))):
            continue
        if not path:
            context.problems.error("missing-feature", f"{desired.type.name} needs {lack}", desired.at)
            return
        name = ".".join(step for step in path if isinstance(step, str))
        message = f"Property {name} of `{format_address(desired.address)}` needs {lack}"
        desired.report(Invalid("missing-feature", message, *path), context)


def versioned_services(plan: Plan, context: PlanContext) -> dict[str, Place]:
    """The services whose age a plan must check, each with the first resource that uses it.

    Deletions and rollbacks are left out, so that a stack on an older cloud can still be cleaned up.
    """
    services = context.facts.services
    if services is None or context.rolls_back:
        return {}
    arrives = context.options.adopt is not None or bool(context.options.imports)
    changing = (each.desired for each in plan.changes.values() if arrives or each.decision.action is not Action.KEEP)
    found: dict[str, Place] = {}
    for desired in (*changing, *plan.guessed):
        if desired and (service := desired.type.service) and service in OLDEST and service in services:
            found.setdefault(service, desired.at)
    return found
