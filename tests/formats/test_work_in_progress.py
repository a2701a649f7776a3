"""Stacks that release 0.3.0 was working on when it was killed, or had restored, scaled or planned.

That release wrote `at_work/0.3.0`, which never changes. Each stack's name says how it was left.
"""

import json
from contextlib import closing

import pytest

from tests.formats.freezing import HERE, thaw, world_in
from tests.internals import Control, run_stack
from tests.simulation.harness import Server
from tests.world import REAL_CLOUD, resource

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="the stored stacks are on the sandbox")
STORED = HERE / "at_work" / "0.3.0"
FACTS = json.loads((STORED / "facts.json").read_text())


@pytest.fixture
def world(tmp_path):
    thaw(STORED, tmp_path / "thawed")
    with closing(world_in(tmp_path / "thawed", seed=1)) as world, closing(world.sandbox):
        world.sleep(FACTS["now"] - world.loop.now())
        yield world


def stack_named(world, name):
    stack = world.stack(name)
    stack.id = stack.stored().id
    return stack


def resumed(stack):
    world = stack.world
    return world.run(run_stack(world.installation, world.cloud, stack.id, Control())).state


def destroyed(world):
    return sorted(
        each.kind for each in world.sandbox.losses() if each.how == "deleted" and each.kind in ("servers", "volumes")
    )


@pytest.mark.parametrize(
    ("name", "action", "goes"),
    [
        ("creating", "CREATE", []),
        ("updating", "UPDATE", ["servers"]),
        ("rolling-back", "ROLLBACK", ["servers", "volumes"]),
        ("restoring", "RESTORE", ["volumes"]),
    ],
)
def test_an_operation_that_was_cut_short_ends_as_asked(world, name, action, goes):
    stack = stack_named(world, name)
    assert stack.status == f"{action}_IN_PROGRESS"
    before = destroyed(world)

    assert resumed(stack) == f"{action}_COMPLETE"

    assert destroyed(world) == sorted(before + goes)
    assert stack.actions(FACTS["templates"][name]) == {}


def test_a_deletion_that_was_cut_short_leaves_nothing(world):
    stack = stack_named(world, "deleting")
    ids = {each["physical_id"] for each in stack.resources().values()}
    assert ids & {id for _, id in world.added_objects()}

    assert resumed(stack) == "DELETE_COMPLETE"

    assert not ids & {id for _, id in world.added_objects()}


def test_updates_keep_what_was_restored(world):
    stack, template = stack_named(world, "restored"), FACTS["templates"]["restored"]
    before = world.sandbox.losses()

    for more in ({"value": resource("OS::Heat::Value", value=1)}, {}):
        stack.up(template | {"resources": template["resources"] | more})

    assert world.sandbox.losses() == before


def test_a_group_keeps_its_size_and_scales_on(world):
    stack = stack_named(world, "scaled")
    members = {address for address in stack.resources() if "/" in address}
    assert len(members) == 2 and stack.actions(FACTS["templates"]["scaled"]) == {}

    with closing(Server(world)) as server:
        world.run(server.orchestrator.signal(stack.stored(), "grow", None))
        server.settle()

    now = {address for address in stack.resources() if "/" in address}
    assert len(now) == 3 and members < now


def test_a_saved_replacement_is_carried_out(world):
    stack = stack_named(world, "planned")
    vm, data = stack.physical_id("vm"), stack.physical_id("data")
    assert stack.actions(FACTS["templates"]["planned"]) == {}

    stack.up(None, saved=FACTS["saved plan"])

    assert stack.physical_id("vm") != vm and stack.physical_id("data") == data
    assert "open-sesame" not in json.dumps(stack.show())
