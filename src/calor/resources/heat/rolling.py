"""Rolling updates: changing a group's members in batches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import field, replace

from calor.classes import dataclass
from calor.template.constraints import Range
from calor.template.template import Definition
from calor.template.values import Json, is_known, reveal
from calor.types.nesting import Expansion, NestingInputs, generated
from calor.types.schema import Prop

MAX_BATCH_SIZE = Prop("integer", "How many members go at once.", default=1, constraints=[Range(min=1)])
PAUSE_TIME = Prop("number", "Seconds between batches.", default=0, constraints=[Range(min=0)])
MIN_IN_SERVICE = Prop("integer", "How many members are left alone at any time.", default=0, constraints=[Range(min=0)])


@dataclass(frozen=True)
class Policy:
    max_batch_size: int = 1
    min_in_service: int = 0
    pause_s: float = 0

    @classmethod
    def of(cls, given: Json | None) -> Policy | None:
        """Build a policy from HOT's property names. If `given` has unknown values, assume one member at a time."""
        if given is None or not is_known(given):
            return None if given is None else cls()
        values = reveal(given)
        return cls(values["max_batch_size"], values.get("min_in_service", 0), values["pause_time"])


@dataclass
class Roll:
    batches: list[list[str]] = field(default_factory=list)
    added: list[str] = field(default_factory=list)  # members added to keep the minimum in service
    retired: list[str] = field(default_factory=list)  # outdated members that an added member replaces


def plan_roll(
    down: Sequence[str], stale: Sequence[str], serving: int, policy: Policy, new_name: Callable[[], str], swaps: bool
) -> Roll:
    """Split a rolling update into batches.

    `down` members are new or failed, so changing them costs no capacity. `stale` members are outdated, oldest first,
    and are among the `serving`. A stale member is out of service while it changes. If that would leave too few, members
    are added first: with `swaps` they replace stale ones, and otherwise they are temporary.
    """
    roll, down, stale = Roll(), list(down), list(stale)
    while down or stale:
        batch, down = down[: policy.max_batch_size], down[policy.max_batch_size :]
        room, gained = min(policy.max_batch_size - len(batch), len(stale)), len(batch)
        spare = min(room, max(serving - policy.min_in_service, 0))
        added = [new_name() for _ in range(room - spare)] if not batch else []
        retired = stale[: len(added)] if swaps else []
        batch += stale[len(retired) : len(retired) + spare] + added
        stale = stale[len(retired) + spare :]
        serving += gained + len(added)
        roll.batches.append(batch)
        roll.added += added
        roll.retired += retired
    return roll


def in_batches(
    request: NestingInputs,
    expansion: Expansion,
    changing: Sequence[str],
    policy: Policy,
    new_member: Callable[[], Definition] | None = None,
    swaps: bool = False,
) -> Expansion:
    """Return the expansion with its new and changing members in batches.

    Keeping `min_in_service` members running can take extra members, so without `new_member` that minimum is ignored.
    """
    members = dict(expansion.template.resources)
    healthy = {each.name for each in request.members or () if not each.failed}
    down = [name for name in members if name not in healthy]
    down.sort(key=set(changing).__contains__, reverse=True)  # Retry the members of a failed batch first.
    to_change = healthy.intersection(changing)
    stale = [name for name in members if name in to_change]
    policy = replace(policy, min_in_service=min(policy.min_in_service, len(members)) if new_member else 0)

    def new_name() -> str:
        assert new_member
        definition = new_member()
        members[definition.name] = definition
        return definition.name

    roll = plan_roll(down, stale, len(healthy), policy, new_name, swaps)
    template = expansion.template
    if roll.added:
        template = generated([each for name, each in members.items() if name not in roll.retired], template.at)
    transient = () if swaps else roll.added
    return replace(expansion, template=template, batches=roll.batches, pause_s=policy.pause_s, transient=transient)
