"""Adopting from a real Heat. CALOR_TEST_HEAT names a cloud that has one; its admin makes a project for these tests."""

import contextlib
import json
import os
import time
import uuid

import openstack
import pytest

from calor.sandbox.seeds import PUBLIC_KEY
from tests.api.served import Api, until
from tests.resources.aws.templates import aws, cfn
from tests.resources.aws.templates import ref as cfn_ref
from tests.service.takeover.sample_stack import (
    HIDDEN,
    abandon,
    inventory,
    live_on,
    name_of,
    open_shop,
    policy,
    record_requests,
    values,
)
from tests.world import attr, hot, ref, resource

HEAT = os.environ.get("CALOR_TEST_HEAT")
pytestmark = pytest.mark.skipif(not HEAT, reason="needs a cloud with Heat, named by CALOR_TEST_HEAT")


class Heat(Api):
    def live(self, **query):
        """A deleted stack stays in the list for a moment."""
        return [each for each in self.get("/stacks", **query)["stacks"] if each["stack_status"] != "DELETE_COMPLETE"]

    def wait(self, path, status):
        """By listing, and slowly: to show a stack, Heat loads all of it and reads its outputs from the cloud."""

        def ended():
            time.sleep(0.5)
            (found,) = self.get("/stacks", id=path.split("/")[3], show_deleted=True, show_nested=True)["stacks"]
            state = found["stack_status"]
            return state.startswith(status.split("_")[0]) and not state.endswith("PROGRESS") and found

        found = until(ended, seconds=600)
        assert found["stack_status"] == status, found["stack_status_reason"]
        return path


@pytest.fixture(scope="module")
def account(tmp_path_factory):
    """The clouds.yaml of a plain member of an empty project, and the lab's own login."""
    admin, name = openstack.connect(cloud=f"{HEAT}-admin"), f"adopt-{uuid.uuid4().hex[:8]}"
    own, identity = openstack.config.OpenStackConfig().get_one(HEAT).config, admin.identity
    with contextlib.ExitStack() as undo:
        project = identity.create_project(name=name, domain_id="default")
        undo.callback(identity.delete_project, project)
        user = identity.create_user(name=name, password=name, domain_id="default")
        undo.callback(identity.delete_user, user)
        identity.assign_project_role_to_user(project, user, identity.find_role("member"))
        auth = own["auth"] | {"username": name, "password": name, "project_name": name}
        path = tmp_path_factory.mktemp("account") / "clouds.yaml"
        path.write_text(json.dumps({"clouds": {"own": {"auth": auth, "region_name": own["region_name"]}}}))
        yield path, own["auth"]
        for group in admin.network.security_groups(project_id=project.id, name="default"):
            admin.network.delete_security_group(group)
        for guests in identity.projects():  # Heat leaves an abandoned stack's project for guests.
            if guests.name.startswith(f"{project.id}-"):
                identity.delete_project(guests)


@pytest.fixture
def heat(account, calor, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(account[0]))
    monkeypatch.setenv("OS_CLOUD", "own")
    heat = Heat("own", account[0])
    inventory(heat)  # Neutron makes the default security group when it is first asked for one.
    at_first = inventory(heat)
    yield heat
    at_last = inventory(heat)
    # A failed test leaves a root stack, and Heat keeps the nested stacks of one that it has let go.
    for query in ({}, {"show_nested": True}):
        for left in heat.live(**query):
            heat.delete(f"/stacks/{left['stack_name']}/{left['id']}")
    assert at_last == at_first


def test_a_stack_moves_to_local_state_by_reads_alone_and_heat_lets_go_without_abandon(heat, calor, monkeypatch):
    path = open_shop(heat, calor, public_key=PUBLIC_KEY)  # With today's Nova, Heat cannot make a key.
    name, outputs, objects = name_of(path), heat.outputs(path), inventory(heat)
    sent = record_requests(monkeypatch)

    unready = calor(f"adopt {name} --dry-run -f json", expect=3).json
    done = calor(f"adopt {name} {HIDDEN} -f json").json

    assert unready["report"]["hidden_parameters"] == {"token": False, "inner_token": False}
    assert (done["stack"]["status"], done["differing_outputs"]) == ("ADOPT_COMPLETE", [])
    assert {method for method, _ in sent} == {"GET"}
    assert not [url for _, url in sent if "/export" in url or "/abandon" in url]

    calor(f"adopt {name} --write-retaining retaining.json")
    heat.update(path, "PATCH", template=json.loads((calor.folder / "retaining.json").read_text()))
    assert calor(f"adopt {name} -f json").json["report"]["disagreements"] == []
    heat.delete(path)

    assert inventory(heat) == objects
    assert "Heat has let it go" in calor(f"adopt {name}").out
    live_on(calor, heat, name, outputs)


