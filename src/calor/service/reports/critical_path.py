"""The chain of steps that decided how long an operation took."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from calor.model import Address
from calor.service.reports.steps import Step

# Returns the dependency graph that applies to a step. Deletions run in a different order from other steps.
Order = Callable[[Step], Mapping[Address, Sequence[Address]]]
# A step counts as having waited for an earlier batch only if it began at least this long after that batch's last step.
# Without a minimum, instant steps that run one after another would look like batches.
_NOTICEABLE_S = 0.1


def critical_path(steps: Sequence[Step], order: Order) -> list[Step]:
    """Return the critical steps, earliest first. A nested stack's step is followed by the chain inside it."""
    return list(_chain([step for step in steps if step.holder is None], order))


def _chain(peers: Sequence[Step], order: Order) -> Iterator[Step]:
    beneath: dict[Address, list[Step]] = defaultdict(list)
    for each in peers:
        for depth in range(len(each.address)):
            beneath[each.address[: depth + 1]].append(each)
    chain, step = [], _final(peers)
    while step:
        chain.append(step)
        step = _awaited(step, beneath, order(step)) or _before_barrier(step, peers)
    for step in reversed(chain):
        yield step
        yield from _chain(step.inside, order)


def _end(step: Step) -> float:
    return math.inf if step.last is None else step.last


def _final(peers: Sequence[Step]) -> Step | None:
    """Return the step that ends the chain: the first failure, else the oldest unfinished, else the last to end."""
    failed = min((step for step in peers if step.has_failed), key=_end, default=None)
    unfinished = next((step for step in peers if step.last is None or step.was_aborted), None)
    return failed or unfinished or max(peers, key=_end, default=None)


def _awaited(
    step: Step, beneath: Mapping[Address, Sequence[Step]], after: Mapping[Address, Sequence[Address]]
) -> Step | None:
    """Return the dependency of `step` that ended last.

    The step that ended just before it began may be unrelated, because steps poll the cloud at the same moments.
    """
    # Earlier steps at the same address, such as a hook.
    found = [each for each in beneath[step.address] if _end(each) < step.first]
    # A deletion inside a nested stack also waits for whatever the nested stack's own resource waits for. So include the
    # dependencies of the enclosing resources.
    outermost = len(step.holder.address) if step.holder else 0
    pending = [step.address[: depth + 1] for depth in range(outermost, len(step.address))]
    seen = set(pending)
    while pending:
        for address in after.get(pending.pop(), ()):
            if address not in seen:
                seen.add(address)
                earlier = [each for each in beneath.get(address, ()) if _end(each) < step.first]
                earlier = [each for each in earlier if step.action != "DELETE" or each.action == "DELETE"]
                found += earlier
                if not earlier:  # That dependency had no step, so follow its own dependencies.
                    pending.append(address)
    return max(found, key=_end, default=None)


def _before_barrier(step: Step, peers: Sequence[Step]) -> Step | None:
    """For a step that waited for a whole phase rather than for a dependency, return that phase's last step.

    Deletions wait for all other steps, and each batch of a rolling update waits for the batch before it.
    """
    earlier = [each for each in peers if _end(each) < step.first]
    if step.action == "DELETE":
        return max((each for each in earlier if each.action != "DELETE"), key=_end, default=None)
    last = max(earlier, key=_end, default=None)
    if last is None or any(each.first < _end(last) < _end(each) for each in peers):
        return None
    return last if last.action == "DELETE" or step.began - last.began >= _NOTICEABLE_S else None
