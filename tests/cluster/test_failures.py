"""Nodes, the database and Temporal fail while stacks are being made."""

import itertools
import signal
import time
from collections import Counter

import requests

from scripts.local_cluster import NODES
from tests.cluster.client import gate, id_of, open_gate, until
from tests.world import ref, resource

MACHINE = {
    **gate("start"),
    "net": resource("OS::Neutron::Net", "start"),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.7.0.0/24", enable_dhcp=False),
    "port": resource("OS::Neutron::Port", "subnet", network=ref("net")),
    "server": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"port": ref("port")}]),
    "volume": resource("OS::Cinder::Volume", "start", size=1),
    **gate("end", after=["server", "volume"]),
}
KINDS = {"net": "networks", "subnet": "subnets", "port": "ports", "server": "servers", "volume": "volumes"}


def set_going(seen, prefix, count):
    """Stacks that are busy with the cloud, and that cannot end before their `end` is opened."""
    users = [seen.user(node) for node in NODES]
    paths = [user.create(f"{prefix}{number}", MACHINE) for number, user in zip(range(count), itertools.cycle(users))]
    for handle in ("start_handle", "end_handle"):
        seen.await_resource(paths, handle, "CREATE_COMPLETE")
    for path, user in zip(paths, itertools.cycle(users)):
        open_gate(user, path, "start")
    return paths


def finish(seen, user, paths):
    for path in paths:
        open_gate(user, path, "end")
    assert seen.ended(paths) == {"CREATE_COMPLETE": len(paths)}


def assert_cloud_matches_records(seen, paths):
    records = [each for path in paths for each in seen.store.load(id_of(path)).records.values() if each.name in KINDS]
    assert Counter(each.name for each in records) == dict.fromkeys(KINDS, len(paths))
    recorded = {(KINDS[each.name], each.physical_id) for each in records}
    # A late request may have made something, which the next sweep deletes.
    until(lambda: {each for each in seen.added() if each[0] in KINDS.values()} == recorded, every_s=1)


def assert_deleting_leaves_nothing(seen, paths):
    for path, user in zip(paths, itertools.cycle([seen.user(node) for node in NODES])):
        assert user.call("DELETE", path).status_code == 204
    assert seen.ended(paths) == {"DELETE_COMPLETE": len(paths)}
    assert not set(seen.added_kinds()) & set(KINDS.values())
    # A stack keeps its trust for as long as the sweeper looks for a lost request of it.
    until(lambda: seen.added_kinds()["trusts"] <= len(seen.store.roots_to_sweep()), every_s=1)


def rows(store):
    with store.transaction() as connection:
        found = (connection.rows(f"SELECT * FROM {table}") for table in ("stacks", "records", "events", "operations"))
        return [sorted(repr(row | {"epoch": None}) for row in each) for each in found]


def test_a_killed_node_and_a_frozen_one_lose_none_of_100_stacks(cluster, seen, capsys):
    paths, survivor = set_going(seen, "many", 100), seen.user("node3")
    seen.freeze("node2")
    cluster.signal("node1", signal.SIGKILL)
    struck = time.time()
    owners = seen.owners()
    held = Counter(owners[id_of(path)] for path in paths)
    stranded = [id_of(path) for path in paths if owners[id_of(path)] != "node3"]
    assert held["node1"] and held["node2"]

    finish(seen, survivor, paths)
    taken = {id: at for at, node, id in reversed(seen.takeovers()) if node == "node3" and at > struck}
    taken_s = max(taken[id] for id in stranded) - struck
    moved_s = max(min(e.time for e in seen.store.events_of(id) if e.time > taken[id]) for id in stranded) - struck
    with capsys.disabled():
        print(f"\nHeld {dict(held)}; all taken over after {taken_s:.1f} s, with a new event after {moved_s:.1f} s")
    assert moved_s < 90  # The target is 30 s; this leaves room for a busy machine.

    before = rows(seen.store)
    cluster.signal("node2", signal.SIGCONT)
    until(lambda: "calor_stacks_in_progress 0.0" in requests.get(f"{cluster.url('node2')}/metrics").text)
    assert rows(seen.store) == before
    assert_cloud_matches_records(seen, paths)
    cluster.up()
    assert_deleting_leaves_nothing(seen, paths)


def test_a_crash_of_the_database_loses_nothing(cluster, seen):
    paths, user = set_going(seen, "database", 12), seen.user("node1")
    cluster.signal("postgres", signal.SIGQUIT)  # It stops at once, and recovers from its log.
    until(lambda: not cluster.pid("postgres"))
    assert user.call("GET", paths[0]).status_code == 503
    cluster.up("postgres")
    finish(seen, user, paths)
    assert_cloud_matches_records(seen, paths)
    assert_deleting_leaves_nothing(seen, paths)


def test_a_crash_of_temporal_loses_nothing(cluster, seen):
    paths = set_going(seen, "temporal", 12)
    seen.kill("temporal")
    time.sleep(12)  # Long enough for every activity to time out.
    cluster.up("temporal")
    finish(seen, seen.user("node1"), paths)
    assert_cloud_matches_records(seen, paths)
    assert_deleting_leaves_nothing(seen, paths)


def test_a_request_is_done_though_its_node_died_before_handing_it_over(cluster, seen):
    seen.kill("temporal")
    path = seen.user("node1").create("unannounced", {"net": resource("OS::Neutron::Net")})
    seen.kill("node1")
    assert id_of(path) not in seen.owners()
    cluster.up("temporal")
    assert seen.ended([path]) == {"CREATE_COMPLETE": 1}
    assert seen.added_kinds()["networks"] == 1
