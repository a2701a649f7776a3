"""The fields, files and diagnostics of a request's form."""

import json

import pytest

from tests.forms.support import HEAD, echoing, places
from tests.world import hot, resource

TEMPLATE = (
    HEAD
    + """description: A shop
parameter_groups: [{label: Size, description: How big, parameters: [count, tls]}]
parameters:
  count:
    type: number
    label: Servers
    description: How many
    default: 1
    immutable: true
    constraints: [{range: {min: 1, max: 9}}, {modulo: {step: 2, offset: 1}, description: An odd number.}]
  tls: {type: boolean, constraints: [{allowed_values: [true, false]}]}
  pw: {type: string, hidden: true, constraints: [{length: {min: 8}}]}
outputs:
  all: {value: [{get_param: count}, {get_param: tls}, {get_param: pw}]}
"""
)


def param(name):
    return {"get_param": name}


def strings(*names):
    return {name: {"type": "string"} for name in names}


def test_fields_come_from_the_template_and_the_cloud_is_not_asked(page, sandbox):
    page.form(HEAD)
    sandbox.faults.rates = {"error": 1}

    form = page.form(TEMPLATE, {"e.yaml": "parameters: {count: 5}"}, values={"count": "3", "pw": "sesame", "x": ""})

    count, tls, pw = form.pop("parameters")
    assert count == {
        "name": "count",
        "label": "Servers",
        "description": "How many",
        "type": "number",
        "hidden": False,
        "immutable": True,
        "required": False,
        "value": {"text": "3", "origin": "the console", "kind": "typed"},
        "fallback": {"text": "5", "origin": "e.yaml", "kind": "environment"},
        "allowed": None,
        "constraints": ["Must be from 1 to 9.", "An odd number."],
        "choices": None,
        "error": None,
    }
    assert (tls["value"], tls["required"], tls["allowed"], tls["error"]) == (None, True, ["true", "false"], None)
    assert (pw["value"]["text"], pw["error"]) == (None, "length is out of range (min: 8, max: None)")
    assert [each["code"] for each in form.pop("diagnostics")] == ["undeclared-parameter"]
    assert form == {
        "description": "A shop",
        "groups": [{"label": "Size", "description": "How big", "parameters": ["count", "tls"]}],
        "missing_files": [],
        "unused_files": [],
        "stray_values": ["x"],
        "is_readable": True,
    }
    assert not sandbox.faults.injected


def test_a_cloudformation_template_has_a_form_and_only_the_sections_that_heat_accepts(page):
    key = {"Type": "String", "Label": "Key pair", "MinLength": 1, "AllowedPattern": ".*"}
    server = {"Type": "AWS::EC2::Instance", "Properties": {"ImageId": "cirros", "InstanceType": "m1.tiny"}}
    template = {
        "AWSTemplateFormatVersion": "2010-09-09",
        "Parameters": {"Key": key | {"ConstraintDescription": "Any"}},
        "Conditions": {"Never": {"Fn::Equals": [1, 2]}},
        "Resources": {"It": server | {"Condition": "Never"}},
    }
    server["Properties"]["KeyName"] = {"Ref": "Key"}

    form = page.form(json.dumps(template))

    [field] = form["parameters"]
    assert [each["code"] for each in page.form(json.dumps(template | {"Metadata": {}}))["diagnostics"]] == [
        "unknown-key"
    ]
    assert (field["label"], field["constraints"], field["choices"]) == ("Key pair", ["Any"], "nova.keypair")
    assert page.apply(json.dumps(template), values={"Key": "k"}) == {}


@pytest.mark.parametrize("text", [None, "", "a: [", "- 1", "heat_template_version: 1", "\t*"])
def test_a_template_that_cannot_be_read_gives_no_fields(page, text):
    form = page.form(text, {"e.yaml": "parameters: {a: 1}"}, values={"a": "1"}, files={"c.yaml": HEAD})

    assert (form["is_readable"], form["parameters"], form["unused_files"], form["stray_values"]) == (False, [], [], [])
    assert form["diagnostics"][0]["severity"] == "error"


def test_mistakes_are_at_their_lines_but_for_those_of_fields(page):
    template = echoing(a="type: number", b="type: number") + "resources:\n  it: {type: c.yaml}\n"
    child = HEAD + "resources:\n  it: {type: OS::Heat::Nope}\n"

    form = page.form(template, {"e.yaml": "parameters:\n  a: many\n  c: 1\n"}, files={"c.yaml": child})

    assert sorted(places(form)) == [("undeclared-parameter", "e.yaml", 3), ("unknown-type", "c.yaml", 3)]
    assert len(form["diagnostics"]) == 2
    assert (form["parameters"][0]["value"]["text"], form["parameters"][0]["error"]) == (
        "many",
        'Value "many" is not a number',
    )


