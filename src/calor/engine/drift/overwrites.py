"""Finding the manual changes that an update or a replacement would undo.

This runs during planning, and again just before the step writes.
"""

import hashlib
import json
import re
from collections.abc import Iterator
from dataclasses import replace

from msgspec import Struct

from calor.classes import dataclass
from calor.cloud.errors import CloudError, Unavailable
from calor.engine.contexts import ReadContext
from calor.engine.drift.cloud_defaults import path_of, scalar_values, shown_values
from calor.engine.drift.comparison import Comparison, ComparisonContext, compare
from calor.model import Record
from calor.plan.decide import Action, Decision
from calor.plan.desired import Desired
from calor.template.values import MASK, Json, Value, conceal, has_secret, is_known, masked, reveal
from calor.types.contract import BY_HAND, Failure, ResourceType
from calor.types.differences import differ, hide_secrets_like
from calor.types.entries import known_to


class LostChange(Struct, frozen=True):
    words: str
    is_sure: bool = True  # False if the value may be the cloud's default rather than a manual change

    @property
    def digest(self) -> str:
        return hashlib.sha256(self.words.encode()).hexdigest()[:24]


def in_words(value: Value) -> str:
    shown = masked(value)
    return "nothing" if shown is None else MASK if shown == MASK else json.dumps(shown, ensure_ascii=False)


def _among(entry: Value, listed: Value) -> bool:
    return isinstance(listed, list) and any(is_known(each) and not differ(entry, each) for each in listed)


def _undone(name: str, recorded: Value, real: Value, wanted: Value) -> Iterator[str]:
    """Describe each part of the real value that matches neither the recorded value nor the wanted one."""
    if is_known(wanted) and not differ(reveal(real), reveal(wanted)) and not isinstance(real, list):
        return
    if isinstance(real, dict) and isinstance(recorded or {}, dict):
        before, after = recorded or {}, wanted if isinstance(wanted, dict) else {}
        for key in dict.fromkeys([*before, *real]):
            if reveal(before.get(key)) != reveal(real.get(key)):
                yield from _undone(f"{name}.{key}", before.get(key), real.get(key), after.get(key))
    elif isinstance(real, list) and isinstance(recorded or [], list) and differ(recorded or [], real):
        is_open = not is_known(wanted)
        yield from (f"{name} added {in_words(e)}" for e in real if not _among(e, recorded) and not _among(e, wanted))
        missing = (each for each in recorded or () if not _among(each, real))
        yield from (f"{name} removed {in_words(each)}" for each in missing if is_open or _among(each, wanted))
    elif reveal(real) != reveal(wanted):
        yield f"{name} removed" if real is None else f"{name} set to {in_words(real)}"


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


def without_removals(drifted: Json) -> Json:
    return {
        key: _without_removed(real) if key.endswith(BY_HAND) else real
        for key, real in drifted.items()
        if not _is_empty(real)
    }


def _is_empty(value: Value) -> bool:
    return reveal(value) in (None, "", [], {})


def _at(values: Json, name: str, key: str | None) -> Value:
    value = values.get(name)
    if key is None:
        return value
    if isinstance(value, dict):
        return value.get(key)
    return conceal(reveal(value).get(key)) if isinstance(reveal(value), dict) else None


