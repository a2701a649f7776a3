"""One resource, from the cloud."""

import asyncio

import pytest

from calor.service.reports import observation
from calor.service.reports.subject import Subject
from calor.template.values import masked
from tests.engine.drift.manual_changes import Hand, installation
from tests.internals import MASK, sandbox_cloud
from tests.service.reports.support import group, work
from tests.world import attr, hot, ref, resource


def observed(stack, address, cloud=None):
    async def login():
        return cloud or stack.world.cloud

    subject = Subject(stack.world.installation, stack.stored(), login, {"address": address})
    return masked(stack.world.run(observation.report(subject)))


def addresses(stack, address):
    return [(each["label"], each["address"]) for each in observed(stack, address)["addresses"]]


def test_a_server_has_its_addresses_and_attributes_and_only_reads_are_sent(world, sandbox):
    stack = world.up(installation())
    hand = Hand(stack)
    floating, fixed = hand.get("address")["floating_ip_address"], hand.get("port")["fixed_ips"][0]["ip_address"]
    before = len(sandbox.requests)

    found = observed(stack, "server")

    assert (found["name"], found["attributes_error"], found["drift_checked"]) == ("web", None, "properties")
    assert found["attributes"]["networks"]["lan"] == [fixed, floating]
    # The one would make a token, and only an administrator is told the other.
    assert found["attributes"].keys().isdisjoint(["console_urls", "instance_name"])
    assert addresses(stack, "server") == [("lan (floating)", floating), ("lan", fixed)]
    assert addresses(stack, "port") == [("Floating IP", floating), ("Fixed IP", fixed)]
    assert addresses(stack, "address") == [("Floating IP", floating), ("Leads to", fixed)]
    assert addresses(stack, "subnet") == [("CIDR", "10.81.0.0/24")]
    assert [label for label, _ in addresses(stack, "router")] == ["Gateway"]
    assert [observed(stack, each)["attributes_error"] for each in hand.ids] == [None] * len(hand.ids)
    assert {method for method, _, _ in list(sandbox.requests)[before:]} == {"GET"}


def test_a_load_balancer_and_the_aws_types_have_addresses(world, sandbox):
    resources = {
        "balancer": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet"), vip_address="10.84.0.9"),
        "vpc": resource("AWS::EC2::VPC", CidrBlock="10.84.0.0/16"),
        "subnet": resource("AWS::EC2::Subnet", VpcId=ref("vpc"), CidrBlock="10.84.0.0/24"),
        "nic": resource("AWS::EC2::NetworkInterface", SubnetId=ref("subnet"), PrivateIpAddress="10.84.0.20"),
        "web": resource("AWS::EC2::Instance", ImageId="cirros", InstanceType="m1.tiny", NetworkInterfaces=[ref("nic")]),
        "elastic": resource("AWS::EC2::EIP"),
    }
    stack = world.up(hot(resources, outputs={"elastic": {"value": ref("elastic")}}))

    found = {each: [address for _, address in addresses(stack, each)] for each in ("balancer", "nic", "web", "elastic")}

    assert found == {
        "balancer": ["10.84.0.9"],
        "nic": ["10.84.0.20"],
        "web": ["10.84.0.20"],
        "elastic": [stack.outputs()["elastic"]],
    }


def test_drift_is_that_of_the_report_and_what_is_gone_has_no_null_attributes(world, sandbox):
    stack = world.up(installation("net", "disk"))
    hand = Hand(stack)
    hand.set("net", name="odd")
    hand.delete("disk")

    disk, net = (observed(stack, each) for each in ("disk", "net"))

    assert [disk["drift"], net["drift"]] == stack.drift()["resources"]
    assert (net["name"], disk["attributes"], disk["attributes_error"]) == ("odd", {}, "It no longer exists")


@pytest.mark.parametrize("hangs", [False, True], ids=["fails", "hangs"])
def test_what_a_service_does_not_tell_is_left_out_and_the_rest_is_given_in_time(world, sandbox, hangs):
    stack = world.up(installation("net", "subnet", "group", "port", "server"))
    cloud = sandbox_cloud(sandbox, world.runtime)
    direct = cloud.transport

    class Hanging:
        async def send(self, method, url, *rest):
            await asyncio.sleep(30 if "/ports" in url else 0)
            return await direct.send(method, url, *rest)

    cloud.transport = Hanging() if hangs else direct
    for _ in range(0 if hangs else 100):
        sandbox.faults.once("GET", "/ports", "conflict")
    began = world.loop.now()

    found = observed(stack, "server", cloud)

    assert world.loop.now() - began <= 10.5
    world.sleep(30)
    assert (found["attributes"]["name"], "networks" in found["attributes"], found["addresses"]) == ("web", False, [])
    assert (found["drift"], found["drift_checked"]) == (None, "no")
    assert all(("did not answer" if hangs else "HTTP 409") in found[key] for key in ("attributes_error", "drift_error"))


def test_resources_without_an_object_and_nested_stacks_have_attributes(world, sandbox):
    outputs = {"plain": {"value": attr("a", "output")}, "word": {"value": attr("word", "value")}}
    inner = hot({"a": work(value="seen"), "word": resource("OS::Heat::RandomString")}, outputs=outputs)
    stack = world.up(hot({"web": group(1, {"type": "inner.yaml"})}), files={"inner.yaml": inner})

    found = {each: observed(stack, each) for each in stack.resources()}

    assert found["web/0/a"]["attributes"] == {"output": "seen"}
    assert found["web/0/word"]["attributes"] == {"value": MASK}
    assert found["web/0"]["attributes"] == {"plain": "seen", "word": MASK}
    assert len(found["web"]["attributes"]["refs"]) == 1
    assert {(each["name"], each["attributes_error"], each["drift_checked"]) for each in found.values()} == {
        (None, None, "no")
    }


def test_another_users_key_pair_shows_what_was_recorded(world, sandbox):
    stack = world.up(hot({"key": resource("OS::Nova::KeyPair", name="theirs", save_private_key=True)}))

    found = observed(stack, "key", sandbox_cloud(sandbox, world.runtime, "reader"))

    assert (found["attributes"]["public_key"][:7], found["attributes"]["private_key"]) == ("ssh-rsa", MASK)
    assert "only its owner" in found["attributes_error"]
    assert (found["drift"], found["drift_checked"], found["drift_error"]) == (None, "no", None)
