"""Lower and upper bounds on how an operation changes quota usage. Steps run in no fixed order, and some may not run."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias


class Meter(NamedTuple):
    """One quota, under the name that its service uses."""

    service: str
    name: str
    project: str = ""  # empty for the stack's own project


class UsageBounds(NamedTuple):
    """Bounds on one quota's usage during and after some work, relative to the usage at the start."""

    dip: int = 0  # the lowest that usage can fall
    least_end: int = 0
    most_end: int = 0
    least_peak: int = 0  # the peak usage in the best case
    most_peak: int = 0


Demand: TypeAlias = dict[Meter, UsageBounds]
_NO_CHANGE = UsageBounds()


def step(meter: Meter, least: int, most: int | None = None) -> Demand:
    """A change in usage of between `least` and `most`. A negative amount frees quota."""
    most = least if most is None else most
    return {meter: UsageBounds(min(least, 0), least, most, max(least, 0), max(most, 0))}


def _combined(parts: Iterable[Demand], join: Callable[[UsageBounds, UsageBounds], UsageBounds]) -> Demand:
    whole: Demand = {}
    for part in parts:
        for meter, course in part.items():
            whole[meter] = join(whole[meter], course) if meter in whole else course
    return whole


def _after(a: UsageBounds, b: UsageBounds) -> UsageBounds:
    return UsageBounds(
        min(a.dip, a.least_end + b.dip),
        a.least_end + b.least_end,
        a.most_end + b.most_end,
        max(a.least_peak, a.least_end + b.least_peak),
        max(a.most_peak, a.most_end + b.most_peak),
    )


def _beside(a: UsageBounds, b: UsageBounds) -> UsageBounds:
    # `a` and `b` run concurrently. At best, one reaches its peak usage while the other is at its lowest. Even then,
    # their combined peak cannot be below their combined final usage.
    end = a.least_end + b.least_end
    peak = max(a.least_peak + b.dip, b.least_peak + a.dip, end, 0)
    return UsageBounds(a.dip + b.dip, end, a.most_end + b.most_end, peak, a.most_peak + b.most_peak)


def in_sequence(parts: Iterable[Demand]) -> Demand:
    return _combined(parts, _after)


def together(parts: Iterable[Demand]) -> Demand:
    return _combined(parts, _beside)


def either(one: Demand, other: Demand) -> Demand:
    def join(a: UsageBounds, b: UsageBounds) -> UsageBounds:
        ends = min(a.least_end, b.least_end), max(a.most_end, b.most_end)
        return UsageBounds(min(a.dip, b.dip), *ends, min(a.least_peak, b.least_peak), max(a.most_peak, b.most_peak))

    return {meter: join(one.get(meter, _NO_CHANGE), other.get(meter, _NO_CHANGE)) for meter in one | other}


def perhaps(demand: Demand) -> Demand:
    return either(demand, {})


def undone(demand: Demand) -> Demand:
    """The demand that frees whatever `demand` has taken by its end."""
    return together(step(meter, -course.most_end, -course.least_end) for meter, course in demand.items())
