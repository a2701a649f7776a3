"""Following and steering with a real server and the real command line."""

import json
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import Mock

import pytest
import requests

from calor.cloud.errors import NoReply, Unavailable
from calor.cloud.transport import HttpTransport
from calor.service import remote
from tests.following.native import one_step, step
from tests.server.conftest import calor, server, start
from tests.server.serving import until
from tests.world import hot

__all__ = ["calor", "server", "start"]
pytestmark = pytest.mark.slow


@pytest.fixture
def logged_in(server, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    monkeypatch.setenv("OS_CLOUD", "calor")


def test_polls_are_not_logged_or_timed_free_their_places_and_do_not_delay_a_stop(start):
    server = start(CALOR_LIMITS_PROJECT_WATCHERS="1")
    user = server.user()
    url, headers = f"{server.url}/calor/v1/{user.project_id}/watch", {"X-Auth-Token": user.token}
    seen = user.http.get(url).json()["stamp"]

    def poll(wait, timeout=None):
        return requests.get(url, {"seen": seen, "wait": wait}, headers=headers, timeout=timeout)

    def probe():
        return user.http.get(url, params={"seen": "old"}).status_code

    assert poll(1).json() == {"stamp": seen}
    metrics = user.http.get(f"{server.url}/metrics").text
    assert 'calor_request_seconds_count{method="GET",route="/calor/v1/{tenant_id}/watch"} 1.0' in metrics
    assert server.log.count("/watch") == 1

    with pytest.raises(requests.Timeout):
        poll(30, timeout=0.3)
    assert any(probe() == 200 for _ in range(100))

    with ThreadPoolExecutor(1) as thread:
        waiting = thread.submit(until, lambda: (reply := poll(30)).status_code != 429 and [reply])
        until(lambda: probe() == 429)
        assert server.stop() == 0
    assert "stopping" in waiting.result()[0].json()["error"]["message"]


@pytest.mark.parametrize("place", ["--sandbox", "--remote"])
def test_list_and_show_mention_the_failure_behind_a_rollback(calor, logged_in, place):
    calor.write("t.yaml", one_step(fail=True))
    failed = calor(f"up undone -t t.yaml --enable-rollback -f json {place}", expect=1).json

    assert failed["stack"]["failure"]["rollback"] == "COMPLETE"
    assert "undone: CREATE failed at it: " in calor(f"list {place}").out
    assert "CREATE failed at it: " in calor(f"show undone {place}").out


def test_up_does_not_interrupt_an_operation_unasked(calor, logged_in, server):
    user = server.user()
    gated = {"resource_registry": {"resources": {"it": {"hooks": "pre-create"}}}}
    user.create("running", {"it": step()}, environment=gated)
    who = user.http.get(f"{server.url}/calor/v1/{user.project_id}/stacks/running/summary").json()["stack"]["operation"]
    words = f"the CREATE that {who['user']} began at {who['began']}"
    calor.write("t.yaml", hot({"it": step()}))

    assert words in calor("plan running -t t.yaml --remote").out
    for line in ("up running -t t.yaml", "up running -t t.yaml --allow harmless", "down running"):
        assert f"can interrupt {words}" in calor(f"{line} --remote", expect=4).err
    assert "UPDATE_COMPLETE" in calor("up running -t t.yaml --remote --yes").out


def test_a_killed_up_can_be_run_again_unasked(calor, logged_in, monkeypatch):
    calor.write("t.yaml", one_step(seconds=2))
    with monkeypatch.context() as patch:
        patch.setattr(remote.time, "sleep", Mock(side_effect=Unavailable("The runner is gone")))
        calor("up retried -t t.yaml --remote", expect=5)

    assert "UPDATE_COMPLETE" in calor("up retried -t t.yaml --remote --allow harmless").out


@pytest.fixture
def lose_replies(monkeypatch):
    """The next replies to `/changes` are lost, after the server has handled the requests."""
    send, lost = HttpTransport.send, []

    async def losing(self, method, url, headers, body):
        reply = await send(self, method, url, headers, body)
        if url.endswith("/changes") and lost and lost.pop():
            raise NoReply("No reply from the server")
        return reply

    monkeypatch.setattr(HttpTransport, "send", losing)
    monkeypatch.setattr(remote, "_RESEND_AFTER_S", (0, 0))
    return lambda count: lost.extend([True] * count)


def test_the_command_line_sends_a_change_again_after_a_lost_reply(calor, logged_in, lose_replies):
    calor.write("t.yaml", one_step())

    lose_replies(2)
    assert "CREATE_COMPLETE" in calor("up lost -t t.yaml --remote").out
    assert json.loads(calor("history lost --remote -f json").out)["total"] == 1
    lose_replies(1)
    assert "DELETE_COMPLETE" in calor("down lost --remote --yes").out
    lose_replies(3)
    assert "may have accepted the request" in calor("up lost -t t.yaml --remote", expect=5).err
