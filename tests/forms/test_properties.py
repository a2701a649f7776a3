"""What the form shows is what the plan uses, over seeded stories."""

import json
import random

import pytest
import yaml

from tests.forms.support import HEAD, doc, errors
from tests.world import hot

WORDS = ["a", "b,c", "", " ", "[x", " [1]", '"', "é😀", "l1\nl2\n", "\r", "yes", "007", "null", "#", "\x85", "\t\n"]
NUMBERS = [0, -3, 1.0, 0.1, 1e22, 12345678901234567890]
TYPES = ("string", "number", "boolean", "comma_delimited_list", "json")


def any_json(chance, depth=2):
    kind = chance.randrange(5 if depth else 3)
    if kind < 3:
        return chance.choice([WORDS, NUMBERS, [True, False, None]][kind])
    items = [any_json(chance, depth - 1) for _ in range(chance.randrange(3))]
    return items if kind == 3 else {chance.choice(WORDS): each for each in items}


def value_for(chance, type):
    return {
        "string": lambda: chance.choice(WORDS + NUMBERS),
        "number": lambda: chance.choice([*NUMBERS, "12"]),
        "boolean": lambda: chance.choice([True, False, "on", "0"]),
        "comma_delimited_list": lambda: chance.choice([chance.sample(WORDS, chance.randrange(3)), "x,y", ""]),
        "json": lambda: chance.choice([{"k": any_json(chance)}, json.dumps([any_json(chance)]), '"text"', "7"]),
    }[type]()


class Story:
    def __init__(self, page, seed):
        self.page, self.chance = page, random.Random(seed)
        self.types = {f"{type}{number}": type for type in TYPES for number in range(2)}

    def some(self):
        names = self.chance.sample(list(self.types), self.chance.randrange(5))
        return {name: value_for(self.chance, self.types[name]) for name in names}

    def template(self):
        parameters = {
            name: {"type": type, "default": value_for(self.chance, type)} for name, type in self.types.items()
        }
        return hot(parameters=parameters, outputs={name: {"value": {"get_param": name}} for name in self.types})

    def environment(self):
        merged = {name: "merge" for name in ("string0", "comma_delimited_list0") if self.chance.random() < 0.5}
        return {"parameters": self.some(), "parameter_defaults": self.some(), "parameter_merge_strategies": merged}

    def other_request(self):
        """An update from the command line, or from a client of Heat's API."""
        cleared = list(self.some())[:1]
        if self.chance.random() < 0.5:
            layers = [
                (self.chance.choice("ab"), json.dumps(self.environment())),
                ("--parameter", self.some(), "values"),
            ]
            return self.page.up(None, *layers, cleared=cleared)
        return self.page.heat("PATCH", environment=self.environment(), parameters=self.some(), clear_parameters=cleared)

    def edit(self):
        chance = self.chance
        names = chance.sample(["a", "b", "c", "environment"], chance.randrange(3))
        typed = {name: each if isinstance(each, str) else json.dumps(each) for name, each in self.some().items()}
        return {
            "template": doc("template", json.dumps(self.template())) if chance.random() < 0.3 else None,
            "environments": {name: chance.choice([None, *[json.dumps(self.environment())] * 3]) for name in names},
            "values": typed,
            "cleared": list(self.some()),
        }


def shown(fields, key):
    return {name: each[key] for name, each in fields.items()}


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("seed", range(12))
def test_a_fields_value_is_what_is_applied_and_typing_it_back_changes_nothing(page, seed):
    story = Story(page, seed)
    page.heat("POST", template=story.template(), environment=story.environment(), parameters=story.some())

    for _ in range(3):
        story.other_request()
        assert not page.plan_unchanged()["has_changes"]
        edit = story.edit()
        fields = page.fields(**edit)
        cleared = page.fields(**edit | {"values": {}, "cleared": list(story.types)})
        applied = page.apply(**edit)

        assert shown(fields, "fallback") == shown(cleared, "value")
        origins = {name: each["origin"] for name, each in page.server.root().parameters.items() if each["origin"]}
        assert {n: each["value"]["origin"].replace("an earlier copy of ", "") for n, each in fields.items()} == origins
        # Typed into a stack with no other source of values, the texts give just what was applied.
        texts = {name: each["value"]["text"] for name, each in fields.items()}
        alone = page.request(json.dumps(story.template()), values=texts) | {"existing": False}
        planned = page.call("POST", "/plans", {"name": "other", "request": alone})["plan"]
        assert errors(planned) == []
        assert json.dumps({each["name"]: each["new"] for each in planned["parameters"]}) == json.dumps(applied)


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("seed", range(4))
def test_a_parsed_template_is_shown_as_yaml_that_means_the_same(page, seed):
    chance = random.Random(seed)
    texts = ["".join(chance.choices([*WORDS, *": -?&*!|>'%@`\u2028\ufeff"], k=3)) for _ in range(300)]
    values = [*texts, dict.fromkeys(texts, 1), *(any_json(chance) for _ in range(100))]
    page.heat("POST", template=hot(outputs={"it": {"value": values}}))

    assert json.dumps(page.apply(page.sources()["template"] | {"name": "renamed"})["it"]) == json.dumps(values)


def damaged(chance, data):
    """A document with one part replaced by something else."""
    if not (isinstance(data, dict | list) and data) or chance.random() < 0.15:
        return chance.choice([any_json(chance), "******", {"get_param": any_json(chance)}, {"type": "c.yaml"}])
    step = chance.choice(list(data) if isinstance(data, dict) else range(len(data)))
    copy = data.copy()
    copy[step] = damaged(chance, data[step])
    return copy


WHOLE = """
parameter_groups: [{label: a, parameters: [p]}]
parameters:
  p: {type: string, hidden: true, default: sesame, constraints: [{length: {min: 1}}, {allowed_values: [sesame]}]}
  l: {type: comma_delimited_list, default: [a], constraints: [{custom_constraint: ip_addr}, {allowed_values: [a]}]}
resources:
  g: {type: OS::Heat::ResourceGroup, properties: {resource_def: {type: c.yaml, properties: {p: {get_param: p}}}}}
  s: {type: OS::Heat::Stack, properties: {template: {get_file: c.yaml}, parameters: {p: {if: [true, a, b]}}}}
"""


@pytest.mark.quick_cases(1)
@pytest.mark.parametrize("seed", range(8))
def test_there_is_a_form_however_broken_the_texts_are(page, seed):
    chance = random.Random(seed)
    environment = "parameters: {p: sesame}\nparameter_defaults: {l: [a]}\nresource_registry: {A::B: c.yaml}"
    child = HEAD + "parameters: {p: {type: string, hidden: true, default: sesame}}"
    page.up(child, ("e.yaml", "parameters: {p: sesame}"), files={"c.yaml": child})
    documents = [yaml.safe_load(each.replace("2021-04-16", "wallaby")) for each in (HEAD + WHOLE, environment, child)]

    for _ in range(30):
        texts = [json.dumps(damaged(chance, each) if chance.random() < 0.6 else each) for each in documents]
        texts = [each.replace('default": "sesame', 'default": "******') for each in texts]
        form = page.form(texts[0], {"e.yaml": texts[1]}, files={"c.yaml": texts[2]}, values={"l": chance.choice(WORDS)})

        assert form["is_readable"] or errors(form)
