"""The load balancer, and the groups and policies that change who is in it."""

import re

import pytest

from tests.resources.aws.templates import att, aws, cfn, instance, launch_configuration, metadata, ref, scaling_group
from tests.simulation.harness import Server
from tests.world import StackHandle

LISTENER = {"LoadBalancerPort": 80, "InstancePort": 8080, "Protocol": "HTTP"}
CHECK = {"Target": "HTTP:8081/up", "Interval": 9, "Timeout": 3, "HealthyThreshold": 2, "UnhealthyThreshold": 4}
# No guest runs here to say that HAProxy has started.
ENVIRONMENT = {"resource_registry": {"AWS::CloudFormation::WaitCondition": "OS::Heat::None"}}


class Balanced:
    def __init__(self, world):
        self.server, self.stack = Server(world), StackHandle(world, "s")

    def start(self, template):
        self.stack.id = self.server.up(template, {"LbImageId": "cirros"}, environment=ENVIRONMENT).stack.id

    def up(self, template):
        self.start(template)
        self.server.settle()
        assert self.stack.status.endswith("_COMPLETE"), self.stack.reason

    def configuration(self):
        files = metadata(self.stack, "lb/LB_instance")["AWS::CloudFormation::Init"]["config"]["files"]
        return files["/etc/haproxy/haproxy.cfg"]["content"]

    def served(self):
        return set(re.findall(r"server \S+ ([\d.]+):8080", self.configuration()))

    def members(self):
        return set(self.stack.outputs()["members"].split(","))


@pytest.fixture
def balanced(world, sandbox):
    found = Balanced(world)
    yield found
    found.server.close()


def installation(size, data="", rolling=None, **balancer):
    policy = rolling and {"AutoScalingRollingUpdate": rolling}
    balancer = {"AvailabilityZones": [], "Listeners": [LISTENER]} | balancer
    resources = {
        "lb": aws("ElasticLoadBalancing::LoadBalancer", **balancer),
        "config": launch_configuration(UserData=data),
        "g": scaling_group(size, LoadBalancerNames=[ref("lb")], UpdatePolicy=policy),
        "more": aws(
            "AutoScaling::ScalingPolicy",
            AutoScalingGroupName=ref("g"),
            AdjustmentType="ChangeInCapacity",
            ScalingAdjustment=2,
        ),
    }
    outputs = {"members": att("g", "InstanceList"), "url": ref("more"), "alarm": att("more", "AlarmUrl")}
    return cfn(resources, ["LbImageId"], name=att("lb", "DNSName"), **outputs)


@pytest.mark.slow
def test_members_join_and_leave_the_balancer_as_their_group_changes(balanced):
    balanced.up(installation(1))
    outputs = balanced.stack.outputs()
    assert balanced.served() == balanced.members() != {outputs["name"]}
    assert outputs["url"] == outputs["alarm"] and "Signature=" in outputs["url"]

    balanced.server.signal("more")
    balanced.server.settle()
    assert len(balanced.served()) == 3 and balanced.served() == balanced.members()

    balanced.up(installation(2))
    assert len(balanced.served()) == 2 and balanced.served() == balanced.members()

    balanced.server.down()
    balanced.server.settle()
    assert balanced.stack.world.added_objects() == []


def test_a_new_balancer_gets_the_members_of_an_unchanged_group(balanced):
    balanced.up(installation(2))
    before = balanced.stack.physical_id("lb/LB_instance")

    balanced.up(installation(2, HealthCheck=CHECK))

    assert balanced.stack.physical_id("lb/LB_instance") != before
    assert balanced.served() == balanced.members()
    assert "option httpchk GET /up" in balanced.configuration()
    assert "check inter 9s fall 4 rise 2 port 8081" in balanced.configuration()


def test_a_removed_group_leaves_the_balancer_to_its_own_instances(balanced):
    template = installation(1, Instances=[ref("fixed")])
    template["Resources"]["fixed"] = instance()
    template["Outputs"]["fixed"] = {"Value": att("fixed", "PrivateIp")}
    balanced.up(template)
    fixed = balanced.stack.outputs()["fixed"]
    assert balanced.served() == {fixed, *balanced.members()}

    balanced.up(cfn({name: template["Resources"][name] for name in ("lb", "fixed")}, ["LbImageId"]))

    assert balanced.served() == {fixed}


@pytest.mark.slow
def test_a_member_is_out_of_the_balancer_while_it_rolls(balanced):
    rolling, sizes = {"MinInstancesInService": 2, "PauseTime": "PT5S"}, set()
    balanced.up(installation(3, rolling=rolling))

    balanced.start(installation(3, "new", rolling))
    while balanced.server.orchestrator.busy:
        balanced.server.pass_time(0.25)
        sizes.add(len(balanced.served()))

    assert sizes == {2, 3}
    assert balanced.served() == balanced.members()
