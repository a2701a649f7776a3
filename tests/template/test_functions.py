import pytest

from tests.internals import Limits
from tests.template.support import check, codes, giving, holding, param, read
from tests.world import attr, hot, ref

PARAMETERS = {"parameters": {"j": {"type": "json", "default": {"a": [1, {"b": None}], "s": "xy"}}}}

VALUES = [
    ("get_param: [j, a, '0']", 1),
    ("get_param: [j, a, -1]", {"b": None}),
    ("get_param: [j, a, 9]", ""),
    ("get_param: [j, nothing]", ""),
    ("get_param: [j, s, 1]", "y"),
    ("list_join: [',', [a, null, {b: 1}, [1]], null, [z]]", 'a,,{"b": 1},[1],z'),
    ("list_join: [',', '']", ""),
    ("str_replace: {template: a b c d, params: {a: 1, b: true, c: null, d: {x: [1]}}}", '1 True  {"x": [1]}'),
    ("str_replace: {template: ab a, params: {a: ab, ab: a}}", "a ab"),
    ("str_replace: {template: a, params: {unused: x}}", "a"),
    ("str_replace_strict: {template: a, params: {a: ''}}", ""),
    ("str_replace_vstrict: {template: a, params: {a: 0}}", "0"),
    ("str_split: [',', 'a,b']", ["a", "b"]),
    ("str_split: [',', 'a,b', '1']", "b"),
    ("str_split: [',', null]", None),
    ("str_split: [null, ' a  b']", ["a", "b"]),
    ("map_replace: [{a: x, b: w}, {keys: {a: true, b: 1.5}}]", {"true": "x", "1.5": "w"}),
    ("map_merge: [{a: 1, b: 1}, null, {a: 2}]", {"a": 2, "b": 1}),
    ("map_replace: [{a: x, b: [1]}, {keys: {a: z}, values: {x: w}}]", {"z": "w", "b": [1]}),
    ("list_concat: [[1], null, [1, [2]]]", [1, 1, [2]]),
    ("list_concat_unique: [[1, 2, 1, 3], [2]]", [1, 2, 3]),
    ("filter: [[1, null], [1, 2, null, '']]", [2, ""]),
    ("filter: [[1], null]", None),
    ("filter: [{a: b}, []]", []),
    ("repeat: {for_each: {A: [a, b], B: [p, q]}, template: AB}", ["ap", "aq", "bp", "bq"]),
    ("repeat: {for_each: {A: [a, b], B: [p, q]}, template: AB, permutations: false}", ["ap", "bq"]),
    ("repeat: {for_each: {A: {x: 1}}, template: {kA: [A, 1]}}", [{"kx": ["x", 1]}]),
    ("repeat: {for_each: {A: null}, template: A}", []),
    ("digest: [MD5, a]", "0cc175b9c0f1b6a831c399e269772661"),
    ("make_url: {scheme: http, host: '::1', port: 80, path: a b, query: {a: b c}}", "http://[::1]:80/a%20b?a=b+c"),
    ("make_url: {host: h, username: u@, password: 'p:', fragment: x y}", "//u%40:p%3A@h#x%20y"),
    ("contains: [1, [1]]", True),
    ("contains: [x, abc]", False),
    ("yaql: {expression: $.data.select($ * 2), data: [1, 2]}", [2, 4]),
    ("if: [{equals: [1, 1]}, a, {get_param: undeclared}]", "a"),
    ("[a, {if: [false, b]}, {k: {if: [false, b]}}]", ["a", {}]),
    ("if: [false, b]", None),
    ("if: [{get_param: [j, a, 1, b]}, a, b]", "a"),
    ("equals: [1, 1]", {"equals": [1, 1]}),
]


@pytest.mark.slow
def test_functions_give_the_values_that_heat_gives(world):
    template = giving(**{text: read(text) for text, _ in VALUES}) | PARAMETERS
    assert world.up(template).outputs() == dict(VALUES)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("get_param: undeclared", "unknown-parameter"),
        ("get_param: {a: 1}", "bad-arguments"),
        ("get_resource: nothing", "unknown-resource"),
        ("get_attr: other", "bad-arguments"),
        ("get_attr: [other, valeu]", "unknown-attribute"),
        ("get_file: nothing.txt", "missing-file"),
        ("list_join: [',', [1]]", "wrong-type"),
        ("list_join: [',', abc]", "wrong-type"),
        ("str_replace: {template: a}", "bad-arguments"),
        ("str_replace_strict: {template: a, params: {b: x}}", "unused-placeholder"),
        ("str_replace_vstrict: {template: a, params: {a: ''}}", "empty-value"),
        ("str_split: ['', {get_resource: other}]", "empty-delimiter"),
        ("str_split: [',', a, 1]", "index-out-of-range"),
        ("map_merge: [a]", "wrong-type"),
        ("map_replace: [{a: 1, b: 2}, {keys: {a: b}}]", "key-collision"),
        ("repeat: {for_each: {A: [a], B: [p, q]}, template: A, permutations: false}", "length-mismatch"),
        ("repeat: {for_each: {A: [{}]}, template: A}", "wrong-type"),
        ("digest: [md6, a]", "bad-value"),
        ("make_url: {port: 65536}", "bad-value"),
        ("make_url: {hots: h}", "bad-arguments"),
        ("yaql: {expression: '(', data: {get_resource: other}}", "bad-expression"),
        ("yaql: {expression: 1 / 0}", "yaql"),
        ("if: [nothing, a, b]", "unknown-condition"),
        ("if: [{get_resource: other}, a, b]", "removed-function"),
        ("resource_facade: properties", "bad-arguments"),
    ],
)
def test_a_misused_function_gives_one_error(text, code):
    assert codes(hot({"other": holding(1), "it": holding([{"list_join": ["", [read(text)]]}])})) == [code]


