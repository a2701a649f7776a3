"""What administrators set in Neutron: QoS, sharing, metering and quotas."""

import uuid

import pytest

from calor.resources.neutron.metering import METERING_LABELS, METERING_RULES
from calor.resources.neutron.qos import QOS_POLICIES
from calor.resources.neutron.quota import QUOTAS
from calor.resources.neutron.rbac import RBAC_POLICIES
from tests.crashing import crash_then_down, down_through_crashes
from tests.internals import NETWORKS, PORTS, keystone
from tests.resources.neutron.extensions import (
    ON_A_REAL_CLOUD,
    ids,
    named_after,
    needs_extensions,
    picked,
    survive,
    the_only,
)
from tests.resources.neutron.templates import neutron, port, renamed, shown, up
from tests.world import attr, hot, ref

pytestmark = ON_A_REAL_CLOUD

PROJECTS = keystone("project")
RULES = {
    "bandwidth_limit": ("QoSBandwidthLimitRule", "max_kbps"),
    "dscp_marking": ("QoSDscpMarkingRule", "dscp_mark"),
    "minimum_bandwidth": ("QoSMinimumBandwidthRule", "min_kbps"),
    "minimum_packet_rate": ("QoSMinimumPacketRateRule", "min_kpps"),
}


@pytest.fixture
def projects(admin_world):
    names = [f"neutron-{uuid.uuid4().hex[:8]}" for _ in range(2)]
    made = [admin_world.run(PROJECTS.create(admin_world.cloud, {"name": name}))["id"] for name in names]
    yield made
    for id in made:
        admin_world.run(PROJECTS.delete(admin_world.cloud, id))


def rules(policy, amount, **direction):
    return {
        name: neutron(kind, policy=policy, **{field: amount}, **({} if name == "dscp_marking" else direction))
        for name, (kind, field) in RULES.items()
    }


def amounts(policy):
    return sorted((rule["type"], rule[RULES[rule["type"]][1]]) for rule in policy["rules"])


def test_a_qos_policy_and_its_rules_are_made_changed_replaced_and_deleted_though_replies_are_lost(
    admin_world, projects
):
    stack = admin_world.stack()
    outputs = {"rules": {"value": attr("policy", "rules")}}

    survive(stack, {"policy": neutron("QoSPolicy", description="gold"), **rules(ref("policy"), 16)}, outputs=outputs)
    first, found = ids(stack, "policy", *RULES), the_only(stack, QOS_POLICIES, "policy")
    assert found["description"] == "gold"
    assert amounts(found) == amounts(stack.outputs()) == [(name, 16) for name in RULES]

    policy = neutron("QoSPolicy", name=f"{stack.name}-silver", shared=True)
    survive(stack, {"policy": policy, **rules(ref("policy"), 8, direction="ingress")})
    found = the_only(stack, QOS_POLICIES, "policy")
    assert ids(stack, "policy", *RULES) == first
    assert picked(found, "name", "description", "shared") == [f"{stack.name}-silver", "", True]
    assert amounts(found) == [(name, 8) for name in RULES]
    assert {rule.get("direction") for rule in found["rules"]} == {"ingress", None}

    survive(stack, {"policy": neutron("QoSPolicy", tenant_id=projects[0]), **rules(ref("policy"), 0)})
    found = the_only(stack, QOS_POLICIES, "policy")
    assert set(ids(stack, "policy", *RULES)).isdisjoint(first)
    assert (found["project_id"], amounts(found)) == (projects[0], [(name, 0) for name in RULES])

    down_through_crashes(stack)
    assert named_after(stack, QOS_POLICIES) == []


def test_a_network_and_a_port_follow_their_policy_and_a_rule_gives_way_to_its_successor(admin_world):
    stack = admin_world.stack()
    # A Neutron with no QoS driver, such as the lab's, lets only a policy without rules be used.
    resources = {
        "policy": neutron("QoSPolicy", name=f"{stack.name}-gold"),
        "net": neutron("Net", qos_policy=f"{stack.name}-gold"),
        "port": port(qos_policy=ref("policy")),
        "unused": neutron("QoSPolicy"),
        "cap": neutron("QoSBandwidthLimitRule", policy=ref("unused"), max_kbps=100, max_burst_kbps=80),
    }

    def policies():
        return [shown(stack, NETWORKS, "net")["qos_policy_id"], shown(stack, PORTS, "port")["qos_policy_id"]]

    up(stack, resources)
    assert policies() == ids(stack, "policy", "policy")

    up(stack, renamed(renamed(resources, "cap", "limit"), "policy", "heir") | {"net": neutron("Net")})
    assert policies() == [None, stack.physical_id("heir")]
    [rule] = shown(stack, QOS_POLICIES, "unused")["rules"]
    assert picked(rule, "id", "max_burst_kbps") == [stack.physical_id("limit"), 80]


