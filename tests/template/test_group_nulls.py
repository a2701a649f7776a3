"""A null property in a ResourceGroup's definition counts as not set."""

import pytest

from calor.resources.heat import groups
from tests.template.support import echo, giving, param
from tests.world import attr, resource

FILES = {"member.yaml": echo(default="own")}


def grouping(properties, count=1, **others):
    definition = {"type": "member.yaml", "properties": properties}
    group = resource("OS::Heat::ResourceGroup", count=count, resource_def=definition)
    return giving({"all": group, **others}, p=attr("all", "p"))


def test_a_null_leaves_the_default_and_changes_nothing_when_it_is_removed(world):
    stack = world.up(grouping({"p": None}), files=FILES)

    assert stack.outputs() == {"p": ["own"]}
    assert "all/0" not in stack.actions(grouping({}), files=FILES)
    assert stack.up(grouping({"p": ""}), files=FILES).outputs() == {"p": [""]}


def test_a_null_leaves_parameter_defaults(world):
    stack = world.up(grouping({"p": None}), files=FILES, environments=[{"parameter_defaults": {"p": "site"}}])
    assert stack.outputs() == {"p": ["site"]}


def test_a_null_that_is_known_only_during_the_operation_leaves_the_default(world):
    template = grouping({"p": attr("net", "qos_policy_id")}, net=resource("OS::Neutron::Net"))
    assert world.up(template, files=FILES).outputs() == {"p": ["own"]}


@pytest.mark.parametrize("hidden", [False, True])
def test_a_null_in_a_map_of_properties_leaves_the_default(world, hidden):
    template = grouping(param("props")) | {"parameters": {"props": {"type": "json", "hidden": hidden}}}
    assert world.up(template, {"props": {"p": None}}, files=FILES).outputs() == {"p": ["own"]}


def test_a_null_inside_a_value_is_kept(world):
    stack = world.up(grouping({"p": {"a": None}}), files={"member.yaml": echo("json")})
    assert stack.outputs() == {"p": [{"a": None}]}


def test_a_null_does_not_satisfy_a_parameter_without_a_default(world):
    [error] = world.stack().errors(grouping({"p": None}), files={"member.yaml": echo()})
    assert "Property p not assigned" in error


def test_a_member_of_an_earlier_release_keeps_its_empty_value(world, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(groups, "_without_nulls", lambda props, kept: props)
        earlier.setattr(groups, "_note_on_nulls", lambda request: {})
        stack = world.up(grouping({"p": None}), files=FILES)

    assert stack.actions(grouping({"p": None}), files=FILES) == {}
    assert stack.up(grouping({"p": None}, count=2), files=FILES).outputs() == {"p": ["", "own"]}
    assert stack.actions(grouping({"p": None}, count=2), files=FILES) == {}
    assert stack.up(grouping({}, count=2), files=FILES).outputs() == {"p": ["own", "own"]}


@pytest.mark.slow
def test_a_null_brings_the_default_back_after_an_update_that_failed_halfway(world):
    stack = world.up(grouping({"p": None}), files=FILES)
    bad = resource("OS::Heat::TestResource", wait_secs=5, fail=True) | {"condition": {"equals": [param("index"), "1"]}}
    second_fails = echo(default="own") | {"resources": {"bad": bad}}
    second_fails["parameters"]["index"] = {"type": "string"}

    stack.up(grouping({"p": "", "index": "%index%"}, 2), files={"member.yaml": second_fails}, expect="UPDATE_FAILED")

    assert stack.up(grouping({"p": None}), files=FILES).outputs() == {"p": ["own"]}
