"""A rollback leaves what cannot be undone, and does the rest."""

import pytest

from calor.cloud.collection import VOLUMES
from tests.day_two.support import group, refuse_once, value, values
from tests.safety.templates import booting_from, failing
from tests.world import hot, ref, resource

STAYS = "The size stays as it is, since that change cannot be undone: `data`"


def disk(size, **more):
    return resource("OS::Cinder::Volume", size=size, **more)


def app(size, word, **more):
    return hot({"data": disk(size, name=word), "word": value(word)} | more)


@pytest.mark.slow
def test_rollback_leaves_a_grown_volume_and_says_so(commands):
    for size, word in ((1, "one"), (2, "two")):
        commands.write("t.yaml", app(size, word))
        commands("up NAME -t t.yaml --yes")
    before = commands.ids()

    shown = commands("rollback NAME").out

    assert "data  size stays 2" in shown
    assert STAYS in shown
    properties = [each["properties"] for each in commands("show NAME -f json").json["resources"]]
    assert (properties[0]["size"], properties[0]["name"], properties[1]["value"], commands.ids()) == (
        2,
        "one",
        "one",
        before,
    )
    commands.write("t.yaml", app(1, "one"))
    assert commands.is_settled()
    assert commands.is_settled("--existing --refresh")
    assert "size stays 2" in commands("plan NAME --existing").out


@pytest.mark.quick_cases(1)
def test_an_automatic_rollback_does_too_and_the_old_template_still_applies(door, calor):
    door.up(app(1, "one"))

    outcome = door.up(app(3, "two", bad=failing("data")), rollback=True)

    assert (outcome.state, STAYS in outcome.why) == ("ROLLBACK_COMPLETE", True)
    assert door.up(app(1, "three")).is_done
    assert "Shrinking volume is not supported: 3 to 2" in door.up(app(2, "three")).why
    assert door.up(app(4, "four")).is_done
    assert "Shrinking volume is not supported: 4 to 1" in door.up(app(1, "four")).why


def test_a_volume_that_grew_in_a_step_that_then_failed(world, sandbox, monkeypatch):
    stack = world.up(app(1, "one"))
    refuse_once(world, monkeypatch, "PUT", "/volumes/.*")

    stack.up(app(2, "two"), rollback=True, expect="ROLLBACK_COMPLETE")

    assert STAYS in stack.reason
    assert (values(stack, "size"), stack.drift()["resources"], stack.actions(app(1, "one"))) == ({"data": 2}, [], {})


def test_a_volume_that_could_not_grow_goes_back_plainly(world, sandbox, monkeypatch):
    stack = world.up(app(1, "one"))
    refuse_once(world, monkeypatch, "POST", "/volumes/.*/action")

    stack.up(app(2, "two"), rollback=True, expect="ROLLBACK_COMPLETE")

    assert (STAYS in stack.reason, values(stack, "size")) == (False, {"data": 1})


def test_boot_volumes_and_members_stay_grown_and_a_new_one_has_the_templates_size(world):
    def template(size):
        return hot({"boot": disk(size, image="cirros"), "web": booting_from(ref("boot")), "all": group(disk(size))})

    stack = world.up(template(1)).up(template(2)).up(None, revision=0)

    assert values(stack, "size") == {"boot": 2, "all/0": 2, "all/1": 2}
    assert stack.actions(template(1)) == {}
    assert world.get(VOLUMES, stack.up(template(1), replaces=["all/0"]).physical_id("all/0"))["size"] == 1
