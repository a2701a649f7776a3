"""What a group must remember to have the members that Heat gave it."""

from __future__ import annotations

from calor.resources.heat.groups import ResourceGroup
from calor.resources.heat.scaling import ScalingGroup
from calor.template.values import Json
from calor.types.contract import ResourceType


def group_notes(found: ResourceType, props: Json, given: Json, now: float) -> Json:
    names, facts = list(given.get("resources", ())), given.get("facts", {})
    if isinstance(found, ResourceGroup):
        return _removals(props, names, facts.get("removed_rsrc_list") or [])
    if isinstance(found, ScalingGroup):
        # The template's size counts as reached already, so the size that policies have made of it stands.
        desired, members = found.bounds(props).desired, dict.fromkeys(names, 0)
        # New names are drawn from the count, and the source may be a calor that drew the first ones.
        return {"size": len(names), "desired": desired, "members": members, "count": int(now)}
    return {}


def _removals(props: Json, names: list[str], listed: list[str]) -> Json:
    # Heat does not list the members that were skipped from the start.
    last = max((int(name) for name in names if name.isdecimal() and len(name) < 7), default=0)
    removed = {*map(str, range(last)), *map(str, listed)} - set(names)
    named = {str(each) for policy in props["removal_policies"] for each in policy["resource_list"]}
    # Heat forgets which member an id stood for. It only matters that as many stay removed.
    ids = sorted(each for each in named if not each.isdecimal())
    return {"removed": sorted(removed), "by_id": dict(zip(ids, sorted(removed - named), strict=False))}
