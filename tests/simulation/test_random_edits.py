"""Random templates and edits: each update stays within its plan, and ends as a fresh create would."""

import random

import pytest

from tests.simulation.cloud_snapshot import picture
from tests.simulation.designs import edited, random_design, render
from tests.simulation.seeds import seeds
from tests.world import World

ALLOWED = {"create": {"CREATE"}, "update": {"UPDATE"}, "replace": {"CREATE", "UPDATE", "DELETE"}, "delete": {"DELETE"}}


def assert_within_plan(stack, world, arguments):
    plan = stack.propose(**arguments).to_json()
    ids_before, events_before = {name: each["physical_id"] for name, each in stack.resources().items()}, stack.events()
    world.sandbox.requests.clear()

    stack.up(**arguments)

    allowed = {}
    for change in plan["changes"]:
        allowed.setdefault(change["address"], set()).update(ALLOWED[change["action"]])
        allowed[change["address"]].update({"DELETE"} if "stands in" in str(change["notes"]) else ())
    open_ended = tuple(f"{c['address']}/" for c in plan["changes"] if c["deferred"] or "stands in" in str(c["notes"]))
    for address, status in stack.events()[len(events_before) :]:
        assert address.startswith(open_ended) or status.split("_")[0] in allowed.get(address, ()), (address, status)
    for address, each in stack.resources().items():
        is_other_object = ids_before.get(address, each["physical_id"]) != each["physical_id"]
        if is_other_object and not address.startswith(open_ended) and each["type"] != "OS::Cinder::VolumeAttachment":
            assert "CREATE" in allowed[address] or "Association" in each["type"], address
    if plan["harm"] == "harmless":
        assert not [path for _, path, _ in world.sandbox.requests if path.endswith("/action") and "/servers/" in path]


@pytest.mark.parametrize("seed", seeds(8, quick=1))
def test_every_edit_does_at_most_its_plan_and_ends_as_a_fresh_create_would(tmp_path, seed):
    chance = random.Random(seed)
    world, fresh = World(tmp_path / "edited", seed), World(tmp_path / "fresh", seed)
    design = random_design(chance)
    stack = world.up(**render(design))

    for _ in range(4):
        design = edited(design, chance)
        assert_within_plan(stack, world, render(design))

        assert stack.plan(**render(design)) == {}
        world.sandbox.requests.clear()
        stack.up(**render(design))
        assert world.sandbox.requests.writes == 0

    assert picture(world, stack.id) == picture(fresh, fresh.up(**render(design)).id)
    stack.down()
    assert world.added_objects() == []
    world.close()
    fresh.close()
