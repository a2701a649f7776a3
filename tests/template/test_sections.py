import json

import pytest
import yaml

from tests.template.support import check, codes, giving, holding, param, read
from tests.world import attr, hot, ref, resource

CLOUDFORMATION = """
Parameters:
  Size: {Type: String, Default: small, AllowedValues: [small, large], MinLength: "1"}
  Ports: {Type: CommaDelimitedList, Default: "80,443"}
Mappings:
  Sizes: {small: {Disk: 1}}
Resources:
  First: {Type: OS::Heat::Value, Properties: {value: {Fn::FindInMap: [Sizes, {Ref: Size}, Disk]}}}
  Second: {Type: OS::Heat::None, DependsOn: First, DeletionPolicy: Retain, Metadata: {a: b}}
Outputs:
  Disk: {Value: {Fn::GetAtt: [First, value]}}
  Id: {Value: {Ref: Second}}
  Name: {Value: {Ref: AWS::StackName}}
  Joined: {Value: {Fn::Base64: {Fn::Join: [-, {Ref: Ports}]}}}
  Selected:
    Value: [{Fn::Select: ["1", {Fn::Split: [",", "a,b"]}]}, {Fn::Select: [k, '{"k": 1}']}, {Fn::Select: [5, []]}]
  Replaced: {Value: {Fn::Replace: [{$a: x}, $a!]}}
  Members: {Value: {Fn::MemberListToMap: [K, V, [.member.0.K=a, .member.0.V=b]]}}
  Zones: {Value: {Fn::GetAZs: ""}}
"""


@pytest.mark.parametrize("spell", [json.dumps, yaml.safe_dump])
@pytest.mark.parametrize(
    "version", ["AWSTemplateFormatVersion: '2010-09-09'", "HeatTemplateFormatVersion: '2012-12-12'"]
)
def test_both_cloudformation_formats_run_in_yaml_and_json(world, version, spell):
    stack = world.up(spell(read(version + CLOUDFORMATION)))

    assert stack.outputs() == {
        "Disk": 1,
        "Id": stack.physical_id("Second"),
        "Name": stack.name,
        "Joined": "80-443",
        "Selected": ["b", 1, ""],
        "Replaced": "x!",
        "Members": {"a": "b"},
        "Zones": ["nova"],
    }
    assert codes(version + CLOUDFORMATION, {"Size": "huge"}) == ["constraint"]


def test_only_the_aws_format_has_conditions(world):
    body = """
Parameters: {Env: {Type: String, Default: test}}
Conditions:
  Prod: {Fn::Equals: [{Ref: Env}, prod]}
  Either: {Fn::Or: [Prod, {Fn::And: [true, {Fn::Not: [Prod]}]}]}
Resources: {It: {Type: OS::Heat::None, Condition: Prod}}
Outputs: {Which: {Value: {Fn::If: [Either, a, b]}}}
"""
    stack = world.up("AWSTemplateFormatVersion: 2010-09-09" + body)

    assert (stack.resources(), stack.outputs()) == ({}, {"Which": "a"})
    assert codes("HeatTemplateFormatVersion: 2012-12-12" + body) == ["unknown-key"] * 2


def test_a_condition_switches_resources_and_outputs(world):
    template = hot(
        {"extra": holding(1) | {"condition": "wanted"}, "after": resource("OS::Heat::None", depends_on="extra")},
        parameters={"on": {"type": "boolean"}},
        conditions={"wanted": {"and": [param("on"), {"not": "never"}]}, "never": {"or": [False, False]}},
        outputs={
            "gated": {"value": attr("extra", "value"), "condition": "wanted"},
            "chosen": {"value": {"if": ["wanted", attr("extra", "value"), 0]}},
        },
    )
    stack = world.up(template, {"on": False})
    assert (list(stack.resources()), stack.outputs()) == (["after"], {"gated": None, "chosen": 0})

    assert stack.up(template, {"on": True}).outputs() == {"gated": 1, "chosen": 1}
    assert stack.actions(template, {"on": False}) == {"extra": "delete"}


def test_a_mistake_in_a_condition_is_an_error_only_if_something_reads_it():
    conditions = {"conditions": {"c": {"equals": [param("undeclared"), 1]}}}

    assert [each["severity"] for each in check(hot() | conditions)] == ["warning"]
    assert [each["severity"] for each in check(giving(it={"if": ["c", 1, 2]}) | conditions)] == ["error"]


