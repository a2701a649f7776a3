"""Dependency graphs, as maps from each node to those it needs."""

from collections.abc import Hashable, Iterable, Mapping
from typing import TypeVar

Node = TypeVar("Node", bound=Hashable)


def ordered(needs: Mapping[Node, Iterable[Node]]) -> tuple[list[Node], list[list[Node]]]:
    """The nodes, each after what it needs, and the cycles that had to be cut for that."""
    order: dict[Node, None] = {}
    cycles = []
    for start in needs:
        if start in order:
            continue
        # Iterative, since a chain of dependencies can exceed Python's recursion limit.
        trail = {start: iter(needs[start])}
        while trail:
            node = next(reversed(trail))
            for needed in trail[node]:
                if needed in trail:
                    path = list(trail)
                    cycles.append(path[path.index(needed) :])
                elif needed not in order and needed in needs:
                    trail[needed] = iter(needs[needed])
                    break
            else:
                del trail[node]
                order[node] = None
    return list(order), cycles


def acyclic(needs: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    """The graph in dependency order, without edges that close a cycle or lead to a missing node."""
    position = {node: index for index, node in enumerate(ordered(needs)[0])}
    return {
        node: [needed for needed in dict.fromkeys(needs[node]) if position.get(needed, index) < index]
        for node, index in position.items()
    }


def acyclic_with(firm: Mapping[Node, Iterable[Node]], soft: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    """Merge two dependency graphs. Where that makes a cycle, drop an edge of `soft` rather than one of `firm`."""
    is_soft = {node: dict.fromkeys(firm[node], False) for node in firm}
    for node, edges in is_soft.items():
        edges.update({needed: True for needed in soft[node] if needed not in edges})
    may_cut = any(soft.values())
    while may_cut:
        may_cut = False
        for cycle in ordered(is_soft)[1]:
            pairs = list(zip(cycle, [*cycle[1:], cycle[0]], strict=True))
            cuttable = [(node, needed) for node, needed in pairs if is_soft[node].get(needed)]
            if cuttable and all(needed in is_soft[node] for node, needed in pairs):
                node, needed = cuttable[-1]
                del is_soft[node][needed]
                may_cut = True
    return acyclic(is_soft)


def reversed_graph(needs: Mapping[Node, Iterable[Node]]) -> dict[Node, list[Node]]:
    users: dict[Node, list[Node]] = {node: [] for node in needs}
    for node, needed in needs.items():
        for each in needed:
            if each in users:
                users[each].append(node)
    return users


def reachable(needs: Mapping[Node, Iterable[Node]], start: Node) -> set[Node]:
    """The node and all that it needs, however indirectly."""
    seen, pending = {start}, [start]
    while pending:
        fresh = [node for node in needs.get(pending.pop(), ()) if node not in seen]
        seen.update(fresh)
        pending += fresh
    return seen
