"""These tests need Horizon's own environment: run scripts/test-horizon."""

import os
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.horizon.pages import Horizon
from tests.server.serving import Server, until

PYTHON = os.environ.get("CALOR_TEST_HORIZON")
collect_ignore_glob = [] if PYTHON else ["test_*.py"]

PATIENCE_MS = 60_000  # Only so that a broken test ends.
OFFLINE = (
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
)


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    assert server.stop() == 0
    assert '"level": "error"' not in server.log
    assert "sandbox-password" not in server.log  # Horizon sends it with each create and update.


@pytest.fixture
def user(server):
    """Whoever is logged in to Horizon, through the API. Each test starts with no stacks."""
    user = server.user()
    yield user
    for stack in user.call("GET", "/stacks").json()["stacks"]:
        user.call("DELETE", f"/stacks/{stack['stack_name']}/{stack['id']}")
    until(lambda: not user.call("GET", "/stacks").json()["stacks"])


@pytest.fixture(scope="session")
def horizon_log(tmp_path_factory):
    return tmp_path_factory.mktemp("horizon") / "horizon.log"


@pytest.fixture(scope="session")
def horizon_url(server, horizon_log):
    command = [PYTHON, "-I", Path(__file__).with_name("dashboard.py"), server.user().auth_url, horizon_log.parent]
    direct = os.environ | {"no_proxy": "127.0.0.1"}
    with (
        horizon_log.open("w") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=direct) as process,
    ):
        try:
            port = process.stdout.readline()
            assert port, horizon_log.read_text()
            yield f"http://127.0.0.1:{int(port)}"
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def browser():
    chromium = os.environ.get("CALOR_TEST_CHROMIUM") or shutil.which("chromium")
    assert chromium, "install Debian's chromium, or name a browser in CALOR_TEST_CHROMIUM"
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=OFFLINE)


@pytest.fixture
def horizon(browser, horizon_url, horizon_log, user):
    """Logged in, at the list of stacks. Horizon hides many failures from the page, so its log is read too."""
    seen, hosts = len(horizon_log.read_text()), set()
    with browser.new_context(base_url=horizon_url, viewport={"width": 1400, "height": 900}) as context:
        context.set_default_timeout(PATIENCE_MS)
        context.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
        horizon = Horizon(context.new_page())
        horizon.log_in("demo", "sandbox-password")
        yield horizon
    assert hosts == {urlsplit(horizon_url).netloc}
    assert not re.findall(r"^(?:ERROR|WARNING horizon\.exceptions).*", horizon_log.read_text()[seen:], re.MULTILINE)
