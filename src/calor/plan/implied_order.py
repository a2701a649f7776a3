"""Dependencies that templates do not state, such as that of a port on its network's subnets."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from calor.model import Address, Record
from calor.plan.changes import Change
from calor.plan.claims import key_text
from calor.plan.context import PlanContext
from calor.plan.desired import Desired
from calor.plan.facts import Named
from calor.plan.graph import reachable
from calor.template.values import Json, Value, reveal, sources_of
from calor.types.contract import ResourceType


def name_given(desired: Desired | None) -> Named | None:
    """The name by which others can find a resource's object."""
    if desired and desired.type.lookup and isinstance(name := reveal(desired.props.get("name")), str):
        return Named(desired.type.lookup.kind, name)
    return None


def names_outside(holder: Record, context: PlanContext) -> dict[Named, Value]:
    """The `context.named` to start from when only one nested stack is planned: the objects that exist around it."""
    inside, named = {each.id for each in context.state.beneath(holder)}, {}
    for record in context.state.records.values():
        found, name = context.catalog.get(record.implementation), reveal(record.spec.properties.get("name"))
        is_there = record.is_current and record.origin.is_made and record.id not in inside
        if is_there and found and found.lookup and isinstance(name, str):
            named[Named(found.lookup.kind, name)] = record.observed.reference
    return named


def implications(
    changes: Iterable[Change], context: PlanContext, guessed: Iterable[Desired] = ()
) -> dict[Address, Json]:
    """The default property values that resources set for other, new resources. Those already in the facts are omitted.

    For example, a software deployment sets the `user_data_format` of its server. `guessed` has the samples of the
    nested stacks that are planned later, when it would be too late.
    """
    found: dict[Address, Json] = defaultdict(dict)
    for desired in (*(each.desired for each in changes if each.desired), *guessed):
        if type(desired.type).implies is not ResourceType.implies:
            for target, name, value in desired.type.implies(reveal(desired.props)):
                # If an expression chooses among several new objects, any of them may be the one.
                for source in sources_of(target) & context.origins.keys():
                    found[context.origins[source]][name] = value
    return {address: values for address, values in found.items() if context.facts.implied.get(address) != values}


def new_local_names(changes: Collection[Change], context: PlanContext) -> frozenset[Named]:
    """The names by which one resource refers to an object of the same stack, as in a port's `network: my-net`.

    Names that are already in `context.facts` are omitted.
    """
    if not context.named:
        return frozenset()
    given = {name for change in changes if (name := name_given(change.desired))}
    asked = {name for name in given if name in context.facts.answers or name in context.questions}
    used = {Named(*key.split(" ", 1)) for change in changes if change.desired for key in change.desired.names}
    return frozenset(asked | (used & context.named.keys())) - context.facts.local_names


def add_implied_needs(changes: dict[Address, Change], fresh: Collection[Change]) -> None:
    """Add the dependencies that templates do not state to `fresh`, the changes that have just been planned.

    If two such resources are in different nested stacks, the dependency is added between those stacks instead.
    """
    offers: dict[object, list[Address]] = defaultdict(list)
    awaits: dict[object, list[Address]] = defaultdict(list)
    for change in fresh:
        desired = change.desired
        if desired is None or desired.type.service is None or desired.external_id:
            continue
        props = reveal(desired.props)
        for offered in [*map(key_text, desired.type.offers(props)), *filter(None, [name_given(desired)])]:
            offers[offered].append(change.address)
        for awaited in [*map(key_text, desired.type.awaits(props)), *desired.local_names]:
            awaits[awaited].append(change.address)
    # If a nested stack cannot be planned yet, we cannot tell what its resources will need. So it waits for every
    # resource that others might implicitly need, such as a subnet.
    deferred = [change.address for change in fresh if change.waits_for]

    later: dict[Address, dict[Address, None]] = defaultdict(dict)
    for key, firsts in offers.items():
        for first in firsts:
            for then in awaits.get(key, []) + ([] if isinstance(key, Named) else deferred):
                fork = next((depth for depth, (a, b) in enumerate(zip(first, then, strict=False)) if a != b), None)
                if fork is not None:
                    later[first[: fork + 1]][then[: fork + 1]] = None
    if not later:
        return
    graph = {change.address: [(*change.address[:-1], name) for name in change.needs] for change in fresh}
    for first, waiting in later.items():
        before_first = reachable(graph, first)
        for then in waiting:
            if then not in before_first and first not in graph[then]:
                graph[then].append(first)
                changes[then].needs.append(first[-1])
