import email
import string

import pytest

from tests.template.support import codes, echo, giving, holding
from tests.world import attr, hot, ref, resource

GROUP, RANDOM = "OS::Heat::ResourceGroup", "OS::Heat::RandomString"


def group(count, member=None, **properties):
    return resource(GROUP, count=count, resource_def=member or holding("v%index%"), **properties)


@pytest.mark.parametrize(
    ("type", "given"), [(None, None), ("string", 5), ("string", None), ("number", "5"), ("json", {})]
)
def test_a_value_is_given_back_as_it_is_whatever_its_type(world, type, given):
    assert world.up(giving({"it": holding(given, type=type)}, it=attr("it", "value"))).outputs() == {"it": given}


@pytest.mark.parametrize(
    ("definition", "code"),
    [
        (holding("a", type="number"), "wrong-type"),
        (holding("a", type="text"), "constraint"),
        (resource(RANDOM, length=1, character_classes=[{"class": "digits", "min": 2}]), "bad-value"),
        (resource(RANDOM, character_classes=[]), "bad-value"),
        (resource("OS::Heat::Delay", actions=["UPDATE"]), "constraint"),
        (group(-1), "constraint"),
        (group(10_001), "limit"),
        (group(2, {"properties": {}}), "missing-property"),
    ],
)
def test_a_definition_that_cannot_work_is_refused(definition, code):
    assert codes(hot({"it": definition})) == [code]


def test_none_takes_any_property_and_has_any_attribute(world):
    stack = world.up(giving({"it": resource("OS::Heat::None", a=1)}, it=attr("it", "b", "c")))

    assert stack.outputs() == {"it": None}
    assert stack.actions(hot({"it": resource("OS::Heat::None", a=2)})) == {}


def test_a_random_string_follows_its_rules_and_lasts_until_they_change(world):
    def template(**more):
        rules = {
            "character_classes": [{"class": "digits", "min": 6}],
            "character_sequences": [{"sequence": "!", "min": 2}],
        }
        return giving({"it": resource(RANDOM, length=8, **rules, **more)}, value=attr("it", "value"), id=ref("it"))

    stack = world.up(template())
    first = stack.outputs()

    assert first["id"] == first["value"]
    assert sorted("0" if each in string.digits else each for each in first["value"]) == list("!!000000")
    assert stack.up(template()).outputs() == first
    assert stack.up(template(salt="a")).outputs() != first


def test_respelling_a_random_strings_class_keeps_it(world):
    stack = world.up(hot({"it": resource(RANDOM, sequence="digits")}))
    assert stack.actions(hot({"it": resource(RANDOM, character_classes=[{"class": "digits"}])})) == {}


@pytest.mark.parametrize(
    "definition",
    [resource("OS::Heat::Delay", min_wait=30, max_jitter=5), resource("OS::Heat::TestResource", wait_secs=30)],
)
def test_a_pause_takes_the_time_it_is_given(world, sandbox, definition):
    start = world.runtime.now()
    world.up(hot({"it": definition}))
    assert 30 <= world.runtime.now() - start < 40


def test_a_test_resource_updates_replaces_and_fails_as_it_is_told(world):
    def template(**properties):
        return giving({"it": resource("OS::Heat::TestResource", **properties)}, it=attr("it", "output"))

    stack = world.up(template())

    assert stack.actions(template(value="b")) == {"it": "update"}
    assert stack.actions(template(value="b", update_replace=True)) == {"it": "replace"}
    assert stack.up(template(value="b")).outputs() == {"it": "b"}
    assert "Test Resource failed it" in stack.up(template(fail=True), expect="UPDATE_FAILED").reason


def test_configs_are_gathered_into_one_mime_message(world):
    resources = {
        "script": resource("OS::Heat::SoftwareConfig", config="#!/bin/sh\necho é"),
        "cloud": resource("OS::Heat::CloudConfig", cloud_config={"packages": ["git"]}),
        "inner": resource("OS::Heat::MultipartMime", parts=[{"config": ref("cloud"), "subtype": "cloud-config"}]),
        "outer": resource(
            "OS::Heat::MultipartMime",
            parts=[{"config": ref("inner"), "type": "multipart"}, {"config": ref("script")}, {"config": "plain"}],
        ),
    }
    parts = email.message_from_string(
        world.up(giving(resources, it=attr("outer", "config"))).outputs()["it"]
    ).get_payload()

    assert [(part.get_content_subtype(), part.get_payload(decode=True).decode()) for part in parts] == [
        ("cloud-config", "#cloud-config\npackages:\n- git\n"),
        ("plain", "#!/bin/sh\necho é"),
        ("plain", "plain"),
    ]


@pytest.mark.slow
def test_a_group_gives_its_members_ids_and_attributes(world):
    paths = ["value", "refs", "refs 1", "refs_map", "attributes value", "resource.1", "resource.1.value"]
    stack = world.up(giving({"g": group(2)}, **{path: attr("g", *path.split()) for path in paths}))
    ids = [stack.physical_id(f"g/{name}") for name in "01"]

    assert [stack.outputs()[path] for path in paths] == [
        *(["v0", "v1"], ids, ids[1], {"0": ids[0], "1": ids[1]}),
        *({"0": "v0", "1": "v1"}, ids[1], "v1"),
    ]


def test_a_group_passes_its_own_index_variable_to_a_template(world):
    members = group(2, resource("child.yaml", p={"a": ["_n_%index%"]}), index_var="_n_")
    stack = world.up(giving({"g": members}, it=attr("g", "p", "a", 0)), files={"child.yaml": echo("json")})
    assert stack.outputs() == {"it": ["0%index%", "1%index%"]}


def test_removed_members_stay_removed_unless_the_mode_is_update(world):
    def template(*removed, **more):
        members = group(2, removal_policies=[{"resource_list": list(removed)}], **more)
        return giving({"g": members}, values=attr("g", "value"), removed=attr("g", "removed_rsrc_list"))

    stack = world.up(template())

    assert stack.up(template(0)).outputs() == {"values": ["v1", "v2"], "removed": ["0"]}
    assert stack.up(template(stack.physical_id("g/1"))).outputs() == {"values": ["v2", "v3"], "removed": ["0", "1"]}
    assert stack.up(template(removal_policies_mode="update")).outputs() == {"values": ["v0", "v1"], "removed": []}


def test_a_groups_size_may_come_from_another_resource(world):
    digit = resource(RANDOM, length=1, character_classes=[], character_sequences=[{"sequence": "2"}])
    stack = world.up(giving({"digit": digit, "g": group(attr("digit", "value"))}, it=attr("g", "value")))
    assert stack.outputs() == {"it": ["v0", "v1"]}


@pytest.mark.parametrize(("concurrent", "second"), [(False, "CREATE_COMPLETE"), (True, "CREATE_IN_PROGRESS")])
def test_a_chain_makes_its_members_in_turn_unless_it_is_concurrent(world, concurrent, second):
    members = {"resources": ["OS::Heat::TestResource"] * 2, "resource_properties": {"wait_secs": 1, "value": "a"}}
    chain = resource("OS::Heat::ResourceChain", concurrent=concurrent, **members)
    stack = world.up(giving({"chain": chain}, it=attr("chain", "attributes", "output")))

    assert stack.outputs() == {"it": {"0": "a", "1": "a"}}
    assert [state for address, state in stack.events() if "/" in address][1] == second
