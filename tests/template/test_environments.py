import pytest

from tests.template.support import check, codes, echo, giving, holding, read
from tests.world import attr, hot, resource

LIST = "comma_delimited_list"


def test_a_given_value_beats_parameters_which_beat_parameter_defaults_which_beat_the_default(world):
    layers = [{"parameters": {"p": "parameters"}}, {"parameter_defaults": {"p": "defaults"}}]
    stack, template = world.stack(), echo(default="own")

    assert stack.up(template, {"p": "given"}, environments=layers).outputs() == {"p": "given"}
    assert stack.up(template, environments=layers).outputs() == {"p": "parameters"}
    assert stack.up(template, environments=layers[1:]).outputs() == {"p": "defaults"}
    assert stack.up(template, environments=["# nothing"]).outputs() == {"p": "own"}


@pytest.mark.parametrize(
    ("strategies", "type", "first", "second", "merged"),
    [
        ({}, LIST, "a", "b", ["b"]),
        ({}, "string", "a", None, "a"),
        ({"p": "merge"}, LIST, "a,b", ["c"], ["a", "b", "c"]),
        ({"default": "merge"}, "string", "a", "b", "ab"),
        ({"default": "merge", "p": "overwrite"}, "string", "a", "b", "b"),
        ({"p": "merge"}, "json", '{"a": {"x": 1}, "b": 1}', {"a": {"y": 2}}, {"a": {"y": 2}, "b": 1}),
        (
            {"p": "deep_merge"},
            "json",
            {"a": {"x": [1], "s": "a"}},
            {"a": {"x": [2], "s": "b"}},
            {"a": {"x": [1, 2], "s": "ab"}},
        ),
    ],
)
@pytest.mark.quick_cases(3)
def test_environments_merge_by_their_strategy(world, strategies, type, first, second, merged):
    layers = [{"parameters": {"p": first}, "parameter_merge_strategies": strategies}, {"parameters": {"p": second}}]
    assert world.up(echo(type), environments=layers).outputs() == {"p": merged}


@pytest.mark.parametrize(
    ("layers", "code"),
    [
        (["parameter: {p: a}"], "bad-environment"),
        (["parameters: [a]"], "bad-environment"),
        (["parameters: {q: a}"], "undeclared-parameter"),
        (["resource_registry: {A: [b]}"], "bad-environment"),
        (["resource_registry: {resources: {it: {hooks: pre-crate}}}"], "bad-environment"),
        (["resource_registry: {OS::Heat::None: A, A: B, B: A}"], "circular-registry"),
        (["parameter_merge_strategies: {p: join}"], "unknown-strategy"),
        (
            [f"{{parameters: {{p: a}}, parameter_merge_strategies: {{p: {s}}}}}" for s in ("merge", "overwrite")],
            "merge-conflict",
        ),
    ],
)
def test_a_wrong_environment_gives_one_diagnostic(layers, code):
    assert codes(echo() | {"resources": {"it": resource("OS::Heat::None")}}, environments=layers) == [code]


@pytest.mark.parametrize(
    ("registries", "values"),
    [
        (["My::Value: OS::Heat::Value"], [1, 1]),
        (["My::*: OS::Heat::*"], [1, 1]),
        (["{My::*: OS::Heat::None, My::Value: OS::Heat::Value}"], [1, 1]),
        (["{My::Value: OS::Heat::Value, OS::*: OS::Heat::None}"], [None, None]),
        (["My::Value: OS::Heat::Value", "My::Value: OS::Heat::None"], [None, None]),
        (["{My::*: OS::Heat::*, My::Value: OS::Heat::None}", "My::Value: null"], [1, 1]),
        (["{My::Value: OS::Heat::Value, resources: {web: {My::Value: OS::Heat::None}}}"], [None, 1]),
        (["{My::Value: OS::Heat::Value, resources: {d*: {My::Value: OS::Heat::None}}}"], [1, None]),
    ],
)
@pytest.mark.quick_cases(3)
def test_the_registry_says_what_a_type_stands_for(world, registries, values):
    resources = {name: resource("My::Value", value=1) for name in ("web", "db")}
    layers = [{"resource_registry": read(each)} for each in registries]
    stack = world.up(giving(resources, it=[attr(name, "value") for name in resources]), environments=layers)
    assert stack.outputs() == {"it": values}


@pytest.mark.parametrize("type", ["OS::Heat::Value", "My::Alias"])
def test_a_template_may_wrap_the_type_that_it_replaces(world, type):
    wrapper = giving({"inner": holding("wrapped")}, value=attr("inner", "value"))
    layer = {"resource_registry": {"OS::Heat::Value": "wrapper.yaml", "My::Alias": "OS::Heat::Value"}}
    template = giving({"it": resource(type)}, it=attr("it", "value"))
    assert world.up(template, files={"wrapper.yaml": wrapper}, environments=[layer]).outputs() == {"it": "wrapped"}


def test_a_per_resource_entry_reaches_into_a_nested_stack(world):
    child = giving({"a": holding(1), "b": holding(2)}, both=[attr("a", "value"), attr("b", "value")])
    layer = "resource_registry: {resources: {child: {a: {OS::Heat::Value: OS::Heat::None}}}}"
    template = giving({"child": resource("child.yaml")}, it=attr("child", "both"))
    assert world.up(template, files={"child.yaml": child}, environments=[layer]).outputs() == {"it": [None, 2]}


def test_quantum_types_are_neutron_types():
    assert codes(hot({"net": resource("OS::Quantum::Net", nmae="a")})) == ["unknown-property"]


@pytest.mark.parametrize("type", ["AWS::CloudWatch::Alarm", "AWS::RDS::DBInstance"])
def test_a_type_that_heat_ships_as_a_template_is_refused_until_it_is_mapped(type):
    [error] = check(hot({"it": resource(type)}))

    assert type in error["message"]
    assert type.replace("::", "_") + ".yaml" in error["hint"]
    assert codes(hot({"it": resource(type)}), environments=[{"resource_registry": {type: "OS::Heat::None"}}]) == []
