import json
import re
from functools import partial

import pytest

from calor.types import guests
from tests.api.guests.fake_guests import config, deployment, inputs_of, server
from tests.internals import Control, StopReason
from tests.server.serving import until
from tests.service.reports.support import ask, ask_server, group, route, seconds_between, work
from tests.world import REAL_CLOUD, attr, hot, ref, resource

ROOT = """\
heat_template_version: 2021-04-16
resources:
  slow:
    type: OS::Heat::TestResource
    properties:
      action_wait_secs: {create: 600}
  web:
    type: OS::Heat::ResourceGroup
    properties:
      count: 1
      resource_def:
        type: lan.yaml
"""
LAN = """\
heat_template_version: 2021-04-16
resources:
  net:
    type: OS::Neutron::Net
  wide:
    type: OS::Neutron::Subnet
    properties:
      network: {get_resource: net}
      cidr: 10.7.0.0/16
  narrow:
    type: OS::Neutron::Subnet
    depends_on: wide
    properties:
      network: {get_resource: net}
      ip_version: 4
      cidr: 10.7.1.0/24
"""
HIDDEN = {"key": {"type": "string", "hidden": True}}


@pytest.fixture
def overlapping(calor):
    calor.write("root.yaml", ROOT)
    calor.write("lan.yaml", LAN)
    return calor


def causes(stack):
    return ask(stack, "why")["causes"]


@pytest.mark.parametrize("place", ["--sandbox", pytest.param("--remote", marks=pytest.mark.slow)])
@pytest.mark.parametrize(("flag", "status"), [("", "CREATE_FAILED"), ("--enable-rollback", "ROLLBACK_COMPLETE")])
def test_a_failure_is_followed_through_nesting_to_the_property_and_the_request(
    overlapping, request, place, flag, status
):
    calor, name = request.getfixturevalue("remote") if place == "--remote" else overlapping, f"why-{len(flag)}"
    assert f"`calor why {name} {place}`" in calor(f"up {name} -t root.yaml {flag} {place}", expect=1).err

    found = calor(f"why {name} -f json {place}").json

    (cause,) = found["causes"]
    assert (found["status"], cause["address"], cause["status"]) == (status, "web/0/narrow", "CREATE_FAILED")
    assert re.fullmatch(r"req-[0-9a-f-]{36}", cause["request_id"])
    assert calor(f"why {name} {place}").out.splitlines() == [
        f"Stack {name}: {status}",
        "",
        "First cause: web/0/narrow (OS::Neutron::Subnet) CREATE_FAILED",
        f"  {cause['message']}",
        "  lan.yaml:16:7, in resources.narrow.properties.cidr",
        "  16 |       cidr: 10.7.1.0/24",
        "  inside   web/0, at root.yaml:11",
        "  inside   web, at root.yaml:7",
        f"  request  HTTP 400, {cause['request_id']}",
    ]
    assert "overlaps" in cause["message"]


@pytest.mark.real_service
def test_the_clouds_own_message_leads_to_the_property(world):
    (cause,) = causes(world.up(LAN, expect="CREATE_FAILED"))

    assert (cause["line"], cause["http_status"], cause["request_id"][:4]) == (16, 400, "req-")


@pytest.mark.slow
def test_a_template_that_heats_client_sent_again_as_json_gives_only_paths(server):
    user, inner = server.user(), json.dumps(hot({"bad": work(fail=True)}))
    user.outcome(user.create("resent", {"inner": resource("inner.yaml")}, files={"inner.yaml": inner}))

    (cause,) = route(user, "resent", "why").json()["causes"]

    assert [cause[key] for key in ("file", "path", "line", "text")] == ["inner.yaml", "resources.bad", None, None]
    assert [(each["path"], each["line"]) for each in cause["via"]] == [("resources.inner", None)]


