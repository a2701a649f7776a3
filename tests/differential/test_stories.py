"""The generator, the comparison and the shrinker, without Heat."""

import json
import re
from pathlib import Path

import pytest

from calor.template.versions import VERSIONS
from tests.acceptance.orchestration import Cloud
from tests.api.served import serving
from tests.differential.comparing import compare
from tests.differential.deliberate import DELIBERATE
from tests.differential.playing import play
from tests.differential.resources import PROPERTIES, TEST, VALUE
from tests.differential.shrinking import shrink
from tests.differential.stories import generate
from tests.template.support import check
from tests.world import attr, hot, resource

DOCS = Path(__file__).parents[2] / "docs"


def test_a_seed_always_gives_the_same_story():
    stories = [json.dumps(generate(seed)) for seed in range(3)]

    assert stories == [json.dumps(generate(seed)) for seed in range(3)]
    assert len(set(stories)) == 3


@pytest.mark.slow
def test_the_stories_use_every_function_of_hot_and_every_type_and_kind_of_step():
    text = json.dumps([generate(seed) for seed in range(1500)])

    functions = {
        name for each in VERSIONS.values() if each.is_hot for name in each.functions | each.condition_functions
    }
    steps = ["apply", "patch", "action", "mark", "signal", "snapshot", "restore", "delete"]
    assert [name for name in [*functions, *PROPERTIES, *steps] if f'"{name}"' not in text] == []


@pytest.mark.slow
def test_most_stories_begin_with_a_valid_request():
    def is_valid(body):
        files = body.get("files", {})
        layers = [files[name] for name in body.get("environment_files", ())] or [body.get("environment", {})]
        found = check(body["template"], body.get("parameters"), files=files, environments=layers)
        return not any(each["severity"] == "error" for each in found)

    assert sum(is_valid(generate(seed)[0]["body"]) for seed in range(20)) >= 16


def test_the_manual_lists_exactly_the_deliberate_differences():
    section = (DOCS / "compatibility.md").read_text().split("### Deliberate differences\n")[1].split("\n#")[0]

    rows = re.findall(r"(?m)^\| (.+?) \|", section)[2:]

    assert sorted(map(str.lower, rows)) == sorted(each.name.lower() + " *" * each.parts_ways for each in DELIBERATE)


def trace(name, *steps):
    """A trace in which each step has the given resources, as (name, id, status), and an output with their ids."""

    def seen(resources):
        state = "CREATE_FAILED" if any("FAILED" in each[2] for each in resources) else "CREATE_COMPLETE"
        common = {"stack": f"id-{name}", "nested": None, "resource_type": TEST, "required_by": []}
        listed = [
            common | {"resource_name": each, "id": id, "resource_status": status} for each, id, status in resources
        ]
        outputs = [{"output_key": "ids", "output_value": [each["id"] for each in listed]}]
        return {
            "reply": 200,
            "cue_replies": [],
            "stack": {"id": f"id-{name}", "stack_status": state, "parameters": {}, "outputs": outputs},
            "resources": listed,
            "events": [each | {"physical_resource_id": each["id"]} for each in listed],
            "objects": {},
        }

    return {"name": name, "steps": [seen(each) for each in steps]}


def differences(heat, calor):
    story = [{"do": "apply"}] * len(heat)
    return {(x.number, x.aspect, x.subject) for x in compare(story, trace("one", *heat), trace("two", *calor)).unlisted}


def test_ids_may_differ_but_not_which_objects_were_kept():
    def story(*ids):
        return [[("a", id, "CREATE_COMPLETE")] for id in ids]

    assert differences(story("h1", "h1", "h2"), story("c1", "c1", "c2")) == set()
    assert differences(story("h1", "h1"), story("c1", "c2")) == {(1, "object", "a"), (1, "output", "ids")}


def test_an_update_that_only_heat_reports_is_excused_but_not_one_that_only_calor_reports():
    def story(*events):
        made = trace("one", *[[("a", "id", "CREATE_COMPLETE")]] * 2)
        step = made["steps"][1]
        step["events"] = [step["events"][0] | {"resource_status": each} for each in events]
        return made

    steps, updated = [{"do": "apply"}] * 2, story("UPDATE_IN_PROGRESS", "UPDATE_COMPLETE")

    assert compare(steps, updated, story()).deliberate == {"An update that changes nothing"}
    assert not compare(steps, updated, story()).unlisted
    assert compare(steps, story(), updated).unlisted


def test_a_resource_that_ran_beside_a_failure_may_differ_but_the_failed_one_may_not():
    heat = [[("bad", "", "CREATE_FAILED"), ("beside", "h1", "CREATE_COMPLETE")]]

    assert differences(heat, [[("bad", "", "CREATE_FAILED"), ("beside", "", "INIT_COMPLETE")]]) == set()
    assert (0, "status", "bad") in differences(heat, [[("bad", "", "UPDATE_FAILED"), ("beside", "", "INIT_COMPLETE")]])


@pytest.mark.slow
def test_the_shrinker_keeps_only_what_the_difference_needs():
    story = next(story for story in map(generate, range(100)) if '"str_split"' in json.dumps(story))

    (step,) = shrink(story, lambda story: '"str_split"' in json.dumps(story), tries=2000)

    assert len(json.dumps(step)) < 150


class Faulty(Cloud):
    """A service whose `list_join` forgets a delimiter."""

    def call(self, method, path, body=None, **query):
        body = json.loads(json.dumps(body).replace('"list_join": ["+"', '"list_join": [""'))
        return super().call(method, path, body, **query)


@pytest.mark.slow
def test_a_planted_difference_is_found_and_shrunk(tmp_path, monkeypatch):
    def request(delimiter):
        joined = {"map_merge": [{"a": {"list_join": [delimiter, ["x", "y"]]}}]}
        resources = {"other": resource(TEST), "joined": resource(VALUE, value=joined)}
        outputs = {"id": {"value": {"get_resource": "other"}}, "seen": {"value": attr("joined", "value")}}
        return {"do": "apply", "body": {"template": hot(resources, outputs=outputs)}}

    with serving(tmp_path) as clouds:
        monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(clouds))
        sound, faulty = Cloud("calor"), Faulty("calor")

        def found(story):
            verdict = compare(story, play(sound, story, 0.01), play(faulty, story, 0.01))
            return [(each.aspect, each.subject) for each in verdict.unlisted]

        story = [request("-"), {"do": "action", "name": "check"}, request("+"), {"do": "delete"}]
        assert found(story) == [("output", "seen")]
        (step,) = shrink(story, found)

    template = step["body"]["template"]
    assert (list(template["resources"]), list(template["outputs"])) == (["joined"], ["seen"])
    assert "map_merge" not in json.dumps(template)
