"""Groups of resources that are made from one definition."""

import itertools
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache, partial
from typing import TypedDict, cast

from msgspec import structs

from calor.resources.heat.rolling import MAX_BATCH_SIZE, MIN_IN_SERVICE, PAUSE_TIME, Policy, in_batches
from calor.template.constraints import AllowedValues, Length, Range
from calor.template.diagnostics import Place, past_limit
from calor.template.template import Definition
from calor.template.values import (
    BROKEN,
    Json,
    Secret,
    Unknown,
    Value,
    first_unknown,
    is_known,
    opened,
    reveal,
)
from calor.types.importer import ById
from calor.types.nesting import (
    Expansion,
    Nested,
    NestingInputs,
    NestingType,
    UniformMembers,
    generated,
    incomplete,
    member,
    require_type,
    resource_path,
)
from calor.types.notes import data_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Prop

_REFS = Attr("list", "The members' ids, in order.")
_ATTRIBUTES = Attr("map", "An attribute of every member, by the member's name.")


class _Notes(TypedDict, total=False):
    removed: list[str]  # the member names that a ResourceGroup must not reuse
    by_id: dict[str, str]  # member names by id, for members that a removal policy named by id
    omits_nulls: bool  # True if the definition got its nulls in a release that leaves them out; see `_kept_nulls`


_notes = data_as(_Notes)
_Fill = Callable[[str], Value]


class Group(NestingType):
    """The base of group types. An attribute that the group lacks is read from each member, and returned as a list."""

    has_members = True

    def nested_attribute(self, nested: Nested, data: Json, path: Sequence[Value], at: Place) -> Value:
        name, rest = path[0], path[1:]
        if name.startswith("resource."):
            return resource_path(nested, path, at)
        if name == "refs":
            return nested.select([nested.reference(each) for each in nested.names], rest, at)
        if name == "refs_map" and name in self.attributes:
            return nested.select({each: nested.reference(each) for each in nested.names}, rest, at)
        if name == "removed_rsrc_list" and name in self.attributes:
            return nested.select(cast(_Notes, data).get("removed", []), rest, at)
        if name == "attributes":
            if not rest:
                raise incomplete(name)
            return {each: nested.attribute(each, rest, at) for each in nested.names}
        return [nested.attribute(each, path, at) for each in nested.names]