def test_a_sound_stack_gets_one_line(calor):
    calor.write("t.yaml", hot({"a": work(fail=True)}))
    calor("up s -t t.yaml --sandbox", expect=1)
    calor.write("t.yaml", hot({"a": work()}))
    calor("up s -t t.yaml --sandbox --yes")

    assert calor("why s").out == "Stack s: UPDATE_COMPLETE. Nothing has failed, and nothing is waiting.\n"


def test_a_member_of_a_scaling_group_is_found_whatever_its_name(world):
    scaled = resource("OS::Heat::AutoScalingGroup", min_size=1, max_size=1, resource={"type": "lan.yaml"})

    (cause,) = causes(world.up(hot({"web": scaled}), files={"lan.yaml": LAN}, expect="CREATE_FAILED"))

    assert (cause["file"], cause["line"]) == ("lan.yaml", 16)


def test_a_value_that_turns_out_wrong_while_applying_is_placed_by_its_error(calor):
    late = work(value={"str_split": [",", attr("a", "value"), 5]})
    calor.write("t.yaml", hot({"a": resource("OS::Heat::RandomString"), "b": late}))
    calor("up s -t t.yaml --sandbox", expect=1)

    (cause,) = calor("why s -f json").json["causes"]

    assert (cause["address"], cause["path"]) == ("b", "resources.b.properties.value.str_split")
    assert "t.yaml" not in cause["message"]


def test_a_stack_that_failed_in_planning_has_a_cause_though_no_record_failed(served):
    def template(value):
        return f"heat_template_version: 2021-04-16\nresources:\n  a: {json.dumps(work(value=value))}\n"

    environment = {"resource_registry": {"resources": {"a": {"restricted_actions": "update"}}}}
    for value in "12":
        served.up(template(value), environment=environment)
        served.settle()

    (cause,) = ask_server(served, "why")["causes"]

    assert (cause["address"], cause["type"], cause["line"]) == ("a", "OS::Heat::TestResource", 3)
    assert cause["message"].startswith("update is restricted for resource a.; see restricted_actions")


def test_what_could_not_be_deleted_is_found_in_the_revision_that_had_it(world, sandbox):
    stack = world.up(LAN.partition("  wide")[0])
    world.call("network", "POST", "/ports", {"port": {"network_id": stack.physical_id("net")}})
    world.sleep(1)

    for fail in (partial(stack.up, hot(), expect="UPDATE_FAILED"), partial(stack.down, "DELETE_FAILED")):
        fail(ignore=["in-use"])
        (cause,) = causes(stack)
        assert (cause["status"], cause["text"], cause["http_status"]) == ("DELETE_FAILED", "  net:", 409)


def test_a_rollback_that_failed_comes_after_the_failure_that_began_it(world, sandbox):
    for _ in range(20):
        sandbox.faults.once("DELETE", "/networks/", "conflict")
    template = hot({"net": resource("OS::Neutron::Net"), "bad": work(0, "net", fail=True)})

    found = causes(world.up(template, rollback=True, expect="ROLLBACK_FAILED"))

    assert [(each["address"], each["during"], each["path"]) for each in found] == [
        ("bad", "CREATE", "resources.bad"),
        ("net", "ROLLBACK", "resources.net"),
    ]


def test_a_timeout_names_what_was_still_waited_for(world, sandbox):
    stack = world.up(hot({"web": group(1, work(600)), "quick": work()}), timeout_mins=1, expect="CREATE_FAILED")

    (cause,) = causes(stack)

    assert (cause["address"], cause["message"]) == ("web/0", "The CREATE timed out while this waited for its wait_secs")


def test_a_cancelled_operation_blames_no_resource(world, sandbox):
    control = Control()
    world.loop.call_later(5, control.stop, StopReason.CANCEL)

    (cause,) = causes(world.up(hot({"slow": work(600)}), control=control, expect="CREATE_FAILED"))

    assert (cause["address"], cause["message"], cause["path"]) == ("", "Stack CREATE cancelled", None)


