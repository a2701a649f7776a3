"""Hiding a parameter changes what is shown, and never what a template computes."""

import copy
import json
import os
from random import Random

import pytest

from tests.differential.templates import Draft
from tests.world import REAL_CLOUD, World, hot, resource

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="two runs get the same ids only on the sandbox")
FIRST, LAST = map(int, os.environ.get("CALOR_TEST_SEEDS", "0-19").split("-"))


def places(value, path):
    """The path of each part of a value that calls no function."""
    items = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, item in items:
        if key != "if":  # Its first argument is a condition, which takes other functions.
            yield from places(item, (*path, key))
    if not any(isinstance(each, dict) and len(each) == 1 for each in parts(value)):
        yield path


def parts(value):
    yield value
    for item in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from parts(item)


def with_moved_values(template, chance):
    """A copy of the template that takes some of its literal values from a parameter."""
    template, moved = copy.deepcopy(template), {}
    for section, field in (("resources", "properties"), ("outputs", "value")):
        for definition in template[section].values():
            if (
                found := [x for x in places(definition[field], (field,)) if x != ("properties",)]
            ) and chance.random() < 0.7:
                *path, last = chance.choice(found)
                place = definition
                for key in path:
                    place = place[key]
                if not any(
                    key in ("get_param", "get_attr", "get_resource", "Ref", "get_file") for key in (*path, last)
                ):
                    name = f"v{len(moved)}"
                    moved[name], place[last] = place[last], {"get_param": ["moved", name]}
    template["parameters"]["moved"] = {"type": "json", "default": moved}
    return template


def outcome(folder, template, parameters, files, hidden):
    template = copy.deepcopy(template)
    for declared in template["parameters"].values():
        declared["hidden"] = hidden
    folder.mkdir()
    world = World(folder)
    try:
        stack = world.stack()
        if stack.errors(template, parameters, files=files):
            return "refused"
        stack.up(template, parameters, files=files, expect=None, timeout_mins=1)
        return stack.stored().state, stack.outputs()
    finally:
        world.close()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_a_random_template_gives_the_same_outputs_with_hidden_parameters(tmp_path, seed):
    draft = Draft(chance := Random(seed), files := {})
    for _ in range(6):
        draft.add_output()
    declared = draft.template["parameters"].items()
    parameters = {name: draft.parameter_value(each) for name, each in declared}
    template = with_moved_values(draft.template, chance)

    plain, hidden = (outcome(tmp_path / str(x), template, parameters, files, hidden=x) for x in (False, True))

    assert hidden == plain


def test_a_path_leads_into_a_hidden_text(world):
    parameters = {"word": {"type": "string", "hidden": True, "default": "cedar"}}
    initial = resource("OS::Heat::Value", value={"get_param": ["word", 0]})
    template = hot({"v": initial}, parameters=parameters, outputs={"o": {"value": {"get_attr": ["v", "value"]}}})

    assert world.up(template).outputs() == {"o": "c"}


@pytest.mark.parametrize("index", [4, 5, "key"])
def test_a_plan_does_not_show_where_a_hidden_text_ends(world, index):
    parameters = {"word": {"type": "string", "hidden": True, "default": "cedar"}}
    stack = world.up(hot({"v": resource("OS::Heat::Value", value="plain")}, parameters=parameters))

    plan = stack.plan(
        hot({"v": resource("OS::Heat::Value", value={"get_param": ["word", index]})}, parameters=parameters)
    )

    assert "******" in json.dumps(plan)


@pytest.mark.parametrize("key", ["metadata", "update_policy", "properties"])
def test_a_path_that_leads_nowhere_in_a_hidden_map_is_an_empty_setting(world, key):
    parameters = {"given": {"type": "json", "hidden": True, "default": {"a": 1}}}
    definition = {"type": "OS::Heat::TestResource", key: {"get_param": ["given", "absent"]}}

    assert world.stack().errors(hot({"it": definition}, parameters=parameters)) == []