class ResourceGroup(Group):
    """A number of resources with the same definition, named 0, 1, 2 and so on."""

    name = "OS::Heat::ResourceGroup"
    rolls = True
    update_policy = {
        "rolling_update": Prop(
            "map",
            "Change existing members in batches.",
            keys={"min_in_service": MIN_IN_SERVICE, "max_batch_size": MAX_BATCH_SIZE, "pause_time": PAUSE_TIME},
        ),
        "batch_create": Prop(
            "map",
            "Make the first members in batches.",
            keys={"max_batch_size": MAX_BATCH_SIZE, "pause_time": PAUSE_TIME},
        ),
    }
    properties = {
        "count": Prop("integer", "How many members.", default=1, change=IN_PLACE, constraints=[Range(min=0)]),
        "index_var": Prop(
            "string", "Stands for a member's name in its properties.", default="%index%", constraints=[Length(min=3)]
        ),
        "resource_def": Prop(
            "map",
            "What each member is.",
            required=True,
            change=IN_PLACE,
            keys={
                "type": Prop("string", "Its type.", required=True),
                "properties": Prop("map", "Its properties."),
                "metadata": Prop("map", "Its metadata."),
            },
        ),
        "removal_policies": Prop(
            "list",
            "Members to take out. Their names are not used again.",
            default=[],
            change=IN_PLACE,
            items=Prop("map", keys={"resource_list": Prop("list", "Their names or ids.", default=[])}),
        ),
        "removal_policies_mode": Prop(
            "string",
            "With `append`, names that were removed before stay removed; with `update`, only the list counts.",
            default="append",
            change=IN_PLACE,
            constraints=[AllowedValues(["append", "update"])],
        ),
    }
    attributes = {
        "refs": _REFS,
        "refs_map": Attr("map", "The members' ids, by name."),
        "attributes": _ATTRIBUTES,
        "removed_rsrc_list": Attr("list", "The names that are not used again."),
        "show": SHOW,
    }
    importer = ById(read_heat=lambda resource: resource.attributes("removed_rsrc_list"))

    def expand(self, request: NestingInputs) -> Expansion:
        props, at = request.props, request.at / "resource_def"
        definition = props["resource_def"]
        kind = definition if isinstance(definition, Unknown) else reveal(definition["type"])
        shape = {key: reveal(value) for key, value in props.items() if key != "resource_def"}
        if isinstance(kind, Unknown):
            return Expansion(generated([], at), data=request.data, waits_for=kind)
        unknown = first_unknown(shape)
        data = request.data if unknown else _removals(shape, request) | _note_on_nulls(request)
        count = 1 if unknown else shape["count"]
        if count > request.size_limit:
            raise past_limit("group_size", f"A group may have at most {request.size_limit} members", "count")
        if count:  # As in Heat, a group with a count of 0 need not have a type.
            require_type(kind, "resource_def", "type")
        request.foresee(definition, count)
        members = list(itertools.islice(_members(request, data), count))
        return Expansion(generated(members, at), data=data, waits_for=unknown)

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        definition = request.props["resource_def"]
        if isinstance(definition, Unknown) or not isinstance(reveal(definition["type"]), str):
            return []
        request.foresee(definition, len(types))
        return list(map(_member_maker(request, {}), types))

    def notes_for_members(self, props: Json, names: Sequence[str], facts: Json, now: float) -> Json:
        # For a group taken over from Heat: Heat's list of removed members omits any that were never created. So also
        # treat gaps in the numbering as removed, such as 1 in a group with the members 0 and 2.
        last = max((int(name) for name in names if name.isdecimal() and len(name) < 7), default=0)
        removed = {*map(str, range(last)), *map(str, facts.get("removed_rsrc_list") or [])} - set(names)
        named = {str(each) for policy in props["removal_policies"] for each in policy["resource_list"]}
        # A removal policy may name a member by id, and Heat does not record which member that was. Pair such ids with
        # the removed names arbitrarily: all that matters is that those names stay removed.
        ids = sorted(each for each in named if not each.isdecimal())
        return dict(_Notes(removed=sorted(removed), by_id=dict(zip(ids, sorted(removed - named), strict=False))))

    def foresee(self, written: Json) -> UniformMembers | None:
        definition, count = written.get("resource_def"), str(written.get("count"))
        kind = definition.get("type") if isinstance(definition, dict) else None
        placeholder = written.get("index_var", self.properties["index_var"].default)
        if not (isinstance(kind, str) and isinstance(placeholder, str) and count.isdecimal() and len(count) < 10):
            return None
        props = written["resource_def"].get("properties") or {}
        if written.get("removal_policies"):  # Removals leave gaps, so the members' indexes cannot be predicted.
            placeholder = BROKEN
        fill = _filler(props, placeholder)
        return UniformMembers(int(count), kind, lambda index: fill(str(index)) if fill else props)

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        given = written.get("resource_def")
        return [(given.get("type"), given.get("properties"))] if isinstance(given, dict) else []

    def roll(self, request: NestingInputs, expansion: Expansion, changing: Sequence[str]) -> Expansion:
        policy = Policy.of(request.update_policy.get("batch_create" if request.is_new else "rolling_update"))
        if policy is None or not (changing or request.is_new):
            return expansion
        if not request.may_add:
            return in_batches(request, expansion, changing, policy)
        temporary_members = itertools.islice(_members(request, expansion.data), len(expansion.template.resources), None)
        return in_batches(request, expansion, changing, policy, lambda: next(temporary_members))

    def removed_members(self, props: Json, data: Json, names: Iterable[tuple[str, str]]) -> list[str]:
        policies, mode = (reveal(props.get(key)) for key in ("removal_policies", "removal_policies_mode"))
        notes = cast(_Notes, data)
        removed = set(notes.get("removed", ()) if mode != "update" or not is_known(policies) else ())
        if policies and is_known(policies):
            named = {str(each) for policy in policies for each in policy["resource_list"]}
            ids = dict(names) | notes.get("by_id", {})
            removed |= {each if each.isdecimal() else ids[each] for each in named if each.isdecimal() or each in ids}
        return sorted(removed, key=lambda name: (len(name), name))


def _members(request: NestingInputs, data: Json) -> Iterator[Definition]:
    """Generate member definitions endlessly, in index order, skipping removed names."""
    skipped = set(cast(_Notes, data).get("removed", ()))
    names = (name for name in map(str, itertools.count()) if name not in skipped)
    return map(_member_maker(request, _kept_nulls(request)), names)


def _member_maker(request: NestingInputs, kept_nulls: Mapping[str, Collection[str]]) -> Callable[[str], Definition]:
    definition = request.props["resource_def"]
    kind, placeholder, at = definition["type"], reveal(request.props["index_var"]), request.at / "resource_def"

    @cache
    def form(nulls: frozenset[str]) -> _Fill:
        props = _without_nulls(definition.get("properties"), nulls)
        return _filler(props, placeholder) or (lambda _: props)

    def make(name: str) -> Definition:
        return member(name, kind, at, form(frozenset(kept_nulls.get(name, ())))(name), definition.get("metadata"))

    return make


def _without_nulls(props: Value, kept: Collection[str]) -> Value:
    """As in Heat, only a ResourceGroup leaves out null properties, so that a nested template's defaults apply."""
    if isinstance(props, Secret):
        return Secret(_without_nulls(props.value, kept))
    if not isinstance(props, dict):
        return props
    return {key: value for key, value in props.items() if value is not None or key in kept}


