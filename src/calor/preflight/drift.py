"""Finding the manual changes that a plan would overwrite, those that it leaves, and those that it cannot repair."""

import asyncio
from dataclasses import replace

from calor.engine.drift.comparison import ComparisonContext, compare, difference, is_settled
from calor.engine.drift.findings import finding_of, has_properties_compared, is_compared
from calor.engine.drift.overwrites import OverwriteCheck, in_words
from calor.engine.drift.rules import drifted_rules
from calor.engine.observer import Observer
from calor.model import Address, Record, format_address
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.template.diagnostics import Problems
from calor.template.values import Json, conceal, has_secret, is_known, reveal
from calor.types.contract import BY_HAND, Health, ResourceType
from calor.types.entries import by_key, joined, those_of


async def review(plan: Plan, observer: Observer, reads_all: bool) -> None:
    refreshes, problems, reviews = observer.context.options.converge, Problems(), []
    around = ComparisonContext(observer.cloud, observer.state, observer.installation)
    for change in plan.changes.values():
        record, desired = change.record, change.desired
        if not (record and desired and record.origin.is_made) or record.is_nested or record.origin.is_external:
            continue
        # If an object's last action did not finish, check it for manual changes only if this plan updates it in place.
        if not is_settled(record) and (record.action == "DELETE" or change.decision.action is not Action.UPDATE):
            continue
        type = observer.context.catalog.get(record.implementation)
        if type and type.service and (refreshes or change.decision.action is not Action.KEEP):
            reviews.append(
                _review(
                    change,
                    OverwriteCheck(record, desired, change.decision, type, around, refreshes),
                    problems if refreshes else None,
                )
            )
    await asyncio.gather(*reviews, *([_list_remaining(plan, observer, around)] if reads_all else ()))
    plan.diagnostics += sorted(problems, key=lambda each: each.message)


async def _list_remaining(plan: Plan, observer: Observer, around: ComparisonContext) -> None:
    """List the drift that would still be there after the plan is applied."""
    state, catalog, unseen = observer.state, observer.context.catalog, list[Address]()

    async def remaining(record: Record, type: ResourceType) -> Json | None:
        change = plan.changes.get(state.address(record))
        desired = change.desired if change and change.record is record else None
        found = await compare(record.ignoring(desired.marks.ignored) if desired else record, type, around)
        if found.is_unseen:
            unseen.append(state.address(record))
        if change and desired:
            drifted = await _not_rewritten(found.drifted, change, around)
            if not observer.context.options.converge:
                drifted = _with_foreign(found.drifted, record, desired) | drifted
            beyond_repair = await _not_rewritten(found.beyond_repair, change, around)
            found = replace(found, drifted=drifted, beyond_repair=beyond_repair)
        finding = finding_of(record, type, found)
        return finding and {"address": format_address(state.address(record)), **finding}

    staying = [each for each in state.records.values() if each.is_current and not plan.will_remove(each)]
    typed = [(each, catalog.get(each.implementation)) for each in sorted(staying, key=state.address)]
    reads = (remaining(each, type) for each, type in typed if type and type.service and is_compared(each, type))
    plan.findings["drift"] = list(filter(None, await asyncio.gather(*reads)))
    if unseen:
        plan.findings["not_compared"] = list(map(format_address, sorted(unseen)))


def _with_foreign(drifted: Json, record: Record, desired: Desired) -> Json:
    """The shared properties, such as `tags`, that keep entries of others. Each is the recorded value with those."""
    found = {}
    for name in drifted.keys() & set(desired.type.shared_properties):
        recorded = record.spec.properties.get(name)
        foreign = by_key(drifted[name]).keys() - by_key(recorded).keys() - by_key(desired.props.get(name)).keys()
        if foreign:
            found[name] = joined(those_of(drifted[name], foreign.__contains__), recorded)
    return found


async def _not_rewritten(drifted: Json, change: Change, around: ComparisonContext) -> Json:
    assert change.record
    assert change.desired
    if not drifted:
        return drifted
    type, changed, props = change.desired.type, change.decision.changed, change.desired.props
    rewritten = {*changed, *type.rewrites(changed, reveal(props))} if changed else set()
    # A refresh changes nothing where the template now states the real value.
    rewritten |= {
        name for name, value in props.items() if reveal(value) != reveal(change.record.spec.properties.get(name))
    }
    left = {key: real for key, real in drifted.items() if rewritten.isdisjoint((key, key.removesuffix(BY_HAND)))}
    # An update keeps some entries that were added by hand, such as rules, unless the template now has them too.
    for key in drifted.keys() - left.keys() - changed:
        if key.endswith(BY_HAND) and key.removesuffix(BY_HAND) in type.keeps_added:
            ahead = await compare(change.record.as_updated_to(props), type, around) if is_known(props) else None
            still = reveal((ahead.drifted if ahead else drifted).get(key, {})).get("added", ())
            if added := [each for each in reveal(drifted[key]).get("added", ()) if each in still]:
                left[key] = conceal({"added": added}) if has_secret(drifted[key]) else {"added": added}
    return left


async def _review(change: Change, overwriting: OverwriteCheck, problems: Problems | None) -> None:
    """Note the manual changes that `change` would overwrite.

    `problems` is given when the update repairs drift. It collects warnings about drift that cannot be repaired.
    """
    found, replaces = await overwriting.look(), change.decision.action is Action.REPLACE
    if problems is not None and not replaces:
        _warn(overwriting.record, overwriting.desired, found.beyond_repair, problems)
    if change.decision.action is Action.KEEP or found.health is Health.GONE:
        return
    if found.is_unseen and not has_properties_compared(overwriting.type):
        return
    if found.health is None:
        change.notes.append(f"could not be checked for changes made by hand: {found.reason}")
        change.overwrites = ["may overwrite changes made by hand"]
        return
    undone = await overwriting.undone(found)
    verb = ("loses", "may lose") if replaces else ("overwrites", "may overwrite")
    change.overwrites = [
        f"{verb[not (change.decision.is_certain and each.is_sure)]} a change made by hand: {each.words}"
        for each in undone
    ]
    change.undone = [each.digest for each in undone]
    if found.rules and not replaces and found.rules.name + BY_HAND in change.decision.changed:
        change.repaired_rules = drifted_rules(
            overwriting.record, overwriting.type, found.rules, await overwriting.still_drifted(found)
        )


def _warn(record: Record, desired: Desired, beyond_repair: Json, problems: Problems) -> None:
    for name, real in beyond_repair.items():
        if reveal(desired.props.get(name)) == reveal(record.spec.properties.get(name)):
            found = difference(record, name, real)
            message = (
                f"The {name} of `{format_address(desired.address)}` is {in_words(found['actual'])} in the cloud,"
                f" not {in_words(found['recorded'])}, and cannot be put back in place"
            )
            hint = "state the real value in the template, or rename the resource to have it made anew"
            problems.warn("unrepairable-drift", message, desired.properties_at / name, hint)
