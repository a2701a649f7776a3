"""The list of deliberate differences, and what its rules have in common."""

import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass

from tests.differential import resources as types

UPDATE, DELETE = (f"{action}_IN_PROGRESS {action}_COMPLETE" for action in ("UPDATE", "DELETE"))
EMPTY = (None, "", [], {})


@dataclass(frozen=True)
class Deliberate:
    name: str
    explains: Callable
    # The two stacks are in different states from here on, so the rest of the story cannot be compared.
    parts_ways: bool


DELIBERATE = []


def listed(*aspects, parts_ways=False):
    def register(rule):
        def explains(d):
            return d.aspect in aspects and bool(rule(d))

        DELIBERATE.append(Deliberate(rule.__name__.replace("_", " ").capitalize(), explains, parts_ways))
        return rule

    return register


def cause_of(d):
    """The events that left a resource in its status: those of the last step in which either service had any."""
    steps = (d.at(number, "events") for number in range(d.number, -1, -1))
    is_status = d.aspect == "status"  # A signal adds an event, but leaves the status as it is.
    found = (x for x in steps if without([*(x.heat or ()), *(x.calor or ())], r"SIGNAL_\w+" if is_status else "$^"))
    return next(found, d.at(aspect="events"))


def is_lone_update(d, side, other):
    """Whether the events or the status come from an update that only one service reported."""

    def extra(difference, side, other):  # Members of a group that are alike share a subject.
        return Counter(difference.fact(side) or ()) - Counter(difference.fact(other) or ())

    cause = cause_of(d)
    is_its_status = d.aspect == "events" or set(extra(d, side, other)) == {"UPDATE_COMPLETE"}
    events = extra(cause, side, other)
    is_update = events and all(re.fullmatch(f"{UPDATE}( {UPDATE})*", each) for each in events)
    return d.subject and is_its_status and is_update and not extra(cause, other, side)


def without(events, pattern):
    return sorted(filter(None, (" ".join(re.sub(pattern, "", each).split()) for each in events or ())))


def has_failed(d, side):
    return any(re.search("FAILED|ROLLBACK", each) for each in d.fact(side, "status", "") or ())


def is_carried_out(d):
    """Whether calor accepted the step, and failed nothing but the test resources that the story told to fail."""
    events = d.sides["calor"].steps[d.number].get("events", ())
    failures = [each["resource_status_reason"] for each in events if "FAILED" in each["resource_status"]]
    is_planned = all(re.search("Test Resource failed|aborted|cancelled", each) for each in failures)
    has_a_cause = failures or not has_failed(d, "calor") or d.step["do"] in ("mark", "signal")
    return d.fact("calor", "reply", "") == 200 and is_planned and has_a_cause


def is_test(d, path):
    return d.at(subject=path).is_of(types.TEST) or types.TEST in (d.fact("heat", "type", path) or ())


def values_of(key, value):
    """What the key holds, in every map at any depth of a JSON value."""
    if isinstance(value, dict) and key in value:
        yield value[key]
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from values_of(key, item)
