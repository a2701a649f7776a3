"""When each step of an operation ran, and which of them decided how long it took."""

from __future__ import annotations

import itertools
from collections.abc import Mapping, Sequence
from functools import partial

from calor.changes.errors import NoSuchThing
from calor.engine.installation import Installation
from calor.model import IN_PROGRESS, Address, Stack, format_address, timestamp
from calor.plan.graph import reversed_graph
from calor.service.checking import check_offline
from calor.service.reports.critical_path import Order, critical_path
from calor.service.reports.gaps import gaps
from calor.service.reports.steps import Step, steps_of
from calor.service.reports.subject import Subject
from calor.store.attempts import INTERRUPTED, Attempt, Opening, attempt, events_of, openings
from calor.store.queries import family
from calor.store.unsettled import stored_waits
from calor.template.bundle import Bundle, Program
from calor.template.values import Json

_OPERATIONS_LISTED = 100
Needs = Mapping[Address, Sequence[Address]]


async def report(subject: Subject) -> Json:
    work = partial(_timeline, subject.installation, subject.root, subject.query.get("operation"))
    return await subject.installation.runtime.planning(subject.root.project_id, work)


def _timeline(installation: Installation, root: Stack, wanted: str | None) -> Json:
    store = installation.store
    newest = openings(store, root.id, limit=_OPERATIONS_LISTED)
    chosen = openings(store, root.id, id=wanted) if wanted else newest
    if not chosen:
        raise NoSuchThing(f"Stack {root.name} has no operation {(wanted or '')[:100]}".rstrip() + ".")
    found = attempt(store, opening := chosen[0])
    waits = stored_waits(store, root.id) if found.ended is None else []
    events = events_of(store, found)
    steps, until = steps_of(events), installation.runtime.now() if found.ended is None else found.ended
    path = critical_path(steps, _order(installation, root, opening), until)
    critical = set(path)
    return {
        "operation": {
            **_heading(opening),
            "status": found.state,
            "ended": timestamp(found.ended),
            "elapsed_s": _since(opening, until),
        },
        "operations": [_heading(each) for each in reversed(newest)],
        "steps": [{**_step(step, found), "critical": step in critical} for step in steps],
        "critical_path": [format_address(address) for address, _ in itertools.groupby(step.address for step in path)],
        "gaps": [
            {"start_s": start_s, "end_s": end_s, "cause": gap.cause}
            for gap in gaps(path, steps, events, waits, until)
            if (start_s := _since(opening, gap.start)) < (end_s := _since(opening, gap.end))
        ],
    }


def _heading(opening: Opening) -> Json:
    return {"id": opening.id, "action": opening.action, "began": timestamp(opening.began)}


def _since(opening: Opening, time: float) -> float:
    return round(max(time - opening.began, 0), 3)


def _step(step: Step, found: Attempt) -> Json:
    is_cut_short = step.status == IN_PROGRESS and found.ended is not None
    ended = max(found.ended or 0, step.began) if is_cut_short else step.ended
    return {
        "address": format_address(step.address),
        "type": step.type,
        "action": step.action,
        "status": f"{step.action}_{INTERRUPTED if is_cut_short else step.status}",
        "reason_kind": "aborted" if is_cut_short else step.reason.kind,
        "nested": step.is_nested,
        "start_s": _since(found.opening, step.began),
        "end_s": None if ended is None else _since(found.opening, ended),
    }


def _order(installation: Installation, root: Stack, opening: Opening) -> Order:
    """Return a function that gives the dependency graph for a step.

    Each graph is built on first use, because for an old revision that means planning it again.
    """
    known: dict[str, Needs] = {}

    def revision_before(sequence: int) -> str | None:
        earlier = openings(installation.store, root.id, before=sequence, has_revision=True, limit=1)
        return earlier[0].revision_id if earlier else None

    def order(step: Step) -> Needs:
        kind = "DELETE" if step.deletes else step.action if step.action == "SUSPEND" else ""
        if kind not in known:
            # Deletions and suspensions act on objects that an earlier revision created, so use that revision's graph.
            own = None if kind else opening.revision_id
            needs = _needs(installation, root, own or revision_before(opening.sequence))
            known[kind] = reversed_graph(needs) if kind else needs
        return {} if step.action in ("CHECK", "SNAPSHOT") else known[kind]

    return order


def _needs(installation: Installation, root: Stack, revision_id: str | None) -> Needs:
    store = installation.store
    if revision_id == root.revision_id and root.declared:
        stacks = family(store, root, installation.limits.nesting_depth, whole=True).values()
        named = {(*stack.path, name): each["needs"] for stack in stacks for name, each in stack.declared.items()}
    elif revision := store.get(store.revisions, revision_id):
        plan = check_offline(Program(Bundle.from_json(revision.bundle), installation.limits), installation.catalog)
        named = {address: change.needs for address, change in plan.changes.items()}
    else:
        named = {}
    return {address: [(*address[:-1], name) for name in names] for address, names in named.items()}
