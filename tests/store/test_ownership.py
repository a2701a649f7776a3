import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from msgspec import structs

from calor.model import COMPLETE
from calor.store.queries import Page, StackFilter, list_events, list_stacks, stack_by_name
from calor.store.store import NameTaken, Overtaken
from tests.internals import Batch, tables
from tests.store.databases import event, message, new_stack, record, request


def finishing(store, root, *records):
    done = replace(root, status=COMPLETE)
    operation = replace(store.get(store.operations, root.operation_id), is_done=True)
    saved = {tables.records: [store.records.row(each) for each in records]} if records else {}
    saved[tables.operations] = [store.operations.row(operation)]
    return Batch(store.stacks.row(done), root.operation_id, saved, events=[store.events.row(event(root, "done"))])


def at_once(work, count=6):
    """What each of several threads returned or raised."""
    barrier = threading.Barrier(count)

    def attempt():
        barrier.wait()
        return work()

    with ThreadPoolExecutor(count) as pool:
        return [each.exception() or each.result() for each in [pool.submit(attempt) for _ in range(count)]]


def test_an_owner_that_has_been_replaced_changes_nothing(store):
    root = new_stack(store)
    old, new = store.take_over(root.id), store.take_over(root.id)
    with pytest.raises(Overtaken):
        store.write(root.id, old.epoch, finishing(store, root, record(root, "old")))
    assert (store.load(root.id).records, len(store.events_of(root.id)), store.unfinished()) == ({}, 1, [root.id])
    assert store.write(root.id, new.epoch, finishing(store, root, record(root, "new")))
    assert [each.name for each in store.load(root.id).records.values()] == ["new"]
    assert store.unfinished() == []


def test_owners_that_take_over_at_once_get_an_epoch_each(store):
    root = new_stack(store)
    assert sorted(at_once(lambda: store.take_over(root.id).epoch)) == [1, 2, 3, 4, 5, 6]


def test_an_overtaken_operation_keeps_its_records_but_cannot_end_the_stack(store):
    root = new_stack(store)
    owner = store.take_over(root.id)
    request(store, replace(root), "DELETE")
    assert not store.write(root.id, owner.epoch, finishing(store, root, record(root, "made")))
    later = store.take_over(root.id)
    assert (later.state.root.state, later.operation.action) == ("DELETE_IN_PROGRESS", "DELETE")
    assert len(later.state.records) == 1
    assert store.get(store.operations, root.operation_id).is_done


def test_one_of_several_requests_against_the_same_operation_wins(store):
    root = new_stack(store)
    outcomes = at_once(lambda: request(store, replace(root), "UPDATE"))
    assert sum(isinstance(each, Overtaken) for each in outcomes) == 5
    assert len(store.where(store.operations, root_id=root.id)) == 2


def test_a_name_belongs_to_one_live_stack_of_a_project(store):
    outcomes = at_once(lambda: new_stack(store))
    assert sum(isinstance(each, NameTaken) for each in outcomes) == 5
    [root] = store.roots()
    new_stack(store, project_id="other")
    store.write(root.id, store.take_over(root.id).epoch, finishing(store, replace(root, deleted_at=2)))
    assert new_stack(store).id == stack_by_name(store, "p", "s").id


def test_changes_to_one_delegation_at_once_are_all_kept(store):
    at_once(lambda: store.amend_delegation("id", lambda details: {"count": details.get("count", 0) + 1}))
    assert store.get(store.delegations, "id").details == {"count": 6}


def test_messages_wait_in_order_until_the_commit_that_takes_them(store):
    root = new_stack(store)
    store.write(root.id, store.take_over(root.id).epoch, finishing(store, root))
    for id in "cab":
        store.put(store.messages, message(root, id))
    old, owner = store.take_over(root.id), store.take_over(root.id)
    assert [each.details["id"] for each in owner.messages] == ["c", "a", "b"]
    with pytest.raises(Overtaken):
        store.write(root.id, old.epoch, Batch(removed={tables.messages: ["c"]}))
    store.write(root.id, owner.epoch, Batch(removed={tables.messages: ["a", "b"]}))
    assert ([each.id for each in store.where(store.messages)], store.unfinished()) == (["c"], [root.id])


def test_the_statements_of_a_read_see_one_moment(store):
    new_stack(store, "first")
    count = "SELECT count(*) FROM stacks"
    with store.transaction() as connection:
        assert connection.scalar(count) == 1
        new_stack(store, "second")
        assert connection.scalar(count) == 1


def test_paging_skips_no_event_that_is_committed_late(store):
    root = new_stack(store)
    with ThreadPoolExecutor() as pool:
        with store.transaction(writes=True) as connection:  # as an owner's write does
            connection.change("UPDATE stacks SET epoch = 1")
            connection.insert(tables.events, [store.events.row(event(root, "slow"))])
            quick = pool.submit(store.add_event, event(root, "quick"))
            with pytest.raises(TimeoutError):
                quick.result(0.3)
            seen = list_events(store, root, [root.id], {}, Page())
        quick.result()
    seen += list_events(store, root, [root.id], {}, Page(marker=seen[-1].id))
    assert [each.reason for each in seen] == ["CREATE", "slow", "quick"]


@pytest.mark.slow
def test_a_large_batch_keeps_the_order_of_its_events_and_updates_its_records(store):
    root = new_stack(store)
    epoch, records = store.take_over(root.id).epoch, [record(root, str(number)) for number in range(2500)]
    store.write(root.id, epoch, finishing(store, root, *records))
    batch = finishing(store, root, *(structs.replace(each, reason=each.name) for each in records))
    batch.events = [store.events.row(event(root, each.name)) for each in records]
    store.write(root.id, epoch, batch)
    assert [each.reason for each in store.events_of(root.id)[2:]] == [each.name for each in records]
    assert all(each.reason == each.name for each in store.load(root.id).records.values())


@pytest.mark.parametrize("text", ["a\0b", "a\uffff0000b", "\\u0000 '%s' é"])
def test_any_text_is_kept_as_it_is_and_can_be_searched_for(store, text):
    first, second = (new_stack(store, name, description=text, tags=[name, "t"]) for name in (text, text + "z"))
    assert store.get(store.stacks, first.id) == first
    assert stack_by_name(store, "p", text).id == first.id
    assert len(list_stacks(store, StackFilter("p", any_tag=["t", text]), Page())) == 2
    after = list_stacks(store, StackFilter("p"), Page(marker=first.id, order=["name", "updated_at"]))
    assert [each.id for each in after] == [second.id]
