"""Scaling groups. Their size is stored state, which scaling policies change without a template update."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import ClassVar, TypedDict, cast

from msgspec import structs

from calor.classes import dataclass
from calor.resources.heat.rolling import MAX_BATCH_SIZE, MIN_IN_SERVICE, PAUSE_TIME, Policy, in_batches
from calor.template.constraints import Range
from calor.template.diagnostics import Invalid, Place, one_of, past_limit
from calor.template.expressions import Constant
from calor.template.template import Definition
from calor.template.values import Json, Unknown, Value, first_unknown, is_known, opened, reveal, same
from calor.types.importer import ById, HeatResource
from calor.types.nesting import (
    Expansion,
    Nested,
    NestingInputs,
    NestingType,
    generated,
    incomplete,
    member,
    require_type,
    resource_path,
)
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop


class ScalingNotes(TypedDict, total=False):
    size: int
    # The size settings that the template last gave.
    desired: int | None
    least: int
    most: int
    own_cooldown_s: float
    scaled_at: float  # when a scaling policy last changed the size
    cooldown_s: float  # the cooldown that the policy asked for
    count: int  # how many member names `_next_name` has generated so far
    definitions: list[Json]  # the member definitions still in use, oldest first
    # The next three map a member's name to its index in `definitions`.
    members: dict[str, int]  # oldest first
    dropped: dict[str, int]  # members removed by a scale-down, which may not be deleted yet
    retired: dict[str, int]  # members that a rolling update swaps for new ones
    swapped: dict[str, str]  # maps each new member's name to that of the retired member that it replaces


scaling_notes = data_as(ScalingNotes)


@dataclass(frozen=True)
class Bounds:
    least: Value
    most: Value
    desired: Value = None
    cooldown_s: Value = None


class ScalingGroup(NestingType):
    """The base of all scaling groups, native and AWS."""

    rolls = has_members = True
    # Whether, without a rolling-update policy, existing members keep the definition that they were created from.
    keeps_definitions: ClassVar[bool] = False

    def bounds(self, props: Json) -> Bounds:
        raise NotImplementedError

    def definition(self, request: NestingInputs) -> tuple[Json | Unknown, Place]:
        """The HOT resource definition of a new member, and its location in the template."""
        raise NotImplementedError

    def policy(self, request: NestingInputs) -> Policy | None:
        raise NotImplementedError

    def problems(self, props: Json) -> Iterable[Invalid]:
        bounds = self.bounds(props)
        if not is_known([bounds.least, bounds.most]):
            return
        if bounds.least < 0:
            yield Invalid("bad-value", "The size of AutoScalingGroup can not be less than zero")
        elif bounds.least > bounds.most:
            yield Invalid("bad-value", "MinSize can not be greater than MaxSize")
        elif isinstance(bounds.desired, int) and not bounds.least <= bounds.desired <= bounds.most:
            yield Invalid("bad-value", "DesiredCapacity must be between MinSize and MaxSize")

    def expand(self, request: NestingInputs) -> Expansion:
        (newest, at), bounds, before = (
            self.definition(request),
            self.bounds(reveal(request.props)),
            scaling_notes(request),
        )
        if isinstance(newest, Unknown) or isinstance(newest["type"], Unknown):
            return Expansion(generated([], at), data=request.data, waits_for=first_unknown(newest))
        if unknown := first_unknown([bounds.least, bounds.most, bounds.desired]):
            return Expansion(generated([_member("sample", newest, at)], at), data=request.data, waits_for=unknown)
        # Keep the size that scaling policies have set, unless the template's desired size has changed.
        asked = bounds.desired if bounds.desired != before.get("desired") else None
        size = before.get("size", 0) if asked is None else asked
        # Signals may have grown the group before a snapshot, so its template does not say how many members to restore.
        size = max(bounds.least, min(bounds.most, max(size, len(request.in_snapshot))))
        if size > request.size_limit:
            raise past_limit("group_size", f"A group may have at most {request.size_limit} members")
        data: ScalingNotes = {
            **before,
            "size": size,
            "desired": bounds.desired,
            "least": bounds.least,
            "most": bounds.most,
        }
        data |= {"own_cooldown_s": bounds.cooldown_s or 0, "count": before.get("count", 0)}

        healthy = {each.name for each in request.members or () if not each.failed}
        definitions, made_from = self._definitions(request, newest, healthy)
        # A restore brings back the snapshot's members, in place of any that have been added since.
        saved = request.in_snapshot
        made_from = {name: len(definitions) - 1 for name in saved if name not in made_from} | made_from
        leaving = sorted(made_from, key=lambda name: (name in saved, name in healthy, made_from[name]))
        leaving = leaving[: max(len(made_from) - size, 0)]
        # An earlier scale-down may have stopped before deleting its members. Reuse those before creating new ones.
        dropped = {name: index for name, index in before.get("dropped", {}).items() if name in healthy}
        dropped = {name: index for name, index in dropped.items() if name not in made_from}
        dropped |= {name: made_from.pop(name) for name in leaving}
        while dropped and len(made_from) < size:
            made_from = dict([dropped.popitem()]) | made_from
        while len(made_from) < size:
            made_from[_next_name(request, data)] = len(definitions) - 1
        used = sorted({*made_from.values(), *dropped.values(), len(definitions) - 1})
        data["members"] = {name: used.index(index) for name, index in made_from.items()}
        data["dropped"] = {name: used.index(index) for name, index in dropped.items()}
        data["definitions"] = [definitions[index] for index in used] if self.keeps_definitions else []
        data["swapped"] = {
            new: old for new, old in _swapped(request, healthy).items() if new in made_from and old not in made_from
        }
        data["retired"] = {}
        if self.policy(request) is None:
            members = [_member(name, definitions[index], at) for name, index in made_from.items()]
            return Expansion(generated(members, at), data=dict(data), leaving=leaving)
        # The update may stop before it reaches a member. So the member's stored definition stays the old one until the
        # member has been updated, when `_note_rolled` records the new one.
        members = [_member(name, newest, at) for name in made_from]
        return Expansion(generated(members, at), data=dict(data), leaving=leaving, note_done=_note_rolled)

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        newest, at = self.definition(request)
        if isinstance(newest, Unknown) or isinstance(newest["type"], Unknown):
            return []
        return [_member(name, newest, at) for name in types]

    def notes_for_members(self, props: Json, names: Sequence[str], facts: Json, now: float) -> Json:
        # For a group taken over from Heat: record the template's desired size as already applied. Otherwise `expand`
        # would treat that size as new, and resize the group to it.
        desired, members = self.bounds(props).desired, dict.fromkeys(names, 0)
        # New members' names are hashed from `count`. Start it at the current time, so that they differ from any names
        # that another calor installation once gave this group's members.
        return dict(ScalingNotes(size=len(names), desired=desired, members=members, count=int(now)))

    def _definitions(
        self, request: NestingInputs, newest: Json, healthy: set[str]
    ) -> tuple[list[Json], dict[str, int]]:
        """The member definitions, oldest first, and each member's index among them."""
        made_from, stored = (
            dict(scaling_notes(request).get("members", {})),
            scaling_notes(request).get("definitions", []),
        )
        definitions = stored if stored and same(reveal(stored[-1]), reveal(newest)) else [*stored, newest]
        # An interrupted rolling update may have added a new member without yet deleting the old one that it replaces.
        # Count the old one as the member again. `roll` then decides whether to resume the swap.
        for new, old in reversed(_swapped(request, healthy).items()):
            if (request.may_roll or new not in healthy) and made_from.pop(new, None) is not None:
                made_from = {old: scaling_notes(request).get("retired", {}).get(old, len(definitions) - 1), **made_from}
        # A member that failed or was never created gets the newest definition.
        return definitions, {name: i if name in healthy else len(definitions) - 1 for name, i in made_from.items()}

    def roll(self, request: NestingInputs, expansion: Expansion, changing: Sequence[str]) -> Expansion:
        policy = self.policy(request)
        if policy is None or not changing or request.is_new:
            return expansion
        # A snapshot holds each member's data under that member's name, so a new member would start without it.
        if request.is_restore or not request.may_add:
            return in_batches(request, expansion, changing, policy)
        (newest, at), data = self.definition(request), scaling_notes(expansion).copy()
        assert isinstance(newest, dict)
        healthy = {each.name for each in request.members or () if not each.failed}
        # An interrupted rolling update may have begun to swap old members for new ones. Resume each such swap if its
        # old member is still outdated.
        begun = {new: old for new, old in _swapped(request, healthy).items() if old in changing}
        members = [each for name, each in expansion.template.resources.items() if name not in begun.values()]
        members += [_member(name, newest, at) for name in begun]
        resumed = replace(expansion, template=generated(members, at))
        rolled = in_batches(
            request, resumed, changing, policy, lambda: _member(_next_name(request, data), newest, at), swaps=True
        )
        before, after = resumed.template.resources, rolled.template.resources
        added, retired = [name for name in after if name not in before], [name for name in before if name not in after]
        data["swapped"] = begun | dict(zip(added, retired, strict=True))
        data["retired"] = {old: data["members"][old] for old in data["swapped"].values()}
        data["members"] = {name: data["members"].get(name, _newest(data)) for name in after}
        return replace(rolled, data=dict(data))


