"""The chain of steps that decided how long an operation took."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from calor.model import Address
from calor.service.reports.steps import Step

# Given a step, the siblings that each resource goes after. Deletions have another order than the rest.
Order = Callable[[Step], Mapping[Address, Sequence[Address]]]
# Steps that take no time end one by one, which would look like batches.
_NOTICEABLE_S = 0.1


def critical_path(steps: Sequence[Step], order: Order) -> list[Step]:
    """Earliest first. The step of a nested stack is followed by the chain inside it."""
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
    """The first to fail; or else the oldest that never finished; or else the last to end."""
    failed = min((step for step in peers if step.has_failed), key=_end, default=None)
    unfinished = next((step for step in peers if step.last is None or step.was_aborted), None)
    return failed or unfinished or max(peers, key=_end, default=None)


def _awaited(
    step: Step, beneath: Mapping[Address, Sequence[Step]], after: Mapping[Address, Sequence[Address]]
) -> Step | None:
    """The last to end of those that it had to wait for. Timing alone cannot tell, since waits end on shared ticks."""
    found = [each for each in beneath[step.address] if _end(each) < step.first]  # such as its own hook
    # The clean-up reaches into nested stacks that stay, in the order of the resources that hold them.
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
                if not earlier:  # It had no work, and passed the wait on.
                    pending.append(address)
    return max(found, key=_end, default=None)


def _before_barrier(step: Step, peers: Sequence[Step]) -> Step | None:
    """The clean-up, and each batch of a group, begins when all that came before has ended."""
    earlier = [each for each in peers if _end(each) < step.first]
    if step.action == "DELETE":
        return max((each for each in earlier if each.action != "DELETE"), key=_end, default=None)
    last = max(earlier, key=_end, default=None)
    if last is None or any(each.first < _end(last) < _end(each) for each in peers):
        return None
    return last if last.action == "DELETE" or step.began - last.began >= _NOTICEABLE_S else None
