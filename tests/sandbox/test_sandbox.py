import json
import signal
import subprocess
import sys
from contextlib import suppress

import pytest

from calor.sandbox import FAULT_KINDS, NoReply, Sandbox
from tests.contract.client import Imitation, User

WRITER = """
import os, signal, sys
from pathlib import Path
from tests.contract.client import Imitation, User
demo = User(Imitation(Path(sys.argv[1]), seed=1), "demo")
network = demo.neutron.get("/networks?name=private")["networks"][0]
for _ in range(40):
    demo.neutron.make("port", network_id=network["id"], name="written")
os.kill(os.getpid(), signal.SIGKILL)
"""


def named(cloud, kind, name):
    return [each for each in cloud.sandbox.inventory()[kind] if each["name"] == name]


def test_every_new_sandbox_starts_with_the_same_ids():
    first, second = (Sandbox(now=lambda: 0.0, seed=seed).inventory() for seed in (None, 7))
    assert first == second
    assert [network["name"] for network in first["networks"]] == ["public", "private"]


def test_a_build_and_a_token_outlive_the_object_that_started_them(tmp_path):
    first = Imitation(tmp_path / "cloud.db", seed=1)
    demo = User(first, "demo")
    server = demo.attempt_server()["server"]
    first.sandbox.close()
    demo.cloud = Imitation(tmp_path / "cloud.db", seed=1)
    assert demo.nova.show("server", server)["status"] == "BUILD"
    assert demo.nova.settle("server", server, "ACTIVE")["id"] != demo.server()["id"]
    assert {file.stat().st_mode & 0o777 for file in tmp_path.iterdir()} == {0o600}


def test_processes_share_a_file_and_lose_nothing_when_killed(tmp_path, pytestconfig):
    command = [sys.executable, "-c", WRITER, tmp_path / "cloud.db"]
    writers = [subprocess.Popen(command, cwd=pytestconfig.rootpath) for _ in range(2)]
    assert [writer.wait() for writer in writers] == [-signal.SIGKILL] * 2
    ports = named(Imitation(tmp_path / "cloud.db"), "ports", "written")
    assert len({port["fixed_ips"][0]["ip_address"] for port in ports}) == 80


def test_a_seed_decides_ids_addresses_and_faults():
    def run(seed):
        cloud = Imitation(seed=seed)
        demo = User(cloud, "demo")
        demo.server(networks="auto")
        cloud.sandbox.faults.rates = dict.fromkeys(set(FAULT_KINDS) - {"expire_tokens"}, 0.05)
        for _ in range(40):
            with suppress(NoReply):
                demo.neutron.attempt("network")
            cloud.pause()
        return json.dumps([cloud.sandbox.inventory(), list(cloud.sandbox.requests)])

    assert run(1) == run(1) != run(2)
    assert run(None) != run(None)


@pytest.mark.parametrize(
    ("kind", "statuses", "made_now", "made_later"),
    [
        ("conflict", {409}, 0, 0),
        ("throttle", {429}, 0, 0),
        ("error", {500, 503}, 0, 0),
        ("error_after", {500}, 1, 1),
        ("timeout", {0}, 0, 0),
        ("lost_reply", {0}, 1, 1),
        ("late", {0}, 0, 1),
        ("expire_tokens", {401}, 0, 0),
    ],
)
def test_a_planned_fault_strikes_once(cloud, demo, kind, statuses, made_now, made_later):
    cloud.sandbox.faults.once("POST", "/networks$", kind)
    assert demo.neutron.get("/networks").status == 200
    try:
        status = demo.neutron.attempt("network", name="struck").status
    except NoReply:
        status = 0
    assert status in statuses
    assert cloud.sandbox.requests[-1] == ("POST", "/network/v2.0/networks", status)
    assert len(named(cloud, "networks", "struck")) == made_now
    cloud.pause(10)
    assert len(named(cloud, "networks", "struck")) == made_later
    assert User(cloud, "demo").neutron.attempt("network").status == 201


