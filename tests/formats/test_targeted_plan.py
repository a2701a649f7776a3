"""A saved plan of format 3, for a stack that was updated in part. Running this module stored them, once."""

import json
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

from calor.changes import saved_plans
from tests.formats.freezing import HERE, dump, thaw, world_in
from tests.world import REAL_CLOUD, hot, resource

STORED = HERE / "saved_plans" / "format-3"


def nets(name):
    return hot({each: resource("OS::Neutron::Net", name=name) for each in "abc"})


@pytest.mark.skipif(bool(REAL_CLOUD), reason="the stored stack is on the sandbox")
def test_a_stored_plan_replaces_one_resource_and_leaves_the_rest(tmp_path):
    facts = json.loads((STORED / "facts.json").read_text())
    thaw(STORED, tmp_path / "thawed")
    with closing(world_in(tmp_path / "thawed", seed=1)) as world, closing(world.sandbox):
        world.sleep(facts["now"] - world.loop.now())
        assert facts["saved plan"]["format"] == 3

        stack = world.stack("parts").up(None, saved=facts["saved plan"])

        assert [name for name, id in facts["ids"].items() if stack.physical_id(name) != id] == ["b"]
        assert stack.actions(None, existing=True) == {"c": "update"}


def freeze():
    STORED.mkdir(parents=True)
    with tempfile.TemporaryDirectory() as scratch:
        with closing(world_in(Path(scratch))) as world, closing(world.sandbox):
            stack = world.stack("parts").up(nets("one")).up(nets("two"), only=["a"])
            preview = stack.propose(nets("two"), only=["b"], replaces=["b"])
            facts = {"now": world.loop.now(), "ids": {name: stack.physical_id(name) for name in "abc"}}
            facts["saved plan"] = saved_plans.save(preview, world.installation.store.sealer)
        dump(Path(scratch), facts, STORED)


if __name__ == "__main__":
    freeze()
