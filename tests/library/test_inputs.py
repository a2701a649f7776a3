"""Paths, dicts and Python values as inputs, and arguments that are wrong."""

import enum
import ipaddress
import json
from pathlib import Path
from types import MappingProxyType

import pytest
import yaml

import calor as library
from tests.library.support import APP, SECRET, value
from tests.world import attr, hot, resource


class Size(enum.StrEnum):
    SMALL = "small"


def echoing(**types):
    return hot(
        parameters={name: {"type": type} for name, type in types.items()},
        outputs={name: {"value": {"get_param": name}} for name in types},
    )


def test_parameters_are_python_values(client, name):
    template = echoing(n="number", b="boolean", items="comma_delimited_list", j="json", s="string", e="string")
    nested = MappingProxyType({80: (1, None), "ip": ipaddress.ip_address("10.0.0.1")})
    given = {"n": 1.5, "b": False, "items": ("a,b", "c"), "j": nested, "s": "é=1;n=2", "e": Size.SMALL}

    outputs = client.up(name, template, parameters=given).outputs

    assert outputs == {**given, "items": ["a,b", "c"], "j": {"80": [1, None], "ip": "10.0.0.1"}}


def test_later_environments_win_and_parameters_beat_them_all(quick, calor):
    calor.write("e.yaml", {"parameters": {"b": "file", "c": "file"}})
    first = {"parameters": dict.fromkeys("abc", "dict")}

    result = quick.up(
        "s", echoing(a="string", b="string", c="string"), environments=[first, Path("e.yaml")], parameters={"c": "own"}
    )

    assert result.outputs == {"a": "dict", "b": "file", "c": "own"}


def test_a_parsed_template_is_the_same_as_its_file(quick, calor):
    calor.write("app.yaml", APP)
    quick.up("s", "app.yaml")

    assert not quick.plan("s", yaml.safe_load(APP)).has_changes


def test_a_dicts_files_are_found_from_the_working_folder(client, name, calor):
    calor.write("note.txt", "outer")
    calor.write("sub/note.txt", "inner")
    calor.write("sub/part.yaml", value({"get_file": "note.txt"}))
    resources = {"direct": {"type": "sub/part.yaml"}, "mapped": {"type": "My::Part"}}
    notes = [{"get_file": "note.txt"}, attr("direct", "v"), attr("mapped", "v")]
    registry = {"resource_registry": {"My::Part": "sub/part.yaml"}}

    result = client.up(name, hot(resources, outputs={"notes": {"value": notes}}), environments=registry)

    assert result.outputs["notes"] == ["outer", "inner", "inner"]


def test_a_mistake_in_a_dict_is_named_by_its_path(quick):
    with pytest.raises(library.Invalid, match=r"<template>, in resources\.lan\.properties\.nmae"):
        quick.check(hot({"lan": resource("OS::Neutron::Net", nmae="x")}))
    with pytest.raises(library.Invalid, match=r"(?s)Cannot read .*absent\.txt.*resources\.v\.properties\.value"):
        quick.check(value({"get_file": "absent.txt"}))


@pytest.mark.parametrize("given", [{"template": "absent.yaml"}, {"environments": "absent.yaml"}])
def test_a_file_that_cannot_be_read_is_the_only_error(quick, given):
    with pytest.raises(library.Invalid, match=r"Cannot read .*absent\.yaml") as raised:
        quick.up("s", **{"template": echoing(needed="string"), **given})

    assert len(raised.value.diagnostics) == 1


@pytest.mark.parametrize("kind", ["quick", "kept"])
def test_templates_are_fetched_from_urls(quick, web, kind):
    inner = {"HeatTemplateFormatVersion": "2012-12-12", "Outputs": {"word": {"Value": "fetched"}}}
    nested = resource("AWS::CloudFormation::Stack", TemplateURL=f"{web.url}/inner?key={SECRET}")
    outer = hot({"inner": nested}, outputs={"word": {"value": attr("inner", "Outputs.word")}})
    web.pages["/outer"] = 200, {}, json.dumps(outer, indent=1).encode()
    client = quick if kind == "quick" else library.connect(sandbox=True)

    with pytest.raises(library.Invalid, match="404") as raised:
        client.up("s", outer)
    assert SECRET not in str(raised.value)

    web.pages["/inner"] = 200, {}, json.dumps(inner).encode()
    assert client.up("s", f"{web.url}/outer").outputs["word"] == "fetched"


def looped():
    items = []
    items.append(items)
    return items


@pytest.mark.parametrize(
    ("given", "said"),
    [
        ({"template": None}, "Give a template"),
        ({"template": f"parameters:\n  pw: {SECRET}"}, "no path"),
        ({"template": 5}, "template must be a path"),
        ({"name": None}, "name must be a text"),
        ({"paramters": {}}, "did you mean `parameters`"),
        ({"parameters": [SECRET]}, "must be a dict"),
        ({"parameters": {"pw": None}}, r"parameters\['pw'\] is None"),
        ({"parameters": {"pw": {SECRET: SECRET.encode()}}}, r"parameters\['pw'\] holds a bytes"),
        ({"parameters": {"n": float("nan")}}, "NaN"),
        ({"parameters": {"j": looped()}}, "holds itself"),
        ({"environments": [None]}, r"environments\[0\] must be a path"),
        ({"allow": True}, "allow must be one of"),
        ({"allow": "destroys data"}, "'destroys-data'"),
        ({"existing": "false"}, "True or False"),
        ({"clear_parameters": ["a"]}, "needs existing=True"),
        ({"refresh": True, "skip_drift": True}, "cannot go with"),
        ({"only": []}, "only is empty"),
        ({"only": "/"}, "not empty"),
        ({"tags": "a,b"}, "no comma"),
        ({"timeout_mins": -1}, "whole number"),
        ({"ignore": ["protected"]}, "must be one of"),
        ({"policies": [""]}, "not empty"),
        ({"progress": True}, "plain function"),
    ],
)
def test_a_wrong_argument_is_refused_without_quoting_it(quick, given, said):
    with pytest.raises(library.UsageError, match=said) as raised:
        quick.up(**{"name": "s", "template": value(1), **given})

    assert SECRET not in str(raised.value)
    assert quick.sandbox.requests.logins == 0


@pytest.mark.slow
def test_a_dict_that_expands_past_the_limit_is_refused(quick):
    wide = [0] * 10
    for _ in range(20):
        wide = [wide] * 10

    with pytest.raises(library.UsageError, match="more than 1,000,000 values"):
        quick.check(value(wide))
