"""Ordering a generated template's resources."""

import heapq
import re
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise

from calor.service.generating.inventory import Entry


def _sort_key(entry: Entry) -> tuple[int, str, str]:
    """By type, and then by name, with `web_2` before `web_10`."""
    return entry.order, re.sub(r"\d+", lambda digits: digits[0].zfill(12), entry.name), entry.name


def in_order(needs: Mapping[Entry, dict[Entry, bool]]) -> list[Entry]:
    """Put each entry after those that it needs. `needs` also says whether each need is essential.

    A template can have no cycle, so one need of each is removed from `needs`, if possible one that is not essential.
    """
    while True:
        sorter = TopologicalSorter(needs)
        try:
            sorter.prepare()
            break
        except CycleError as error:
            first, then = min(pairwise(error.args[1]), key=lambda pair: (needs[pair[1]][pair[0]], _sort_key(pair[1])))
            del needs[then][first]
    ordered, ready = list[Entry](), list[tuple[tuple[int, str, str], Entry]]()
    while sorter.is_active():
        for entry in sorter.get_ready():
            heapq.heappush(ready, (_sort_key(entry), entry))
        ordered.append(heapq.heappop(ready)[1])
        sorter.done(ordered[-1])
    return ordered
