"""Random edits, applied in random parts, with replacements on purpose, `calor:delete_first` and rollbacks."""

import copy
import random

import pytest

from tests.simulation.cloud_snapshot import picture
from tests.simulation.designs import edited, random_design, render
from tests.simulation.seeds import seeds
from tests.simulation.test_random_edits import assert_within_plan
from tests.world import World, resource

# The only reasons for which a valid request with these options may be refused.
REFUSALS = ("deleted first", "must stay as it is", "this update deletes it")


def marked(request, chance):
    request = copy.deepcopy(request)
    for definition in request["template"]["resources"].values():
        if chance.random() < 0.15 and isinstance(definition.setdefault("metadata", {}), dict):
            definition["metadata"]["calor:delete_first"] = True
    return request


def targeted(stack, request, chance):
    # A new member of a group may be one that only a rolling update of the whole group would add.
    addresses = sorted({*stack.resources(), *(each for each in stack.actions(**request) if "/" not in each)})
    only = chance.sample(addresses, chance.choice([0, 1, 1, 2]))
    return marked(request, chance) | {"only": only, "replaces": chance.sample(addresses, chance.choice([0, 0, 1]))}


def stored(stack, key="properties"):
    return {address: each[key] for address, each in stack.resources().items()}


def to_do(stack):
    return {each["address"] for each in stack.propose(None, existing=True).plan.to_json()["changes"]}


def fail_and_roll_back(stack, request):
    """The rollback must leave to do what was to do before, and apply none of it."""
    left, request = to_do(stack), copy.deepcopy(request)
    resources = request["template"]["resources"]
    needs = [name for name, each in resources.items() if "condition" not in each]
    resources["doomed"] = resource("OS::Heat::TestResource", depends_on=needs, fail=True)
    before = stored(stack, "physical_id")

    stack.up(**request, rollback=True, expect=None)

    if stack.status == "ROLLBACK_COMPLETE" and stored(stack, "physical_id") == before:
        # The volume may have grown, and a scaling group gives its next members other names.
        assert to_do(stack) >= {each for each in left if each != "disk" and not each.startswith("pool/")}
    assert "Internal error" not in stack.reason


@pytest.mark.parametrize("seed", seeds(20, quick=1))
def test_a_part_changes_nothing_else_and_the_rest_ends_as_a_fresh_create_would(tmp_path, seed):
    chance = random.Random(seed)
    world, fresh = World(tmp_path / "edited", seed), World(tmp_path / "fresh", seed)
    design = random_design(chance)
    stack = world.up(**render(design))

    for _ in range(5):
        design = edited(design, chance)
        request = targeted(stack, render(design), chance) | {"rollback": False}
        if errors := stack.errors(**request):
            assert all(any(words in error for words in REFUSALS) for error in errors), errors
            continue
        before = stored(stack)

        assert_within_plan(stack, world, request)

        plan = stack.last_plan.to_json()
        left = {each["address"] for each in plan["left_out"]} - {each["address"] for each in plan["changes"]}
        assert {at: stored(stack).get(at) for at in left} == {at: before.get(at) for at in left}
        assert bool(to_do(stack)) <= bool(plan["left_out"])
        if chance.random() < 0.3:
            fail_and_roll_back(stack, render(edited(design, chance)))
            if stack.status != "ROLLBACK_COMPLETE":
                stack.up(**render(design), rollback=False)

    grown = [each["address"] for each in stack.propose(**render(design)).to_json()["irreversible"]]
    stack.up(**render(design), rollback=False, replaces=grown)
    assert stack.plan(**render(design)) == {}
    assert picture(world, stack.id) == picture(fresh, fresh.up(**render(design)).id)
    stack.down()
    assert world.added_objects() == []
    world.close()
    fresh.close()
