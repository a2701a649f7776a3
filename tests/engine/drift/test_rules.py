"""A group's drift, and the plan that repairs it, as firewall rules."""

import json

import pytest

from tests.engine.drift.manual_changes import SSH, TELNET, WEB, Hand, installation, repair
from tests.internals import SECURITY_GROUPS
from tests.world import hot, resource

EGRESS = ["egress IPv4 any protocol to anywhere", "egress IPv6 any protocol to anywhere"]
AWS_SSH = {"IpProtocol": "tcp", "FromPort": "22", "ToPort": "22"}
AWS = resource("AWS::EC2::SecurityGroup", GroupDescription="web", SecurityGroupIngress=[AWS_SSH])


def port(number):
    return f"ingress IPv4 tcp {number} from anywhere"


def texts(item):
    return {way: [rule["text"] for rule in rules] for way, rules in item["security_rules"].items()}


def meddled(world, template):
    stack = world.up(template)
    Hand(stack).add_rule("group", **TELNET)
    Hand(stack).remove_rule("group", **SSH)
    return stack


@pytest.mark.parametrize("is_aws", [False, True])
def test_the_report_and_the_repair_name_each_rule(world, is_aws):
    template = installation("group", "rule")
    template["resources"] |= {"group": AWS} if is_aws else {}
    stack = world.up(template)
    rules = world.get(SECURITY_GROUPS, stack.physical_id("group"))["security_group_rules"]
    [ssh] = (each for each in rules if each["port_range_min"] == 22)
    world.call("network", "DELETE", f"/security-group-rules/{ssh['id']}")
    Hand(stack).add_rule("group", **TELNET)

    (found,) = stack.drift()["resources"]
    shown = stack.propose(None, existing=True, converge=True).to_json()["changes"][0]

    assert texts(found) == {"added": [port(23)], "removed": [port(22)], "kept": [*EGRESS, port(80)]}
    (row,) = found["properties"]
    assert (row["recorded"], row["actual"], row["partial"]) == ([port(22)], [port(23)], True)
    assert (shown["action"], texts(shown)) == ("update", {"added": [port(22)], "removed": [port(23)]})
    assert [(each["name"], each["as_rules"]) for each in (row, *shown["properties"])] == [("rules", True)] * 2
    repair(stack)


def test_a_repair_leaves_out_what_the_new_template_agrees_with(world):
    stack = meddled(world, installation("group"))

    [change] = stack.propose(installation("group", group={"rules": [SSH, TELNET]}), converge=True).to_json()["changes"]

    assert texts(change) == {"added": [port(23), port(22)], "removed": []}


def test_a_rule_that_is_a_resource_is_named_when_it_is_gone(world):
    stack = world.up(installation("group", "rule"))
    Hand(stack).delete("rule")

    (found,) = stack.drift()["resources"]

    assert (found["state"], texts(found)) == ("gone", {"added": [], "removed": [port(80)], "kept": []})


def test_a_hidden_value_in_another_stacks_rule_stays_hidden(world):
    stack = meddled(world, installation("group"))
    given = {"security_group": stack.physical_id("group"), "remote_ip_prefix": {"get_param": "office"}}
    rule = resource("OS::Neutron::SecurityGroupRule", **given, **WEB)
    world.up(hot({"rule": rule}, parameters={"office": {"type": "string", "hidden": True}}), {"office": "10.9.8.0/24"})

    (found,) = stack.drift()["resources"]

    assert "10.9.8" not in json.dumps(found)
    assert texts(found)["kept"] == ["a rule that is hidden: ******", *EGRESS]
