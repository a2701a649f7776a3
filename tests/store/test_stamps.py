"""Stamps and setbacks, as another process reads them."""

import contextlib
import dataclasses

from msgspec import structs

from calor.store.outcomes import setbacks
from calor.store.purging import purge
from calor.store.stamps import Topic, read_stamps
from tests.internals import Batch, tables
from tests.store.databases import event, new_stack, record, request

LIST, STACK, OTHER, ELSEWHERE = Topic("p"), Topic("p", "s"), Topic("p", "other"), Topic("q", "s")


def test_each_commit_changes_only_the_stamps_of_what_it_touches(store, opener):
    with contextlib.closing(opener()) as watcher:
        stamps = read_stamps(watcher, [LIST, STACK, OTHER, ELSEWHERE])

        def changed():
            before = dict(stamps)
            stamps.update(read_stamps(watcher, list(stamps)))
            return {topic for topic in stamps if stamps[topic] != before[topic]}

        root = new_stack(store)
        assert changed() == {LIST, STACK}
        epoch, row = store.take_over(root.id).epoch, store.records.row(record(root, "a"))
        for batch, topics in (
            (Batch(saved={tables.records: [row]}), {STACK}),
            (Batch(saved={tables.records: [row]}), {STACK}),
            (Batch(), set()),
            (Batch(events=[store.events.row(event(root))]), {STACK}),
            (Batch(removed={tables.records: [row["id"]]}), {STACK}),
            (Batch(root=store.stacks.row(dataclasses.replace(root, status="COMPLETE"))), {LIST, STACK}),
            (Batch(root=store.stacks.row(dataclasses.replace(root, deleted_at=1))), {LIST, STACK}),
        ):
            store.write(root.id, epoch, dataclasses.replace(batch, operation_id=root.operation_id))
            assert changed() == topics

    assert purge(store, 2) == 1
    with store.transaction() as connection:
        assert not connection.execute(tables.KEY, {"id": tables.commit_mark_id(root.id)})


def test_a_rollbacks_setback_is_the_event_before_it(store):
    root, _ = new_stack(store), new_stack(store, "sound")
    details = {"failure": {"message": "why"}}
    store.add_event(structs.replace(event(root), status="FAILED", kind="failed", details=details, is_of_stack=True))
    request(store, root, "ROLLBACK")

    (found,) = setbacks(store, project_id="p").values()

    assert (found.action, found.reason.failure, found.rollback) == ("CREATE", {"message": "why"}, "IN_PROGRESS")
    assert setbacks(store, id=root.id) == {root.id: found} and not setbacks(store, project_id="q")
