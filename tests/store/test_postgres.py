import subprocess
import sys
from contextlib import closing

import pytest

from calor.store.copying import copy_state
from tests.internals import Batch, Store, StoreError, tables
from tests.store.databases import event, message, new_key, new_stack, record
from tests.world import hot, resource


@pytest.fixture
def shared(postgres_url, tmp_path):
    with closing(Store.in_postgres(postgres_url, new_key(tmp_path / "key"))) as store:
        yield store


@pytest.mark.slow
def test_one_machine_imports_neither_psycopg_nor_temporal(tmp_path):
    program = (
        "import sys, pathlib, calor.cli.commands.serve, calor.cli.commands.admin, calor.store.store as s;"
        "s.Store.in_folder(pathlib.Path(sys.argv[1]));"
        "print(sorted({'psycopg', 'temporalio'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", program, tmp_path], text=True) == "[]\n"


def test_a_node_frozen_inside_a_transaction_loses_its_lock_and_its_write(shared):
    root = new_stack(shared)
    with pytest.raises(StoreError), shared.transaction(writes=True) as frozen:
        frozen.change("UPDATE stacks SET reason = 'stale'")
        frozen.insert(tables.events, [shared.events.row(event(root))])
        owner = shared.take_over(root.id)
    assert (owner.epoch, shared.load(root.id).root.reason, len(shared.events_of(root.id))) == (1, "", 1)


def test_no_write_uses_a_pipeline_in_which_a_frozen_node_would_keep_its_lock(shared, monkeypatch):
    root = new_stack(shared)
    saved = {tables.records: [shared.records.row(record(root, name)) for name in "abc"]}
    batch = Batch(saved=saved, events=[shared.events.row(event(root)) for _ in range(3)])
    monkeypatch.delattr("psycopg.Cursor.executemany")
    shared.write(root.id, shared.take_over(root.id).epoch, batch)
    assert (len(shared.load(root.id).records), len(shared.events_of(root.id))) == (3, 4)


def test_a_connection_that_the_database_has_ended_is_replaced(shared):
    root = new_stack(shared)
    with shared.transaction() as connection:
        shared.roots()  # leaves a second connection in the pool
        others = "datname = current_database() AND pid <> pg_backend_pid()"
        assert connection.scalar(f"SELECT pg_terminate_backend(pid, 9000) FROM pg_stat_activity WHERE {others}")
    assert [shared.roots() for _ in range(3)] == [[root]] * 3


def test_a_node_with_another_key_is_refused_at_its_start(shared, postgres_url, tmp_path):
    new_stack(shared)
    with pytest.raises(StoreError, match="not in the key file"):
        Store.in_postgres(postgres_url, new_key(tmp_path / "other"))


@pytest.mark.parametrize("spoil", [lambda url: url + "?nonsense=1", lambda url: url + "x", lambda url: url + "%zz"])
def test_a_bad_url_is_refused_without_its_password(postgres_url, tmp_path, spoil):
    with pytest.raises(StoreError) as refusal:
        Store.in_postgres(spoil(postgres_url), new_key(tmp_path / "key"))
    assert postgres_url.split("/")[2] not in str(refusal.value)


def test_a_copy_holds_everything_and_new_rows_follow_the_old(world, shared):
    source = world.installation.store
    stack = world.up(hot({"secret": resource("OS::Heat::RandomString")}, description="a\0b"), tags=["blue"])
    root = stack.stored()
    source.put(source.messages, message(root, "old"))
    assert copy_state(source, shared)["records"] == 1
    assert shared.load(root.id).records == source.load(root.id).records
    assert shared.roots() == source.roots()
    assert shared.where(shared.revisions) == source.where(source.revisions)
    shared.add_event(newest := event(root))
    shared.put(shared.messages, message(root, "new"))
    assert shared.events_of(root.id) == [*source.events_of(root.id), newest]
    assert [each.id for each in shared.take_over(root.id).messages] == ["old", "new"]


def test_a_copy_and_each_of_its_nodes_derive_the_same_digests(world, shared, postgres_url, tmp_path):
    before = world.installation.store.digests.of_name("root", "p", "sesame")

    copy_state(world.installation.store, shared)

    with closing(Store.in_postgres(postgres_url, tmp_path / "key")) as other:
        assert [each.digests.of_name("root", "p", "sesame") for each in (shared, other)] == [before] * 2


def test_nothing_is_copied_into_a_database_that_is_in_use(world, shared):
    world.up(hot())
    root = new_stack(shared)
    with pytest.raises(StoreError, match="already holds"):
        copy_state(world.installation.store, shared)
    assert shared.roots() == [root]