def test_all_missing_files_are_named_while_parameters_lack_values(page):
    resources = {
        "group": resource("OS::Heat::ResourceGroup", count=param("n"), resource_def={"type": "lib/member.yaml"}),
        "chosen": resource("OS::Heat::ResourceGroup", resource_def={"type": param("kind")}),
        "off": resource("lib/off.yaml") | {"condition": False},
        "mapped": resource("mapped.yaml"),
        "data": resource("OS::Heat::Value", value={"type": "data.json"}),
    }
    template = {"name": "app/main.yaml", "text": json.dumps(hot(resources, parameters=strings("n", "kind")))}
    environments = {"app/env/e.yaml": "resource_registry: {mapped.yaml: OS::Heat::None, My::Db: ../db.yaml}"}
    member = json.dumps(hot({"v": resource("OS::Heat::Value", value={"get_file": "../boot.sh"})}))
    files = {"app/lib/member.yaml": member, "app/notes.txt": "app/boot.sh"}

    form = page.form(template, environments, files=files, values={"kind": "picked.yaml"})

    assert {each["name"]: each["is_data"] for each in form["missing_files"]} == {
        "app/boot.sh": True,
        "app/db.yaml": False,
        "app/lib/off.yaml": False,
        "app/picked.yaml": False,
    }
    files |= {each["name"]: HEAD for each in form["missing_files"]}
    form = page.form(template, environments, files=files, values={"kind": "picked.yaml"})
    assert (form["missing_files"], form["unused_files"]) == ([], ["app/notes.txt"])


def test_the_kind_of_a_parameter_is_inferred_from_where_it_is_passed(page):
    server = resource(
        "OS::Nova::Server",
        image=param("i"),
        flavor=param("f"),
        key_name={"if": [True, param("k"), None]},
        networks=[{"network": param("n")}],
        security_groups=param("g"),
        name=param("plain"),
    )
    inner = hot({"server": server}, parameters=strings("i", "f", "k", "n", "g", "plain"))
    resources = {
        "group": resource(
            "OS::Heat::ResourceGroup",
            count=0,
            resource_def=resource("My::Server", i=param("image"), plain=param("name")),
        ),
        "scaled": resource("OS::Heat::AutoScalingGroup", resource=resource("s.yaml", f=param("flavor"))),
        "chain": resource("OS::Heat::ResourceChain", resources=["s.yaml"], resource_properties={"k": param("key")}),
        "stack": resource("OS::Heat::Stack", template={"get_file": "s.yaml"}, parameters={"n": param("net")}),
        "plain": resource("s.yaml", g=[param("group")], i={"list_join": ["", [param("part")]]}, f=param("both")),
        "port": resource("OS::Neutron::Port", network=param("both")),
    }
    parameters = strings("image", "name", "flavor", "key", "net", "group", "part", "both")
    parameters["stated"] = {"type": "string", "constraints": [{"custom_constraint": "cinder.volume"}]}
    registry = {"e.yaml": "resource_registry: {My::Server: s.yaml}"}

    fields = page.fields(
        json.dumps(hot(resources, parameters=parameters)), registry, files={"s.yaml": json.dumps(inner)}
    )

    assert {name: each["choices"] for name, each in fields.items() if each["choices"]} == {
        "image": "glance.image",
        "flavor": "nova.flavor",
        "key": "nova.keypair",
        "net": "neutron.network",
        "group": "neutron.security_group",
        "stated": "cinder.volume",
    }


@pytest.mark.slow
def test_a_very_large_stack_is_left_for_its_plan_to_check(page):
    group = resource("OS::Heat::ResourceGroup", count=param("n"), resource_def={"type": "OS::Heat::None"})

    form = page.form(json.dumps(hot({"it": group}, parameters={"n": {"type": "number"}})), values={"n": "9000"})

    assert [(each["code"], each["severity"]) for each in form["diagnostics"]] == [("not-checked", "warning")]
    assert form["parameters"][0]["value"]["text"] == "9000"


def test_only_a_form_for_an_existing_stack_needs_its_name(page):
    request = {"template": {"name": "t", "content": echoing(p="type: string, default: x")}}

    assert page.call("POST", "/forms", {"request": request})["parameters"][0]["value"]["kind"] == "default"
    assert page.send("POST", "/forms", {"name": "s", "request": request | {"existing": True}})[0] == 404


def test_an_administrator_of_another_project_gets_no_form_for_the_stack(page):
    page.up(HEAD)

    assert page.send("POST", "/forms", {"name": "s", "request": page.request()}, "admin")[0] == 404
