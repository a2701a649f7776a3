"""Merge strategies for the parameters of nested templates."""

import pytest

from tests.template.support import codes, echo, giving, param
from tests.world import attr, resource

PARENT = giving({"child": resource("child.yaml")}, p=attr("child", "p"))


def layers(first, second, strategies=None):
    return [
        {"parameter_defaults": {"p": first}, "parameter_merge_strategies": strategies or {"p": "merge"}},
        {"parameter_defaults": {"p": second}},
    ]


@pytest.mark.parametrize(
    ("type", "first", "second", "merged"),
    [
        ("comma_delimited_list", "a,b", "c", ["a", "b", "c"]),
        ("comma_delimited_list", "a,b", ["c"], ["a", "b", "c"]),
        ("json", '{"a": 1}', '{"b": 2}', {"a": 1, "b": 2}),
        ("number", 1, 2, 3),
        ("string", "a", 1, "a1"),
    ],
)
def test_a_value_is_merged_by_the_type_that_a_nested_template_declares(world, type, first, second, merged):
    stack = world.up(PARENT, files={"child.yaml": echo(type)}, environments=layers(first, second))
    assert stack.outputs() == {"p": merged}


def test_the_type_is_found_in_a_mapped_cloudformation_template_inside_a_group(world):
    member = {
        "HeatTemplateFormatVersion": "2012-12-12",
        "Parameters": {"p": {"Type": "CommaDelimitedList"}},
        "Outputs": {"p": {"Value": {"Ref": "p"}}},
    }
    group = resource("OS::Heat::ResourceGroup", resource_def={"type": "Site::Member"})
    environments = [*layers("a", "b", {"default": "merge"}), {"resource_registry": {"Site::Member": "m.template"}}]

    stack = world.up(
        giving({"all": group}, p=attr("all", "p")), files={"m.template": member}, environments=environments
    )

    assert stack.outputs() == {"p": [["a", "b"]]}


def test_the_root_templates_type_comes_first(world):
    template = giving({"child": resource("child.yaml")}, own=param("p"), nested=attr("child", "p"))
    template["parameters"] = {"p": {"type": "string"}}

    stack = world.up(template, files={"child.yaml": echo("comma_delimited_list")}, environments=layers("a", "b"))

    assert stack.outputs() == {"own": "ab", "nested": ["ab"]}


def test_booleans_cannot_be_merged():
    assert codes(PARENT, files={"child.yaml": echo("boolean")}, environments=layers(True, False)) == ["merge-conflict"]


def test_the_merged_value_of_a_hidden_parameter_stays_hidden(world):
    stack = world.up(PARENT, files={"child.yaml": echo("number", hidden=True)}, environments=layers(4000, 321))

    stack.up(PARENT, files={"child.yaml": echo("number")}, environments=layers(4000, 321))

    assert (stack.outputs(), stack.show()["outputs"]["p"]["value"]) == ({"p": 4321}, "******")
