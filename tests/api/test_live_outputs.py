"""Outputs that can change between operations are read from the cloud when they are shown."""

import json

import pytest

from tests.internals import NETWORKS
from tests.safety.doors import CloudFormationDoor, Installation
from tests.template.support import echo, giving
from tests.world import attr, ref, resource

NET = {"net": resource("OS::Neutron::Net", name="first")}
NAME = attr("net", "show", "name")


@pytest.fixture
def calor(world, sandbox):
    installation = Installation(world)
    yield installation
    installation.close()


@pytest.fixture
def requests(world, sandbox, monkeypatch):
    """The requests that the sandbox gets from now on, other than Keystone's."""
    seen, draw = [], sandbox.faults.draw

    def noting(method, path):
        seen.extend([] if path.startswith("/identity") else [(method, path)])
        return draw(method, path)

    monkeypatch.setattr(sandbox.faults, "draw", noting)
    return seen


def up(calor, template, **more):
    calor.up(template, **more)
    assert calor.outcome().is_done


def rename(calor, name, address="net"):
    calor.world.run(NETWORKS.update(calor.world.cloud, calor.ids()[address], {"name": name}))


def get(calor, suffix="", **more):
    status, body = calor.world.run(calor.http("GET", calor.world.run(calor.path_of("s")) + suffix, **more))
    assert status == 200
    return body


def shown(calor, **more):
    return {each["output_key"]: each["output_value"] for each in get(calor, **more)["stack"]["outputs"]}


def test_every_api_shows_the_present_value(calor):
    up(calor, giving(NET, name=NAME))
    rename(calor, "second")
    native, signer = f"/calor/v1/{calor.project_id}/stacks/s", CloudFormationDoor(calor)._signer
    described = signer.signed_v2("GET", signer.url, Action="DescribeStacks", ContentType="JSON", StackName="s")

    assert shown(calor) == shown(calor, account="reader") == {"name": "second"}
    assert get(calor, "/outputs/name")["output"]["output_value"] == "second"
    assert calor.world.run(calor.http("GET", native))[1]["stack"]["outputs"]["name"]["value"] == "second"
    assert calor.world.run(calor.http("GET", f"{native}/outputs"))[1]["outputs"]["name"]["value"] == "second"
    assert '"OutputValue": "second"' in json.dumps(calor.world.run(calor.http("GET", "/cfn/v1", **described)))


@pytest.mark.slow
def test_the_value_comes_through_nested_stacks_and_groups_but_not_through_a_parameter(calor):
    resources = NET | {
        "all": resource("OS::Heat::ResourceGroup", resource_def={"type": "child.yaml"}),
        "given": resource("echo.yaml", p=NAME),
    }
    template = giving(resources, nested=attr("all", "name"), both=[NAME, attr("given", "p")])
    up(calor, template, files={"child.yaml": giving(NET, name=NAME), "echo.yaml": echo()})

    rename(calor, "second")
    rename(calor, "inner", "all/0/net")

    assert shown(calor) == {"nested": ["inner"], "both": ["second", "first"]}


def test_the_cloud_is_asked_only_for_an_output_that_needs_it(calor, requests):
    up(calor, giving(NET, id=ref("net"), mtu=attr("net", "mtu"), name=NAME))
    requests.clear()
    get(calor, "/outputs/mtu"), get(calor, "/outputs"), get(calor, resolve_outputs="false")
    assert requests == []
    shown(calor)
    assert [method for method, _ in requests] == ["GET"]

    up(calor, giving(NET, id=ref("net"), mtu=attr("net", "mtu")))
    requests.clear()

    assert shown(calor)["id"] == calor.ids()["net"]
    assert requests == []


@pytest.mark.slow
def test_showing_a_stack_opens_no_console(calor, requests):
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])
    console = attr("server", "console_urls", "novnc")
    up(calor, giving(NET | {"server": server}, console=console, mixed=[console, NAME]))
    requests.clear()

    outputs = shown(calor)

    assert outputs["mixed"] == [outputs["console"], "first"]
    assert outputs["console"]
    assert {method for method, _ in requests} <= {"GET"}


@pytest.mark.parametrize("fault", ["error", "timeout"])
@pytest.mark.slow
def test_the_stored_value_is_shown_while_the_cloud_does_not_answer(calor, sandbox, fault):
    up(calor, giving(NET, name=NAME))
    rename(calor, "second")
    for _ in range(100):
        sandbox.faults.once("GET", "/networks", fault)
    began = calor.world.loop.now()

    replies = [get(calor, "/outputs/name")["output"] for _ in range(3)]

    assert [(each["output_value"], each.get("output_error")) for each in replies] == [("first", None)] * 3
    assert calor.world.loop.now() - began < 10
    sandbox.faults.clear()
    calor.pass_time(120)
    assert shown(calor) == {"name": "second"}


def test_a_reader_does_not_get_a_hidden_value_from_the_cloud(calor):
    resources = {"net": resource("OS::Neutron::Net", name={"get_param": "p"})}
    template = giving(resources, name=NAME) | {"parameters": {"p": {"type": "string", "hidden": True}}}
    up(calor, template, parameters={"p": "hush-hush-1234"})

    assert (shown(calor), shown(calor, account="reader")) == ({"name": "hush-hush-1234"}, {"name": "******"})


@pytest.mark.slow
def test_it_is_read_while_the_operation_runs(calor):
    calor.up(giving(NET | {"slow": resource("OS::Heat::TestResource", wait_secs=60)}, name=NAME))
    calor.pass_time(10)

    assert (calor.root().state, shown(calor)) == ("CREATE_IN_PROGRESS", {"name": "first"})