@pytest.mark.parametrize(
    ("older", "newer", "text", "code", "value"),
    [
        ("2014-10-16", "2015-04-30", "repeat: {for_each: {A: [a]}, template: A}", "newer-function", ["a"]),
        ("2015-04-30", "2015-10-15", "list_join: ['', [a], [b]]", "bad-arguments", "ab"),
        ("2015-04-30", "2015-10-15", "list_join: ['', [[a]]]", "wrong-type", '["a"]'),
        ("2015-04-30", "2015-10-15", "str_replace: {template: a, params: {a: [1]}}", "wrong-type", "[1]"),
        ("2015-04-30", "2015-10-15", "get_attr: [other]", "bad-arguments", {"value": 1}),
        ("2015-10-15", "2015-04-30", "Fn::Select: [1, [a, b]]", "removed-function", "b"),
        ("2014-10-16", "2013-05-23", "Fn::Join: ['-', [a, b]]", "removed-function", "a-b"),
        ("2015-10-15", "2016-04-08", "map_merge: [{a: 1}]", "newer-function", {"a": 1}),
        ("2016-04-08", "newton", "repeat: {for_each: {A: {k: 1}}, template: A}", "wrong-type", ["k"]),
        ("ocata", "pike", "if: [{contains: [a, [a]]}, 1, 2]", "unknown-condition", 1),
        ("rocky", "wallaby", "[{if: [false, 1]}]", "bad-arguments", []),
    ],
)
@pytest.mark.quick_cases(4)
def test_a_function_follows_the_template_version(world, older, newer, text, code, value):
    template = giving({"other": holding(1), "it": holding(read(text))}, it=attr("it", "value"))

    assert codes(template | {"heat_template_version": older}) == [code]
    assert world.up(template | {"heat_template_version": newer}).outputs() == {"it": value}


def test_repeat_ignores_permutations_before_pike(world):
    call = read("repeat: {for_each: {A: [a, b], B: [p]}, template: AB, permutations: false}")
    assert world.up(giving(it=call) | {"heat_template_version": "ocata"}).outputs() == {"it": ["ap", "bp"]}


def test_functions_wait_for_values_that_are_not_known_yet(world):
    joined = {"list_join": ["/", {"list_concat": [[ref("other")], ["x"]]}]}
    stack = world.up(giving({"it": holding(joined), "other": holding(1)}, it=attr("it", "value")))
    assert stack.outputs() == {"it": stack.physical_id("other") + "/x"}


def test_pseudo_parameters_describe_the_stack(world):
    stack = world.up(giving(**{name: param(f"OS::{name}") for name in ("stack_id", "stack_name", "project_id")}))
    project_id = world.run(world.cloud.session()).project_id
    assert stack.outputs() == {"stack_id": stack.id, "stack_name": stack.name, "project_id": project_id}


def test_an_output_that_cannot_be_computed_spoils_only_itself(world):
    template = giving(bad=read("str_split: [',', a, 1]"), good=1)

    assert [(each["severity"], each["code"]) for each in check(template)] == [("warning", "index-out-of-range")]
    assert world.up(template).outputs() == {"bad": None, "good": 1}


@pytest.mark.parametrize(
    ("limit", "text"),
    [
        ({"text_bytes": 5}, "list_join: ['', [abc, def]]"),
        ({"text_bytes": 5}, "str_replace: {template: aaa, params: {a: xx}}"),
        ({"repeat_items": 3}, "repeat: {for_each: {A: [a, b], B: [a, b]}, template: A}"),
        ({"value_depth": 6}, "[[[[[[1]]]]]]"),
        ({"template_values": 12}, "[1, 2, 3, 4, 5, 6, 7, 8, 9]"),
    ],
)
def test_what_a_template_builds_is_bounded(limit, text):
    assert codes(hot({"it": holding(read(text))}), limits=Limits(**limit)) == ["limit"]


def test_a_misspelt_function_gets_a_warning():
    assert codes(hot({"it": holding({"get_parm": "OS::stack_id"})})) == ["unknown-function"]
    assert codes(hot({"it": holding({"get_started": "here"})})) == []
