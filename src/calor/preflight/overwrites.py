"""The hand-made changes that a plan would undo, and those that a refresh cannot."""

import asyncio
import json
from collections.abc import Iterator
from dataclasses import replace

from calor.engine.observer import Observer
from calor.model import Record, spelled
from calor.plan.changes import Change, Plan
from calor.plan.decide import Action
from calor.plan.desired import Desired
from calor.preflight.hand_made import Comparison, Viewpoint, compare, difference, is_settled
from calor.resources.contract import BY_HAND, Health, ResourceType
from calor.resources.differences import differ
from calor.template.diagnostics import Problems
from calor.template.values import MASK, Json, Value, conceal, has_secret, is_known, masked, reveal


async def review(plan: Plan, observer: Observer) -> None:
    refreshes, problems, reviews = observer.setting.options.converge, Problems(), []
    around = Viewpoint(observer.cloud, observer.state, observer.site)
    for change in plan.changes.values():
        record, desired = change.record, change.desired
        if not (record and desired and record.is_made) or record.is_nested or record.is_external:
            continue
        # What is half changed is checked only where it is changed again in place.
        if not is_settled(record) and (record.action == "DELETE" or change.decision.action is not Action.UPDATE):
            continue
        type = observer.setting.catalog.get(record.implementation)
        if type and type.service and (refreshes or change.decision.action is not Action.KEEP):
            reviews.append(_Review(change, record, desired, type, around).run(problems if refreshes else None))
    await asyncio.gather(*reviews)
    plan.diagnostics += sorted(problems, key=lambda each: each.message)


def _text(value: Value) -> str:
    shown = masked(value)
    return "nothing" if shown is None else MASK if shown == MASK else json.dumps(shown, ensure_ascii=False)


def _among(entry: Value, listed: Value) -> bool:
    return isinstance(listed, list) and any(is_known(each) and not differ(entry, each) for each in listed)


def _undone(name: str, recorded: Value, real: Value, wanted: Value) -> Iterator[str]:
    """In words, each part of a real value that is neither what was recorded nor what is wanted."""
    if is_known(wanted) and not differ(reveal(real), reveal(wanted)) and not isinstance(real, list):
        return
    if isinstance(real, dict) and isinstance(recorded or {}, dict):
        before, after = recorded or {}, wanted if isinstance(wanted, dict) else {}
        for key in dict.fromkeys([*before, *real]):
            if reveal(before.get(key)) != reveal(real.get(key)):
                yield from _undone(f"{name}.{key}", before.get(key), real.get(key), after.get(key))
    elif isinstance(real, list) and isinstance(recorded or [], list) and differ(recorded or [], real):
        is_open = not is_known(wanted)
        yield from (f"{name} added {_text(e)}" for e in real if not _among(e, recorded) and not _among(e, wanted))
        missing = (each for each in recorded or () if not _among(each, real))
        yield from (f"{name} removed {_text(each)}" for each in missing if is_open or _among(each, wanted))
    elif reveal(real) != reveal(wanted):
        yield f"{name} removed" if real is None else f"{name} set to {_text(real)}"


def _in_both(drifted: Json, other: Json) -> Json:
    def shared(ours: Value, theirs: Value) -> Value:
        kept = {way: [e for e in listed if e in reveal(theirs).get(way, ())] for way, listed in reveal(ours).items()}
        return conceal(kept) if has_secret(ours) else kept

    return {
        key: shared(real, other[key]) if key.endswith(BY_HAND) else real
        for key, real in drifted.items()
        if key in other
    }


def _without_removed(entries: Value) -> Value:
    kept = {"added": reveal(entries).get("added", [])}
    return conceal(kept) if has_secret(entries) else kept