def _swapped(request: NestingInputs, healthy: set[str]) -> dict[str, str]:
    """The unfinished swaps of a rolling update, as {new member: old member that is not yet deleted}."""
    return {new: old for new, old in scaling_notes(request).get("swapped", {}).items() if old in healthy}


def _newest(data: ScalingNotes) -> int:
    return max(len(data["definitions"]) - 1, 0)


def _note_rolled(data: Json, name: str) -> bool:
    notes = cast(ScalingNotes, data)
    was_behind = notes["members"][name] != _newest(notes)
    notes["members"][name] = _newest(notes)
    return was_behind


def _next_name(request: NestingInputs, data: ScalingNotes) -> str:
    """A new member's name. It looks random, as in Heat, but is the same in the plan, the update, and after a crash."""
    data["count"] += 1
    digest = hashlib.sha256(f"{'/'.join(request.address)} {data['count']}".encode()).digest()
    return base64.b32encode(digest).decode()[:12].lower()


def _member(name: str, written: Json, at: Place) -> Definition:
    definition = member(name, written["type"], at, written.get("properties"), written.get("metadata"))
    deletion, update = (Constant(written.get(key)) for key in ("deletion_policy", "update_policy"))
    return structs.replace(definition, deletion_policy=deletion, update_policy=update)


