"""Alarms. `scripts/services up aodh` gives them a stand-in for Gnocchi, whose metric `always_50` is what it says."""

import json
import uuid

import openstack.config
import pytest

from calor.resources.aodh.base import ALARMS
from tests.crashing import crash_then_down, down_through_crashes, up_through_crashes
from tests.resources.offline import complaints
from tests.server.serving import Server, User, until
from tests.world import REAL_CLOUD, attr, hot, ref, resource

BY_RESOURCES, EVENT = "OS::Aodh::GnocchiAggregationByResourcesAlarm", "OS::Aodh::EventAlarm"
SEARCH = {"=": {"server_group": "web"}}
NIGHTS = [{"name": "nights", "start": "0 23 * * *", "duration": 3600, "timezone": "Europe/Paris"}]
# No alarm here ever reaches the state that calls it.
NEVER_CALLED = "http://127.0.0.1:9/ok"


@pytest.fixture
def aodh(world):
    if not REAL_CLOUD:
        pytest.skip("needs the real Aodh")
    world.needs("alarming")


def alarms_of(world, stack_name):
    """By their names in the template."""
    found = [each for each in world.list(ALARMS) if each["name"].startswith(f"{stack_name}-")]
    by_name = {each["name"].split("-")[1]: each for each in found}
    assert len(by_name) == len(found), "an alarm was made twice"
    return by_name


def rule_of(alarm):
    return alarm[f"{alarm['type']}_rule"]


def six_kinds(number=1, **common):
    gnocchi = {"threshold": number, "aggregation_method": "mean", "comparison_operator": "gt", **common}
    metric = {"metric": "cpu", "resource_type": "instance"}
    rule = {"type": "gnocchi_aggregation_by_metrics_threshold", "threshold": number, "aggregation_method": "max"}
    rules = [rule | {"metrics": [each]} for each in "ab"]
    resources = {
        "resource": resource("OS::Aodh::GnocchiResourcesAlarm", resource_id="a", granularity=300, **metric, **gnocchi),
        "metrics": resource("OS::Aodh::GnocchiAggregationByMetricsAlarm", metrics=["a", "b"], **gnocchi),
        "search": resource(BY_RESOURCES, query=json.dumps(SEARCH), evaluation_periods=2, **metric, **gnocchi),
        "prometheus": resource("OS::Aodh::PrometheusAlarm", query="up", threshold=number, **common),
        "event": resource(EVENT, query=[{"field": "traits.n", "type": "integer", "value": number}], **common),
        "composite": resource("OS::Aodh::CompositeAlarm", composite_rule={"operator": "or", "rules": rules}, **common),
    }
    return hot(resources, outputs={"kind": {"value": attr("event", "show", "type")}})


def numbers(alarms):
    rules = {name: rule_of(each) for name, each in alarms.items()}
    odd = {float(rules.pop("event")["query"][0]["value"]), rules.pop("composite")["or"][1]["threshold"]}
    return odd | {each["threshold"] for each in rules.values()}


def ids(alarms):
    return {each["alarm_id"] for each in alarms.values()}


@pytest.mark.real_service
def test_alarms_change_in_place_keep_their_state_and_are_replaced_for_a_new_schedule(world, aodh):
    given = {"description": "ours", "severity": "critical", "ok_actions": [NEVER_CALLED], "repeat_actions": False}
    stack = world.up(six_kinds(**given, alarm_queues=[]))

    first = alarms_of(world, stack.name)
    assert (len(first), numbers(first), stack.outputs()) == (6, {1}, {"kind": "event"})
    assert all(each.items() >= (given | {"enabled": True}).items() for each in first.values())
    assert (rule_of(first["resource"])["granularity"], rule_of(first["metrics"])["metrics"]) == (300, ["a", "b"])
    assert stack.actions(six_kinds(**given), converge=True) == {}
    world.call("alarming", "PUT", f"/alarms/{first['event']['alarm_id']}/state", "alarm")

    second = alarms_of(world, stack.up(six_kinds(2)).name)
    assert (ids(second), numbers(second), second["event"]["state"]) == (ids(first), {2}, "alarm")
    assert all((each["ok_actions"], each["severity"]) == ([], "low") for each in second.values())
    assert not any(each["description"] == "ours" for each in second.values())
    assert rule_of(second["search"])["query"] == rule_of(first["search"])["query"]

    third = alarms_of(world, stack.up(six_kinds(2, time_constraints=NIGHTS)).name)
    assert (len(third), ids(third) & ids(first)) == (6, set())
    assert all(each["time_constraints"][0].items() >= NIGHTS[0].items() for each in third.values())
    stack.down()
    assert alarms_of(world, stack.name) == {}


