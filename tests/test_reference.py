"""calor's language and schemas against the facts recorded from Heat, where those files are at hand."""

import json
import re
from pathlib import Path

import pytest

from calor.template.functions import FUNCTIONS
from calor.template.versions import VERSIONS
from tests.internals import installed

REFERENCE = Path(__file__).resolve().parents[2] / "shared" / "reference"


def reference(name):
    if not (REFERENCE / name).exists():
        pytest.skip(f"needs the facts about Heat in ../shared/reference/{name}")
    return json.loads((REFERENCE / name).read_text())


def test_each_version_has_the_sections_functions_and_keys_that_heat_gives_it():
    expected = reference("template-versions.json")
    parts = ("sections", "functions", "condition_functions", "resource_keys", "deletion_policies")

    assert {f"{key}.{name}" for key, name in VERSIONS} == expected.keys()
    for (key, name), version in VERSIONS.items():
        theirs = expected[f"{key}.{name}"]
        assert {part: getattr(version, part) for part in parts} == {part: set(theirs[part]) for part in parts}, name
        assert version.functions | version.condition_functions <= FUNCTIONS.keys()


def constraints(definitions):
    def ordered(each):
        return {"allowed_values": sorted(map(str, each["allowed_values"]))} if "allowed_values" in each else each

    return sorted(json.dumps(ordered(each), sort_keys=True) for each in definitions)


def our_props(props, path):
    for name, prop in props.items():
        at = f"{path}.{name}"
        yield f"{at} type", prop.kind
        yield f"{at} required", prop.required
        yield f"{at} default", prop.default
        yield f"{at} constraints", constraints(each.definition() for each in prop.constraints)
        yield f"{at} status", prop.status
        yield f"{at} update_allowed", not prop.change.replaces
        yield from our_props(prop.keys or ({"*": prop.items} if prop.items else {}), at)


def their_props(props, path):
    for name, prop in props.items():
        at = f"{path}.{name}"
        yield f"{at} type", prop["type"]
        yield f"{at} required", prop.get("required", False)
        yield f"{at} default", prop.get("default")
        yield f"{at} constraints", constraints(prop.get("constraints", ()))
        yield f"{at} status", prop.get("status", "SUPPORTED")
        yield f"{at} update_allowed", prop.get("update_allowed", False)
        yield from their_props(prop.get("keys") or ({"*": prop["items"]} if "items" in prop else {}), at)


@pytest.mark.quick_cases(10)
@pytest.mark.parametrize("name", sorted(name for name in installed() if not name.startswith("Calor::")))
def test_a_type_has_the_schema_that_heat_gives_it(name):
    built, expected = installed()[name], reference("resource-types.json")[name]
    ours, theirs = {"status": built.status}, {"status": expected["status"]}
    for section in ("properties", "update_policy"):
        ours.update(our_props(getattr(built, section), section))
        theirs.update(their_props(expected.get(section, {}), section))
    for key, attr in built.attributes.items():
        ours[f"attributes.{key}"] = attr.kind, attr.status
    for key, attr in expected["attributes"].items():
        theirs[f"attributes.{key}"] = attr.get("type", "any"), attr.get("status", "SUPPORTED")

    # A policy is not a property, so whether it may be updated means nothing.
    facts = sorted(fact for fact in ours | theirs if not re.fullmatch("update_policy.* update_allowed", fact))
    assert [(fact, ours.get(fact), theirs.get(fact)) for fact in facts if ours.get(fact) != theirs.get(fact)] == []