def test_a_broken_server_or_volume_ends_in_error_and_the_next_does_not(cloud, demo):
    cloud.sandbox.faults.break_next("servers")
    cloud.sandbox.faults.break_next("volumes")
    assert "No valid host" in demo.nova.settle("server", demo.attempt_server()["server"], "ERROR")["fault"]["message"]
    assert demo.cinder.settle("volume", demo.cinder.make("volume", size=1), "error")
    assert (demo.server()["status"], demo.volume()["status"]) == ("ACTIVE", "available")


def test_a_server_deleted_while_it_builds_leaves_no_port(cloud, demo):
    before = cloud.sandbox.inventory()["ports"]
    server = demo.attempt_server(networks="auto")["server"]
    demo.nova.discard(f"/servers/{server['id']}")
    cloud.pause(10)
    assert cloud.sandbox.inventory()["ports"] == before


def test_quotas_are_reported_and_enforced_for_one_project(cloud, demo):
    for kind, limit in (("networks", 1), ("cores", 1), ("gigabytes", 2)):
        cloud.sandbox.set_quota("demo", kind, limit)
    assert demo.neutron.attempt("network").error == (409, "OverQuota")
    assert demo.attempt_server(flavorRef="3").error == (403, "forbidden")
    assert demo.cinder.attempt("volume", size=3).error == (413, "overLimit")
    assert demo.neutron.get(f"/quotas/{demo.project_id}/details")["quota"]["network"]["used"] == 1
    assert demo.nova.get("/limits")["limits"]["absolute"]["maxTotalCores"] == 1
    assert demo.cinder.get("/limits")["limits"]["absolute"]["maxTotalVolumeGigabytes"] == 2
    assert User(cloud, "alt_demo").volume(size=3)["size"] == 3


def test_a_reader_sees_the_project_but_changes_nothing(cloud):
    reader = User(cloud, "reader")
    assert len(reader.neutron.get("/routers")["routers"]) == 1
    attempts = (reader.neutron.attempt("network"), reader.attempt_server(), reader.cinder.attempt("volume", size=1))
    assert [each.status for each in attempts] == [403] * 3


def test_a_token_lasts_a_day(cloud, demo):
    cloud.pause(86399)
    assert demo.nova.get("/servers").status == 200
    cloud.pause(1)
    assert demo.nova.get("/servers").status == 401


def test_the_catalogue_follows_the_base_url_and_holds_advertised_services():
    cloud = Imitation(base_url="http://sandbox.invalid:81/cloud/")
    cloud.sandbox.advertise("orchestration", "heat", "http://calor.invalid/v1/%(project_id)s")
    demo = User(cloud, "demo")
    assert demo.endpoints["orchestration"] == f"http://calor.invalid/v1/{demo.project_id}"
    assert demo.nova.get("/flavors/1")["flavor"]["links"][0]["href"].startswith(
        "http://sandbox.invalid:81/cloud/compute/"
    )
    assert (cloud.sandbox.requests.logins, cloud.sandbox.requests.reads, cloud.sandbox.requests.writes) == (1, 1, 0)


def test_a_server_image_and_a_volume_backup_can_be_used_again(demo):
    image_id = demo.act(demo.server(), "createImage", {"name": "copy"})["image_id"]
    backup = demo.cinder.settle("backup", demo.cinder.make("backup", volume_id=demo.volume(size=2)["id"]), "available")
    assert demo.server(imageRef=image_id)["image"]["id"] == image_id
    assert demo.volume(size=None, backup_id=backup["id"], version="3.47")["size"] == 2
    assert demo.glance.delete(f"/images/{image_id}").status == 204


def test_a_request_does_no_more_work_in_a_full_sandbox(cloud, demo):
    network_id = demo.neutron.get("/networks?name=private")["networks"][0]["id"]

    def database_steps():
        steps = []
        cloud.sandbox._store._db.set_progress_handler(lambda: steps.append(1), 1)
        demo.server(networks=[{"uuid": network_id}])
        cloud.sandbox._store._db.set_progress_handler(None, 1)
        return len(steps)

    when_empty = database_steps()
    for _ in range(200):
        demo.server(networks=[{"uuid": network_id}])
    assert database_steps() < 1.5 * when_empty