def waiting_for_guest():
    condition = resource("OS::Heat::WaitCondition", handle=ref("handle"), timeout=600)
    return hot({"handle": resource("OS::Heat::WaitConditionHandle"), "ready": condition})


def test_a_waiting_stack_says_for_what_and_for_how_long(served):
    template = waiting_for_guest()
    template["resources"] |= {"inner": resource("inner.yaml", "first"), "first": work(30)}
    environment = {"resource_registry": {"resources": {"inner": {"held": {"hooks": "pre-create"}}}}}
    served.up(template, files={"inner.yaml": hot({"held": work()})}, environment=environment)
    served.pass_time(90)

    ready, held = ask_server(served, "why")["causes"]

    assert [(each["address"], each["waiting"], round(each["elapsed_s"])) for each in (ready, held)] == [
        ("ready", True, 90),
        ("inner/held", True, 60),
    ]
    assert ready["message"] == "Waiting for 1 of 1 signals to `handle` from whoever has the handle's credential"
    assert [(seconds_between(each["since"], each["until"]), each["hook"]) for each in (ready, held)] == [
        (600, None),
        (3570, "pre-create"),
    ]
    assert held["message"] == "Waiting for its pre-create hook to be cleared"


def test_many_waits_are_counted_rather_than_listed(served):
    served.up(hot({"web": group(25, work(600))}))
    served.pass_time(5)

    found = ask_server(served, "why")

    assert (len(found["causes"]), found["more"], found["causes"][0]["message"]) == (10, 15, "Waiting for its wait_secs")


@pytest.mark.slow
def test_a_command_that_died_is_not_taken_for_a_wait(calor):
    calor.write("t.yaml", hot({"net": resource("OS::Neutron::Net"), "slow": work(600)}))
    process = calor.start("up s -t t.yaml --sandbox").until("CREATE_COMPLETE")
    until(lambda: "Waiting: slow" in calor("why s").out)  # An event is printed before it is stored.
    assert "died" not in calor("why s").out

    process.child.kill()
    process.child.wait()

    assert "Its command died" in calor("why s").out


def test_a_wait_condition_gives_the_guests_reason(served):
    served.up(waiting_for_guest())
    served.pass_time(5)
    served.signal("handle", {"status": "FAILURE", "reason": "the disk is full"})
    served.settle()

    (cause,) = ask_server(served, "why")["causes"]

    assert (cause["path"], cause["message"]) == ("resources.ready", "WaitConditionFailure: the disk is full")


def test_a_failed_script_gives_its_exit_code_and_its_stderr_without_secrets(served):
    inputs = {"key": {"get_param": "key"}, "made": attr("made", "value")}
    resources = {"server": server(), "config": config(), "deployment": deployment(input_values=inputs)}
    template = hot(resources | {"made": resource("OS::Heat::RandomString")}, parameters=HIDDEN)
    served.up(template, {"key": "sesame-line-1\nsesame-line-2"})
    served.pass_time(30)
    (record,) = [each for each in served.store.load(served.root().id).records.values() if each.name == "deployment"]
    given = inputs_of(record.notes.data["deployment"]["config"])
    traced = f"+ login {given['made']}\n+ echo sesame-line-2\n+ curl {given['deploy_signal_id']}\napt: not found"
    served.signal("deployment", {"deploy_status_code": 127, "deploy_stderr": traced})
    served.settle()

    (cause,) = ask_server(served, "why")["causes"]

    assert (cause["path"], cause["exit_code"]) == ("resources.deployment", 127)
    assert cause["stderr"] == "+ login ******\n+ echo ******\n+ curl ******\napt: not found"


