"""Whatever is done to a template or an environment, checking and planning report it and never raise."""

import copy
import json
import os
import random

import pytest
import yaml

from tests.internals import installed
from tests.template.support import check, holding, read
from tests.template.test_functions import PARAMETERS, VALUES
from tests.template.test_sections import CLOUDFORMATION
from tests.world import hot

ROUNDS = int(os.environ.get("CALOR_FUZZ_ROUNDS", "120"))
NESTED = """
template:
  heat_template_version: wallaby
  parameter_groups: [{label: a, parameters: [n]}]
  parameters:
    n: {type: number, default: 2, constraints: [{range: {min: 0}}, {modulo: {step: 2, offset: 0}}], tags: [a]}
    s: {type: string, hidden: true, constraints: [{allowed_pattern: .*}, {length: {min: 1}, description: d}]}
    l: {type: comma_delimited_list, default: cirros, constraints: [{custom_constraint: glance.image}]}
    j: {type: json, default: {a: 1}}
  conditions: {c: {and: [{equals: [{get_param: n}, 2]}, {not: d}]}, d: false}
  resources:
    child: {type: My::Child, condition: c, metadata: {a: 1}, deletion_policy: Retain, properties: {p: [{get_param: s}]}}
    group:
      type: OS::Heat::ResourceGroup
      depends_on: [child]
      properties:
        count: {get_param: n}
        index_var: _i_
        removal_policies: [{resource_list: ["0"]}]
        resource_def: {type: child.yaml, properties: {p: _i_}, metadata: {}}
    chain:
      type: OS::Heat::ResourceChain
      properties: {resources: [OS::Heat::Value], resource_properties: {value: 1, type: number}}
    config: {type: OS::Heat::CloudConfig, properties: {cloud_config: {a: {get_param: l}}}}
    other: {type: OS::Neutron::Net, external_id: x}
  outputs:
    a: {value: {get_attr: [group, attributes, p, 0]}, condition: c, description: d}
    b: {value: [{get_attr: [child, resource.v.value]}, {get_resource: child}, {get_attr: [chain, refs, 0]}]}
child:
  heat_template_version: pike
  parameters: {p: {type: comma_delimited_list, constraints: [{length: {max: 5}}]}}
  resources: {v: {type: OS::Heat::Value, properties: {value: {resource_facade: metadata}}}}
  outputs: {p: {value: {get_param: p}}, OS::stack_id: {value: {get_resource: v}}}
environments:
- parameters: {s: a, j: {b: [1]}}
  parameter_merge_strategies: {default: merge, j: deep_merge}
  resource_registry: {My::*: child.yaml, base_url: null, resources: {ch*: {restricted_actions: [replace], v: {A: B}}}}
- {parameters: {s: b, j: {b: [2]}}, parameter_defaults: {p: a}}
"""
WRONG = [
    *(None, True, 0, -1, 1.5, 10**30, "", "x", "a,b", "{", "é\n", "²", "resource.", "http://[", "child.yaml"),
    *([], [[]], [None], ["x", 1], [{}], {}, {"x": None}, {"x": {"y": []}}),
    *({"get_param": name} for name in ("late", "secret", "secret_list", "secret_map", "OS::stack_id")),
    *({"get_resource": "late"}, [{"get_attr": ["late", "show"]}], {"if": [False, 1]}),
]
EXTRA_PARAMETERS = {
    "late": {"type": "string"},
    "secret": {"type": "string", "hidden": True, "default": "1"},
    "secret_list": {"type": "json", "hidden": True, "default": ["x", {"a": 1}]},
    "secret_map": {"type": "json", "hidden": True, "default": {"type": "x", "a": [1]}},
}


def sample(prop, chance):
    """A value that has a property's shape."""
    allowed = [each.definition().get("allowed_values") for each in prop.constraints]
    if prop.keys:
        return samples(prop.keys, chance)
    if prop.kind == "list":
        return [sample(prop.items, chance)] if prop.items else []
    plain = {
        "string": "10.0.0.0/24" if "cidr" in str(prop.constraints) else "10.0.0.1",
        "map": {"a": "b"},
        "boolean": True,
    }
    return chance.choice(next(filter(None, allowed), [plain.get(prop.kind, 1)]))


def samples(schema, chance):
    return {name: sample(prop, chance) for name, prop in schema.items() if prop.required or chance.random() < 0.4}


def a_type(chance):
    built = installed()[chance.choice(sorted(installed()))]
    resources = {"it": {"type": built.name, "properties": samples(built.properties, chance)}}
    outputs = {"a": {"value": {"get_attr": ["it", chance.choice(sorted(built.attributes)), 0, "a"]}}}
    return {"template": hot(resources, outputs=outputs)}


def a_function(chance):
    return {"template": hot({"it": holding(read(chance.choice(VALUES)[0]))}) | copy.deepcopy(PARAMETERS)}


_NESTED = read(NESTED.replace(" n:", " 'n':").replace("[n]", "['n']"))
_CLOUDFORMATION = {"template": read("AWSTemplateFormatVersion: '2010-09-09'" + CLOUDFORMATION)}
SUBJECTS = {
    "types": a_type,
    "functions": a_function,
    "nesting": lambda chance: copy.deepcopy(_NESTED),
    "cloudformation": lambda chance: copy.deepcopy(_CLOUDFORMATION),
}


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


def mutated(subject, chance):
    documents = [subject["template"], subject.get("child", {}), *subject.get("environments", ())]
    for _ in range(chance.choice([1, 1, 2, 3])):
        holder, key = chance.choice([slot for each in documents for slot in slots(each)])
        if chance.random() < 0.15:
            del holder[key]
        else:
            holder[key] = copy.deepcopy(chance.choice(WRONG))
    template = documents[0]
    for section, extra in (("parameters", EXTRA_PARAMETERS), ("resources", {"late": holding(1)})):
        if "heat_template_version" in template and isinstance(template.setdefault(section, {}), dict):
            template[section] |= extra
    texts = [json.dumps(each) for each in documents]
    if chance.random() < 0.15:
        index = chance.randrange(len(texts))
        text = yaml.dump(documents[index], Dumper=yaml.CSafeDumper)
        cut = chance.randrange(len(text))
        garbage = chance.choice([*"\t\0:[{\"'&*!|#,\r\u2028“", "!!int ", "!!map ", "!!str ", "<<: ", "? ", "\n---\n"])
        texts[index] = text[:cut] + garbage + text[cut + chance.choice([0, 1, 50]) :]
    return texts


@pytest.mark.slow
@pytest.mark.parametrize("name", SUBJECTS)
def test_checking_and_planning_only_ever_report(world, sandbox, name):
    outcomes = set()
    for seed in range(ROUNDS):
        chance = random.Random(f"{name} {seed}")
        template, child, *environments = mutated(SUBJECTS[name](chance), chance)
        options = {"files": {"child.yaml": child}, "environments": environments}
        try:
            outcomes.add(any(each["severity"] == "error" for each in check(template, **options)))
            json.dumps(world.stack().propose(template, {"late": "a"}, **options).to_json())
        except Exception as error:
            error.add_note(f"seed {seed}: {template}\n{options}")
            raise
    assert outcomes == {True, False}
