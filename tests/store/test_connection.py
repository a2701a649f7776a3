"""What every database must do alike."""

import subprocess
import sys

import pytest

from calor.store.queries import Page, StackFilter, count_stacks, current_records, list_stacks
from tests.internals import Batch, Store, StoreError, tables
from tests.store.databases import new_stack, noted_statements, record

AWKWARD = ["it's", 'a "b"', ":root", "IN :ids", "100%s", "?", "$1", "a\\b", "{a,b}", "NULL", "a\0b", "é", ""]


def test_users_text_is_found_as_it_is_and_never_enters_a_statement(store, monkeypatch):
    statements = noted_statements(monkeypatch)
    for name in AWKWARD:
        new_stack(store, f"named {name}", user_name=name)

    for name in AWKWARD:
        found = list_stacks(store, StackFilter("p", {"user_name": [name, "another"]}), Page())
        assert [each.name for each in found] == [f"named {name}"]
        assert store.roots(name=f"named {name}") == found
    assert not [each for each in statements if "named" in each or "another" in each]


def test_a_name_that_is_no_column_is_refused(store):
    with pytest.raises(KeyError):
        list_stacks(store, StackFilter("p"), Page(order=["name; --"]))
    with pytest.raises(KeyError):
        store.roots(**{"1 = 1 OR name": "s"})


@pytest.mark.parametrize("others", [0, 300_000])
def test_a_list_of_values_may_have_any_length(store, others):
    root = new_stack(store)
    store.write(root.id, 0, Batch(saved={tables.records: [store.records.row(record(root, "it"))]}))
    ids = [str(number) for number in range(others)]

    assert [len(current_records(store, each)) for each in (ids, [*ids, root.id])] == [0, 1]


def test_stacks_are_filtered_and_paged_by_every_kind_of_column(store):
    made = [
        new_stack(store, "a", tags=["x", "y"], rollback=True, timeout_mins=5, updated_at=3),
        new_stack(store, "b", tags=["x"]),
        new_stack(store, "c", updated_at=2),
    ]

    def names(page=None, **wanted):
        return "".join(
            each.name for each in list_stacks(store, StackFilter("p", **wanted), page or Page(order=["name"]))
        )

    assert list_stacks(store, StackFilter(None), Page(order=["name"]), whole=True) == made
    assert [names(among={"rollback": [True]}), names(among={"timeout_mins": [5, 6]})] == ["a", "a"]
    assert [names(all_tags=["x", "y"]), names(any_tag=["x", "y"]), names(no_tag=["x"])] == ["a", "ab", "c"]
    assert count_stacks(store, StackFilter("p", not_all_tags=["x", "y"])) == 2
    assert names(Page(marker=made[1].id, order=["updated_at"])) == "ca"
    assert names(Page(1, made[2].id, ["name"], descending=True)) == "b"


def test_a_full_disk_is_reported_and_the_write_leaves_nothing(tmp_path):
    store = Store.in_folder(tmp_path)
    root = new_stack(store)
    rows = [store.records.row(record(root, str(number))) for number in range(500)]
    with store.transaction() as connection:
        connection.execute("PRAGMA max_page_count = 1")

    with pytest.raises(StoreError, match="could not be written: database or disk is full"):
        store.write(root.id, 0, Batch(saved={tables.records: rows}))

    assert store.load(root.id).records == {}
    store.close()


@pytest.mark.slow
def test_commands_on_a_new_or_a_current_state_import_neither_sqlalchemy_nor_alembic(tmp_path, monkeypatch):
    monkeypatch.setenv("CALOR_HOME", str(tmp_path))
    (tmp_path / "t.yaml").write_text("heat_template_version: 2021-04-16")
    program = "import sys, calor.cli; assert calor.cli.main(sys.argv[1:]) == 0; print(*sys.modules)"
    for line in ("up s -t t.yaml", "down s --yes"):
        loaded = subprocess.check_output([sys.executable, "-c", program, *line.split(), "--sandbox"], cwd=tmp_path)

        assert b"calor.store.store" in loaded.split()
        assert not {b"sqlalchemy", b"alembic"} & set(loaded.split())