def test_a_policy_or_rule_made_just_before_a_crash_goes_with_its_stack(admin_world):
    stack = admin_world.stack()
    crash_then_down(stack, hot({"policy": neutron("QoSPolicy")}), "POST .*/policies$")
    assert named_after(stack, QOS_POLICIES) == []

    up(stack, {"policy": neutron("QoSPolicy")})
    for name, rule in rules(stack.physical_id("policy"), 16).items():
        crash_then_down(admin_world.stack(), hot({name: rule}), f"POST .*/{name}_rules$")
        assert the_only(stack, QOS_POLICIES, "policy")["rules"] == []


def test_a_grant_is_made_changed_replaced_and_deleted_though_replies_are_lost(world, projects):
    owner, stack = world.stack(), world.stack()
    up(owner, {"net": neutron("Net", name=owner.name), "group": neutron("SecurityGroup")})

    def grant(kind, id, project):
        return {
            "grant": neutron(
                "RBACPolicy", object_type=kind, object_id=id, action="access_as_shared", target_tenant=project
            )
        }

    def grants():
        listed = (world.list(RBAC_POLICIES, object_id=id) for id in ids(owner, "net", "group"))
        return [picked(each, "id", "object_type", "target_tenant") for some in listed for each in some]

    crash_then_down(stack, hot(grant("network", owner.name, projects[0])), "POST .*/rbac-policies$")
    assert grants() == []
    first = survive(stack, grant("network", owner.name, projects[0])).physical_id("grant")
    assert grants() == [[first, "network", projects[0]]]

    # The same grant from another stack is refused, and that stack does not take this one with it.
    world.stack().up(hot(grant("network", owner.name, projects[0])), expect="CREATE_FAILED").down()
    survive(stack, grant("network", owner.name, projects[1]))
    assert grants() == [[first, "network", projects[1]]]

    survive(stack, grant("security_group", owner.physical_id("group"), projects[1]))
    assert grants() == [[stack.physical_id("grant"), "security_group", projects[1]]]
    down_through_crashes(stack)
    assert grants() == []

    stack.up(hot(grant("network", f"{owner.name}-not", projects[0])), expect="CREATE_FAILED")
    assert "could not be found" in stack.reason


def test_a_metering_label_and_its_rule_are_made_replaced_and_deleted_though_replies_are_lost(admin_world):
    needs_extensions(admin_world, "metering")
    stack = admin_world.stack()
    outputs = {name: {"value": attr("rule", name)} for name in ("excluded", "remote_ip_prefix", "direction")}
    outputs["description"] = {"value": attr("label", "description")}

    def rule(prefix, label=None, **properties):
        return neutron("MeteringRule", metering_label_id=label or ref("label"), remote_ip_prefix=prefix, **properties)

    def counted():
        label = the_only(stack, METERING_LABELS, "label")["id"]
        return [each["remote_ip_prefix"] for each in admin_world.list(METERING_RULES, metering_label_id=label)]

    crash_then_down(stack, hot({"label": neutron("MeteringLabel")}), "POST .*/metering-labels$")
    assert named_after(stack, METERING_LABELS) == []

    label = neutron("MeteringLabel", description="billed")
    survive(stack, {"label": label, "rule": rule("10.72.0.1")}, outputs=outputs)
    shows = {"excluded": False, "remote_ip_prefix": "10.72.0.1/32", "direction": "ingress", "description": "billed"}
    assert stack.outputs() == shows
    assert stack.actions(hot({"label": label, "rule": rule("10.72.0.1", excluded=False)})) == {}
    passing = hot({"rule": rule("10.73.0.0/24", stack.physical_id("label"))})
    crash_then_down(admin_world.stack(), passing, "POST .*/metering-label-rules$")
    assert counted() == ["10.72.0.1/32"]

    survive(stack, {"label": label, "rule": rule("10.72.0.0/24")})  # Neutron refuses rules that overlap.
    assert counted() == ["10.72.0.0/24"]

    first = stack.physical_id("label")
    survive(stack, {"label": neutron("MeteringLabel"), "rule": rule("10.72.0.0/24", excluded=True)}, outputs=outputs)
    assert stack.physical_id("label") != first
    assert (counted(), stack.outputs()["excluded"]) == (["10.72.0.0/24"], True)

    down_through_crashes(stack)
    assert named_after(stack, METERING_LABELS) == []


def test_a_quota_is_set_changed_moved_and_reset_though_replies_are_lost(admin_world, projects):
    stack, (one, other) = admin_world.stack(), projects

    def limits(project):
        return picked(admin_world.get(QUOTAS, project), "network", "port")

    usual = limits(one)
    crash_then_down(stack, hot({"quota": neutron("Quota", project=one, network=3)}), "PUT .*/quotas/")
    assert limits(one) == usual

    survive(stack, {"quota": neutron("Quota", project=one, network=3, port=0)})
    assert limits(one) == [3, 0]
    survive(stack, {"quota": neutron("Quota", project=one, network=4)})
    assert limits(one) == [4, usual[1]]
    survive(stack, {"quota": neutron("Quota", project=other, network=4)})
    assert (limits(one), limits(other)) == (usual, [4, usual[1]])
    down_through_crashes(stack)
    assert limits(other) == usual