@pytest.mark.real_service
def test_converge_puts_right_an_alarm_that_was_changed_by_hand(world, aodh):
    template = hot({"up": resource("OS::Aodh::PrometheusAlarm", query="up", threshold=0.5)})
    stack = world.up(template)
    alarm = alarms_of(world, stack.name)["up"]
    by_hand = {"prometheus_rule": {"query": "up", "threshold": 7}, "ok_actions": [NEVER_CALLED]}
    world.run(ALARMS.update(world.cloud, alarm["alarm_id"], alarm | by_hand))

    alarm = alarms_of(world, stack.up(template, converge=True).name)["up"]

    assert (rule_of(alarm)["threshold"], alarm["ok_actions"]) == (0.5, [])


@pytest.mark.real_service
def test_alarms_are_made_and_deleted_once_through_crashes(world, aodh):
    # Disabled, or each try would carry a later time of evaluation, and count as a new request to die after.
    stack = up_through_crashes(world.stack(), six_kinds(enabled=False))
    made = alarms_of(world, stack.name)
    assert ids(made) == {each["physical_id"] for each in stack.resources().values()}
    assert not any("calor:" in each["description"] for each in made.values())

    down_through_crashes(stack)
    assert alarms_of(world, stack.name) == {}

    crash_then_down(stack, six_kinds(), "POST .*/alarms$")
    assert alarms_of(world, stack.name) == {}


@pytest.mark.real_service
def test_a_member_health_alarm_finds_its_pool_by_name(world, aodh):
    world.needs("load-balancer")
    name = f"t{uuid.uuid4().hex[:8]}"
    pool = {"loadbalancer": ref("balancer"), "protocol": "HTTP", "lb_algorithm": "ROUND_ROBIN"}
    lan = {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
        "balancer": resource("OS::Octavia::LoadBalancer", vip_subnet=ref("subnet")),
        "pool": resource("OS::Octavia::Pool", name=name, **pool),
    }
    pool_id = world.up(hot(lan)).physical_id("pool")

    def health(**changes):
        given = {"pool": name, "stack": "s", "autoscaling_group_id": "g", "enabled": False} | changes
        return hot({"health": resource("OS::Aodh::LBMemberHealthAlarm", **given)})

    stack = up_through_crashes(world.stack(), health())
    first = alarms_of(world, stack.name)["health"]
    second = alarms_of(world, stack.up(health(autoscaling_group_id="h")).name)["health"]
    third = alarms_of(world, stack.up(health(stack="t")).name)["health"]

    assert rule_of(first) == {"pool_id": pool_id, "stack_id": "s", "autoscaling_group_id": "g"}
    assert (second["alarm_id"], rule_of(second)["autoscaling_group_id"]) == (first["alarm_id"], "h")
    assert (third["alarm_id"] != first["alarm_id"], rule_of(third)["stack_id"]) == (True, "t")
    down_through_crashes(stack)
    crash_then_down(stack, health(), "POST .*/alarms$")
    assert alarms_of(world, stack.name) == {}


