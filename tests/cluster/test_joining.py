"""Settings, and moving a single server into a cluster."""

import contextlib
import os
import subprocess

import pytest

from tests.cluster.client import gate, open_gate, until
from tests.server.serving import CALOR, Server
from tests.store.databases import new_database, new_key
from tests.world import resource


@pytest.fixture
def settings(cluster):
    """Those of a cluster of its own, on the same PostgreSQL and Temporal."""
    with new_database(cluster.database) as url:
        given = {"DATABASE": url, "TEMPORAL_ADDRESS": cluster.temporal, "TEMPORAL_TASK_QUEUE": url[-32:]}
        yield {f"CALOR_CLUSTER_{key}": value for key, value in given.items()}


def calor(state, variables, *words):
    command = [*CALOR, *words, "--sandbox", "--state-dir", state]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, timeout=120)
    return done.returncode, done.stdout + done.stderr


def test_one_command_moves_a_server_whose_unfinished_work_then_goes_on(tmp_path, settings):
    with contextlib.ExitStack() as started:
        alone = Server(tmp_path)
        started.callback(alone.stop)
        user = alone.user()
        path = user.create("moving", gate("ready") | {"net": resource("OS::Neutron::Net", "ready")})
        until(lambda: "CREATE_COMPLETE" in user.call("GET", f"{path}/resources/ready_handle").text)
        assert "Another calor serve is using" in calor(alone.state, settings, "admin", "move")[1]
        alone.stop()
        assert "Run `calor admin move` first" in calor(alone.state, settings, "serve", "--port=0")[1]
        status, said = calor(alone.state, settings, "admin", "move")
        assert (status, "Moved" in said) == (0, True), said

        node = Server(tmp_path, **settings)
        started.callback(node.stop)
        open_gate(user := node.user(), path, "ready")
        assert user.outcome(path) == "CREATE_COMPLETE"
        user.call("DELETE", path)
        assert user.outcome(path) == "DELETE_COMPLETE"
        assert calor(node.state, settings, "admin", "purge", "--days=0") == (0, "Purged 1 deleted stack.\n")


@pytest.mark.parametrize(
    ("key", "value", "expected"),
    [
        ("TEMPORAL_NAMESPACE", "default", "PostgreSQL and Temporal answer"),
        ("TEMPORAL_NAMESPACE", "absent", "Cannot use the namespace absent of Temporal"),
        ("TEMPORAL_TLS", "true", "Cannot use the namespace default of Temporal"),
        ("TEMPORAL_CA_FILE", "ca.pem", "cluster.temporal_ca_file needs cluster.temporal_tls"),
        ("TEMPORAL_ADDRESS", "", "A cluster needs cluster.temporal_address"),
        ("DATABASE", "sqlite:///x", "cluster.database must look like"),
        ("KEY_FILE", "absent.key", "The key file absent.key is missing"),
    ],
)
def test_checking_a_node_names_what_is_wrong(tmp_path, settings, key, value, expected):
    new_key(tmp_path / "state.key")
    status, said = calor(tmp_path, settings | {f"CALOR_CLUSTER_{key}": value}, "admin", "check")
    assert expected in said
    assert (status == 0) == ("answer" in expected)
