"""A null property in a ResourceGroup's definition counts as not set."""

import pytest

from tests.template.support import echo, giving, param
from tests.world import attr, resource

FILES = {"member.yaml": echo(default="own")}


def grouping(properties, **others):
    group = resource("OS::Heat::ResourceGroup", count=1, resource_def={"type": "member.yaml", "properties": properties})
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