@pytest.mark.real_service
def test_a_refusal_by_aodh_fails_the_stack_in_aodhs_words(world, aodh):
    stack = world.up(hot({"event": resource(EVENT, alarm_actions=["pigeon://loft"])}), expect="CREATE_FAILED")

    assert "Unsupported action pigeon://loft (HTTP 400" in stack.reason


@pytest.fixture
def user(aodh, tmp_path):
    """Of a calor server on the real cloud, which logs in as `.ci/with-calor lab` does."""
    auth = openstack.config.get_cloud_region(cloud=REAL_CLOUD).config["auth"]
    account = {"AUTH_URL": auth["auth_url"], "USERNAME": "heat", "PASSWORD": auth["password"]}
    server = Server(tmp_path, "--port=0", **{f"CALOR_KEYSTONE_{key}": value for key, value in account.items()})
    user = User(server.url, auth["auth_url"], auth["username"], auth["password"], auth["project_name"])
    try:
        yield user
        for stack in user.call("GET", "/stacks").json()["stacks"]:
            path = f"/stacks/{stack['stack_name']}/{stack['id']}"
            user.call("DELETE", path)
            assert user.outcome(path) == "DELETE_COMPLETE"
    finally:
        server.stop()


def scaled(action):
    group = {"min_size": 1, "max_size": 9, "resource": resource("OS::Heat::RandomString")}
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 2}
    watched = {"metric": "always_50", "resource_type": "instance", "query": json.dumps(SEARCH)}
    above_40 = {"aggregation_method": "mean", "comparison_operator": "gt", "threshold": 40}
    return {
        "group": resource("OS::Heat::AutoScalingGroup", **group),
        "grow": resource("OS::Heat::ScalingPolicy", auto_scaling_group_id=ref("group"), **step),
        "busy": resource(BY_RESOURCES, alarm_actions=[action], repeat_actions=False, **watched, **above_40),
        "off": resource(EVENT, enabled=False),
    }


@pytest.mark.real_service
@pytest.mark.parametrize(
    "action",
    [attr("grow", "alarm_url"), {"list_join": ["", ["trust+", attr("grow", "signal_url")]]}],
    ids=["signed", "trust"],
)
def test_an_alarm_grows_a_group_and_is_off_while_its_stack_is_suspended(world, user, action):
    name = f"t{uuid.uuid4().hex[:8]}"
    path = user.create(name, scaled(action))
    assert user.outcome(path) == "CREATE_COMPLETE"

    def members():
        listed = user.call("GET", f"{path}/resources?nested_depth=1").json()["resources"]
        return [each["resource_status"] for each in listed if each["resource_type"] == "OS::Heat::RandomString"]

    until(lambda: members() == ["CREATE_COMPLETE"] * 3)

    for verb, is_on in (("suspend", False), ("resume", True)):
        until(lambda verb=verb: user.call("POST", f"{path}/actions", {verb: None}).status_code != 409)
        assert user.outcome(path) == f"{verb.upper()}_COMPLETE"
        alarms = alarms_of(world, name)
        assert [alarms["busy"]["enabled"], alarms["busy"]["state"], alarms["off"]["enabled"]] == [is_on, "alarm", False]


@pytest.mark.parametrize(
    ("definition", "expected"),
    [
        (resource(EVENT, ok_queues=["inbox"]), "ok_queues"),
        (resource(EVENT, alarm_actions=["grow"]), "must be a URL"),
        (resource(EVENT, time_constraints=[NIGHTS[0] | {"start": "dusk"}]), "a cron expression"),
        (resource("OS::Aodh::GnocchiAggregationByMetricsAlarm", metrics=["a"], threshold=1), "aggregation_method"),
        (resource("OS::Aodh::Alarm", meter_name="cpu", threshold=1), "OS::Aodh::Alarm"),
    ],
)
def test_an_alarm_that_cannot_work_is_refused_beforehand(definition, expected):
    [complaint] = complaints(definition)

    assert expected in complaint