def test_deployments_and_signals_move_to_a_server_and_heat_abandons_them(heat, calor, serve, account):
    inline = hot({"word": resource("OS::Heat::RandomString")}, outputs={"word": {"value": ref("word")}})
    resources = {
        "machine": resource("OS::Heat::DeployedServer"),
        "script": resource("OS::Heat::SoftwareConfig", config="true", outputs=[{"name": "result"}]),
        "run": resource(
            "OS::Heat::SoftwareDeployment", server=ref("machine"), config=ref("script"), signal_transport="HEAT_SIGNAL"
        ),
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "wait": resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=300),
        "inline": resource("OS::Heat::Stack", template=json.dumps(inline)),
        "net": resource("OS::Neutron::Net"),
    }
    wanted = [attr("run", "result"), attr("run", "deploy_stdout"), attr("wait", "data"), attr("inline", "outputs")]
    sections = {"kept": {"value": wanted}, "token": {"value": attr("handle", "token")}}
    path = heat.start(hot(resources, outputs=sections))
    until(lambda: heat.resources(path).get("run", {}).get("physical_resource_id"))
    until(lambda: heat.resources(path).get("wait", {}).get("resource_status") == "CREATE_IN_PROGRESS")
    heat.call("POST", f"{path}/resources/run/signal", {"result": "42", "deploy_stdout": "ran", "deploy_status_code": 0})
    heat.call("POST", f"{path}/resources/handle/signal", {"data": "ready"})
    name, outputs = name_of(heat.wait(path, "CREATE_COMPLETE")), heat.outputs(path)
    flags = f"--server {serve(account[1]['auth_url'], 'heat', account[1]['password']).url}"

    done = calor(f"adopt {name} --yes -f json {flags}").json

    assert done["differing_outputs"] == ["token"]
    caveats = {each["code"]: each["addresses"] for each in done["report"]["caveats"]}
    assert caveats == {"guests": ["handle", "machine"], "deployments": ["run"]}
    objects, (_, second) = inventory(heat), done["report"]["letting_go"]["abandon"]
    abandon(heat, path)
    (apart,) = heat.live()
    assert second == f"openstack stack abandon {apart['stack_name']}"
    abandon(heat, f"/stacks/{apart['stack_name']}/{apart['id']}")
    assert inventory(heat) == objects
    assert calor(f"plan {name} --existing -f json {flags}").json["changes"] == []
    calor(f"up {name} --existing {flags}")
    assert values(calor, name, flags)["kept"] == outputs["kept"]
    calor(f"down {name} --yes {flags}")


def test_a_cloudformation_stack_is_adopted_with_the_router_and_the_port_that_heat_added(heat, calor):
    resources = {
        "Vpc": aws("EC2::VPC", CidrBlock="10.78.0.0/16"),
        "Subnet": aws("EC2::Subnet", VpcId=cfn_ref("Vpc"), CidrBlock="10.78.1.0/24"),
        "Gateway": aws("EC2::InternetGateway"),
        "Attached": aws("EC2::VPCGatewayAttachment", VpcId=cfn_ref("Vpc"), InternetGatewayId=cfn_ref("Gateway")),
        "Launch": aws("AutoScaling::LaunchConfiguration", ImageId="cirros", InstanceType="m1.tiny"),
        "Group": aws(
            "AutoScaling::AutoScalingGroup",
            AvailabilityZones=["nova"],
            LaunchConfigurationName=cfn_ref("Launch"),
            MinSize=1,
            MaxSize=2,
            VPCZoneIdentifier=[cfn_ref("Subnet")],
        ),
    }
    path = heat.create(cfn(resources, Members={"Fn::GetAtt": ["Group", "InstanceList"]}, Vpc=cfn_ref("Vpc")))
    name = name_of(path)

    assert calor(f"adopt {name} -f json").json["differing_outputs"] == []

    abandon(heat, path)
    assert calor(f"plan {name} --existing -f json").json["changes"] == []
    calor(f"down {name} --yes")


def test_an_alarm_that_signals_heat_is_pointed_at_calor_by_the_next_update(heat, calor, serve, account):
    if not heat.sdk.config.get_endpoint_from_catalog("alarming"):
        pytest.skip("needs a cloud with the alarming service")
    resources = {
        "fleet": resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=1, resource={"type": "OS::Heat::None"}),
        "policy": policy(1),
        "alarm": resource("OS::Aodh::EventAlarm", alarm_actions=[attr("policy", "alarm_url")]),
    }
    path = heat.create(hot(resources))
    name, alarm_id = name_of(path), heat.resources(path)["alarm"]["physical_resource_id"]
    url = serve(account[1]["auth_url"], "heat", account[1]["password"]).url

    report = calor(f"adopt {name} --yes -f json --server {url}").json["report"]
    abandon(heat, path)
    plan = calor(f"up {name} --existing -f json --server {url}").json["plan"]

    assert [each["code"] for each in report["caveats"]] == ["guests", "alarms"]
    assert [(each["address"], each["action"]) for each in plan["changes"]] == [("alarm", "update")]
    alarm = heat.sdk.session.get(f"/v2/alarms/{alarm_id}", endpoint_filter={"service_type": "alarming"}).json()
    assert [each.startswith(url) for each in alarm["alarm_actions"]] == [True]
    calor(f"down {name} --yes --server {url}")
