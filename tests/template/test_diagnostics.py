import json

import pytest

from calor.service.local.files import Gatherer
from tests.template.support import LIMITS, check, codes, echo, holding, param, read
from tests.world import hot, resource

HEAD = "heat_template_version: 2021-04-16\n"
MISTAKES = """\
parameters:
  size: {type: number, default: 1}
resources:
  server:
    type: OS::Nova::Server
    properties:
      flavour: m1.tiny
      image: cirros
      name: {get_param: szie}
  net: {type: OS::Neutron::Nett}
  user:
    type: OS::Heat::Value
    properties:
      value: [{get_attr: [net, name]}, {get_attr: [server, name]}, {get_resource: sever}]
"""


def places(found):
    return sorted((each["line"], each["column"], each["code"], each["hint"]) for each in found)


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_every_mistake_is_found_in_one_pass_with_its_place_and_a_hint(newline):
    found = check((HEAD + MISTAKES).replace("\n", newline))

    assert places(found) == [
        (8, 7, "unknown-property", "did you mean `flavor`?"),
        (10, 25, "unknown-parameter", "did you mean `size`?"),
        (11, 15, "unknown-type", "did you mean `OS::Neutron::Net`?"),
        (15, 83, "unknown-resource", "did you mean `server`?"),
    ]
    assert all(each["text"] == MISTAKES.split("\n")[each["line"] - 2] for each in found)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-le"])
def test_a_file_reads_the_same_in_any_encoding(tmp_path, encoding):
    (tmp_path / "a.yaml").write_text(HEAD + MISTAKES, encoding)
    document = Gatherer(LIMITS).template(str(tmp_path / "a.yaml"))
    assert check(document.content) == check(HEAD + MISTAKES)


