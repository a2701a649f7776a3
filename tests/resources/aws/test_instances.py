"""AWS::EC2::Instance."""

import base64
import dataclasses
import email
import json

import pytest

from tests.internals import PORTS, SERVERS, VOLUMES, GuestUrls, Pipeline, sandbox_cloud
from tests.resources.aws.templates import att, aws, cfn, instance, metadata, private_subnet, ref, server, tags


@pytest.mark.slow
def test_a_changed_parameter_updates_metadata_and_tags_in_place(world):
    api = instance(Metadata={"debug": ref("Debug")}, Tags=tags(debug=ref("Debug")))
    template = cfn({"api": api}, ["Debug"], ip=att("api", "PrivateIp"), zone=att("api", "AvailabilityZone"))
    stack = world.up(template, {"Debug": "False"})
    before = stack.physical_id("api")

    stack.up(template, {"Debug": "True"})

    found = server(stack, "api")
    assert (found["id"], found["metadata"]) == (before, {"debug": "True"})
    assert metadata(stack, "api") == {"debug": "True"}
    assert stack.outputs() == {"ip": found["addresses"]["private"][0]["addr"], "zone": "nova"}
    stack.down()
    assert world.added_objects() == []


def test_cfn_init_finds_its_data_and_its_server_in_the_user_data(world, sandbox):
    installation = dataclasses.replace(world.installation, guest_urls=GuestUrls("http://127.0.0.1:8004"))
    world.pipeline = Pipeline(installation, world.cloud, "test")
    declared = {"AWS::CloudFormation::Init": {"config": {}}}

    stack = world.up(cfn({"api": instance(Metadata=declared, UserData="#!/bin/sh\ntrue\n")}))

    # Only an administrator sees user data.
    booted = world.run(SERVERS.get(sandbox_cloud(sandbox, world.runtime, "admin"), stack.physical_id("api")))
    message = email.message_from_bytes(base64.b64decode(booted["OS-EXT-SRV-ATTR:user_data"]))
    parts = {part.get_filename(): part.get_payload(decode=True).decode() for part in message.get_payload()}
    assert json.loads(parts["cfn-init-data"]) == declared
    assert (parts["cfn-metadata-server"], parts["cfn-userdata"]) == ("http://127.0.0.1:8004", "#!/bin/sh\ntrue\n")


def test_an_instance_is_resized_in_place_and_its_own_port_goes_with_it(world):
    template = cfn({"api": instance(InstanceType=ref("Flavor"), SubnetId=private_subnet(world))}, ["Flavor"])
    stack = world.up(template, {"Flavor": "m1.tiny"})
    id = stack.physical_id("api")
    (port,) = world.list(PORTS, device_id=id)

    assert stack.plan(template, {"Flavor": "m1.small"})["api"]["harm"] == "interrupting"
    found = server(stack.up(template, {"Flavor": "m1.small"}), "api")

    assert (found["id"], found["flavor"]["original_name"]) == (id, "m1.small")
    stack.down()
    assert world.get(PORTS, port["id"]) is None


def test_among_several_networks_an_instance_is_told_to_name_a_subnet(world, sandbox):
    world.up(cfn({"vpc": aws("EC2::VPC")}))

    stack = world.up(cfn({"api": instance()}), expect="CREATE_FAILED")

    assert "several networks: give the instance a SubnetId" in stack.reason


@pytest.mark.slow
def test_a_replacement_takes_over_the_interface_and_the_volumes(world):
    resources = {
        "nic": aws("EC2::NetworkInterface", SubnetId=private_subnet(world), Description="front"),
        "api": instance(
            UserData=ref("Data"),
            NetworkInterfaces=[{"NetworkInterfaceId": ref("nic"), "DeviceIndex": "0"}],
            Volumes=[{"Device": "/dev/vdb", "VolumeId": ref("logs")}],
        ),
        **dict.fromkeys(("logs", "data"), aws("EC2::Volume", AvailabilityZone="nova", Size=1, Tags=tags(a="b"))),
        "mount": aws("EC2::VolumeAttachment", InstanceId=ref("api"), VolumeId=ref("data"), Device="/dev/vdc"),
    }
    template = cfn(resources, ["Data"], own=att("api", "PrivateIp"), nic=att("nic", "PrivateIpAddress"))
    stack = world.up(template, {"Data": "one"})
    address = stack.outputs()["nic"]

    assert stack.actions(template, {"Data": "two"}) == {"api": "replace", "mount": "replace"}
    stack.up(template, {"Data": "two"})

    assert stack.outputs() == {"own": address, "nic": address}
    assert world.get(PORTS, stack.physical_id("nic"))["description"] == "front"
    for name in ("logs", "data"):
        volume = world.get(VOLUMES, stack.physical_id(name))
        assert [each["server_id"] for each in volume["attachments"]] == [stack.physical_id("api")]
        assert volume["metadata"]["a"] == "b"
    resources["data"] = aws("EC2::Volume", AvailabilityZone="nova", Size=2, Tags=tags(a="b"))
    assert "Update to properties Size is not supported" in stack.errors(template, {"Data": "two"})[0]
    stack.down()
    assert world.added_objects() == []


@pytest.mark.parametrize(
    ("written", "complaint"),
    [
        (instance(Monitoring=True), "Property Monitoring not implemented yet"),
        (aws("EC2::VPC", Tags=tags(a="b")), "Property Tags not implemented yet"),
        (instance(BlockDeviceMappings=[{"DeviceName": "vdb"}]), "Ebs is missing"),
        (instance(NetworkInterfaces=[{"DeviceIndex": 0}]), "An interface is a port's id"),
        (instance(NetworkInterfaces=["a"], SecurityGroups=["default"]), "SecurityGroupIds, NetworkInterfaces"),
        (aws("EC2::Volume", AvailabilityZone="nova"), "Property Size not assigned"),
        (aws("EC2::Subnet", VpcId="private", CidrBlock="10.0.0/33"), "CidrBlock is not a block"),
        (aws("EC2::EIPAssociation", EIP="10.0.0.1"), "Must specify 'InstanceId'"),
        (aws("EC2::SecurityGroup", GroupDescription="", SecurityGroupIngress=[{"ToPort": "x"}]), "ToPort must be"),
        (aws("EC2::SecurityGroup", GroupDescription="", SecurityGroupEgress=[{"ToPort": 1}]), "needs an IpProtocol"),
    ],
)
@pytest.mark.quick_cases(4)
def test_a_mistake_is_refused_before_anything_is_made(world, written, complaint):
    (error,) = world.stack().errors(cfn({"it": written}))

    assert complaint in error
