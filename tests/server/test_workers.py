"""Large requests and large stacks, in worker processes. Here "large" means more than three resources."""

import json
import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from calor.server.workers.machine import cores
from tests.api.guests.signing import of_user
from tests.api.served import Api
from tests.server.serving import Server, template, until
from tests.world import resource

pytestmark = pytest.mark.slow
SMALL = {"CALOR_LIMITS_SMALL_RESOURCES": "3", "CALOR_LIMITS_SMALL_S": "60"}
NETS = {f"net{i}": resource("OS::Neutron::Net", name=f"worked{i}") for i in range(4)}
HELD = {"resource_registry": {"resources": {"last": {"hooks": "pre-create"}}}}
LAST = {"last": resource("OS::Neutron::Net", list(NETS), name="worked-last")}


def group(count, member=None):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member or resource("OS::Heat::None"))


HUGE = {"stack_name": "huge", "template": template({f"g{i}": group(9000) for i in range(5)})}


def logged(server, message):
    return [line for line in map(json.loads, server.log.splitlines()) if line["message"] == message]


def workers(server):
    ended = {line["pid"] for line in logged(server, "worker ended")}
    return [line["pid"] for line in logged(server, "worker started") if line["pid"] not in ended]


def reach_hook(user):
    path = user.create("held", NETS | LAST, environment=HELD)
    until(lambda: "Hook pre-create" in user.call("GET", f"{path}/events").text)
    return path


def finish(server, user, path):
    assert user.call("POST", f"{path}/resources/last/signal", {"unset_hook": "pre-create"}).status_code == 200
    assert user.outcome(path) == "CREATE_COMPLETE"
    networks = user.http.get(f"{server.url}/sandbox/network/v2.0/networks").json()["networks"]
    assert sum(each["name"].startswith("worked") for each in networks) == 5


def test_a_large_stack_lives_in_a_worker_which_ends_when_it_is_idle(start, web):
    server = start(**SMALL, CALOR_SERVER_WORKER_IDLE_S="1")
    user, web.pages["/hook"] = server.user(), (204, {}, b"")
    assert user.outcome(user.create("small", {"net": NETS["net0"]})) == "CREATE_COMPLETE"
    assert not logged(server, "worker started")

    path = user.create("large", NETS, environment={"event_sinks": [{"type": "webhook", "target": f"{web.url}/hook"}]})
    assert user.outcome(path) == "CREATE_COMPLETE"
    assert len(logged(server, "worker started")) == 1
    events = user.call("GET", f"{path}/events?sort_dir=asc").json()["events"]
    until(lambda: len(web.seen) == len(events))
    assert [json.loads(body)["id"] for _, body in web.seen] == [each["id"] for each in events]
    metrics = user.http.get(f"{server.url}/metrics").text
    assert 'calor_operations_total{action="CREATE",status="COMPLETE"} 2.0' in metrics
    assert 'calor_cloud_requests_total{method="POST",service="network"} 5.0' in metrics

    wrong = user.call("PUT", path, {"template": template(NETS | {"bad": resource("OS::Neutron::Net", nme="x")})})
    assert (wrong.status_code, wrong.json()["error"]["type"]) == (400, "StackValidationFailed")
    until(lambda: len(user.trusts()) == 2)
    assert user.call("DELETE", path).status_code == 204
    assert user.outcome(path) == "DELETE_COMPLETE"
    until(lambda: len(user.trusts()) == 1 and not workers(server))
    assert '"level": "error"' not in server.log


def test_a_few_resources_with_large_values_go_to_a_worker(start):
    server, member = start(CALOR_LIMITS_SMALL_S="60"), resource("OS::Heat::Value", value={"get_param": "text"})
    parameters = {"text": {"type": "string", "default": "x" * 500_000}}

    reply = server.user().call(
        "POST", "/stacks", {**HUGE, "template": template({"g": group(80, member)}, parameters=parameters)}
    )

    assert (reply.status_code, len(workers(server))) == (201, 1)


def test_a_large_request_to_the_cloudformation_api_goes_to_a_worker(start):
    signer = of_user(Api("calor", (server := start(**SMALL)).clouds_file))
    broken = template(NETS | {"bad": resource("OS::Neutron::Net", nme="x")})

    refusal = signer.refusal("CreateStack", StackName="large", TemplateBody=json.dumps(broken))
    assert (refusal, len(workers(server))) == ((400, "InvalidParameterValue"), 1)

    id = signer.call("CreateStack", StackName="large", TemplateBody=json.dumps(template(NETS)))["StackId"]
    assert server.user().outcome(f"/stacks/large/{id.rpartition('/')[2]}") == "CREATE_COMPLETE"


def test_an_operation_goes_on_after_its_worker_is_killed(start):
    user = (server := start(**SMALL)).user()
    path = reach_hook(user)

    (pid,) = workers(server)
    os.kill(pid, signal.SIGKILL)

    finish(server, user, path)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_no_worker_outlives_its_server_and_the_next_server_resumes_the_work(start, number):
    path = reach_hook((server := start(**SMALL)).user())
    (worker,) = map(psutil.Process, workers(server))
    if number == signal.SIGKILL:
        worker.suspend()  # It cannot notice anything now.

    server.process.send_signal(number)

    assert server.process.wait() == (0 if number == signal.SIGTERM else -number)
    until(lambda: not worker.is_running() or worker.status() == psutil.STATUS_ZOMBIE)
    server = start("--sandbox", "--port", server.url.rpartition(":")[2], **SMALL)
    finish(server, server.user(), path)
    assert len(logged(server, "worker started")) > 1


