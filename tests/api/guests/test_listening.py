"""The command line's part, and the examples."""

import json
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import requests

from tests.api.guests.fake_guests import waiting
from tests.api.guests.served import Served
from tests.api.served import until
from tests.world import attr, hot, resource

pytestmark = pytest.mark.slow

EXAMPLES = Path(__file__).parents[3] / "examples"
CALOR = [sys.executable, "-m", "calor", "--sandbox"]


@pytest.fixture
def calor(tmp_path, monkeypatch):
    monkeypatch.setenv("CALOR_HOME", str(tmp_path / "home"))

    def run(*words, expect=0):
        done = subprocess.run([*CALOR, *map(str, words)], capture_output=True, text=True, timeout=120)
        assert done.returncode == expect, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


def test_up_takes_signals_for_as_long_as_it_runs(calor, tmp_path, port):
    file, listen = tmp_path / "t.json", ["--listen", f"127.0.0.1:{port}"]
    outputs = {"url": {"value": attr("handle", "signal")}}
    resources = waiting(signal_transport="CFN_SIGNAL")
    file.write_text(json.dumps(hot({"handle": resources["handle"]}, outputs=outputs)))
    calor("up", "s", "-t", file, *listen)
    url = json.loads(calor("outputs", "s", "url"))["alarm_url"]
    file.write_text(json.dumps(hot(resources, outputs={"data": {"value": attr("wait", "data")}})))

    with subprocess.Popen([*CALOR, "up", "s", "-t", file, *listen], stdout=subprocess.PIPE, text=True) as running:
        try:
            until(lambda: "Waiting for 1 of 1 signals to `handle`" in calor("events", "s"))
            assert requests.get(f"http://127.0.0.1:{port}/v1/project/stacks").status_code == 403
            assert requests.put(url, json={"data": "here"}).status_code == 200
            assert running.wait(60) == 0
        finally:
            running.kill()

    assert json.loads(calor("outputs", "s", "data")) == {"1": "here"}


def test_an_address_that_cannot_serve_is_refused_before_anything_is_made(calor):
    up = ["up", "s", "-t", EXAMPLES / "signals.yaml", "--listen"]
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert "Cannot listen" in calor(*up, f"127.0.0.1:{taken.getsockname()[1]}", expect=5)
    assert "HOST:PORT" in calor(*up, "8000", expect=2)
    assert "--listen-url" in calor(*up, "0.0.0.0:8000", expect=2)

    assert json.loads(calor("list", "-f", "json")) == []


@pytest.mark.parametrize("name", ["signals", "deployment"])
def test_an_example_completes_on_the_sandbox_with_calor_in_the_guests_place(calor, name):
    assert "CREATE_COMPLETE" in calor("up", "s", "-t", EXAMPLES / f"{name}.yaml")
    assert "answered in its place" in calor("events", "s")


def test_the_metadata_example_updates_its_server_in_place(calor):
    calor("up", "s", "-t", EXAMPLES / "metadata.yaml")

    plan = json.loads(calor("plan", "s", "--existing", "--parameter", "log_level=debug", "-f", "json"))

    assert [(each["address"], each["action"]) for each in plan["changes"]] == [("server", "update")]


def test_a_served_sandbox_answers_for_guests_only_when_asked(tmp_path, api):
    template = hot(waiting(timeout=1) | {"server": resource("OS::Heat::DeployedServer")})
    api.wait(api.start(template), "CREATE_FAILED")

    with Served(tmp_path, "--answer-for-guests") as served:
        served.api.create(template)