def _nulls(group_props: Json) -> set[str]:
    definition = opened(group_props.get("resource_def"))
    props = opened(definition.get("properties")) if isinstance(definition, dict) else None
    return {key for key, value in props.items() if reveal(value) is None} if isinstance(props, dict) else set()


def _kept_nulls(request: NestingInputs) -> dict[str, set[str]]:
    """For each member that release 0.3.0 made, the null properties that it got as empty values.

    It keeps those, or an update that changes nothing could replace its servers.
    """
    if _notes(request).get("omits_nulls") or not (nulls := _nulls(request.old_props)):
        return {}
    return {each.name: nulls & each.props.keys() for each in request.members or ()}


def _note_on_nulls(request: NestingInputs) -> Json:
    omits = _notes(request).get("omits_nulls") or (not _nulls(request.old_props) and _nulls(request.props))
    return dict(_Notes(omits_nulls=True)) if omits else {}


def _removals(props: Json, request: NestingInputs) -> Json:
    named = {str(each) for policy in props["removal_policies"] for each in policy["resource_list"]}
    # Store the name of a member that is removed by id: by the next update it is gone and cannot be looked up.
    ids = {str(reveal(each.reference)): each.name for each in request.members or ()} | _notes(request).get("by_id", {})
    by_id = {id: name for id, name in ids.items() if id in named and not id.isdecimal()}
    removed = {name for name in named if name.isdecimal()}.union(by_id.values())
    if props["removal_policies_mode"] == "append":
        # A restore brings back the members that were removed after the snapshot.
        removed.update(name for name in _notes(request).get("removed", ()) if name not in request.in_snapshot)
    saved = [int(name) for name in request.in_snapshot if name.isdecimal()]
    if len(saved) == reveal(props.get("count")):
        # The gaps between the snapshot's members may have been filled since.
        gaps = [str(index) for index in range(max(saved, default=0)) if str(index) not in request.in_snapshot]
        removed.update(gaps)
        # Pair the policies' ids with them, or the next update would fill the gaps again.
        ids_left = sorted(each for each in named - by_id.keys() if not each.isdecimal())
        by_id.update(zip(ids_left, sorted({*gaps} - named - {*by_id.values()}), strict=False))
    return dict(_Notes(removed=sorted(removed), by_id=by_id))


def _filler(value: Value, placeholder: Value) -> _Fill | None:
    """Return a function that gives the value with a member's name for the placeholder, or None if it has no such text.

    The parts without one are not copied. They may be long, such as a list of every member of another group.
    """
    if isinstance(value, str):
        if isinstance(placeholder, Unknown):
            return lambda _: placeholder
        return partial(value.replace, placeholder) if placeholder in value else None
    if isinstance(value, Secret):
        inner = _filler(value.value, placeholder)
        return (lambda name: Secret(inner(name))) if inner else None
    if not isinstance(value, (dict, list)):
        return None
    items = value.items() if isinstance(value, dict) else enumerate(value)
    fills = [(key, fill) for key, item in items if (fill := _filler(item, placeholder))]

    def filled(name: str) -> Value:
        copy = value.copy()
        for key, fill in fills:
            copy[key] = fill(name)
        return copy

    return filled if fills else None


class ResourceChain(Group):
    """Resources of listed types, with the same properties, made one after another."""

    name = "OS::Heat::ResourceChain"
    properties = {
        "resources": Prop("list", "The members' types, in order.", required=True, change=IN_PLACE),
        "concurrent": Prop("boolean", "Whether they are made all at once.", default=False),
        "resource_properties": Prop("map", "The properties of every member."),
    }
    attributes = {"refs": _REFS, "attributes": _ATTRIBUTES, "show": SHOW}

    def expand(self, request: NestingInputs) -> Expansion:
        types, concurrent = reveal(request.props["resources"]), reveal(request.props["concurrent"])
        if unknown := first_unknown([types, concurrent]):
            return Expansion(generated([], request.at), waits_for=unknown)
        if len(types) > request.size_limit:
            raise past_limit("group_size", f"A chain may have at most {request.size_limit} members", "resources")
        for index, kind in enumerate(types):
            require_type(kind, "resources", index)
        members = [
            member(
                str(index),
                kind,
                request.at / "resources" / index,
                request.props.get("resource_properties"),
                after=[] if concurrent or not index else [str(index - 1)],
            )
            for index, kind in enumerate(opened(request.props["resources"]))
        ]
        members = [structs.replace(each, properties_at=request.at / "resource_properties") for each in members]
        return Expansion(generated(members, request.at))

    def members_named(self, request: NestingInputs, types: Mapping[str, str]) -> Sequence[Definition]:
        props = request.props.get("resource_properties")
        return [member(name, kind, request.at / "resources", props) for name, kind in types.items()]

    def written_members(self, written: Json) -> list[tuple[Value, Value]]:
        types = written.get("resources")
        return [(each, written.get("resource_properties")) for each in types] if isinstance(types, list) else []
