"""Rotating the key, backing up, and who may read the state."""

import os
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calor.store import upkeep
from calor.store.sealing import Sealer, read_keys, write_keys
from tests.cli.conftest import calor
from tests.internals import Batch, Store, StoreError, tables
from tests.server.conftest import start
from tests.world import hot, resource

pytestmark = pytest.mark.slow

__all__ = ["calor", "start"]

RANDOMS = {"it": resource("OS::Heat::ResourceGroup", count=120, resource_def={"type": "OS::Heat::RandomString"})}


def bodies(folder):
    names = [table.name for table in tables.SEALED]
    with closing(sqlite3.connect(folder / "state.db")) as database:
        return {(name, id): body for name in names for id, body in database.execute(f"SELECT id, body FROM {name}")}


def contents(folder):
    """Opened with nothing but the key file as it is now."""
    sealer = Sealer(read_keys(folder / "state.key"))
    return {row: sealer.decrypt(body) for row, body in bodies(folder).items()}


def test_rotation_keeps_every_value_and_leaves_nothing_for_the_old_key(world):
    stack, key_file = world.up(hot(RANDOMS)), world.folder / "state.key"
    before, sealed, (old,) = contents(world.folder), bodies(world.folder), read_keys(key_file)

    with closing(Store.in_folder(world.folder)) as store:
        assert upkeep.rotate_key(store, key_file) == len(before)

    assert old not in read_keys(key_file)
    assert contents(world.folder) == before
    on_disk = b"".join(world.folder.joinpath(name).read_bytes() for name in ("state.db", "state.db-wal"))
    assert not any(body[:40] in on_disk for body in sealed.values())
    stack.down()


@pytest.mark.parametrize("transactions", [0, 1, 4, 7])
def test_a_rotation_that_dies_loses_nothing_and_the_next_one_finishes(world, monkeypatch, transactions):
    world.up(hot(RANDOMS))
    before, key_file, lives = contents(world.folder), world.folder / "state.key", iter(range(transactions))
    store, begin = world.installation.store, world.installation.store.transaction

    def mortal(writes=False):
        if next(lives, None) is None:
            raise KeyboardInterrupt
        return begin(writes)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(store, "transaction", mortal)
        upkeep.rotate_key(store, key_file)

    assert (len(read_keys(key_file)), contents(world.folder)) == (2, before)
    upkeep.rotate_key(store, key_file)
    assert (len(read_keys(key_file)), contents(world.folder)) == (1, before)


def test_a_write_made_ready_before_a_rotation_lands_under_the_new_key(world):
    stack, store = world.up(hot({"it": resource("OS::Heat::RandomString")})), world.installation.store
    owned, before = store.take_over(stack.id), contents(world.folder)
    rows = [store.records.row(each) for each in owned.state.records.values()]
    batch = Batch(store.stacks.row(owned.state.root), owned.operation.id, {store.records.table: rows})

    with closing(Store.in_folder(world.folder)) as other:
        upkeep.rotate_key(other, world.folder / "state.key")
    store.write(stack.id, owned.epoch, batch)

    assert contents(world.folder) == before | {("keys", tables.commit_mark_id(stack.id)): b"\n{}"}


def test_reseal_moves_to_a_key_that_the_operator_put_first(world, calor):
    world.up(hot(RANDOMS))
    before, key_file, new = contents(world.folder), world.folder / "state.key", os.urandom(32)
    write_keys(key_file, [new, *read_keys(key_file)])

    calor("admin reseal --state-dir", world.folder)

    write_keys(key_file, [new])
    assert contents(world.folder) == before


def test_a_backup_of_a_busy_server_whose_key_is_being_rotated_restores(start, calor, tmp_path):
    server, backup = start(), tmp_path / "backup"
    user, slow = server.user(), resource("OS::Heat::TestResource", action_wait_secs={"create": 3})
    done = user.create("done", {"it": resource("OS::Neutron::Net")})
    assert user.outcome(done) == "CREATE_COMPLETE"
    busy = user.create("busy", {"slow": slow, **RANDOMS})

    with ThreadPoolExecutor() as pool:
        rotation = calor.start(f"admin rotate-key --state-dir {server.state}")
        rotated = pool.submit(rotation.finish)
        calor("admin backup --state-dir", server.state, backup)
        assert rotated.result() == 0

    assert user.outcome(busy) == "CREATE_COMPLETE"
    assert "exists already" in calor("admin backup --state-dir", server.state, backup, expect=5).err
    server.stop()
    assert contents(server.state)
    shutil.rmtree(server.state)
    shutil.copytree(backup, server.state)
    user = start().user()
    assert [user.outcome(done), user.outcome(busy)] == ["CREATE_COMPLETE"] * 2
    assert user.call("DELETE", done).status_code == 204
    assert user.outcome(done) == "DELETE_COMPLETE"


def test_state_is_readable_by_its_owner_alone_whatever_the_umask(start, calor, tmp_path, monkeypatch):
    monkeypatch.setenv("CALOR_HOME", str(tmp_path / "home"))
    calor.write("stack.yaml", hot({"it": resource("OS::Neutron::Net")}))
    umask = os.umask(0)
    try:
        server = start()
        server.user().create("any", {})
        calor("up any -t stack.yaml --sandbox --yes")
        calor("admin rotate-key --keep-old --state-dir", server.state)
        calor("admin backup --state-dir", server.state, tmp_path / "backup")
    finally:
        os.umask(umask)

    folders = [server.state, tmp_path / "home", tmp_path / "backup"]
    paths = [server.clouds_file, *folders, *(path for folder in folders for path in folder.rglob("*"))]
    assert {"state.db-wal", "sandbox.db-shm", "server.lock", "state.key"} <= {path.name for path in paths}
    assert [str(path) for path in paths if path.stat().st_mode & 0o077] == []


def test_files_that_a_copy_left_open_to_others_are_closed_again(tmp_path):
    Store.in_folder(tmp_path).close()
    for name in ("state.db", "state.key"):
        (tmp_path / name).chmod(0o644)

    Store.in_folder(tmp_path).close()

    assert {path.stat().st_mode & 0o777 for path in tmp_path.iterdir()} == {0o600}


def test_state_without_its_key_is_refused_and_gets_no_new_one(tmp_path):
    Store.in_folder(tmp_path).close()
    (tmp_path / "state.key").unlink()

    with pytest.raises(StoreError, match=r"state\.key is missing"):
        Store.in_folder(tmp_path)
    assert not (tmp_path / "state.key").exists()