class _Review:
    def __init__(self, change: Change, record: Record, desired: Desired, type: ResourceType, around: Viewpoint) -> None:
        self.change, self.record, self.desired, self.type, self.around = change, record, desired, type, around
        self.replaces = change.decision.action is Action.REPLACE

    async def run(self, problems: Problems | None) -> None:
        """`problems` takes the warnings of a refresh."""
        change, found = self.change, await self._compare()
        if problems is not None and not self.replaces:
            self._warn(found.beyond_repair, problems)
        if change.decision.action is Action.KEEP or found.health is Health.GONE:
            return
        if found.health is None:
            change.notes.append(f"could not be checked for changes made by hand: {found.reason}")
            change.overwrites = ["may overwrite changes made by hand"]
            return
        props, changed = reveal(self.desired.props), change.decision.changed
        rewritten = {*changed, *self.type.rewrites(changed, props)} if changed or change.decision.reason else set()
        lost = [] if self.replaces else await self._newly_stated(found)
        for key, real in sorted((found.drifted | (found.beyond_repair if self.replaces else {})).items()):
            name = key.removesuffix(BY_HAND)
            if not (self.replaces or key in rewritten or name in rewritten):
                continue
            if name == key:
                wanted = self.desired.props.get(name)
                hidden = has_secret(wanted) and not has_secret(real)
                texts = list(_undone(name, self.record.properties.get(name), real, wanted))
                lost += [f"{name} set to {MASK}"] if hidden and texts else texts
            else:
                lost += await self._entries(key, real, spares_added=not self.replaces and key not in changed)
        verb = ("loses", "may lose") if self.replaces else ("overwrites", "may overwrite")
        change.overwrites = [f"{verb[not change.decision.is_certain]} a change made by hand: {each}" for each in lost]

    async def _compare(self) -> Comparison:
        """After an unfinished update, a hand has made only what neither that nor the record accounts for."""
        record = self.record
        found = await compare(replace(record, pending=None), self.type, self.around)
        drifted = found.drifted
        if record.pending is not None:
            further = await compare(replace(record, properties=record.pending, pending=None), self.type, self.around)
            drifted = _in_both(drifted, further.drifted)
        # Entries are taken away before others are put in their place, and some may have been lent.
        for key in (key for key in drifted if key.endswith(BY_HAND) and record.touched):
            drifted[key] = _without_removed(drifted[key])
        return replace(found, drifted=drifted)

    async def _newly_stated(self, found: Comparison) -> list[str]:
        """Drift leaves out most of what is not stated. A list that holds something was filled by a hand all the same.

        Of a single value, and of a list that is also an attribute, nobody can tell whether the cloud chose it.
        """
        record, props = self.record, self.desired.props
        known = {*record.properties, *(record.pending or ()), *record.touched, *self.type.attributes}
        known.update(key.removesuffix(BY_HAND) for key in found.drifted)
        names = [name for name in self.change.decision.changed - known if isinstance(reveal(props.get(name)), list)]
        stated = {name: props[name] for name in sorted(names) if is_known(props[name])}
        if not stated:
            return []
        ahead = await compare(
            replace(record, properties=record.properties | stated, pending=None), self.type, self.around
        )
        real = {name: ahead.drifted[name] for name in stated if reveal(ahead.drifted.get(name))}
        return [text for name, value in real.items() for text in _undone(name, None, value, stated[name])]

    async def _entries(self, key: str, real: Value, spares_added: bool) -> list[str]:
        name, entries = key.removesuffix(BY_HAND), dict(reveal(real))
        if spares_added and name in self.type.keeps_added:
            entries.pop("added", None)
        if entries and is_known(self.desired.props) and self.desired.type is self.type:
            # The template may have caught up with some of them.
            caught_up = replace(self.record, properties=self.desired.props, pending=None)
            ahead = await compare(caught_up, self.type, self.around)
            if ahead.health is not None and name not in ahead.drifted:
                left = reveal(ahead.drifted.get(key, {}))
                entries = {way: [e for e in listed if e in left.get(way, ())] for way, listed in entries.items()}
        is_hidden = has_secret(real) or has_secret(self.desired.props.get(name))
        return [
            f"{name} {way} {MASK if is_hidden else entry if isinstance(entry, str) else _text(entry)}"
            for way, listed in entries.items()
            for entry in listed
        ]

    def _warn(self, beyond_repair: Json, problems: Problems) -> None:
        for name, real in beyond_repair.items():
            if reveal(self.desired.props.get(name)) == reveal(self.record.properties.get(name)):
                found = difference(self.record, name, real)
                message = (
                    f"The {name} of `{spelled(self.change.address)}` is {_text(found['actual'])} in the cloud,"
                    f" not {_text(found['recorded'])}, and cannot be put back in place"
                )
                hint = "state the real value in the template, or rename the resource to have it made anew"
                problems.warn("unrepairable-drift", message, self.desired.properties_at / name, hint)
