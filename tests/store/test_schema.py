import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from contextlib import closing

import pytest
from msgspec import structs
from sqlalchemy import NullPool, create_engine, inspect

from calor.store.migrating import migrate
from calor.store.sqlite import Sqlite
from calor.store.store import Store
from tests.internals import StoreError, tables
from tests.store.databases import WITHOUT_CLOUDS, WITHOUT_KINDS, event, new_stack, record

VERSION = "SELECT version_num FROM alembic_version"


def inspected(database):
    return inspect(create_engine(database.alembic_url, creator=database.connect, poolclass=NullPool))


def test_the_migrations_make_the_columns_that_the_code_declares(store):
    found = inspected(store.database)
    made = {
        name: {each["name"]: each["nullable"] for each in found.get_columns(name)} for name in found.get_table_names()
    }

    assert made.pop("alembic_version")
    assert made == {
        table.name: {name: "NOT NULL" not in each for name, each in table.columns.items()} for table in tables.ALL
    }
    with store.transaction() as connection:
        assert connection.scalar(VERSION) == tables.SCHEMA_REVISION


def test_a_new_database_has_the_schema_that_the_migrations_would_give_it(tmp_path):
    def described(database):
        found = inspected(database)
        with database.transaction() as connection:
            indexes = connection.scalars("SELECT sql FROM sqlite_master WHERE type = 'index' AND sql NOT NULL")
            counted = connection.scalars("SELECT name FROM sqlite_master WHERE sql LIKE '%AUTOINCREMENT%'")
            unique = """
                SELECT owner.name, part.name FROM sqlite_master AS owner, pragma_index_list(owner.name) AS each,
                pragma_index_info(each.name) AS part WHERE each."unique" """
            whole = sorted(indexes), sorted(counted), sorted(connection.execute(unique)), connection.scalar(VERSION)
        return whole, {
            name: (
                {each["name"]: each | {"type": str(each["type"])} for each in found.get_columns(name)},
                found.get_foreign_keys(name),
            )
            for name in found.get_table_names()
        }

    with closing(Store.in_folder(tmp_path / "new")) as new, closing(Sqlite(tmp_path / "migrated.db")) as migrated:
        migrate(migrated, new.sealer)

        assert described(new.database) == described(migrated)


def test_a_converted_column_has_the_same_type_in_every_table():
    for name in tables.columns_of_type("JSON") | tables.columns_of_type("BOOLEAN"):
        assert len({table.columns[name].split()[0] for table in tables.ALL if name in table.columns}) == 1


def test_a_newer_schema_is_refused_and_left_as_it_is(store, opener):
    root = new_stack(store)
    with store.transaction(writes=True) as connection:
        connection.execute("UPDATE alembic_version SET version_num = 'future'")
        connection.execute("DROP TABLE software")
    with pytest.raises(StoreError, match="newer calor"):
        opener()
    with store.transaction() as connection:
        assert connection.scalar(VERSION) == "future"
    assert not inspected(store.database).has_table("software")
    assert store.roots() == [root]


def test_stacks_that_have_only_a_label_get_a_cloud_for_each_label(store, opener):
    labels = {"a": "work", "b": "work", "c": "home", "d": "sandbox", "served": ""}
    for name in labels:
        new_stack(store, name)
    with store.transaction(writes=True) as connection:
        for statement in WITHOUT_CLOUDS:
            connection.execute(statement)
        for name, label in labels.items():
            connection.execute("UPDATE stacks SET cloud = :label WHERE name = :name", {"label": label, "name": name})

    with closing(opener()) as upgraded:
        ids = {each.name: each.cloud_id for each in upgraded.roots()}
        assert [upgraded.get(upgraded.clouds, ids[name]).label for name in "abc"] == ["work", "work", "home"]
    assert (ids["a"], ids["d"], ids["served"]) == (ids["b"], "", "")


def test_reasons_that_were_stored_as_text_get_their_kinds_and_details(store, opener):
    root = new_stack(store)
    failure = {"message": "Full", "http_status": 409, "request_id": "req-1", "action": "CREATE", "within": ["b"]}
    expected = {
        ("COMPLETE", "state changed"): ("transition", None),
        ("COMPLETE", "Moved from a/b"): ("moved", {"moved_from": "a/b"}),
        ("COMPLETE", "Hook pre-create is cleared"): ("hook-cleared", {"hook": "pre-create"}),
        ("IN_PROGRESS", "Waiting for a\0b"): ("waiting", {"waits_for": "a\0b"}),
        ("COMPLETE", "Signal: it arrived"): ("note", None),
        ("FAILED", "CREATE aborted"): ("aborted", None),
        ("FAILED", failed := "resources.a.resources.b: Full (HTTP 409, req-1)"): ("failed", {"failure": failure}),
    }
    for status, reason in expected:
        store.add_event(structs.replace(event(root, reason), status=status, is_of_stack=False))
    store.put(store.records, structs.replace(record(root, "a"), action="CREATE", status="FAILED", reason=failed))
    with store.transaction(writes=True) as connection:
        for statement in (*WITHOUT_KINDS, "UPDATE stacks SET status = 'FAILED', reason = 'Create timed out'"):
            connection.execute(statement)

    with closing(opener()) as upgraded:
        events, state = upgraded.events_of(root.id)[1:], upgraded.load(root.id)

    assert {(each.status, each.reason): (each.kind, each.details) for each in events} == expected
    assert [each.reason_details for each in state.records.values()] == [{"failure": failure}]
    assert state.root.reason_kind == "timed-out"


@pytest.mark.parametrize(
    "reason", [f"Bad (t.yaml:{'9' * 5000}:1, in a)", "Bad (a" + ", in a" * 200_000], ids=["long number", "long text"]
)
def test_the_migration_takes_any_reason_that_a_user_gave_for_a_health_mark(store, opener, reason):
    root = new_stack(store)
    store.add_event(structs.replace(event(root, reason), action="CHECK", status="FAILED"))
    with store.transaction(writes=True) as connection:
        for statement in WITHOUT_KINDS:
            connection.execute(statement)

    with closing(opener()) as upgraded:
        assert upgraded.events_of(root.id)[-1].status_reason.failure["message"] == reason


def start(opener, barrier, name):
    import alembic.command  # noqa: F401  So that the migrations themselves coincide.

    barrier.wait()
    store = opener()
    new_stack(store, name)
    store.close()


@pytest.mark.slow
def test_processes_that_start_at_once_share_one_migration(opener):
    context = multiprocessing.get_context("spawn")
    with context.Manager() as manager, ProcessPoolExecutor(3, context) as pool:
        barrier = manager.Barrier(3)
        for started in [pool.submit(start, opener, barrier, name) for name in "abc"]:
            started.result()
    store = opener()
    assert sorted(each.name for each in store.roots()) == ["a", "b", "c"]
    store.close()