@pytest.mark.parametrize(
    ("sections", "code"),
    [
        ("conditions: {a: {not: b}, b: {not: a}}", "circular-condition"),
        ("conditions: {a: text}", "bad-condition"),
        ("conditions: {a: {and: [true]}}", "bad-arguments"),
        ("resources: {a: {type: OS::Heat::None, condition: nothing}}", "unknown-condition"),
        ("resources: {a: {type: OS::Heat::None, depends_on: a}}", "circular-dependency"),
        ("resources: {a: {type: OS::Heat::None, depends_on: b}}", "unknown-resource"),
        ("resources: {a: {type: OS::Heat::None, deletion_policy: Keep}}", "bad-policy"),
        ("resources: {a: {type: OS::Heat::None, deletion_policy: Snapshot}}", "bad-policy"),
        ("resources: {a: {type: OS::Heat::None, metadata: [a]}}", "wrong-type"),
        ("resources: {a: {type: OS::Heat::None, propertys: {}}}", "unknown-key"),
        (
            "resources: {a: {type: OS::Heat::None}, b: {type: OS::Heat::None, external_id: x, depends_on: a}}",
            "bad-external",
        ),
        ("resources: {a: {properties: {}}}", "bad-resource"),
        ("resources: {a/b: {type: OS::Heat::None}}", "bad-resource"),
        ("outputs: {a: {description: b}}", "bad-output"),
        ("output: {}", "unknown-key"),
        ("heat_template_version: '2013-05-24'", "bad-version"),
        ("AWSTemplateFormatVersion: '2010-09-09'", "bad-version"),
    ],
)
def test_a_wrong_section_gives_one_error(sections, code):
    assert codes(hot() | read(sections)) == [code]


def test_a_retained_object_outlives_its_stack_and_can_be_used_as_an_external_one(world):
    net = resource("OS::Neutron::Net", name="kept") | {"deletion_policy": param("policy")}
    maker = world.up(hot({"net": net}, parameters={"policy": {"type": "string", "default": "retain"}}))
    id = maker.physical_id("net")
    maker.down()

    external = {"net": {"type": "OS::Neutron::Net", "external_id": id}}
    user = world.up(giving(external, id=ref("net"), name=attr("net", "name")))
    assert user.outputs() == {"id": id, "name": "kept"}
    user.down()

    world.call("network", "DELETE", f"/networks/{id}")
    assert "Invalid external resource" in world.stack().errors(hot(external))[0]


def test_a_resources_description_stands_in_for_the_property(world):
    group = resource("OS::Neutron::SecurityGroup") | {"description": "For the web"}
    stack = world.up(giving({"group": group}, it=attr("group", "show", "description")))
    assert stack.outputs() == {"it": "For the web"}


@pytest.mark.parametrize(
    ("type", "properties", "expected"),
    [
        ("OS::Heat::RandomString", {"length": None}, []),
        ("OS::Heat::RandomString", {"length": "8"}, []),
        ("OS::Heat::RandomString", {"length": ""}, ["wrong-type"]),
        ("OS::Heat::RandomString", {"salt": [1]}, ["wrong-type"]),
        ("OS::Heat::TestResource", {"fail": "False", "value": 5}, []),
        ("OS::Heat::TestResource", {"fail": "no"}, ["wrong-type"]),
        ("OS::Heat::MultipartMime", {"parts": [{"config": None}]}, []),
        ("OS::Heat::MultipartMime", {"parts": [{}]}, ["missing-property"]),
        ("OS::Heat::ResourceChain", {"resources": None}, []),
        ("OS::Neutron::Port", {"network_id": "a", "mac_address": "", "qos_policy": ""}, []),
        ("OS::Neutron::Port", {"network": None}, ["missing-property"]),
        ("OS::Neutron::Port", {"network": "a", "network_id": "b"}, ["conflicting-properties"]),
    ],
)
def test_properties_are_held_to_their_schema_as_in_heat(type, properties, expected):
    assert codes(hot({"it": resource(type, **properties)})) == expected


def test_a_member_list_refuses_an_item_without_a_value():
    members = {"Fn::MemberListToMap": ["K", "V", [".member.0.K=a", ".member.0.V"]]}
    resources = {"it": {"type": "OS::Heat::Value", "properties": {"value": members}}}

    (error,) = check({"heat_template_version": "2013-05-23", "resources": resources})

    assert "KEY=VALUE" in error["message"]
