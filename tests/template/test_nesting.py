import json

import pytest

from calor.service.local.files import Gatherer
from tests.template.support import LIMITS, check, codes, echo, giving, holding, param
from tests.world import attr, hot, ref, resource

LIST = "comma_delimited_list"
PASSED = [
    ("string", None, None, ""),
    ("string", "own", None, ""),
    ("string", "own", "", ""),
    ("string", None, 5, "5"),
    ("string", None, True, "True"),
    ("number", None, None, 0),
    ("number", None, "5", 5),
    ("boolean", None, None, False),
    ("boolean", True, None, False),
    (LIST, None, None, []),
    (LIST, None, "a,b", ["a", "b"]),
    (LIST, None, ["a,b", None, "c"], ["a", "b", "", "c"]),
    (LIST, None, [""], []),
    (LIST, None, [{"k": 1}], [".member.0.k=1"]),
    ("json", None, None, {}),
    ("json", None, '{"a": 1}', {"a": 1}),
    ("json", None, [1], [1]),
]


def test_properties_become_the_parameters_of_a_nested_template_as_in_heat(world):
    files = {f"{index}.yaml": echo(type, default=default) for index, (type, default, _, _) in enumerate(PASSED)}
    resources = {name: resource(name, p=given) for name, (_, _, given, _) in zip(files, PASSED, strict=True)}

    stack = world.up(giving(resources, all=[attr(name, "p") for name in files]), files=files)

    assert stack.outputs() == {"all": [value for *_, value in PASSED]}


@pytest.mark.parametrize(
    ("properties", "expected"),
    [
        ({}, "missing-property"),
        ({"p": "a", "q": 1}, "unknown-property"),
        ({"p": [1]}, "wrong-type"),
        ({"p": "ab"}, "constraint"),
    ],
)
def test_a_nested_template_checks_what_it_is_given(properties, expected):
    files = {"child.yaml": echo(constraints=[{"length": {"max": 1}}])}
    assert codes(hot({"it": resource("child.yaml", **properties)}), files=files) == [expected]


def test_parameter_defaults_reach_nested_templates_and_files_are_found_from_the_one_that_names_them(world):
    files = {
        "lib/outer.yaml": giving(
            {"inner": resource("deep/inner.yaml")}, both=[attr("inner", "p"), {"get_file": "../a"}]
        ),
        "lib/deep/inner.yaml": echo(),
        "a": "text\n",
    }
    template = giving({"it": resource("lib/outer.yaml")}, it=attr("it", "both"))
    stack = world.up(template, files=files, environments=[{"parameter_defaults": {"p": "far"}}])
    assert stack.outputs() == {"it": ["far", "text\n"]}


def test_a_template_that_get_file_names_brings_its_own_files(tmp_path):
    (tmp_path / "main.yaml").write_text(json.dumps(giving(it={"get_file": "inner"})))
    (tmp_path / "inner").write_text(json.dumps(giving(it={"get_file": "script"})))
    (tmp_path / "script").write_text("# heat_template_version\nget_file: nothing")
    gatherer = Gatherer(LIMITS)

    gatherer.template(str(tmp_path / "main.yaml"))

    assert (list(gatherer.files), list(gatherer.problems)) == ([f"{tmp_path}/inner", f"{tmp_path}/script"], [])


def test_a_parent_reads_outputs_inner_resources_and_the_id_that_its_child_chooses(world):
    plain = giving({"inner": holding({"k": [7]})}, out=attr("inner", "value"))
    files = {"plain.yaml": plain, "posing.yaml": giving(**{"OS::stack_id": "chosen"})}
    template = giving(
        {"plain": resource("plain.yaml"), "posing": resource("posing.yaml")},
        output=attr("plain", "out", "k", 0),
        attribute=attr("plain", "resource.inner.value", "k"),
        id=attr("plain", "resource.inner"),
        all=attr("plain"),
        posing=ref("posing"),
        plain=ref("plain"),
    )
    stack = world.up(template, files=files)
    outputs = stack.outputs()

    assert outputs.pop("plain").startswith("arn:openstack:heat::")
    assert outputs == {
        "output": 7,
        "attribute": [7],
        "id": stack.physical_id("plain/inner"),
        "all": {"out": {"k": [7]}},
        "posing": "chosen",
    }


def test_resource_facade_reads_the_resource_that_the_template_implements(world):
    child = giving(it=[{"resource_facade": key} for key in ("metadata", "deletion_policy", "update_policy")])
    holder = resource("child.yaml") | {"metadata": {"a": 1}, "update_policy": {"b": 2}}
    stack = world.up(giving({"it": holder}, it=attr("it", "it")), files={"child.yaml": child})

    assert stack.outputs() == {"it": [{"a": 1}, "Delete", {"b": 2}]}
    assert "resource_facade" in world.stack().errors(hot({"it": holding({"resource_facade": "metadata"})}))[0]


def test_a_list_with_a_late_item_is_split_once_the_item_is_known(world):
    child = hot({"group": resource("OS::Heat::ResourceChain", resources=param("p"))}, parameters={"p": {"type": LIST}})
    late = {"str_replace": {"template": "OS::Heat::None,OS::Heat::None!", "params": {"!": attr("mime", "show", "x")}}}
    resources = {"mime": resource("OS::Heat::MultipartMime"), "it": resource("child.yaml", p=[late])}
    assert {"it/group/0", "it/group/1"} <= world.up(hot(resources), files={"child.yaml": child}).resources().keys()


@pytest.mark.parametrize(
    ("child", "code"),
    [
        (None, "missing-file"),
        ("a: b", "no-version"),
        (giving({"again": resource("child.yaml")}, out=attr("again", "out")), "limit"),
    ],
)
def test_a_template_that_cannot_be_used_gives_one_error(child, code):
    template = giving({"it": resource("child.yaml")}, it=ref("it"))
    assert codes(template, files={"child.yaml": child} if child else {}) == [code]


def test_a_check_warns_of_a_required_parameter_that_a_stack_resource_leaves_out():
    inner = json.dumps(echo("string"))
    url = "http://example.invalid/inner.yaml"

    def stacks(**given):
        inline = resource("OS::Heat::Stack", template=inner, parameters=given)
        return hot({"a": inline, "b": resource("AWS::CloudFormation::Stack", TemplateURL=url, Parameters=given)})

    found = check(stacks(), files={url: inner})

    assert [(each["severity"], each["code"], each["path"]) for each in found] == [
        ("warning", "missing-parameter", f"resources.{name}.properties") for name in "ab"
    ]
    assert check(stacks(p="x"), files={url: inner}) == []
    assert check(stacks(), files={url: inner}, environments=[{"parameter_defaults": {"p": "x"}}]) == []
