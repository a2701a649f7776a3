"""The routes of a resource, and outputs during a wait, on a real server."""

import json

import pytest

from tests.api.guests.fake_guests import config, deployment, waiting
from tests.internals import MASK
from tests.server.serving import until
from tests.service.reports.support import route, work
from tests.world import attr, hot, ref, resource

pytestmark = pytest.mark.slow

HIDDEN = {"name": "sesame-net", "cidr": "10.77.66.0/24", "ip": "10.77.66.55", "key": "sesame-key"}


def param(name):
    return {"get_param": name}


@pytest.fixture(scope="module")
def member(server):
    resources = {
        "net": resource("OS::Neutron::Net", name=param("name")),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr=param("cidr")),
        "port": resource("OS::Neutron::Port", "subnet", network=ref("net"), fixed_ips=[{"ip_address": param("ip")}]),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "link": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "address": resource("OS::Neutron::FloatingIP", "link", floating_network="public", port_id=ref("port")),
        "server": resource(
            "OS::Nova::Server",
            image="cirros",
            flavor="m1.tiny",
            networks=[{"port": ref("port")}],
            admin_pass="sesame-literal",
            user_data_format="SOFTWARE_CONFIG",
        ),
        "config": config(param("key")),
        "deployment": deployment(signal_transport="NO_SIGNAL", input_values={"key": param("key")}),
        "word": resource("OS::Heat::RandomString"),
        "copy": resource("OS::Heat::Value", value=param("key")) | {"metadata": {"key": param("key")}},
        "handle": resource("OS::Heat::WaitConditionHandle"),
        "signed": resource("AWS::CloudFormation::WaitConditionHandle"),
    }
    template = hot(resources, parameters={name: {"type": "string", "hidden": True} for name in HIDDEN})
    user = server.user()
    reply = user.call("POST", "/stacks", {"stack_name": "panel", "template": template, "parameters": HIDDEN})
    assert user.outcome(f"/stacks/panel/{reply.json()['stack']['id']}") == "CREATE_COMPLETE"
    user.addresses = list(resources)
    return user


def test_secrets_are_masked_for_everyone_until_a_member_asks(server, member):
    def attributes(address):
        return route(member, "panel", "observation", address=address, reveal="true").json()["attributes"]

    secrets = ["sesame", HIDDEN["cidr"], HIDDEN["ip"], attributes("word")["value"], attributes("handle")["token"]]
    secrets += [attributes("server")["os_collect_config"]["cfn"]["secret_access_key"]]
    reader = server.user("calor-reader")

    for user in (member, reader):
        for kind in ("resource", "observation"):
            for address in member.addresses:
                reply = route(user, "panel", kind, address=address)
                assert reply.status_code == 200, reply.text
                assert [each for each in secrets if each in reply.text] == [], reply.text
    assert attributes("copy") == {"value": "sesame-key"}
    shown = route(reader, "panel", "observation", address="server").json()["addresses"]
    assert [(each["label"], each["address"] == MASK) for each in shown] == [(f"{MASK} (floating)", False), (MASK, True)]
    assert route(reader, "panel", "observation", address="word", reveal="true").status_code == 403


@pytest.mark.parametrize("kind", ["resource", "observation"])
def test_a_wrong_address_or_project_finds_nothing(server, member, kind):
    assert route(member, "panel", kind).status_code == 400
    assert route(member, "panel", kind, address="nothing").status_code == 404
    for other in ("calor-alt", "calor-admin"):
        assert route(server.user(other), "panel", kind, address="net").status_code == 404


def test_the_command_to_signal_with_is_given_during_the_wait_of_a_create_and_of_an_update(server):
    user = server.user()

    def body(suffix):
        handle, wait = (f"{name}{suffix}" for name in waiting())
        resources = {
            handle: waiting()["handle"],
            wait: resource("OS::Heat::WaitCondition", handle=ref(handle), timeout=600),
            f"late{suffix}": work(0, wait),
        }
        values = {"command": attr(handle, "curl_cli"), f"late{suffix}": attr(f"late{suffix}", "output"), "empty": None}
        outputs = {name: {"value": value} for name, value in values.items()}
        return {"template": hot(resources, outputs=outputs)}

    def outputs(handle):
        def with_command():
            found = route(user, "signalled", "outputs").json()["outputs"]
            return f"/{handle}/" in json.dumps(found.get("command")) and found

        found = until(with_command)
        details = user.http.get(f"{user.url}/calor/v1/{user.project_id}/stacks/signalled").json()["stack"]
        assert details["status"].endswith("IN_PROGRESS")
        assert details["outputs"]["command"]["value"] == MASK
        return {name: each.get("pending", False) for name, each in found.items() if each["value"] is None}

    id = user.call("POST", "/stacks", {"stack_name": "signalled", **body("1")}).json()["stack"]["id"]
    assert outputs("handle1") == {"late1": True, "empty": False}

    assert user.call("PUT", f"/stacks/signalled/{id}", body("2")).status_code == 202
    assert outputs("handle2").items() >= {"late2": True, "empty": False}.items()