@pytest.mark.parametrize(
    ("text", "line", "column", "code", "words"),
    [
        (HEAD + "resources:\n\ta: b", 3, 1, "syntax", "tab"),
        (HEAD + 'description: "a",\nresources: {}', 2, 17, "syntax", "trailing comma"),
        (HEAD + "description: !Ref a", 2, 14, "syntax", "{Ref: name}"),
        (HEAD + "description: !!bool a", 2, 14, "syntax", "not a valid bool"),
        (HEAD + "description: a\0", 2, 1, "syntax", "control characters"),
        (HEAD + "description: “a”", 2, 14, "curly-quotes", "straight quotes"),
        (HEAD + "description: a\ndescription: b", 3, 1, "duplicate-key", "last one"),
        ('{"heat_template_version": "pike",\n\t"outputs": {},\n\t"outputs": {}}', 3, 2, "duplicate-key", "last one"),
        ('{"heat_template_version": "pike",\n "ouputs": {}}', 2, 2, "unknown-key", "`outputs`"),
        ("heat_template_version: 2015-04-30\nconditions: {}", 2, 1, "unknown-key", "2016-10-14"),
        (HEAD + "description: " + "[a, " * 100_000, None, None, "limit", "deep"),
        (HEAD + "description: &a [*a]", 2, 14, "syntax", "recursive"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_a_slip_in_the_text_is_named(text, line, column, code, words):
    [found] = check(text)

    assert (found["line"], found["column"], found["code"]) == (line, column, code)
    assert words in f"{found['message']} {found['hint']}"


def test_a_trailing_comma_in_a_json_parameter_is_named():
    assert "trailing comma" in check(echo("json"), {"p": '{"a": 1,}'})[0]["message"]


def test_a_misspelt_attribute_path_is_a_warning():
    port = resource("OS::Neutron::Port", network="a")
    [found] = check(hot({"port": port, "it": holding(read("get_attr: [port, fixed_ips, 0, ip_adress]"))}))
    assert (found["severity"], found["hint"]) == ("warning", "did you mean `ip_address`?")


def test_a_parameter_default_that_nothing_reads_is_a_warning():
    files = {"child.yaml": hot(parameters={"flavor": {"type": "string"}})}
    layer = "parameter_defaults:\n  flavor: a\n  flavour: b"
    found = check(hot({"it": resource("child.yaml")}), files=files, environments=[layer])

    assert places(found) == [(3, 3, "unused-default", "did you mean `flavor`?")]
    assert (found[0]["file"], found[0]["severity"]) == ("env0.yaml", "warning")


def test_a_parameter_that_nothing_reads_is_a_warning(world):
    [found] = world.stack().propose(hot(parameters={"p": {"type": "string", "default": ""}})).plan.diagnostics
    assert (found.code, found.severity) == ("unused-parameter", "warning")


def test_a_mistake_inside_a_group_chain_or_nested_template_is_shown_once_where_it_is_written():
    text = """\
resources:
  group:
    type: OS::Heat::ResourceGroup
    properties:
      count: 3
      resource_def:
        type: child.yaml
        properties:
          p: many
  chain:
    type: OS::Heat::ResourceChain
    properties:
      resources: [OS::Heat::RandomString, OS::Heat::RandomString, OS::Heat::Nothing]
      resource_properties:
        length: 0
"""
    child = HEAD + "parameters: {p: {type: number}}\nresources:\n  a: {type: OS::Heat::Delay, properties: {wait: 1}}"

    found = check(HEAD + text, files={"child.yaml": child})

    assert sorted((each["file"], each["line"], each["column"], each["code"]) for each in found) == [
        ("child.yaml", 4, 43, "unknown-property"),
        ("main.yaml", 10, 14, "bad-value"),
        ("main.yaml", 14, 67, "unknown-type"),
        ("main.yaml", 16, 17, "constraint"),
    ]


HIDDEN = HEAD + "parameters:\n  password: {type: string, hidden: true, constraints: [length: {max: 3}]}\n"
USING = HEAD + "parameters:\n  p: {type: string, hidden: true, default: hunter2}\nresources:\n  it: "


@pytest.mark.parametrize(
    ("template", "environments"),
    [
        (HIDDEN, ["parameters: {password: hunter2}"]),
        (HIDDEN, ["parameters:\n  password: |\n    hunter2\n    hunter2\n"]),
        (HIDDEN, ["parameters:\n  password: “hunter2”", "parameters: {password: a}"]),
        (HIDDEN, ["parameters: {password: hunter2, password: hunter2, password: a}"]),
        (HIDDEN, ["parameters: {pasword: hunter2}"]),
        (HIDDEN, ["parameter_defaults: {pasword: hunter2}"]),
        (HIDDEN, ['parameters:\n  password: "hunter2",\n']),
        (HIDDEN, ["parameters:\n  password: !!int hunter2"]),
        (HIDDEN + "]", ["parameters:\n  password: “hunter2”"]),
        (HEAD + "parameters:\n  p: {type: number, hidden: true, default: hunter2}", []),
        (HEAD + "parameters:\n  p: {type: strng, hidden: true, default: hunter2}", []),
        (HEAD + 'parameters:\n  p:\n    hidden: true\n    default: "hunter2",\n', []),
        ("HeatTemplateFormatVersion: 2012-12-12\nParameters: {P: {Type: Json, NoEcho: true, Default: hunter2}}", []),
        (HEAD + "resources:\n  it: {type: child.yaml, properties: {password: hunter2}}", []),
        (HEAD + "resources:\n  it: {type: child.yaml, properties: {pasword: hunter2}}", []),
        (HEAD + "resources:\n  it: {type: child.yaml}", ["parameter_defaults: {password: hunter2}"]),
        (USING + "{type: OS::Heat::RandomString, properties: {length: {get_param: p}}}", []),
        (USING + "{type: OS::Heat::Value, properties: {value: {digest: [{get_param: p}, a]}}}", []),
        (USING + "{type: OS::Heat::Value, properties: {value: {get_resource: {get_param: p}}}}", []),
        (USING + "{type: OS::Heat::Value, properties: {value: {get_attr: [{get_param: p}, a]}}}", []),
        (USING + "{type: OS::Heat::Value, properties: {value: {get_param: {get_param: p}}}}", []),
    ],
    ids=lambda value: str(value)[-40:],
)
def test_a_hidden_value_is_never_shown(template, environments):
    found = check(template, files={"child.yaml": HIDDEN}, environments=environments)

    assert found
    assert "hunter2" not in json.dumps(found)


def test_masking_leaves_the_rest_of_the_text_readable():
    layer = "parameters:\n  password: |\n    ab\n  other: 1"
    assert [each["text"] for each in check(HIDDEN, environments=[layer])] == ["  other: ******"]
    assert check(HIDDEN, environments=["parameters: {password: abcd}"])[0]["text"] == "parameters: {password: ******}"


def test_what_is_derived_from_a_hidden_value_is_masked_in_plans_but_not_in_outputs(world):
    derived = {"list_join": ["-", [param("p"), "x"]]}
    template = echo(hidden=True) | {"resources": {"it": resource("child.yaml", p=derived)}}
    files = {"child.yaml": echo() | {"resources": {"inner": holding(param("p"))}}}
    stack = world.up(template, {"p": "hunter2"}, files=files)

    plan = stack.propose(template, {"p": "hunter3"}, files=files).to_json()

    assert stack.outputs() == {"p": "hunter2"}
    assert plan["changes"]
    assert "hunter" not in json.dumps([plan, stack.show()["parameters"]])


def test_json_that_is_not_text_is_refused():
    assert codes('{"heat_template_version": "pike", "description": "\\ud800"}') == ["syntax"]
