"""What holds whichever process does the work."""

import json
import os
import shutil
import signal
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
import requests

from tests.server.serving import template, until
from tests.server.test_workers import HELD, LAST, NETS, SMALL, finish, logged, workers
from tests.world import resource

pytestmark = pytest.mark.slow


@pytest.fixture
def plugin(tmp_path):
    """The variables with which a server finds the plug-in."""
    (info := tmp_path / "site/probe-1.dist-info").mkdir(parents=True)
    (info / "METADATA").write_text("Name: probe\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[calor.resources]\nprobe = probe_plugin:TYPES\n")
    shutil.copy(Path(__file__).with_name("probe_plugin.py"), info.parent)
    path = os.pathsep.join(filter(None, [str(info.parent), os.environ.get("PYTHONPATH")]))
    return {"PYTHONPATH": path, "PROBE_TEST_PID": str(os.getpid())}


def networks_named(server, name):
    return len(server.user().http.get(f"{server.url}/sandbox/network/v2.0/networks?name={name}").json()["networks"])


def id_of(user, path, name):
    return user.call("GET", f"{path}/resources/{name}").json()["resource"]["physical_resource_id"]


@contextmanager
def waiting_for_a_template(user, web, **body):
    """A preview that is under way throughout the block."""
    released = threading.Event()
    web.pages["/slow"] = lambda: released.wait() and (200, {}, json.dumps(template({})).encode())
    body |= {"stack_name": "waiting", "template_url": f"{web.url}/slow"}
    with ThreadPoolExecutor() as pool:
        preview = pool.submit(user.call, "POST", "/stacks/preview", body)
        try:
            until(lambda: web.seen)
            yield
        finally:
            released.set()
    assert preview.result().status_code == 200


def test_a_worker_has_the_plugins_and_their_variables_but_not_the_servers_logins(start, plugin):
    user = (server := start(**SMALL, **plugin, CALOR_KEYSTONE_TOKEN_CACHE_S="50")).user()

    path = user.create("probed", NETS | {"probe": resource("Probe::Process")})

    assert user.outcome(path) == "CREATE_COMPLETE"
    pid = int(id_of(user, path, "probe"))
    assert workers(server) == [pid]
    variables = psutil.Process(pid).environ()
    assert ("PROBE_TEST_PID" in variables, "CALOR_KEYSTONE_TOKEN_CACHE_S" in variables) == (True, False)


def test_the_key_can_be_rotated_while_a_worker_drives_a_stack(start, calor):
    user = (server := start(**SMALL)).user()
    path = user.create("held", NETS | LAST, environment=HELD)
    until(lambda: "Hook pre-create" in user.call("GET", f"{path}/events").text)

    calor("admin rotate-key --state-dir", server.state)

    finish(server, user, path)
    server.stop()
    user = start("--sandbox", "--port", server.url.rpartition(":")[2], **SMALL).user()
    assert len(user.call("GET", f"{path}/export").json()["resources"]) == 5


def test_a_plan_that_is_saved_just_after_a_rotation_opens_in_another_process(start, calor):
    user = (server := start(**SMALL)).user()

    def plan(request, **more):
        body = {"name": "saved", "request": request, **more}
        return user.http.post(f"{server.url}/calor/v1/{user.project_id}/plans", json=body)

    request = {"template": {"name": "t.json", "content": json.dumps(template(NETS))}}
    plan(request)
    calor("admin rotate-key --state-dir", server.state)
    saved = plan(request, save=True).json()["plan"]
    server.stop()
    user = start("--sandbox", "--port", server.url.rpartition(":")[2], **SMALL).user()

    assert (opened := plan({"saved": saved})).status_code == 200, opened.text


def test_a_request_that_moves_to_a_worker_fetches_its_template_once(start, web):
    server, web.pages["/t"] = start(**SMALL), (200, {}, json.dumps(template(NETS)).encode())

    reply = server.user().call("POST", "/stacks", {"stack_name": "fetched", "template_url": f"{web.url}/t"})

    assert (reply.status_code, len(workers(server)), len(web.seen)) == (201, 1, 1)


def test_a_read_that_had_the_cloud_issue_something_is_not_begun_again(start, plugin):
    user = (server := start(**SMALL, **plugin)).user()
    path = user.create("issuing", {"it": resource("Probe::Issuing")})
    assert user.outcome(path) == "CREATE_COMPLETE"

    shown = user.call("GET", f"{path}/resources/it?with_attr=ticket").json()["resource"]

    assert (shown["attributes"]["ticket"], networks_named(server, "ticket")) == ("issued", 1)


def test_a_middling_request_does_not_queue_for_a_worker(start, plugin, web):
    settings = {"CALOR_LIMITS_SMALL_S": "3", "CALOR_SERVER_WORKERS": "2", "CALOR_LIMITS_QUEUE_S": "0.1"}
    server = start(**SMALL | settings, **plugin)
    slow = {
        "slow": resource("Probe::Slow", seconds=1.1),
        "reader": resource("OS::Heat::Value", value={"get_attr": ["slow", "done"]}),
    }
    with waiting_for_a_template(server.user(), web, files={"padding": "x" * 3_000_000}):
        server.user("calor-alt").call("POST", "/stacks/preview", {"stack_name": "other", "template": template(NETS)})
        assert len(workers(server)) == 2  # One is idle, but the first project has its whole share.

        reply = server.user().call("POST", "/stacks/preview", {"stack_name": "middling", "template": template(slow)})

    assert reply.status_code == 200, reply.text


def test_a_reply_for_which_the_server_has_no_room_comes_from_a_worker(start, web):
    user = (server := start(**SMALL, CALOR_LIMITS_BUFFER_BYTES="100000")).user()
    wide = template({}, parameters={"text": {"type": "string", "default": (text := "x" * 1_200_000)}})
    path = user.create("wide", {}, template=wide)
    assert user.outcome(path) == "CREATE_COMPLETE"

    with waiting_for_a_template(server.user(), web):
        reply = user.call("GET", path)

    assert (reply.status_code, len(workers(server))) == (200, 1)
    assert reply.json()["stack"]["parameters"]["text"] == text


def test_a_stack_is_not_abandoned_once_the_client_has_stopped_waiting_for_its_export(start):
    user = (server := start(**SMALL)).user()
    path = user.create("kept", NETS)
    assert user.outcome(path) == "CREATE_COMPLETE"
    user.call("GET", f"{path}/export")  # So that a worker is idle, and none need start.
    pids = workers(server)

    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    with pytest.raises(requests.Timeout):
        user.call("DELETE", f"{path}/abandon", timeout=0.05)
    user.call("GET", path)
    for pid in pids:
        os.kill(pid, signal.SIGCONT)

    until(lambda: any(line["method"] == "DELETE" for line in logged(server, "request")))
    assert user.outcome(path) == "CREATE_COMPLETE"


def test_a_change_that_waited_in_a_frozen_server_is_checked_again_before_it_is_sent(start, plugin):
    user = (server := start(**SMALL, **plugin)).user()

    path = user.create("frozen", NETS | {"it": resource("Probe::Freezing", list(NETS))})

    assert user.outcome(path) == "CREATE_COMPLETE"
    assert (int(id_of(user, path, "it")) > 1, networks_named(server, "thawed")) == (True, 1)