@pytest.mark.parametrize(
    ("limit", "value", "status"),
    [("plan_s", "0.2", 400), ("request_memory_bytes", "1000000", 400), ("all_requests_memory_bytes", "1000000", 503)],
)
def test_a_request_past_a_limit_is_refused_by_name_and_stores_nothing(start, limit, value, status):
    user = start(**{f"CALOR_LIMITS_{limit.upper()}": value}).user()

    reply = user.call("POST", "/stacks", HUGE)

    assert (reply.status_code, "Retry-After" in reply.headers) == (status, status == 503)
    assert f"`{limit}`" in reply.json()["error"]["message"]
    assert user.call("GET", "/stacks").json()["stacks"] == []


def test_a_stack_that_grows_during_its_operation_moves_to_a_worker(start):
    user = (server := start(**SMALL | {"CALOR_LIMITS_SMALL_RESOURCES": "10"})).user()
    size = resource("OS::Heat::RandomString", length=2, character_classes=[], character_sequences=[{"sequence": "2"}])

    path = user.create("late", {"size": size, "late": group({"get_attr": ["size", "value"]}, NETS["net0"])})

    assert user.outcome(path) == "CREATE_COMPLETE"
    assert logged(server, "worker started")[0]["time"] >= logged(server, "stack")[0]["time"]
    networks = user.http.get(f"{server.url}/sandbox/network/v2.0/networks").json()["networks"]
    assert sum(each["name"] == "worked0" for each in networks) == 22


def test_an_operation_fails_if_a_plan_that_it_makes_takes_too_long(start):
    server = start()
    path = server.user().create("held", {"last": group(5000)}, environment=HELD)
    server.stop()

    user = start("--sandbox", "--port", server.url.rpartition(":")[2], CALOR_LIMITS_PLAN_S="0.01").user()

    assert user.outcome(path) == "CREATE_FAILED"
    assert "`plan_s`" in user.call("GET", path).json()["stack"]["stack_status_reason"]


def test_one_project_cannot_take_every_worker_and_a_request_whose_worker_dies_may_be_sent_again(start):
    server = start(**SMALL, CALOR_SERVER_WORKERS="2", CALOR_LIMITS_QUEUE_S="0.1")
    with ThreadPoolExecutor() as pool:
        first = pool.submit(server.user().call, "POST", "/stacks", HUGE)
        (pid,) = until(lambda: workers(server))
        os.kill(pid, signal.SIGSTOP)

        second = server.user().call("POST", "/stacks", HUGE)
        others = server.user("calor-alt").call("POST", "/stacks/preview", {**HUGE, "template": template(NETS)})
        os.kill(pid, signal.SIGKILL)

    assert (second.status_code, others.status_code, first.result().status_code) == (429, 200, 503)
    assert "Nothing was changed" in first.result().text
    assert server.user().call("GET", "/stacks").json()["stacks"] == []


@pytest.mark.parametrize(
    "settings",
    [{}, SMALL, SMALL | {"CALOR_LIMITS_BUFFER_BYTES": "100000"}],
    ids=["in the front", "in a worker", "kept in a worker"],
)
def test_an_export_and_an_abandon_repeat_the_environment_for_each_member(tmp_path, settings):
    server, defaults = Server(tmp_path, **settings), {f"p{i}": {"text": "é" * 50} for i in range(300)}
    try:
        user, files = server.user(), {"m.yaml": json.dumps(template({"v": resource("OS::Heat::None")}))}
        resources = {"g": group(20, resource("m.yaml"))}
        path = user.create("big", resources, files=files, environment={"parameter_defaults": defaults})
        assert user.outcome(path) == "CREATE_COMPLETE"

        exported = user.call("GET", f"{path}/export")
        abandoned = user.call("DELETE", f"{path}/abandon")

        assert int(exported.headers["Content-Length"]) == len(exported.content) > 2_000_000
        members = exported.json()["resources"]["g"]["resources"].values()
        assert [each["environment"]["parameter_defaults"] for each in members] == [defaults] * 20
        assert abandoned.content == exported.content
        assert user.outcome(path) == "DELETE_COMPLETE"
    finally:
        server.stop()


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b", {"a/cpu.max": "50000 100000", "a/b/cpu.max": "max 100000"}),
        ("1:cpu,cpuacct:/gone", {"cpu,cpuacct/cpu.cfs_quota_us": "100000", "cpu,cpuacct/cpu.cfs_period_us": "100000"}),
    ],
)
def test_a_control_groups_quota_lowers_the_cores(tmp_path, membership, files):
    for name, text in {"membership": membership, **files}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")

    assert cores(tmp_path, tmp_path / "membership") == 1
    assert cores(tmp_path / "none", tmp_path / "membership") == len(os.sched_getaffinity(0))
