"""The chain of steps that decided how long an operation took."""

from __future__ import annotations

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence

from calor.model import COMPLETE, Address
from calor.service.reports.steps import Step

# Returns the dependency graph that applies to a step. Deletions run in a different order from other steps.
Order = Callable[[Step], Mapping[Address, Sequence[Address]]]
# A shorter step is on the path only if the graph says so. Otherwise, instant steps that merely ran one after another
# would look as if each had waited for the previous one.
_NOTICEABLE_S = 0.1
_AT_ONCE_S = 0.5  # A step that begins this soon after another has ended may have waited for it.


def critical_path(steps: Sequence[Step], order: Order, until: float) -> list[Step]:
    """Return the critical steps, earliest first. A nested stack's step is followed by the chain inside it.

    `until` is when the operation ended, or the present.
    """
    return list(_chain([step for step in steps if step.holder is None], order, until))


def _chain(steps: Sequence[Step], order: Order, until: float) -> Iterator[Step]:
    if not steps:
        return
    peers, chain = _Peers(steps), []
    step: Step | None = _final(steps, until)
    while step:
        chain.append(step)
        step = peers.before(step, order(step))
    for step in reversed(chain):
        yield step
        # Another resource's step may have begun to delete something in this stack, which did not wait for that.
        inside = [each for each in step.inside if step.status != COMPLETE or _end(each) < _end(step)]
        yield from _chain(inside, order, until)


def _end(step: Step) -> float:
    return math.inf if step.last is None else step.last


def _final(steps: Sequence[Step], until: float) -> Step:
    """Return the step that ends the chain.

    That is the first failure, unless other steps went on after it, as they do in a deletion. Otherwise it is the oldest
    unfinished step, or the last to end.
    """
    failed = min((step for step in steps if step.has_failed), key=_end, default=None)
    if failed is None:
        return next((step for step in steps if step.last is None or step.was_aborted), None) or max(steps, key=_end)
    last = max((step for step in steps if not (step.was_aborted or (step.hook and step.last is None))), key=_end)
    return last if (last.ended or until) > (failed.ended or 0) + _AT_ONCE_S else failed


class _Peers:
    """The steps of one stack, and the deletions in its nested stacks."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._steps = steps
        self._beneath: dict[Address, list[Step]] = defaultdict(list)
        for each in steps:
            for depth in range(len(each.address)):
                self._beneath[each.address[: depth + 1]].append(each)
        ended = sorted((each for each in steps if each.ended is not None), key=_end)
        self._changes = [each for each in ended if not each.deletes]
        self._long = [each for each in ended if (each.ended or 0) - each.began >= _NOTICEABLE_S]

    def before(self, step: Step, after: Mapping[Address, Sequence[Address]]) -> Step | None:
        """Return the step that `step` waited for last."""
        # A deletion also waits for a whole phase: all other steps, or its batch of a rolling update.
        known = [*self._dependencies(step, after), _last_before(step, self._changes) if step.deletes else None]
        awaited = max(filter(None, known), key=_end, default=None)
        return self._outside_graph(step, awaited) or awaited

    def _dependencies(self, step: Step, after: Mapping[Address, Sequence[Address]]) -> Iterator[Step]:
        """The step that ended just before `step` began may be unrelated, since steps poll at the same moments."""
        # Earlier steps at the same address, such as a hook.
        yield from (each for each in self._beneath[step.address] if _end(each) < step.first)
        # A deletion inside a nested stack also waits for whatever the nested stack's own resource waits for. So include
        # the dependencies of the enclosing resources.
        outermost = len(step.holder.address) if step.holder else 0
        pending = [step.address[: depth + 1] for depth in range(outermost, len(step.address))]
        seen = set(pending)
        while pending:
            for address in after.get(pending.pop(), ()):
                if address not in seen:
                    seen.add(address)
                    earlier = [each for each in self._beneath.get(address, ()) if _end(each) < step.first]
                    earlier = [each for each in earlier if each.deletes == step.deletes]
                    yield from earlier
                    if not earlier:  # That dependency had no step, so follow its own dependencies.
                        pending.append(address)

    def _outside_graph(self, step: Step, awaited: Step | None) -> Step | None:
        """If the graph does not explain why `step` began late, return the step that does.

        That may be the end of the previous batch, or the deletion of an object that had something which `step` needs.
        """
        ready = awaited.ended or 0 if awaited else self._steps[0].began
        last = _last_before(step, self._long)
        if last is None or last.ended is None or last.ended < ready + _NOTICEABLE_S:
            return None
        if step.began - last.ended < _AT_ONCE_S < last.ended - ready:
            return last
        was_barrier = not any(each.first < _end(last) < _end(each) for each in self._steps)
        return last if was_barrier and awaited is None else None


def _last_before(step: Step, by_end: Sequence[Step]) -> Step | None:
    count = bisect_left(by_end, float(step.first), key=_end)
    return by_end[count - 1] if count else None
