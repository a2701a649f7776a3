import pytest

from tests.template.support import check, codes, echo, giving, holding, param, read
from tests.world import hot

LIST = "comma_delimited_list"
CONVERSIONS = [
    ("string", 5, "5"),
    ("string", True, "True"),
    ("number", "3", 3),
    ("number", "1.5", 1.5),
    ("boolean", "Yes", True),
    ("boolean", 0, False),
    (LIST, "a, b,,c", ["a", " b", "", "c"]),
    (LIST, "", []),
    (LIST, [1, True, "x,y"], ["1", "True", "x,y"]),
    ("json", '{"a": [1]}', {"a": [1]}),
    ("json", [1], [1]),
    ("json", "", ""),
]


def test_a_given_value_takes_the_type_of_its_parameter(world):
    cases = {f"p{index}": case for index, case in enumerate(CONVERSIONS)}
    template = giving(**{name: param(name) for name in cases})
    template["parameters"] = {name: {"type": type} for name, (type, _, _) in cases.items()}

    stack = world.up(template, {name: given for name, (_, given, _) in cases.items()})

    assert stack.outputs() == {name: value for name, (_, _, value) in cases.items()}


@pytest.mark.parametrize(
    ("type", "given"),
    [("number", "x"), ("number", "nan"), ("boolean", "2"), (LIST, 5), ("json", "{"), ("json", "[" * 500 + "]" * 500)],
)
def test_a_value_of_another_type_is_refused(type, given):
    [error] = check(echo(type), {"p": given})
    assert error["message"].startswith("Parameter 'p' is invalid")


@pytest.mark.parametrize(
    ("type", "constraint", "good", "bad"),
    [
        ("number", "range: {min: 1, max: '3'}", 3, 4),
        ("number", "modulo: {step: 2, offset: 1}", 7, 8),
        ("number", "allowed_values: ['80', 443]", 80.0, 81),
        ("string", "allowed_values: [80, a]", "80", "A"),
        ("boolean", "allowed_values: [true]", "on", "off"),
        (LIST, "allowed_values: [a, b]", "b,a", "a,c"),
        (LIST, "length: {max: 1}", "abc", "a,b"),
        ("json", "length: {min: 1}", '{"a": 1}', "{}"),
        ("string", "allowed_pattern: '[a-z]+'", "abc", "abc1"),
        ("string", "custom_constraint: ip_addr", "::1", "10.0.0.256"),
        (LIST, "custom_constraint: net_cidr", "10.0.0.0/8,::/0", "10.0.0.0/8,10.0.0.1"),
        ("string", "custom_constraint: ip_or_cidr", "10.0.0.1", "10.0.0.1/33"),
        ("string", "custom_constraint: mac_addr", "fa:16:3e:00:00:01", "fa:16"),
        ("string", "custom_constraint: dns_name", "a.example.", "-a.example"),
        ("string", "custom_constraint: rel_dns_name", "a.example", "a.example."),
        ("string", "custom_constraint: dns_domain", "example.", "example"),
        ("string", "custom_constraint: iso_8601", "2020-01-02T03:04:05Z", "noon"),
        ("string", "custom_constraint: cron_expression", "0 * * * *", "often"),
        ("string", "custom_constraint: timezone", "Europe/Paris", "Mars/Olympus"),
    ],
)
def test_a_constraint_tells_good_values_from_bad(type, constraint, good, bad):
    template = echo(type, constraints=[read(constraint)])
    assert (codes(template, {"p": good}), codes(template, {"p": bad})) == ([], ["constraint"])


def test_a_constraint_speaks_in_its_authors_words():
    [error] = check(echo(constraints=[{"length": {"min": 2}, "description": "Too short"}]), {"p": "a"})
    assert error["message"] == "Parameter 'p' is invalid: Too short"


def test_a_custom_constraint_asks_the_cloud_for_the_name(world):
    template = echo(constraints=[{"custom_constraint": "nova.flavor"}])

    [error] = world.stack().errors(template, {"p": "m1.tinny"})

    assert "did you mean `m1.tiny`?" in error
    assert world.stack().errors(template, {"p": "m1.tiny"}) == []


@pytest.mark.parametrize(
    ("declaration", "code"),
    [
        ("5", "bad-parameter"),
        ("{default: a}", "bad-parameter"),
        ("{type: String}", "bad-parameter"),
        ("{type: string, tags: a}", "bad-parameter"),
        ("{type: string, defualt: a}", "unknown-key"),
        ("{type: string, constraints: {length: {min: 1}}}", "bad-constraint"),
        ("{type: string, constraints: [{range: {min: 1}}]}", "bad-constraint"),
        ("{type: string, constraints: [{length: {}}]}", "bad-constraint"),
        ("{type: string, constraints: [{allowed_pattern: '('}]}", "bad-constraint"),
        ("{type: number, constraints: [{modulo: {step: 2, offset: 2}}]}", "bad-constraint"),
        ("{type: string, constraints: [{custom_constraint: nova.flavour}]}", "unknown-constraint"),
        ("{type: string, default: '', constraints: [{length: {min: 1}}]}", "bad-default"),
    ],
)
@pytest.mark.parametrize("given", [{}, {"p": "1"}])
def test_a_wrong_declaration_gives_one_error_however_it_is_used(declaration, code, given):
    template = hot({"it": holding(param("p"), type="string")}, parameters={"p": read(declaration)})
    assert codes(template, given) == [code]


def test_a_placeholder_default_may_break_its_constraints_if_an_environment_replaces_it():
    template = echo(default="", constraints=[{"length": {"min": 1}}])
    assert codes(template, environments=[{"parameter_defaults": {"p": "a"}}]) == []


def test_a_parameter_without_a_value_passes_a_check_but_not_a_plan(world):
    [error] = world.stack().errors(echo())

    assert error.startswith("The Parameter (p) was not provided.")
    assert codes(echo()) == []


def test_an_immutable_parameter_keeps_its_value(world):
    stack = world.up(echo(immutable=True), {"p": "a"})

    assert stack.errors(echo(immutable=True), {"p": "a"}) == []
    assert "immutable" in stack.errors(echo(immutable=True), {"p": "b"})[0]


@pytest.mark.parametrize("groups", ["a", [{"label": "a"}], [{"parameters": ["q"]}], [{"parameters": ["p", "p"]}]])
def test_parameter_groups_hold_each_declared_parameter_at_most_once(groups):
    assert codes(echo() | {"parameter_groups": groups}) == ["bad-parameter-group"]
