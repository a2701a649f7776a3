"""Each file or other large value is stored once for a root stack, for as long as a row uses it."""

import hashlib
import json
import math
import multiprocessing
import os
import signal
from contextlib import closing
from random import Random

import pytest
from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from calor.model import Revision
from calor.store import documents, guests, parts
from calor.store.copying import copy_state
from calor.store.purging import purge
from calor.store.sealing import HEAD_BYTES, read_keys
from calor.template import effort
from calor.template.values import Secret
from tests.internals import Batch, Store, StoreError, tables
from tests.store.databases import WITHOUT_PARTS, new_key, new_stack, record
from tests.world import World, attr, hot, resource


def noise(size, seed=0):
    return Random(seed).randbytes(size // 2).hex()


FILE = noise(100_000)


def query(store, sql):
    with store.transaction() as connection:
        return connection.scalars(sql)


def stored_bytes(store):
    return sum(sum(query(store, f"SELECT length(body) FROM {table}")) for table in tables.SEALED)


def copies(store, text):
    bodies = (body for table in tables.SEALED for body in query(store, f"SELECT body FROM {table}"))
    return sum(store.sealer.decrypt(body).count(text.encode()) for body in bodies)


def holding(root, name, value):
    made = record(root, name)
    made.spec.properties = {"value": value}
    return made


def save(store, root, *records, removed=()):
    saved = {tables.records: [store.records.row(each) for each in records]}
    store.write(root.id, 0, Batch(saved=saved, removed={tables.records: [each.id for each in removed]}))


@pytest.fixture
def world(store, tmp_path):
    with closing(World(tmp_path, store=store)) as world:
        yield world


@pytest.mark.parametrize("form", [json.dumps, dict], ids=["texts", "maps"])
def test_updates_of_a_parameter_store_no_file_template_or_environment_again(world, store, form):
    resources = {"it": resource("OS::Heat::Value", value=[{"get_file": "big"}, {"get_param": "knob"}])}
    template = form(hot(resources, parameters={"knob": {"type": "number"}}, description="d") | {"outputs": {}})
    environment = form({"parameter_defaults": {f"p{number}": noise(100, number) for number in range(500)}})
    given = {"files": {"big": FILE} | {f"f{n}": noise(500, n) for n in range(100)}, "environments": [environment]}
    stack, sizes = world.stack(), []
    for knob in range(4):
        stack.up(template, {"knob": knob}, **given)
        sizes.append(stored_bytes(store))

    assert copies(store, FILE) == 1
    assert sizes[-1] - sizes[0] < 3 * 3000
    assert [each.bundle["files"] for each in store.where(store.revisions)] == [given["files"]] * 4


def test_a_groups_members_share_what_their_files_and_environment_give_them(world, store):
    table = {f"key{number}": noise(40, number) for number in range(2000)}
    member = hot(
        {"it": resource("OS::Heat::Value", value=[{"get_param": "text"}, {"get_param": "table"}, {"get_file": "big"}])},
        parameters={"text": {"type": "string"}, "table": {"type": "json"}},
    )
    environment = json.dumps({"parameter_defaults": {"text": noise(100_000, 1), "table": table}})
    stack, sizes = world.stack(), []
    for count in (1, 6):
        group = resource("OS::Heat::ResourceGroup", count=count, resource_def={"type": "member.yaml"})
        stack.up(hot({"group": group}), files={"member.yaml": member, "big": FILE}, environments=[environment])
        sizes.append(stored_bytes(store))

    assert sizes[1] - sizes[0] < 5 * 6000
    values = [each.spec.properties["value"] for each in store.load(stack.id).records.values() if each.name == "it"]
    assert values == [[noise(100_000, 1), table, FILE]] * 6
    assert values[0][1] is not values[1][1]


def test_a_value_that_no_row_uses_any_more_is_deleted(world, store):
    value = {"list_join": ["", [{"get_file": "big"}, {"get_param": "knob"}]]}
    outputs = {"it": {"value": attr("it", "value")}}
    template = hot(
        {"it": resource("OS::Heat::Value", value=value)}, parameters={"knob": {"type": "string"}}, outputs=outputs
    )
    stack = world.stack()
    for knob in "abc":
        assert stack.up(template, {"knob": knob}, files={"big": FILE}).outputs() == {"it": FILE + knob}

    assert copies(store, FILE) == 2


def test_a_part_stays_until_its_last_user_goes(store):
    root = new_stack(store)
    first, second = holding(root, "first", FILE), holding(root, "second", [FILE])
    save(store, root, first, second)

    save(store, root, removed=[first])
    assert store.load(root.id).records == {second.id: second}
    second.spec.properties = {}
    save(store, root, second)

    assert query(store, "SELECT id FROM parts UNION SELECT id FROM part_uses") == []


def test_purging_deletes_the_parts_of_nested_and_root_stacks(world, store):
    child = hot(parameters={"text": {"type": "string"}})
    joined = {"list_join": ["", [{"get_file": "big"}, "!"]]}
    given = {"files": {"big": FILE, "child.yaml": child}}
    stack = world.up(hot({"child": resource("child.yaml", text=joined)}), **given).up(hot(), **given)
    assert copies(store, FILE) == 2

    purge(store, math.inf)
    assert copies(store, FILE) == 1
    stack.down()
    purge(store, math.inf)

    assert query(store, "SELECT id FROM parts UNION SELECT id FROM part_uses") == []
    assert tables.parts_key_id(stack.id) not in query(store, "SELECT id FROM keys")


def test_two_stacks_with_one_file_have_nothing_in_common(store):
    for name in "ab":
        root = new_stack(store, name)
        save(store, root, holding(root, "it", FILE))

    ids = query(store, "SELECT id FROM parts")
    guesses = [hashlib.sha256(each.encode()).hexdigest()[:32] for each in (FILE, json.dumps(FILE))]
    assert len({*ids, *guesses}) == 4
    assert not [body for body in query(store, "SELECT body FROM parts") if FILE[:20].encode() in body]


def value_of(chance, depth):
    kind = chance.randrange(6 if depth else 3)
    if kind == 0:
        return chance.choice([None, True, 0, 1.5, 2**70, math.inf, "", "é\0\ud800", {"secret 00 part": "00"}])
    if kind < 3:
        return chance.choice(["a", '"\\\n', "é"]) * chance.choice([10, 300, 1023, 1024, 5000])
    items = [value_of(chance, depth - 1) for _ in range(chance.choice([0, 1, 4, 12]))]
    return [items, dict(zip("abcdefghijkl", items, strict=False)), Secret(items)][kind - 3]


def test_any_value_is_read_as_it_was_written(store):
    root, chance = new_stack(store), Random(0)
    records = [holding(root, str(number), value_of(chance, 3)) for number in range(40)]

    save(store, root, *records)

    assert store.load(root.id).records == {each.id: each for each in records}
    found = guests.credentials(store, [each.id for each in records])
    assert [found[each.id].record() for each in records] == records
    assert len(query(store, "SELECT id FROM parts")) > 10


def test_a_guest_gets_its_large_deployments_unless_they_are_too_large_for_the_quick_read(store):
    root = new_stack(store)
    for server, size in (("quick", 10_000), ("slow", 300_000)):
        deployment = record(root, server)
        deployment.physical_id = deployment.server_id = server
        deployment.notes.data = {"deployment": {"config": {"config": noise(size), "inputs": [Secret(noise(2000))]}}}
        save(store, root, deployment)

    found = guests.deployments(store, [guests.Server(id, "p", "", False) for id in ("quick", "slow")])

    assert {server.id: list(map(json.loads, configs())) for server, configs in found.items()} == {
        "quick": [{"config": noise(10_000), "inputs": [noise(2000)]}]
    }


def test_a_guests_record_that_is_written_while_it_is_read_is_read_again(store, monkeypatch):
    root = new_stack(store)
    save(store, root, it := holding(root, "it", FILE))
    read = store.database.read

    def interrupted(*given):
        rows = read(*given)
        if it.spec.properties["value"] == FILE:
            it.spec.properties = {"value": noise(5000, 1)}
            save(store, root, it)
        return rows

    monkeypatch.setattr(store.database, "read", interrupted)

    assert guests.credentials(store, [it.id])[it.id].record().spec.properties == {"value": noise(5000, 1)}


@pytest.mark.parametrize(
    "harm",
    ["DELETE FROM parts", "UPDATE parts SET body = (SELECT body FROM parts ORDER BY id LIMIT 1)", "DELETE FROM keys"],
)
def test_a_part_that_is_missing_or_swapped_is_noticed(store, harm):
    root = new_stack(store)
    save(store, root, holding(root, "it", [FILE, noise(5000, 1)]))
    with store.transaction(writes=True) as connection:
        connection.change(harm)

    with pytest.raises(StoreError, match="is missing, or was altered"):
        store.load(root.id)


def test_a_value_that_many_rows_share_is_metered_once_for_each_copy_in_memory(store):
    root, table = new_stack(store), {f"key{number}": noise(40, number) for number in range(400)}
    save(store, root, *(holding(root, str(number), [table, FILE]) for number in range(30)))
    sizes = []

    entered = effort.METER.set(lambda _, size: sizes.append(size))
    try:
        store.load(root.id)
    finally:
        effort.METER.reset(entered)

    assert 30 * len(json.dumps(table, separators=(",", ":"))) <= sum(sizes) < 15 * len(FILE)


def test_parts_are_copied_into_postgres(tmp_path, postgres_url):
    with (
        closing(Store.in_folder(tmp_path / "source")) as source,
        closing(Store.in_postgres(postgres_url, new_key(tmp_path / "key"))) as target,
    ):
        root = new_stack(source)
        save(source, root, first := holding(root, "first", Secret(FILE)))
        copy_state(source, target)
        save(target, root, second := holding(root, "second", FILE))

        assert target.load(root.id).records == {first.id: first, second.id: second}
        assert copies(target, FILE) == 1


@pytest.fixture
def old_rows(store, monkeypatch):
    """Turns the store into one of schema 7, with 20 copies of a file. Gives its root, revisions and records."""
    with monkeypatch.context() as patch:
        patch.setattr(documents, "WHOLE_BYTES", math.inf)
        root = new_stack(store)
        bundle = {"files": {"big": FILE}}
        revisions = [Revision(id=str(n), root_id=root.id, created_at=n, bundle=bundle) for n in range(10)]
        for each in revisions:
            store.put(store.revisions, each)
        save(store, root, *(records := [holding(root, str(number), Secret(FILE)) for number in range(10)]))
    with store.transaction(writes=True) as connection:
        for statement in WITHOUT_PARTS:
            connection.execute(statement)
    store.close()
    return root, revisions, {each.id: each for each in records}


def test_the_migration_takes_the_copies_out_and_gives_the_disk_back(old_rows, opener, tmp_path):
    root, revisions, records = old_rows

    with closing(opener()) as upgraded:
        assert (upgraded.where(upgraded.revisions), upgraded.load(root.id).records) == (revisions, records)
        assert copies(upgraded, FILE) == 1
    assert sum(each.stat().st_size for each in tmp_path.glob("state.db*")) < 5 * len(FILE)


def test_a_process_that_began_before_the_migration_cannot_take_a_reference_for_a_value(old_rows, opener, tmp_path):
    with closing(opener()) as upgraded:
        bodies = query(upgraded, "SELECT body FROM records UNION ALL SELECT body FROM revisions")
    cipher = AESGCM(read_keys(tmp_path / "state.key")[0])

    assert len(bodies) == 20
    for body in bodies:
        with pytest.raises(InvalidTag):  # Under schema 7, a body is opened like this whatever its format.
            cipher.decrypt(body[5:HEAD_BYTES], body[HEAD_BYTES:], None)


def test_the_migration_passes_over_a_damaged_row(old_rows, store, opener):
    root, _, records = old_rows
    with store.transaction(writes=True) as connection:
        connection.update(tables.revisions, {"body": b"\1" * 5000}, "id = '3'")

    with closing(opener()) as upgraded:
        assert upgraded.load(root.id).records == records


def migrate_and_die(opener, rows_left):
    save_parts = parts.save_parts

    def dying(*given):
        save_parts(*given)
        if not next(rows_left):
            os.kill(os.getpid(), signal.SIGKILL)

    parts.save_parts = dying
    opener()


@pytest.mark.slow
def test_a_migration_that_is_killed_changes_nothing_and_the_next_one_finishes(old_rows, store, opener):
    root, revisions, records = old_rows
    process = multiprocessing.get_context("spawn").Process(target=migrate_and_die, args=(opener, reversed(range(15))))
    process.start()
    process.join()

    assert process.exitcode == -signal.SIGKILL
    assert query(store, "SELECT version_num FROM alembic_version") == ["7"]
    assert (store.where(store.revisions), store.load(root.id).records) == (revisions, records)
    with closing(opener()) as upgraded:
        assert (upgraded.where(upgraded.revisions), upgraded.load(root.id).records) == (revisions, records)
        assert copies(upgraded, FILE) == 1