def _size(description: str) -> Prop:
    return Prop("integer", description, required=True, change=IN_PLACE, constraints=[Range(min=0)])


_MEMBER_KEYS = ("type", "properties", "metadata", "deletion_policy", "update_policy", "description", "depends_on")


async def _order_members(resource: HeatResource) -> Json:
    """Put members taken over from Heat in the order of Heat's `refs`, since templates read members by position.

    Heat's creation times are too coarse to give that order.
    """
    shown = await resource.attributes("refs", "refs_map")
    places, ids = {str(id): place for place, id in enumerate(shown.get("refs", ()))}, shown.get("refs_map", {})
    resource.sort_members(lambda name: places.get(str(ids.get(name)), len(places)))
    return {}


class AutoScalingGroup(ScalingGroup):
    """A group of resources that scaling policies resize. A changed definition is applied to the members in batches."""

    name = "OS::Heat::AutoScalingGroup"
    need_a_path = ("show", "outputs", "outputs_list")
    properties = {
        "resource": Prop("map", "What each member is: a resource definition.", required=True, change=IN_PLACE),
        "max_size": _size("The most members it may have."),
        "min_size": _size("The fewest members it may have."),
        "cooldown": Prop("integer", "Seconds after a change in which signals are ignored.", change=IN_PLACE),
        "desired_capacity": Prop("integer", "The size at first, and whenever this value changes.", change=IN_PLACE),
        "rolling_updates": Prop(
            "map",
            "How a changed definition reaches the members.",
            default={"min_in_service": 0, "max_batch_size": 1, "pause_time": 0},
            change=IN_PLACE,
            keys={"min_in_service": MIN_IN_SERVICE, "max_batch_size": MAX_BATCH_SIZE, "pause_time": PAUSE_TIME},
        ),
    }
    attributes = {
        "outputs": Attr("map", "An attribute of every member, by the member's name."),
        "outputs_list": Attr("list", "An attribute of every member."),
        "current_size": Attr("integer", "How many members it has."),
        "refs": Attr("list", "The members' ids, oldest first."),
        "refs_map": Attr("map", "The members' ids, by name."),
        "show": SHOW,
    }
    importer = ById(read_heat=_order_members)

    def bounds(self, props: Json) -> Bounds:
        return Bounds(props["min_size"], props["max_size"], props.get("desired_capacity"), props.get("cooldown"))

    def definition(self, request: NestingInputs) -> tuple[Json | Unknown, Place]:
        written, at = opened(request.props["resource"]), request.at / "resource"
        if isinstance(written, dict):
            for key in written.keys() - _MEMBER_KEYS:
                message = f'"{key}" is not a valid keyword inside a resource definition'
                raise Invalid("unknown-key", message, "resource", key, hint=one_of(key, _MEMBER_KEYS))
            if "type" not in written:
                raise Invalid("bad-resource", 'Resource member is missing "type"', "resource")
            require_type(written["type"], "resource", "type")
            if written.get("depends_on"):
                message = "This has no effect: members cannot see the resources beside their group"
                request.problems.warn("unused-key", message, at / "depends_on", "put it on the group")
        return written, at

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        given = written.get("resource")
        return [(given.get("type"), given.get("properties"))] if isinstance(given, dict) else []

    def policy(self, request: NestingInputs) -> Policy | None:
        return Policy.of(request.props["rolling_updates"])

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, rest, names = path[0], path[1:], nested.names
        if name.startswith("resource."):
            _, index, *attribute = name.split(".", 2)
            found = names[int(index)] if index.isdecimal() and int(index) < len(names) else index
            return resource_path(nested, [".".join(["resource", found, *attribute]), *rest], at)
        if name in ("outputs", "outputs_list") and rest:
            values = {each: nested.attribute(each, rest, at) for each in names}
            return values if name == "outputs" else list(values.values())
        if name in ("refs", "refs_map"):
            ids = {each: nested.reference(each) for each in names}
            return nested.select(ids if name == "refs_map" else list(ids.values()), rest, at)
        if name in ("current_size", "show"):
            return len(names) if name == "current_size" else None
        if name in self.attributes:
            raise incomplete(name)
        raise Invalid("unknown-attribute", name, hint=one_of(name, self.attributes))
