import json

import yaml

from calor.resources.catalog import installed
from calor.service.checking import check_offline
from calor.template.bundle import Bundle, Program, SourceDocument
from calor.template.limits import Limits
from tests.world import hot, resource

LIMITS = Limits()


def check(template, parameters=None, *, files=None, environments=(), limits=LIMITS):
    """Every diagnostic as JSON, but for those about unread parameters."""
    layers = [SourceDocument(f"env{index}.yaml", each) for index, each in enumerate(environments)]
    layers.append(SourceDocument("--parameter", parameters or {}, "values"))
    texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in (files or {}).items()}
    plan = check_offline(
        Program(Bundle(SourceDocument("main.yaml", template), texts, tuple(layers)), limits), installed()
    )
    return [each.to_json() for each in plan.diagnostics if each.code != "unused-parameter"]


def codes(template, parameters=None, **options):
    return [each["code"] for each in check(template, parameters, **options)]


def read(text):
    return yaml.safe_load(text)


def giving(resources=None, /, **values):
    """A template with these outputs."""
    return hot(resources, outputs={name: {"value": value} for name, value in values.items()})


def holding(value, **properties):
    return resource("OS::Heat::Value", value=value, **properties)


def param(*path):
    return {"get_param": list(path) if len(path) > 1 else path[0]}


def echo(type="string", **declaration):
    """A template that gives its parameter `p` back as its output `p`."""
    return giving(p=param("p")) | {"parameters": {"p": {"type": type, **declaration}}}
