"""Launch configurations and the groups that are made from them."""

import pytest

from tests.resources.aws.templates import (
    att,
    aws,
    cfn,
    instance,
    launch_configuration,
    members,
    metadata,
    ref,
    scaling_group,
    server,
    tags,
)
from tests.simulation.harness import Server
from tests.world import attr, hot, resource

ROLLING = {"MinInstancesInService": 2, "MaxBatchSize": 2, "PauseTime": "PT1M30S"}


def pool(size, version="one", rolling=None, kind="scaling", **config):
    if kind == "scaling":
        group = scaling_group(size, UpdatePolicy=rolling and {"AutoScalingRollingUpdate": rolling})
    else:
        properties = {"AvailabilityZones": [], "LaunchConfigurationName": ref("config"), "Size": size}
        group = aws("OS::Heat::InstanceGroup", UpdatePolicy=rolling and {"RollingUpdate": rolling}, **properties)
    config = launch_configuration(Metadata={"version": version}, **config)
    return cfn({"config": config, "g": group}, config=ref("config"), id=ref("g"), list=att("g", "InstanceList"))


def versions(stack):
    return sorted(metadata(stack, address)["version"] for address in members(stack, "g"))


@pytest.mark.parametrize("kind", ["scaling", "fixed"])
@pytest.mark.slow
def test_without_a_policy_old_members_stay_and_then_leave_first(world, kind):
    stack = world.up(pool(1, kind=kind))
    first = stack.outputs()

    assert stack.actions(pool(1, "two", kind=kind)) == {"config": "replace", "g": "update"}
    stack.up(pool(2, "two", kind=kind))
    assert versions(stack) == ["one", "two"]
    assert stack.outputs()["config"] != first["config"]
    old_address, new_address = stack.outputs()["list"].split(",")
    stack.up(pool(1, "two", kind=kind))

    assert (versions(stack), old_address, stack.outputs()["list"]) == (["two"], first["list"], new_address)
    assert stack.actions(pool(1, "two", kind=kind)) == {}
    stack.down()
    assert world.added_objects() == []


@pytest.mark.parametrize("kind", ["scaling", "fixed"])
@pytest.mark.slow
def test_a_policy_rolls_the_members_in_the_batches_that_the_plan_shows(world, sandbox, kind):
    stack = world.up(pool(4, rolling=ROLLING, kind=kind))
    before, began = {stack.physical_id(each) for each in members(stack, "g")}, world.loop.time()
    changed = pool(4, "two", ROLLING, kind, UserData="new")

    assert [len(batch) for batch in stack.plan(changed)["g"]["batches"]] == [2, 2]
    stack.up(changed)

    assert versions(stack) == ["two"] * 4
    assert not before & {stack.physical_id(each) for each in members(stack, "g")}
    assert 90 <= world.loop.time() - began < 180


@pytest.mark.parametrize("rollback", [True, False])
@pytest.mark.slow
def test_members_that_a_cancelled_roll_never_reached_stay_once_the_policy_is_gone(world, sandbox, rollback):
    calor, stack = Server(world), world.stack("s")
    stack.id = calor.up(pool(3)).stack.id
    calor.settle()
    calor.up(pool(3, "two", {"PauseTime": "PT10M"}, UserData="new"))
    calor.pass_time(200)
    before = {stack.physical_id(each) for each in members(stack, "g")}

    calor.cancel(rollback)
    calor.settle()
    calor.up(pool(3))
    calor.settle()
    calor.close()

    assert versions(stack) == ["one", "one", "two"]
    assert {stack.physical_id(each) for each in members(stack, "g")} == before


def test_members_carry_the_groups_id_for_metering(world, sandbox):
    template = pool(1)
    template["Resources"]["g"]["Properties"]["Tags"] = tags(tier="web")

    stack = world.up(template)

    metering = dict.fromkeys(("metering.groupname", "metering.AutoScalingGroupName"), stack.outputs()["id"])
    assert server(stack, members(stack, "g")[0])["metadata"] == {"tier": "web", **metering}


@pytest.mark.slow
def test_an_existing_instance_serves_as_the_model(world):
    resources = {
        "model": instance(InstanceType="m1.small", KeyName="mine"),
        "config": aws("AutoScaling::LaunchConfiguration", InstanceId=ref("model"), InstanceType="m1.tiny"),
        "adapted": scaling_group(1),
        "copied": scaling_group(1, LaunchConfigurationName=None, InstanceId=ref("model")),
    }

    stack = world.up(cfn(resources))

    made = [server(stack, members(stack, name)[0]) for name in ("adapted", "copied")]
    assert [each["flavor"]["original_name"] for each in made] == ["m1.tiny", "m1.small"]
    assert {each["key_name"] for each in made} == {"mine"}
    assert stack.actions(cfn(resources)) == {}


def test_an_environment_can_say_what_a_member_is(world):
    parameters = {name: {"type": "string"} for name in ("ImageId", "InstanceType")}
    member = hot(
        {"value": resource("OS::Heat::Value", value={"get_param": "InstanceType"})},
        parameters=parameters | {"Tags": {"type": "comma_delimited_list"}},
        outputs={"PublicIp": {"value": attr("value", "value")}},
    )

    for name in ("OS::Heat::ScaledResource", "AWS::EC2::Instance"):
        environment = {"resource_registry": {name: "member.yaml"}}
        stack = world.up(pool(2), files={"member.yaml": member}, environments=[environment])

        assert stack.outputs()["list"] == "m1.tiny,m1.tiny"


@pytest.mark.parametrize(
    ("group", "complaint"),
    [
        (scaling_group(1, LaunchConfigurationName="config"), "not just the name of the resource"),
        (scaling_group(1, LaunchConfigurationName=None), "Either 'InstanceId' or 'LaunchConfigurationName'"),
        (scaling_group(9), "DesiredCapacity must be between MinSize and MaxSize"),
        (scaling_group(1, VPCZoneIdentifier=["a", "b"]), "other than one VPCZoneIdentifier"),
        (scaling_group(1, HealthCheckType="ELB"), "Property HealthCheckType not implemented yet"),
        (scaling_group(1, LoadBalancerNames=["config"]), "config is not an AWS::ElasticLoadBalancing::LoadBalancer"),
        (scaling_group(1, UpdatePolicy={"AutoScalingRollingUpdate": {"PauseTime": "P1D"}}), "PT#H#M#S"),
        (scaling_group(1, UpdatePolicy={"AutoScalingRollingUpdate": {"PauseTime": "PT1H1S"}}), "is 1 hour"),
        (scaling_group(1, UpdatePolicy={"AutoScalingRollingUpdate": {"MaxBatchSize": 0}}), "at least 1"),
    ],
)
@pytest.mark.quick_cases(3)
def test_a_mistake_in_a_group_is_refused_before_anything_is_made(world, group, complaint):
    errors = world.stack().errors(cfn({"config": launch_configuration(), "g": group}))

    assert complaint in errors[0]
