"""An error in an output spoils only that output."""

import pytest

from tests.template.support import check, giving, holding
from tests.world import attr, hot, ref, resource

DISK = resource("OS::Cinder::Volume", size=1)
FILES = {"child.yaml": giving(good=1, bad=ref("missing"))}
RESOURCES = {
    "it": holding(1),
    "off": holding(2) | {"condition": False},
    "child": resource("child.yaml"),
    "all": resource("OS::Heat::ResourceGroup", resource_def=holding(3)),
}
# Each has a word of its error, and what a check makes of it. That is an error where Heat's validation refuses it.
DEAD_ENDS = {
    "a missing resource": (ref("missing"), "missing", "warning"),
    "a resource that is switched off": (ref("off"), "off", "warning"),
    "one inside a function": ({"list_join": [",", [ref("missing")]]}, "missing", "warning"),
    "an attribute of a missing resource": (attr("missing", "value"), "missing", "error"),
    "a missing attribute": (attr("it", "missing"), "it missing", "error"),
    "a missing output": (attr("child", "missing"), "child missing", "warning"),
    "a spoilt output": (attr("child", "bad"), "child output bad", "warning"),
    "a call that Heat does not validate": ({"map_merge": "text"}, "map_merge", "warning"),
    "a path in place of a name": ({"get_param": [["a"]]}, "get_param", "warning"),
    "a missing attribute of the members": (attr("all", "missing"), "all missing", "warning"),
}


def test_the_stack_and_its_other_outputs_are_made(world):
    values = {name: value for name, (value, _, _) in DEAD_ENDS.items()}

    stack = world.up(giving(RESOURCES, good=attr("child", "good"), **values), files=FILES)

    outputs = stack.show()["outputs"]
    assert outputs["good"] == {"value": 1, "description": None, "error": None}
    for name, (_, word, _) in DEAD_ENDS.items():
        assert outputs[name]["value"] is None
        assert word in outputs[name]["error"]
    assert len([each for each in stack.last_plan.diagnostics if each.severity == "warning"]) > len(DEAD_ENDS)


@pytest.mark.parametrize("name", DEAD_ENDS)
def test_a_check_reports_it(name):
    value, _, severity = DEAD_ENDS[name]

    [found] = [each for each in check(giving(RESOURCES, o=value), files=FILES) if each["file"] == "main.yaml"]

    assert (found["severity"], found["path"].split(".")[:2]) == (severity, ["outputs", "o"])


def test_a_malformed_call_that_heat_validates_refuses_the_template(world):
    [error] = world.stack().errors(giving(o={"list_join": "text"}))

    assert 'Incorrect arguments to "list_join"' in error


def test_an_output_loses_its_value_with_its_resource_and_gets_it_back(world):
    whole = giving({"it": holding(1)}, o=attr("it", "value"))
    stack = world.up(whole)

    assert stack.up(whole | {"resources": {}}).outputs() == {"o": None}
    assert stack.up(whole).show()["outputs"]["o"] == {"value": 1, "description": None, "error": None}


def test_a_resource_that_reads_a_spoilt_output_is_refused(world):
    template = giving({"child": resource("child.yaml"), "user": holding(attr("child", "bad"))})

    [error] = world.stack().errors(template, files=FILES)

    assert "child output bad" in error


@pytest.mark.parametrize("renamed", [DISK, resource("OS::Heat::ResourceGroup", resource_def=DISK)])
def test_an_update_is_refused_if_it_deletes_an_object_that_an_output_still_reads(world, renamed):
    stack = world.up(giving({"db": renamed}, o=attr("db", "show")), files=FILES)

    (error,) = stack.errors(giving({"data": renamed}, o=attr("db", "show")), files=FILES)

    assert 'The specified reference "db" is incorrect' in error


def test_a_rollback_deletes_what_only_a_spoilt_output_of_the_old_template_names(world):
    stack = world.up(giving({"it": holding(1)}, o=attr("db", "size")))
    failing = resource("OS::Heat::TestResource", fail=True) | {"depends_on": "db"}
    grown = giving({"db": resource("OS::Cinder::Volume", size=1), "x": failing}, o=attr("db", "size"))

    assert stack.up(grown, rollback=True, expect="ROLLBACK_COMPLETE").outputs() == {"o": None}


def test_an_update_is_refused_if_a_nested_template_drops_what_an_output_reads(world):
    template = giving({"part": resource("part.yaml")}, o=attr("part", "resource.db.size"))
    stack = world.up(template, files={"part.yaml": hot({"db": DISK})})

    (error,) = stack.errors(template, files={"part.yaml": hot({"data": DISK})})

    assert "'db' not found" in error


def test_an_output_may_go_on_naming_a_resource_that_is_retained(world):
    stack = world.up(giving({"db": DISK | {"deletion_policy": "Retain"}}, o=attr("db", "size")))

    assert stack.errors(giving({"it": holding(1)}, o=attr("db", "size"))) == []


def test_an_update_is_refused_if_a_members_template_drops_what_an_output_reads(world):
    group = resource("OS::Heat::ResourceGroup", resource_def=resource("part.yaml"))
    template = giving({"all": group}, o=attr("all", "resource.0.resource.db.size"))
    stack = world.up(template, files={"part.yaml": hot({"db": DISK})})

    assert len(stack.errors(template, files={"part.yaml": hot({"data": DISK})})) == 1
    assert stack.errors(template, files={"part.yaml": hot({"db": DISK | {"condition": False}})}) == []


def test_a_group_may_shrink_though_an_output_reads_a_member(world):
    def files(count):
        return {"part.yaml": hot({"all": resource("OS::Heat::ResourceGroup", count=count, resource_def=DISK)})}

    template = giving({"part": resource("part.yaml")}, o=attr("part", "resource.all.resource.1.size"))

    assert world.up(template, files=files(2)).errors(template, files=files(1)) == []
