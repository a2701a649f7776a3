"""What a read costs, counted in SQLite's steps, does not grow with what else is stored."""

import pytest

from calor.engine.metadata import deployments_metadata
from calor.model import Event, Record, Stack
from calor.service.queries import find_record, list_resources
from calor.store import queries
from calor.store.outcomes import setbacks
from calor.store.stamps import Topic, read_stamps
from tests.internals import Store


def stack(number):
    return Stack(id=f"s{number}", root_id=f"s{number}", name=f"n{number}", project_id="p", created_at=number)


def rows(store, number):
    """A stack with a resource and an event, and one more resource and event for the first stack."""
    state = {"type": "t", "action": "CREATE", "status": "COMPLETE", "reason": "", "physical_id": f"o{number}"}
    yield store.stacks, stack(number)
    for owner in {f"s{number}", "s0"}:
        ids = {"id": f"{owner}-{number}", "root_id": owner, "stack_id": owner, "name": f"r{number}"}
        yield store.records, Record(**ids, **state, implementation="t", created_at=0, updated_at=0)
        yield store.events, Event(**ids, **state, address="", time=0)


@pytest.fixture(scope="module")
def stores(tmp_path_factory):
    found = [Store.in_folder(tmp_path_factory.mktemp("state")) for _ in range(2)]
    for store, size in zip(found, (20, 1000), strict=True):
        with store.transaction(writes=True) as connection:
            for mapper, item in (row for number in range(size) for row in rows(store, number)):
                connection.insert(mapper.table, [mapper.row(item)])
    yield found
    for store in found:
        store.close()


def steps(store, read):
    counted = []
    with store.transaction() as connection:  # One thread always gets the same connection.
        connection.raw.set_progress_handler(lambda: counted.append(1), 1)
    counted.clear()
    read(store)
    connection.raw.set_progress_handler(None, 1)
    return len(counted)


LATEST = queries.Page(limit=5, descending=True)
READS = {
    "a stack by id": lambda store: queries.stack_by_id(store, "p", "s7"),
    "a stack by name": lambda store: queries.stack_by_name(store, "p", "n7"),
    "a page of stacks": lambda store: queries.list_stacks(store, queries.StackFilter("p", no_tag=["hidden"]), LATEST),
    "a later page": lambda store: queries.list_stacks(store, queries.StackFilter("p"), queries.Page(5, "s7")),
    "a small stack's resources": lambda store: list_resources(store, stack(7), 2),
    "one resource of a large stack": lambda store: find_record(store, stack(0), "r7"),
    "a large stack's latest events": lambda store: queries.list_events(store, stack(0), ["s0"], {}, LATEST),
    "the events since the last poll": lambda store: queries.list_events(
        store, stack(0), ["s0"], {}, queries.Page(marker=queries.list_events(store, stack(0), ["s0"], {}, LATEST)[2].id)
    ),
    "a server's deployments": lambda store: deployments_metadata(store, "p", "server"),
    "some stacks' stamps": lambda store: read_stamps(store, [Topic("p", "n0"), Topic("p", "s7")]),
    "a stack's setback": lambda store: setbacks(store, id="s0"),
    "an object's record": lambda store: queries.project_records(store, "p", physical_id="o7"),
}


@pytest.mark.parametrize("read", READS)
def test_a_read_costs_the_same_among_many(stores, read):
    few, many = (steps(store, READS[read]) for store in stores)

    assert 0 < many <= few * 1.5