def test_a_quoted_line_shows_no_hidden_value(world):
    inner = """\
heat_template_version: 2021-04-16
parameters: {key: {type: string, hidden: true}}
"""
    root = """\
heat_template_version: 2021-04-16
resources: {bad: {type: OS::Heat::TestResource, properties: {fail: true}},
  worse: {type: OS::Heat::None}, later: {type: inner.yaml, depends_on: bad, properties: {key: sesame}}}
""".replace(",\n", ",")

    (cause,) = causes(world.up(root, files={"inner.yaml": inner}, expect="CREATE_FAILED"))

    assert "{key: ******}" in cause["text"]


def test_a_template_made_from_a_hidden_value_is_not_quoted(world):
    text = "heat_template_version: 2021-04-16\nresources:\n  sesame: " + json.dumps(work(fail=True, value="sesame-2"))
    template = hot({"inner": resource("OS::Heat::Stack", template={"get_param": "key"})}, parameters=HIDDEN)
    stack = world.up(template, {"key": text}, expect="CREATE_FAILED")

    assert causes(stack)[0]["address"].startswith("inner/")
    assert "sesame" not in json.dumps([ask(stack, kind) for kind in ("why", "graph", "history", "timeline")])


def test_a_resource_that_went_bad_between_operations_is_a_cause(served):
    served.up(hot({"a": work()}))
    served.settle()
    served.world.run(served.orchestrator.mark_health(served.root(), "a", True, "it stopped answering"))

    found = ask_server(served, "why")

    assert found["status"] == "CREATE_COMPLETE"
    assert [(each["status"], each["message"]) for each in found["causes"]] == [("CHECK_FAILED", "it stopped answering")]


@pytest.mark.skipif(bool(REAL_CLOUD), reason="it needs the sandbox's faults")
def test_a_name_that_the_cloud_fails_to_look_up_gives_the_clouds_status(world):
    port = resource("OS::Neutron::Port", network=attr("name", "value"))
    for _ in range(1000):  # More than the retries of an outage use up.
        world.sandbox.faults.once("GET", "/networks", "throttle")

    stack = world.up(hot({"name": resource("OS::Heat::RandomString"), "port": port}), expect="CREATE_FAILED")

    (cause,) = causes(stack)
    assert (cause["address"], cause["http_status"]) == ("port", 429)
    assert "HTTP" in stack.reason and "HTTP" not in cause["message"]


@pytest.mark.parametrize("is_update", [False, True])
def test_the_first_cause_stays_during_a_rollback_and_after_that_is_cancelled(served, is_update):
    if is_update:
        served.up(hot({"kept": work()}))
        served.settle()
    slow = work(action_wait_secs={"delete": 60})
    served.up(hot({"slow": slow, "bad": work(1, "slow", fail=True)}), rollback=True)
    served.pass_time(10)

    def told():
        return [(each["address"], each["kind"], each["during"]) for each in ask_server(served, "why")["causes"]]

    first = ("bad", "failed", "UPDATE" if is_update else "CREATE")
    assert told() == [first, ("slow", "waiting", "ROLLBACK")]
    served.cancel(rollback=False)
    served.settle()
    assert told()[0] == first


@pytest.mark.parametrize(("timeout_s", "kind"), [(40, "failed"), (600, "timed-out")])
def test_no_message_has_a_clock_time_though_the_status_reason_does(served, timeout_s, kind):
    template = waiting_for_guest()
    template["resources"]["ready"]["properties"]["timeout"] = timeout_s
    template["resources"]["web"] = server() | {"depends_on": "handle"}
    served.up(template, timeout_mins=1)
    served.pass_time(20)
    (web,) = served.store.where(served.store.records, name="web")
    served.world.run(served.orchestrator.remember(served.root(), web, guests.poll_note(served.world.runtime.now())))
    served.pass_time(15)
    waiting = ask_server(served, "why")["causes"]
    served.settle()

    (failed,) = ask_server(served, "why")["causes"]

    assert "first polled at" in served.root().reason
    assert failed["kind"] == kind
    assert all(each["message"].endswith("`web` (has polled)") for each in (*waiting, failed))
