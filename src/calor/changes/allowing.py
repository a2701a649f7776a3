"""What a plan needs its user to agree to. These read a plan's JSON, so they serve any backend."""

from calor.template.values import Json

# The levels that a user can allow, from the least harm to the most, each with the plan's word for that harm.
LEVELS = {
    "harmless": "harmless",
    "overriding": "overriding",
    "interrupting": "interrupting",
    "destroys-data": "destroys data",
}
_RANKS = {harm: rank for rank, harm in enumerate(LEVELS.values())}


def exceeds(item: Json, level: str) -> bool:
    """Whether a plan, or one of its changes, can do more harm than a key of `LEVELS` allows."""
    return _RANKS[item["harm"]] > _RANKS[LEVELS[level]]


def would_duplicate(plan: Json) -> bool:
    """Whether a plan creates a stack whose objects seem to exist, and its request does not ignore that."""
    return bool(plan.get("existing_objects")) and "already-exists" not in plan["ignored"]
