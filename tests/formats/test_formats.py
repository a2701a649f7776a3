"""Every release opens the state of every earlier one, and leaves that of a later one alone."""

import json
import sqlite3
from contextlib import closing

import pytest

from calor import __version__
from calor.store.clouds import known_clouds
from tests.cli.conftest import calor
from tests.formats.freezing import HERE, LARGE, RESTORED, thaw, world_in
from tests.internals import NETWORKS, Control, run_stack
from tests.world import REAL_CLOUD, hot

__all__ = ["calor"]

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="the stored stacks are on the sandbox")
RELEASES = sorted(path.parent.name for path in HERE.glob("*/state.sql"))


def since(release):
    return pytest.mark.parametrize("thawed", RELEASES[RELEASES.index(release) :], indirect=True)


@pytest.fixture(params=RELEASES)
def thawed(request, tmp_path):
    facts = json.loads((HERE / request.param / "facts.json").read_text())
    thaw(HERE / request.param, tmp_path / "thawed")
    with closing(world_in(tmp_path / "thawed", seed=1)) as world, closing(world.sandbox):
        world.sleep(facts["now"] - world.loop.now())
        yield world, facts


def test_this_release_has_a_stored_state():
    assert __version__ in RELEASES


@pytest.mark.quick_cases(2)
def test_a_stored_stack_is_unchanged_and_can_be_updated_and_deleted(thawed):
    world, facts = thawed
    stack, request = world.stack("settled"), facts["request"]

    assert stack.actions(**request) == {}
    stack.up(**request | {"parameters": request["parameters"] | {"count": 3}})
    assert "group/2" in stack.resources()
    assert stack.outputs() == facts["outputs"]
    ids = {stack.physical_id("server"), stack.physical_id("child/disk")}
    stack.down()
    inventory = world.sandbox.inventory()
    assert ids.isdisjoint(each["id"] for kind in ("servers", "volumes") for each in inventory[kind])
    assert "sesame" not in [each["name"] for each in inventory["keypairs"]]


def test_a_stored_operation_carries_on_and_its_intent_finds_what_it_made(thawed):
    world, _ = thawed
    stack = world.stack("unfinished")
    root, (made,) = stack.stored(), world.list(NETWORKS, name="in-doubt")
    assert (root.state, len(world.installation.store.load(root.id).intents)) == ("CREATE_IN_PROGRESS", 1)

    assert world.run(run_stack(world.installation, world.cloud, root.id, Control())).state == "CREATE_COMPLETE"

    assert [each["id"] for each in world.list(NETWORKS, name="in-doubt")] == [made["id"]]
    stack.down()
    assert world.list(NETWORKS, name="in-doubt") == []


@since("0.3.0")
def test_a_stored_plan_is_carried_out_and_protection_still_binds(thawed):
    world, facts = thawed
    stack = world.stack("refactored")

    stack.up(None, saved=facts["saved plan"])

    assert [(move.old, move.new) for move in stack.last_plan.moves] == [(("lan",), ("net",))]
    assert "is protected" in stack.errors(hot())[0]


@since("0.4.0")
def test_what_was_restored_or_imported_stays_as_it_is(thawed):
    world, facts = thawed

    assert world.stack("restored").actions(RESTORED) == {}
    assert world.stack("importing").actions(facts["importing"], converge=True) == {}


@since("0.4.0")
def test_a_retained_object_is_still_spared(thawed):
    world, _ = thawed

    stack = world.stack("retaining").down(ignore=["in-use"], expect="DELETE_FAILED")

    assert "`subnet` of stack retaining, and was retained" in stack.reason


@since("0.4.0")
def test_a_value_that_was_hidden_stays_hidden(thawed):
    world, _ = thawed
    template = hot(parameters={"other": {"type": "string"}})

    stack = world.stack("once-hidden").up(template, {"other": "open-sesame"})

    assert stack.show()["parameters"]["other"]["value"] == "******"


@since("0.4.0")
def test_a_stacks_cloud_is_still_known_by_its_addresses(thawed):
    world, _ = thawed

    known = known_clouds(world.installation.store)[world.stack("settled").stored().cloud_id]

    assert known.addresses.auth == [f"{world.sandbox.base_url}/identity"]


@since("0.4.0-schema-8")
def test_stored_parts_are_read_and_used_again(thawed):
    world, _ = thawed
    stack, store = world.stack("large"), world.installation.store

    def parts():
        with store.transaction() as connection:
            return set(connection.scalars("SELECT body FROM parts"))

    before = parts()
    assert stack.actions(**LARGE) == {}
    assert stack.up(**LARGE).outputs() == {"file": LARGE["files"]["file.txt"]}
    assert stack.show()["parameters"]["secret"]["value"] == "******"
    assert parts() == before != set()


@pytest.mark.slow
@pytest.mark.parametrize("command", ["serve --sandbox --port 0", "admin purge", "admin rotate-key"])
def test_the_state_of_a_newer_release_is_refused_and_untouched(calor, tmp_path, command):
    folder = tmp_path / "newer"
    thaw(HERE / __version__, folder)
    with closing(sqlite3.connect(folder / "state.db")) as database:
        database.executescript("PRAGMA journal_mode=WAL; UPDATE alembic_version SET version_num = 'later'")
    before = [(folder / name).read_bytes() for name in ("state.db", "state.key")]

    process = calor.start(f"{command} --state-dir {folder}")

    assert process.finish() != 0
    assert "written by a newer calor" in process.seen
    assert [(folder / name).read_bytes() for name in ("state.db", "state.key")] == before
