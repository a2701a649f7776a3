"""A command that writes a key file is killed at each of its steps on the disk."""

import itertools
import os
import signal
import subprocess
import sys
from contextlib import closing

import pytest

from calor.store import upkeep
from calor.store.private_files import locked
from calor.store.sealing import read_keys
from tests.internals import Store, StoreError
from tests.world import hot, resource

# Each child runs the work and kills itself just before its n-th step. Forking spares them the imports.
DYING = """
import os, signal, sys
from pathlib import Path
from calor.store import upkeep
from calor.store.store import Store

def die_before(step, left):
    def dying(*given, **named):
        left[0] -= 1
        if left[0] < 0:
            os.kill(os.getpid(), signal.SIGKILL)
        return step(*given, **named)
    return dying

for line in sys.stdin:
    steps, work = line.split(" ", 1)
    if os.fork() == 0:
        left = [int(steps)]
        for name in ("fsync", "link", "replace", "rename", "unlink", "rmdir"):
            setattr(os, name, die_before(getattr(os, name), left))
        exec(work)
        os._exit(0)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.fixture
def kills():
    """Runs a line of Python again and again, killed one step later each time. It yields after each kill."""
    with subprocess.Popen(
        [sys.executable, "-c", DYING], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as runner:

        def kills(work):
            for steps in itertools.count():
                print(steps, work.format(steps=steps), file=runner.stdin, flush=True)
                if (code := int(runner.stdout.readline())) == 0:
                    assert steps > 2
                    return
                assert code == -signal.SIGKILL
                yield steps

        yield kills


def holders(folder, keys):
    files = (path for path in folder.rglob("*") if path.is_file())
    return sorted(path for path in files if any(key.hex().encode() in path.read_bytes() for key in keys))


@pytest.mark.slow
def test_a_killed_backup_leaves_the_key_only_in_a_whole_backup(world, kills, tmp_path):
    stack, out = world.up(hot({"it": resource("OS::Heat::RandomString")})), tmp_path / "out"
    keys = read_keys(world.folder / "state.key")
    out.mkdir()

    for steps in kills(f"upkeep.back_up(Path('{world.folder}'), Path('{out}/{{steps}}'))"):
        target = out / str(steps)
        assert [path for path in holders(out, keys) if not path.match("out/[0-9]*/state.key")] == []
        if (target / "state.key").exists():
            with closing(Store.in_folder(target)) as copy:
                assert copy.load(stack.id).records
        elif target.exists():
            with pytest.raises(StoreError, match="is missing"):
                Store.in_folder(target)

    assert list(out.glob(".backup-*/*")) == []


def test_a_backup_removes_dead_drafts_with_their_keys_and_nothing_else(world, tmp_path):
    dead, running, foreign = (tmp_path / f".backup-{name}" for name in ("dead0000", "running0", "foreign0"))
    for folder, name in ((dead, "state.key"), (running, "state.db"), (foreign, "notes.txt")):
        (folder / "state").mkdir(parents=True)
        (folder / "state" / name).touch()

    with locked(running):
        upkeep.back_up(world.folder, tmp_path / "backup")

    assert sorted(tmp_path.glob(".backup-*")) == [foreign, running]


@pytest.mark.parametrize("before", ["", "del os.O_TMPFILE; "], ids=["unnamed drafts", "named drafts"])
@pytest.mark.slow
def test_after_a_killed_rotation_the_next_command_finds_the_keys_in_one_file(world, kills, before):
    stack, key_file = world.up(hot({"it": resource("OS::Heat::RandomString")})), world.folder / "state.key"

    for _ in kills(f"{before}upkeep.rotate_key(Store.in_folder(Path('{world.folder}')), Path('{key_file}'))"):
        with closing(Store.in_folder(world.folder)) as store:
            assert store.load(stack.id).records
        assert holders(world.folder, read_keys(key_file)) == [key_file]


@pytest.mark.slow
def test_a_command_that_is_killed_while_it_makes_the_first_key_leaves_no_other_file(kills, tmp_path):
    first = f"from calor.store.sealing import Sealer; os.mkdir('{tmp_path}/{{steps}}'); "

    for steps in kills(first + f"Sealer.from_file(Path('{tmp_path}/{{steps}}/state.key'), may_create=True)"):
        assert os.listdir(tmp_path / str(steps)) in ([], ["state.key"])


def test_opening_the_state_removes_a_key_that_an_earlier_release_drafted(tmp_path):
    Store.in_folder(tmp_path).close()
    (draft := tmp_path / "tmpab12_cd3").mkdir()
    (draft / "key").write_bytes((tmp_path / "state.key").read_bytes())

    Store.in_folder(tmp_path).close()

    assert not draft.exists()
