"""Hidden values where a template wants a name, a type or another template."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest

from calor.engine.installation import Installation
from calor.engine.metadata import deployments_metadata
from calor.service.exporting import export_stack, unsealed
from calor.service.software import ProjectSoftware
from calor.template.values import masked
from calor.types.contract import Reachability
from tests.internals import MASK, NETWORKS, GuestUrls, Pipeline
from tests.world import attr, hot, ref, resource

PLANTED = "sesame"
WORD = {"get_param": "word"}
CONFIG = resource("OS::Heat::SoftwareConfig", config="x")


@pytest.fixture(autouse=True)
def as_on_a_server(monkeypatch):
    monkeypatch.setattr(Installation, "reachability", Reachability.ALWAYS)


def hiding(resources, kind="string", hidden=True, **sections):
    return hot(resources, parameters={"word": {"type": kind, "hidden": hidden}}, **sections)


def inline(inner, **sections):
    text = {"str_replace": {"template": json.dumps(inner), "params": {"WORD": WORD}}}
    return hiding({"it": resource("OS::Heat::Stack", template=text)}, **sections)


def deployed(kind, **properties):
    it = resource(f"OS::Heat::{kind}", config=ref("config"), signal_transport="NO_SIGNAL", **properties)
    return {"config": CONFIG, "it": it}


def visible(stack, database=True):
    installation = stack.world.installation
    with closing(sqlite3.connect(stack.world.folder / "state.db")) as db:
        tables = [name for (name,) in db.execute("select name from sqlite_master where type = 'table'")]
        rows = [db.execute(f"select * from {name}").fetchall() for name in tables if database]
    planned = [(masked(each.desired.props), each.desired.description) for each in stack.last_plan.changes.values()]
    listed = [each.for_members() for each in ProjectSoftware(installation, stack.stored().project_id).deployments(None)]
    exported = export_stack(installation, stack.stored())
    return str([rows, planned, stack.last_plan.to_json(), stack.resources(), listed, exported])


NET = resource("OS::Neutron::Net", name="WORD") | {"description": "for WORD"}
INNER = hot(
    {"plain": NET, "WORD": resource("OS::Heat::Value", value={"get_param": "given"}, depends_on="plain")},
    description="about WORD",
    parameters={"given": {"type": "string", "default": "WORD"}},
    outputs={"it": {"value": attr("WORD", "value"), "description": "WORD"}},
)


def test_what_an_inline_template_declares_with_a_hidden_value_is_hidden(world):
    template = inline(INNER, outputs={"it": {"value": attr("it", "outputs", "it")}})

    stack = world.up(template, {"word": PLANTED})

    assert PLANTED not in visible(stack)
    assert "it/plain" in stack.resources()
    assert stack.outputs() == {"it": PLANTED}
    net = world.get(NETWORKS, stack.physical_id("it/plain"))
    assert net["name"] == PLANTED
    assert stack.plan(template, {"word": PLANTED}) == {}


@pytest.mark.parametrize(
    "inner",
    [
        hot(WORD=1),
        hot({"it": resource("WORD")}),
        hot({"WORD": resource("OS::Heat::Value", value=ref("no-WORD"))}),
        hot({"it": resource("OS::Neutron::Net", WORD=1)}),
        hot({"it": resource("OS::Neutron::Port", network="WORD")}),
    ],
)
def test_the_errors_of_such_a_template_do_not_quote_the_value(world, inner):
    plan = world.stack().propose(inline(inner), {"word": PLANTED}).plan

    assert plan.errors
    assert PLANTED not in str([each.to_json() for each in plan.diagnostics])


def test_a_deployment_reaches_a_server_whose_id_is_hidden(world):
    stack = world.up(hiding(deployed("SoftwareDeployment", server=WORD)), {"word": PLANTED})
    project = stack.stored().project_id

    assert PLANTED not in visible(stack)
    assert len(deployments_metadata(world.installation.store, project, PLANTED)) == 1
    assert [
        each.for_members()["server_id"] for each in ProjectSoftware(world.installation, project).deployments(PLANTED)
    ] == [MASK]


GROUP = deployed("SoftwareDeploymentGroup", servers=WORD)
SERVERS = {"word": {PLANTED: "some-server"}}


def test_the_hidden_keys_of_a_deployment_group_name_its_results_but_not_its_members(world):
    template = hiding(GROUP, "json", outputs={"it": {"value": attr("it", "deploy_stdouts")}})

    stack = world.up(template, SERVERS)

    assert PLANTED not in visible(stack)
    assert list(stack.outputs()["it"]) == [PLANTED]
    assert stack.plan(template, SERVERS) == {}


@pytest.mark.parametrize("at_first", [True, False])
def test_members_keep_their_names_when_the_keys_are_hidden_or_shown_later(world, at_first):
    stack = world.up(hiding(GROUP, "json", at_first), SERVERS)

    assert stack.plan(hiding(GROUP, "json", not at_first), SERVERS) == {}


@pytest.mark.parametrize("at_first", [True, False])
def test_members_keep_their_names_through_adoption(world, at_first):
    old = world.up(hiding(GROUP, "json", at_first), SERVERS)
    data = unsealed(world.installation, old.stored().project_id, export_stack(world.installation, old.stored()))

    new = world.up(hiding(GROUP, "json"), SERVERS, adopt=data, expect="ADOPT_COMPLETE")

    assert new.resources().keys() == old.resources().keys()


def test_resources_that_were_stored_under_a_hidden_name_are_kept(world, monkeypatch):
    member = resource("OS::Heat::Value", value="WORD") | {"metadata": {"note": "WORD"}}
    rolling = {"update_policy": {"rolling_update": {"max_batch_size": 1}}}
    more = {
        "member": member,
        "group": resource("OS::Heat::ResourceGroup", count=2, resource_def=member) | rolling,
        "scaled": resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=2, resource=member),
        **deployed("SoftwareDeploymentGroup", servers={"WORD": "some-server"}),
    }
    template = inline(INNER | {"resources": INNER["resources"] | more})
    with monkeypatch.context() as patch:
        patch.setattr("calor.resources.heat.stack.guarded", lambda parsed, *_: parsed)
        stack = world.up(template, {"word": PLANTED})

    assert f"it/{PLANTED}" in stack.resources()
    assert stack.plan(template, {"word": PLANTED}) == {}
    before = stack.resources().keys()
    assert stack.up(template, {"word": PLANTED}).resources().keys() == before
    assert PLANTED not in visible(world.up(template, {"word": PLANTED}), database=False)


def test_keys_that_only_turn_out_hidden_while_applying_keep_the_names_of_the_plan(world):
    child = hiding(GROUP, "json")
    late = {"list_join": ["-", ["server", ref("id")]]}
    resources = {"id": resource("OS::Heat::TestResource"), "it": resource("child.yaml", word={"web": late})}

    assert "it/it/web" in world.up(hot(resources), files={"child.yaml": child}).resources()


@pytest.mark.parametrize(
    "group",
    [
        resource("OS::Heat::ResourceGroup", resource_def={"type": WORD}),
        resource("OS::Heat::ResourceChain", resources=[WORD]),
        resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=1, resource={"type": WORD}),
    ],
)
def test_a_hidden_type_of_members_is_masked(world, group):
    template, registry = hiding({"it": group}), {"resource_registry": {PLANTED: "OS::Heat::None"}}

    assert f"The Resource Type ({MASK}) could not be found" in world.stack().errors(template, {"word": PLANTED})[0]
    stack = world.up(template, {"word": PLANTED}, environments=[registry])
    assert [each["type"] for address, each in stack.resources().items() if address != "it"] == [MASK]


def test_the_keys_of_a_hidden_map_stay_hidden_beside_a_value_that_is_not_known_yet(world):
    world.installation = replace(
        world.installation, guest_urls=GuestUrls("http://calor.test:8004")
    )  # For the server's agent to poll.
    world.pipeline = Pipeline(world.installation, world.cloud, "test")
    servers = {"map_merge": [WORD, {"new": ref("id")}]}
    resources = {"id": resource("OS::Heat::DeployedServer"), **deployed("SoftwareDeploymentGroup", servers=servers)}
    keyed = {"repeat": {"for_each": {"KEY": WORD}, "template": {"KEY": ref("id")}}}
    resources["keyed"] = resource("OS::Heat::Value", value=keyed)

    stack = world.up(hiding(resources, "json"), {"word": {PLANTED: f"{PLANTED}-server"}})

    assert PLANTED not in visible(stack)
    assert len([address for address in stack.resources() if address.startswith("it/")]) == 2


def test_a_hidden_value_in_the_name_of_a_parameter_or_an_output_is_not_shown(world):
    inner = hot(
        parameters={"WORD": {"type": "string", "default": "a"}}, outputs={"WORD": {"value": 1}, "it": {"value": 2}}
    )
    template = inline(inner, outputs={"it": {"value": attr("it", "outputs")}})

    stack = world.up(template, {"word": PLANTED})

    nested = world.installation.store.load(stack.id).stacks[stack.physical_id("it")]
    assert PLANTED not in str([*nested.parameters, *nested.outputs])
    assert "it" in nested.outputs
    assert stack.outputs() == {"it": {PLANTED: 1, "it": 2}}
    assert stack.propose(template, {"word": PLANTED}).to_json()["has_changes"] is False
