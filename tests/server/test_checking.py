"""`calor check` through a server."""

import pytest

from tests.cli.test_check import REQUIRING

pytestmark = pytest.mark.slow


def test_a_server_warns_of_a_parameter_that_the_environments_leave_out(calor, server, monkeypatch):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    calor.write("t.yaml", REQUIRING)
    calor.write("env.yaml", {"parameters": {"size": 1}})
    line = f"check -t t.yaml --strict --os-cloud calor --server {server.url} -f json"

    found = calor(f"{line} -e env.yaml", expect=3).json["diagnostics"]

    assert [(each["code"], each["line"]) for each in found] == [("missing-parameter", 4)]
    assert found == calor("check -t t.yaml -e env.yaml -f json").json["diagnostics"]
    calor(f"{line} -e env.yaml --parameter word=a")
    calor(f"{line} --parameter size=1")
