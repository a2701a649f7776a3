"""How work moves the use of each quota, as bounds: steps run in no fixed order, and some may not run at all."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import NamedTuple, TypeAlias


class Meter(NamedTuple):
    """One limit, under its service's name for it."""

    service: str
    name: str
    project: str = ""  # where that is not the stack's


class Course(NamedTuple):
    """Of one meter, counted from where it stood when the work began."""

    dip: int = 0  # It never goes lower.
    least_end: int = 0
    most_end: int = 0
    least_peak: int = 0  # It is sure to get this high.
    most_peak: int = 0


Demand: TypeAlias = dict[Meter, Course]
_STILL = Course()


def step(meter: Meter, least: int, most: int | None = None) -> Demand:
    """A move by some amount between two bounds. A negative one frees."""
    most = least if most is None else most
    return {meter: Course(min(least, 0), least, most, max(least, 0), max(most, 0))}


def _combined(parts: Iterable[Demand], join: Callable[[Course, Course], Course]) -> Demand:
    whole: Demand = {}
    for part in parts:
        for meter, course in part.items():
            whole[meter] = join(whole[meter], course) if meter in whole else course
    return whole


def _after(a: Course, b: Course) -> Course:
    return Course(
        min(a.dip, a.least_end + b.dip),
        a.least_end + b.least_end,
        a.most_end + b.most_end,
        max(a.least_peak, a.least_end + b.least_peak),
        max(a.most_peak, a.most_end + b.most_peak),
    )


def _beside(a: Course, b: Course) -> Course:
    # With luck one peaks while the other is at its lowest, but both must end.
    end = a.least_end + b.least_end
    peak = max(a.least_peak + b.dip, b.least_peak + a.dip, end, 0)
    return Course(a.dip + b.dip, end, a.most_end + b.most_end, peak, a.most_peak + b.most_peak)


def in_turn(parts: Iterable[Demand]) -> Demand:
    return _combined(parts, _after)


def together(parts: Iterable[Demand]) -> Demand:
    return _combined(parts, _beside)


def either(one: Demand, other: Demand) -> Demand:
    def join(a: Course, b: Course) -> Course:
        ends = min(a.least_end, b.least_end), max(a.most_end, b.most_end)
        return Course(min(a.dip, b.dip), *ends, min(a.least_peak, b.least_peak), max(a.most_peak, b.most_peak))

    return {meter: join(one.get(meter, _STILL), other.get(meter, _STILL)) for meter in one | other}


def perhaps(demand: Demand) -> Demand:
    return either(demand, {})


def undone(demand: Demand) -> Demand:
    """Giving back what some work has left taken."""
    return together(step(meter, -course.most_end, -course.least_end) for meter, course in demand.items())
