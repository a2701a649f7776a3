"""The command line loads nothing that only a server needs."""

import subprocess
import sys

import pytest

from tests.world import hot, resource

ONLY_FOR_A_SERVER = {"starlette", "uvicorn", "uvloop", "httptools", "prometheus_client", "temporalio", "psycopg"}
PROGRAM = """\
import sys
from calor.cli import main
for line in sys.argv[1:]:
    assert main(line.split()) == 0, line
print(*sys.modules)
"""


def loaded_by(*lines):
    done = subprocess.run([sys.executable, "-c", PROGRAM, *lines], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return set(done.stdout.splitlines()[-1].split())


@pytest.mark.slow
def test_no_command_but_serve_loads_a_servers_packages_and_a_new_state_needs_no_alembic(calor):
    calor.write("t.yaml", hot({"a": resource("OS::Neutron::Net")}))

    reads = [f"{name} s" for name in ("show", "outputs", "events", "history", "drift", "why", "graph")]
    lines = ["check -t t.yaml", "plan s -t t.yaml", "up s -t t.yaml", "list", *reads, "down s --yes", "admin check"]
    loaded = loaded_by(*(f"{line} --sandbox" for line in lines), "schema", "completion bash")

    assert "calor.cli.commands.admin" in loaded
    assert not loaded & {*ONLY_FOR_A_SERVER, "alembic", "aiohttp", "calor.console"}
