"""`kill -9` against a real cloud. CALOR_TEST_CLOUD names it, and nobody else may be using its `-alt` project."""

import json
import os
import random
import signal
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import openstack
import pytest

from tests.world import REAL_CLOUD, hot, ref, resource

pytestmark = pytest.mark.skipif(not REAL_CLOUD, reason="needs a real cloud")
CLOUD = f"{REAL_CLOUD}-alt"
KILLS = int(os.environ.get("CALOR_TEST_KILLS", "10"))
LISTINGS = {
    "compute": ["servers", "os-keypairs", "os-server-groups"],
    "network": ["networks", "subnets", "ports", "routers", "floatingips", "security-groups", "security-group-rules"],
    "block_storage": ["volumes"],
}


def resources(name="k", generation=0):
    networks = [{"port": ref("port")}, {"subnet": ref("subnet")}]
    machine = {"image": "cirros", "flavor": "m1.tiny", "networks": networks, "key_name": ref("key")}
    return {
        "net": resource("OS::Neutron::Net"),
        "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.90.0.0/24"),
        "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
        "uplink": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
        "guard": resource("OS::Neutron::SecurityGroup"),
        "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("guard"), protocol="icmp"),
        "port": resource("OS::Neutron::Port", "subnet", network=ref("net")),
        "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
        "key": resource("OS::Nova::KeyPair", name=f"killed-{name}"),
        "apart": resource("OS::Nova::ServerGroup"),
        "disk": resource("OS::Cinder::Volume", size=1),
        "server": resource("OS::Nova::Server", **machine, user_data=f"generation {generation}"),
        "plug": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")),
    }


# What one whole stack adds. Its ports are the router's, the one it declares, and the server's own.
WHOLE = Counter({kind: 1 for kinds in LISTINGS.values() for kind in kinds} | {"ports": 3, "security-group-rules": 3})
CREATES = {
    "net": "POST .*/networks$",
    "subnet": "POST .*/subnets$",
    "router": "POST .*/routers$",
    "uplink": "PUT .*/add_router_interface$",
    "guard": "POST .*/security-groups$",
    "rule": "POST .*/security-group-rules$",
    "port": "POST .*/ports$",
    "address": "POST .*/floatingips$",
    "key": "POST .*/os-keypairs$",
    "apart": "POST .*/os-server-groups$",
    "disk": "POST .*/volumes$",
    "server": "POST .*/servers$",
    "plug": "POST .*/os-volume_attachments$",
}


@pytest.fixture(scope="module")
def sdk():
    connection = openstack.connect(cloud=CLOUD)
    connection.network.get("/security-groups")  # The first listing makes the default group.
    return connection


@pytest.fixture
def added(sdk):
    """How many objects of each kind the project has gained."""

    def count():
        return Counter(
            {
                kind: len(getattr(sdk, service).get(f"/{kind}").json()[kind.removeprefix("os-").replace("-", "_")])
                for service, kinds in LISTINGS.items()
                for kind in kinds
            }
        )

    before = count()
    return lambda: count() - before


def with_needs(name):
    found, everything = {}, resources()
    pending = [name]
    while pending:
        name = pending.pop()
        found[name], text = everything[name], json.dumps(everything[name])
        pending += [other for other in everything if f'": "{other}"' in text and other not in found]
    return found


def calor(folder, *arguments, dies_after=None):
    start = [str(Path(__file__).with_name("victim.py")), dies_after] if dies_after else ["-m", "calor"]
    command = [sys.executable, *start, *arguments, "--yes", "--os-cloud", CLOUD]
    done = subprocess.run(command, env={**os.environ, "CALOR_HOME": str(folder)}, capture_output=True, text=True)
    assert done.returncode == (-signal.SIGKILL if dies_after else 0), done.stdout + done.stderr


def up(folder, declared, dies_after=None):
    (folder / "t.json").write_text(json.dumps(hot(declared)))
    calor(folder, "up", "k", "-t", str(folder / "t.json"), dies_after=dies_after)


def test_an_object_whose_reply_was_never_recorded_is_found_when_the_work_resumes(tmp_path, added):
    declared = {}
    for name, request in CREATES.items():
        declared |= with_needs(name)
        up(tmp_path, declared, dies_after=request)
    up(tmp_path, declared)
    assert added() == WHOLE

    calor(tmp_path, "down", "k")
    assert not added()


@pytest.mark.parametrize("name", CREATES)
def test_an_object_whose_reply_was_never_recorded_goes_with_its_stack(tmp_path, added, name):
    up(tmp_path, with_needs(name), dies_after=CREATES[name])
    assert added()

    calor(tmp_path, "down", "k")

    assert not added()


class Server:
    def __init__(self, folder, sdk):
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        auth = openstack.connect(cloud=f"{REAL_CLOUD}-admin").auth
        account = "".join(f'{key} = "{auth[key]}"\n' for key in ("auth_url", "username", "password", "project_name"))
        (folder / "calor.toml").write_text(f"[server]\nport = {port}\n[keystone]\n{account}")
        self.folder, self.session, self.kills = folder, sdk.session, 0
        self.url = f"http://127.0.0.1:{port}/v1/{sdk.current_project_id}/stacks"
        self.start()

    def start(self):
        flags = ["--config", str(self.folder / "calor.toml"), "--state-dir", str(self.folder / "state")]
        with (self.folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "calor", "serve", *flags], stdout=subprocess.PIPE, stderr=log
            )
        assert self.process.stdout.readline(), (self.folder / "log").read_text()

    def kill(self):
        with self.process:
            self.process.kill()

    def reaches(self, path, status, chance, longest_s):
        """Kill it at random moments until the stack's action ends."""
        next_kill, deadline = time.monotonic() + chance.uniform(0, longest_s), time.monotonic() + 900
        while (stack := self.session.get(path).json()["stack"])["stack_status"].endswith("IN_PROGRESS"):
            assert time.monotonic() < deadline, stack
            if time.monotonic() > next_kill and self.kills < KILLS:
                self.kill()
                self.start()
                self.kills, next_kill = self.kills + 1, time.monotonic() + chance.uniform(0, longest_s)
            time.sleep(0.05)
        assert stack["stack_status"] == status, stack["stack_status_reason"]


def test_a_server_killed_at_random_moments_ends_every_stack_as_asked(tmp_path, sdk, added):
    chance, server = random.Random(0), Server(tmp_path, sdk)
    try:
        while server.kills < KILLS:
            body = {"stack_name": "killed", "template": hot(resources())}
            path = f"{server.url}/killed/{sdk.session.post(server.url, json=body).json()['stack']['id']}"
            server.reaches(path, "CREATE_COMPLETE", chance, 12)
            assert added() == WHOLE

            sdk.session.put(path, json={"template": hot(resources(generation=1))})
            server.reaches(path, "UPDATE_COMPLETE", chance, 12)
            assert added() == WHOLE

            sdk.session.delete(path)
            server.reaches(path, "DELETE_COMPLETE", chance, 8)
            assert not added()
    finally:
        server.kill()
