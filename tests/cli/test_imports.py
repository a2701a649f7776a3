"""A command loads only what it needs."""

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


CLIENTS = ("openstack", "keystoneauth1", "aiohttp", "requests", "rich", "yaql", "email", "importlib.metadata")
OTHER_TYPES = ("calor.resources.neutron", "calor.resources.nova", "calor.resources.aws", "calor.resources.heat.groups")
OTHER_SERVICES = ("calor.sandbox.compute", "calor.sandbox.network", "calor.sandbox.storage", "calor.sandbox.seeding")
UNUSED = (*CLIENTS, *OTHER_TYPES, *OTHER_SERVICES, "calor.service.project", "calor.service.guests", "calor.api")
ENGINE = ("calor.engine", "calor.changes.pipeline", "calor.preflight")
NOT_IMPORTED = {
    "check -t t.yaml": (*UNUSED, *ENGINE, "asyncio", "ssl", "cryptography", "filelock", "calor.store", "calor.sandbox"),
    "outputs s": (*UNUSED, *ENGINE, "filelock", "calor.plan", "calor.types", "calor.resources", "calor.sandbox"),
    "plan s -t t.yaml --sandbox": (*UNUSED, "filelock", "calor.service.local.pending"),
    "up new -t t.yaml --sandbox": UNUSED,
    "down s --yes --sandbox": UNUSED,
}


@pytest.mark.slow
@pytest.mark.parametrize("line", NOT_IMPORTED)
def test_a_small_command_imports_only_what_it_uses(calor, line):
    calor.write("t.yaml", hot({"a": resource("OS::Heat::Value", value="x")}))
    calor("up s -t t.yaml --sandbox")

    loaded = loaded_by(line)

    assert "calor.cli.run" in loaded
    assert [each for each in NOT_IMPORTED[line] if each in loaded] == []


@pytest.mark.slow
def test_a_timer_that_another_process_set_runs_in_one_that_has_not_loaded_its_service(tmp_path):
    start = "import sys, pathlib; from calor.sandbox import Sandbox; path = pathlib.Path(sys.argv[1]) / 's.db'\n"
    sets_timer = """
from calor.sandbox import ACCOUNTS
import json
sandbox, demo, domain = Sandbox(path, now=lambda: 0), ACCOUNTS["demo"], {"name": "Default"}
user = {"name": demo.username, "password": demo.password, "domain": domain}
auth = {"identity": {"methods": ["password"], "password": {"user": user}}}
auth["scope"] = {"project": {"name": demo.project_name, "domain": domain}}
login = sandbox.handle("POST", "/identity/v3/auth/tokens", {}, json.dumps({"auth": auth}).encode())
token = {"x-auth-token": login.headers["x-subject-token"]}
assert sandbox.handle("POST", "/volume/v3/volumes", token, b'{"volume": {"size": 1}}').status == 202
"""
    reads = "print([each['status'] for each in Sandbox(path, now=lambda: 60).inventory()['volumes']])"

    subprocess.run([sys.executable, "-c", start + sets_timer, tmp_path], check=True)

    assert subprocess.check_output([sys.executable, "-c", start + reads, tmp_path], text=True) == "['available']\n"