@dataclass
class OverwriteCheck:
    record: Record
    desired: Desired
    decision: Decision
    type: ResourceType
    around: ComparisonContext
    repairs: bool  # whether the update also repairs drift

    def __post_init__(self) -> None:
        # A replacement loses even what is ignored.
        is_replaced = self.decision.action is Action.REPLACE
        self.record = self.record.ignoring(() if is_replaced else self.desired.marks.ignored)

    async def look(self) -> Comparison:
        """Compare the object with its record.

        After an unfinished update, only what differs from both the old and the pending properties is a manual change.
        """
        record = self.record
        found = await compare(record.as_updated_to(record.spec.properties), self.type, self.around)
        drifted = found.drifted
        if record.progress.pending is not None:
            further = await compare(record.as_updated_to(record.progress.pending), self.type, self.around)
            drifted = _in_both(drifted, further.drifted)
        # In a list such as a security group's rules, a missing entry may be calor's own doing: an unfinished update
        # removed it, or gave it up to another object. So don't count missing entries as manual changes.
        for key in (key for key in drifted if key.endswith(BY_HAND) and record.progress.touched):
            drifted[key] = _without_removed(drifted[key])
        return replace(found, drifted=drifted)

    async def undone(self, found: Comparison) -> list[LostChange]:
        """Return the manual changes that would be lost. `found` is a successful result of `look`."""
        decision, replaces = self.decision, self.decision.action is Action.REPLACE
        props, changed = reveal(self.desired.props), decision.changed
        rewritten = {*changed, *self.type.rewrites(changed, props)} if changed or decision.why else set()
        may_stay = not (replaces and decision.is_certain)
        lost = await self._new_lists(found) + await self._new_entries() if may_stay else []
        for key, real in sorted((found.drifted | (found.beyond_repair if replaces else {})).items()):
            name = key.removesuffix(BY_HAND)
            if not (replaces or key in rewritten or name in rewritten):
                continue
            if name == key:
                wanted = self.desired.props.get(name)
                hidden = has_secret(wanted) and not has_secret(real)
                recorded, own = self.record.spec.properties.get(name), self._without_foreign(name, real)
                if not replaces and own is not real and not differ(reveal(own) or None, reveal(recorded) or None):
                    continue
                texts = list(_undone(name, recorded, real if replaces else own, wanted))
                lost += [f"{name} set to {MASK}"] if hidden and texts else texts
            else:
                lost += await self._entries(key, real, spares_added=not replaces and key not in changed)
        values = await self._new_values(found) if may_stay else []
        return [*map(LostChange, dict.fromkeys(lost)), *(each for each in values if each.words not in lost)]

    async def still_drifted(self, found: Comparison) -> Json:
        """The drift that differs from the new template too, as far as that is known."""
        if not is_known(self.desired.props):
            return found.drifted
        ahead = await compare(self.record.as_updated_to(self.desired.props), self.type, self.around)
        return found.drifted if ahead.health is None else _in_both(found.drifted, ahead.drifted)

    def _without_foreign(self, name: str, real: Value) -> Value:
        """A property's real value, less the entries that others added and that an update in place keeps."""
        if self.repairs or name not in self.type.shared_properties:
            return real
        return known_to(real, self.record.spec.properties.get(name), self.desired.props.get(name))

    async def _as_if_stated(self, stated: Json) -> Json:
        """Return the drift that the object would have if its record also had the properties in `stated`.

        Most types ignore a property that the record lacks, so this is how to learn such a property's real value.
        """
        record = self.record.as_updated_to(self.record.spec.properties | stated)
        return (await compare(record, self.type, self.around)).drifted

    async def _new_lists(self, found: Comparison) -> list[str]:
        """Describe the manually added entries that are lost when the template sets a list property for the first time.

        A list that is also an attribute of the type is skipped, since the cloud itself may have filled it.
        """
        record, props = self.record, self.desired.props
        known = {
            *record.spec.properties,
            *(record.progress.pending or ()),
            *record.progress.touched,
            *self.type.attributes,
        }
        known.update(key.removesuffix(BY_HAND) for key in found.drifted)
        names = [name for name in self.decision.changed - known if isinstance(reveal(props.get(name)), list)]
        stated = {name: props[name] for name in sorted(names) if is_known(props[name])}
        ahead = await self._as_if_stated(stated) if stated else {}
        real = {name: self._without_foreign(name, ahead[name]) for name in stated if name in ahead}
        lost = (_undone(name, None, value, stated[name]) for name, value in real.items() if reveal(value))
        return [text for texts in lost for text in texts]

    def _first_stated(self) -> list[tuple[str, str | None, Value]]:
        changed = {name: value for name, value in self.desired.props.items() if name in self.decision.changed}
        opened = {
            name: {key: _at(changed, name, key) for key in reveal(value)} if isinstance(reveal(value), dict) else value
            for name, value in changed.items()
        }
        return [each for each in scalar_values(opened) if _is_empty(_at(self.record.spec.properties, *each[:2]))]

    async def _with(self, values: list[tuple[str, str | None, Value]]) -> Json:
        stated: Json = {}
        for name, key, value in values:
            if is_known(value):
                before = reveal(stated.get(name) or self.record.spec.properties.get(name)) or {}
                stated[name] = value if key is None else before | {key: value}
        return await self._as_if_stated(stated) if stated else {}

    async def _new_entries(self) -> list[str]:
        """Describe the manual values of map keys that the template sets for the first time.

        This covers maps whose drift is reported as `key=value` entries, such as a flavor's extra specs.
        """
        values = [each for each in self._first_stated() if each[1] is not None]
        ahead, lost = await self._with(values), []
        for name, key, wanted in values:
            entries = ahead.get(name + BY_HAND, {})
            own = f"{key}={reveal(_at(self.record.progress.pending or {}, name, key))}"
            lost += [
                f"{name} added "
                f"{MASK if has_secret([entries, wanted, self.record.spec.properties.get(name)]) else entry}"
                for entry in reveal(entries).get("added", ())
                if str(entry).startswith(f"{key}=") and entry != own
            ]
        return lost

    async def _new_values(self, found: Comparison) -> list[LostChange]:
        """Find the scalars that the template sets for the first time, and that no longer have the cloud's default."""
        record = self.record
        # Skip what the normal drift check covers. That includes `name`, since calor generates a name if the template
        # has none.
        compared = {"name", *found.drifted}
        # The cloud derives some properties from another, as a floating IP's `fixed_ip_address` follows its `port_id`.
        # If the update changes `port_id`, skip the address: a manual change would show in `port_id`.
        compared.update(name for name, leader in self.type.chosen_with.items() if leader in self.decision.changed)
        values = [each for each in self._first_stated() if each[1] is not None or each[0] not in compared]
        if not values:
            return []
        ahead, now, noted, lost = await self._with(values), await self._shown(), record.observed.unstated or {}, []
        for name, key, wanted in values:
            path = path_of(name, key)
            if is_known(wanted) and name not in ahead:
                continue
            real = _at(ahead, name, key) if is_known(wanted) else now.get(path)
            # Did the cloud give this property a default? If its defaults were never recorded, use the stored attribute.
            # That may have been read after a manual change, so trust only that a value existed.
            had_one = path in noted or (
                record.observed.unstated is None and not _is_empty(record.observed.attributes.get(path))
            )
            # Some flags, such as a volume's `read_only`, are absent from the cloud's reply until they are set. The type
            # reports them as False, which here means unset.
            is_unset = _is_empty(real) or (real is False and path not in now)
            is_as_chosen = not had_one if is_unset else path in noted and noted[path] == now.get(path)
            own = (each for each in (wanted, _at(record.progress.pending or {}, name, key)) if each is not None)
            if is_as_chosen or any(is_known(each) and not differ(reveal(real), reveal(each)) for each in own):
                continue
            if self._is_set_by_a_user(reveal(real)):
                continue
            real = (
                conceal(real) if has_secret(wanted) else hide_secrets_like(record.spec.properties, {path: real})[path]
            )
            words = f"{path} removed" if _is_empty(real) else f"{path} set to {in_words(real)}"
            lost.append(LostChange(words, is_sure=record.observed.unstated is not None))
        return lost

    async def _shown(self) -> Json:
        if "show" not in self.type.attributes:
            return {}
        try:
            values = await self.type.read(ReadContext(self.record, self.around), ["show"])
        # If the object cannot be read, return no values, so that none is mistaken for the cloud's default.
        except (CloudError, Unavailable, Failure):
            return {}
        return shown_values(self.type, values.get("show"))

    def _is_set_by_a_user(self, real: Value) -> bool:
        """Whether another resource set this value, as an association sets the port of a floating IP."""
        record = self.record
        users = (each for each in self.around.state.records.values() if each.id != record.id)
        if isinstance(real, str) and real:
            for user in users:
                given = [value for _, _, value in scalar_values(reveal(user.spec.properties))]
                if record.physical_id in given and real in (user.physical_id, *given) and self._is_an_id(real):
                    return True
        return False

    def _is_an_id(self, text: str) -> bool:
        return bool(
            self.around.state.named_by(text) or re.fullmatch(r"[0-9a-f]{8}(-?[0-9a-f]{4}){3}-?[0-9a-f]{12}", text)
        )

    async def _entries(self, key: str, real: Value, spares_added: bool) -> list[str]:
        name, entries = key.removesuffix(BY_HAND), dict(reveal(real))
        if spares_added and name in self.type.keeps_added:
            entries.pop("added", None)
        if entries and is_known(self.desired.props) and self.desired.type is self.type:
            # If the new template makes the same change as the user did, such as adding the same rule, nothing is lost.
            # Keep only the entries that differ from the new template too.
            caught_up = self.record.as_updated_to(self.desired.props)
            ahead = await compare(caught_up, self.type, self.around)
            if ahead.health is not None and name not in ahead.drifted:
                left = reveal(ahead.drifted.get(key, {}))
                entries = {way: [e for e in listed if e in left.get(way, ())] for way, listed in entries.items()}
        is_hidden = has_secret(real) or has_secret(self.desired.props.get(name))
        return [
            f"{name} {way} {MASK if is_hidden else entry if isinstance(entry, str) else in_words(entry)}"
            for way, listed in entries.items()
            for entry in listed
        ]
