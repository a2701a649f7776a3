"""Rotating the key in the steps that a cluster takes, where each node has its own key file."""

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calor.model import Delegation, Intent, KnownCloud, Revision, Snapshot, Software
from calor.store.hidden import add_hidden
from calor.store.sealing import Sealer, read_keys, write_keys
from calor.store.upkeep import reseal
from calor.template.hidden import HiddenValues
from tests.internals import Batch, Store, StoreError, tables
from tests.server.serving import until
from tests.store.databases import message, new_key, new_stack, record


def contents(store, key):
    """Every row, opened with that key alone."""
    sealer = Sealer([key])
    with store.transaction() as connection:
        return {
            (table.name, id): sealer.decrypt(body)
            for table in tables.SEALED
            for id, body in connection.execute(f"SELECT id, body FROM {table}")
        }


def records_of(store, root, count):
    return Batch(saved={tables.records: [store.records.row(record(root, f"r{each}")) for each in range(count)]})


def fill(store):
    """A row in every table, and more records than are resealed at once."""
    root = new_stack(store)
    store.write(root.id, 0, records_of(store, root, 230))
    owned, of_project = {"id": "it", "root_id": root.id}, {"project_id": "p"}
    store.put(store.messages, message(root, "it"))
    store.put(store.revisions, Revision(**owned, created_at=1, bundle={"password": "sesame" * 1000}))
    store.put(store.snapshots, Snapshot(**owned, name=None, created_at=1))
    store.put(store.intents, Intent(**owned, **of_project, region="", record_id=None, sent_at=1, key="k", search={}))
    store.put(store.software, Software(id="it", **of_project, kind="config", created_at=1))
    store.put(store.delegations, Delegation(id=root.id, details={"trust": "sesame"}))
    store.put(store.clouds, KnownCloud(id="it", label="work"))
    store.digests.of_server("sesame")
    with store.transaction(writes=True) as connection:
        add_hidden(connection, store.sealer, root.id, HiddenValues({"password": frozenset(["sesame"])}))
    return root


def put_new_key_first(key_file):
    write_keys(key_file, [new := os.urandom(32), *read_keys(key_file)])
    return new


def test_resealing_keeps_every_value_and_leaves_none_for_the_old_key(store, opener, tmp_path):
    root, key_file = fill(store), tmp_path / "state.key"
    before = contents(store, *read_keys(key_file))
    assert {name for name, _ in before} == {table.name for table in tables.SEALED}

    new = put_new_key_first(key_file)
    with closing(opener()) as admin:
        assert (reseal(admin), reseal(admin)) == (len(before), 0)
    write_keys(key_file, [new])

    assert contents(store, new) == before
    with closing(opener()) as restarted:
        assert restarted.load(root.id).records == store.load(root.id).records


def test_nodes_read_each_others_rows_at_every_step_of_a_rotation(postgres_url, tmp_path):
    old, new, files = os.urandom(32), os.urandom(32), [tmp_path / "one.key", tmp_path / "two.key"]
    for file in files:
        write_keys(file, [old])
    with (
        closing(Store.in_postgres(postgres_url, files[0])) as one,
        closing(Store.in_postgres(postgres_url, files[1])) as two,
    ):
        root = fill(one)

        def give_each_node(keys):
            for file in files:
                write_keys(file, keys)
                for writer, reader in ((one, two), (two, one)):
                    writer.write(root.id, 0, records_of(writer, root, 1))
                    assert reader.load(root.id).records == writer.load(root.id).records

        give_each_node([old, new])
        made_ready_earlier = records_of(two, root, 1)
        give_each_node([new, old])
        assert reseal(one) > 0
        two.write(root.id, 0, made_ready_earlier)
        assert reseal(one) == 0
        give_each_node([new])
        assert contents(one, new)

    write_keys(files[0], [old])
    with pytest.raises(StoreError, match="not in the key file"):
        Store.in_postgres(postgres_url, files[0])


def test_resealing_waits_for_a_write_in_flight_and_neither_blocks_nor_undoes_it(postgres_url, tmp_path):
    key_file = new_key(tmp_path / "key")
    with closing(Store.in_postgres(postgres_url, key_file)) as store, ThreadPoolExecutor() as pool:
        root = new_stack(store)
        store.write(root.id, 0, records_of(store, root, 3))
        first, _, last = sorted(store.load(root.id).records)
        changed = store.sealer.seal({"data": {"changed": True}})  # under the old key

        def is_waiting():
            with store.transaction() as connection:
                waiting = "datname = current_database() AND wait_event_type = 'Lock'"
                return connection.scalar(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting}")

        # An owner writes its rows in any order.
        with store.transaction(writes=True) as owner:
            owner.update(tables.records, {"body": changed}, "id = :id", {"id": last})
            new = put_new_key_first(key_file)
            resealing = pool.submit(reseal, store)
            until(lambda: is_waiting() or resealing.done())
            owner.update(tables.records, {"reason": "changed"}, "id = :id", {"id": first})

        resealing.result()
        assert contents(store, new)["records", last] == store.sealer.decrypt(changed)
