"""Kubernetes clusters, made by Magnum's Heat driver from the templates in its package."""

import pytest

from tests.consumers.cloud import Cloud
from tests.consumers.conductor import Cluster, configure
from tests.consumers.guests import Guests
from tests.server.serving import Web, until

OLD, NEW = "v1.27.8", "v1.28.9"


@pytest.fixture(scope="module")
def admin(server, tmp_path_factory):
    admin, trustee = Cloud(server.clouds_file, "calor-admin"), Cloud(server.clouds_file, "calor-alt")
    discovery = Web()  # By default, Magnum asks a public service for each cluster's etcd address.
    discovery.pages["/new"] = (200, {}, f"{discovery.url}/cluster".encode())
    discovery.pages["/cluster/_config/size"] = (200, {}, b'{"node": {"value": "1"}}')
    with pytest.MonkeyPatch.context() as patch:
        configure(patch, tmp_path_factory.mktemp("magnum"), admin, trustee, f"{discovery.url}/new")
        yield admin
    discovery.close()


@pytest.fixture
def guests(admin, server):
    return Guests(admin, server.url)


@pytest.fixture
def cluster(cloud, guests):
    """Whatever state a test leaves the cluster in, deleting it leaves nothing behind."""
    before, cluster = cloud.inventory(), Cluster(cloud, guests)
    yield cluster
    if cluster.record.status != "DELETE_COMPLETE":
        ends(cluster, cluster.delete(), "DELETE_COMPLETE")
    assert cloud.inventory() == before


def short(name):
    """A server's name without its stack's, such as `node-0`."""
    return "-".join(name.split("-")[-2:])


def servers(cloud):
    return {short(each["name"]): each["id"] for each in cloud.list("servers")}


def addresses(cloud, kind, role):
    """The fixed or floating address of each master or node, in the order of their names."""
    found = sorted((each for each in cloud.list("servers") if role in short(each["name"])), key=lambda s: s["name"])
    ports = [each for server in found for network in server["addresses"].values() for each in network]
    return [each["addr"] for each in ports if each["OS-EXT-IPS:type"] == kind]


def ran(guests):
    """The deployments since the last call: each one's server, action and Kubernetes tag."""
    runs = [(short(name), inputs["deploy_action"], inputs.get("kube_tag_input")) for name, inputs, _ in guests.runs]
    guests.runs.clear()
    return sorted(runs)


def ends(cluster, status, wanted):
    assert status == wanted, [each.status_reason for each in cluster.record.nodegroups]


def test_a_cluster_is_created_resized_upgraded_and_deleted(cloud, cluster, guests):
    ends(cluster, cluster.create(1, 2, labels={"kube_tag": OLD}, floating_ip_enabled=True), "CREATE_COMPLETE")

    first = servers(cloud)
    assert sorted(first) == ["master-0", "node-0", "node-1"]
    assert cluster.record.api_address == f"https://{addresses(cloud, 'floating', 'master')[0]}:6443"
    assert cluster.record.coe_version == OLD
    assert cluster.group().node_addresses == addresses(cloud, "floating", "node")
    [script] = [script for name, _, script in guests.runs if short(name) == "node-0"]
    assert f'KUBE_MASTER_IP="{addresses(cloud, "fixed", "master")[0]}"' in script
    assert f'TRUST_ID="{cluster.record.trust_id}"' in script  # This parameter is hidden.
    assert ran(guests) == [(name, "CREATE", None) for name in ("master-0", "master-0", "node-0", "node-1")]

    ends(cluster, cluster.resize(3), "UPDATE_COMPLETE")

    assert servers(cloud).items() > first.items()
    assert ran(guests) == [("node-2", "CREATE", None)]

    ends(cluster, cluster.resize(2, remove=[first["node-0"]]), "UPDATE_COMPLETE")

    kept = servers(cloud)
    assert sorted(kept) == ["master-0", "node-1", "node-2"]
    assert (cluster.group().node_count, cluster.group().node_addresses) == (2, addresses(cloud, "floating", "node"))
    assert ran(guests) == []
    objects = cloud.inventory()

    ends(cluster, cluster.upgrade(NEW), "UPDATE_COMPLETE")

    assert cluster.record.coe_version == NEW
    assert cloud.inventory() == objects
    assert ran(guests) == [(name, "UPDATE", NEW) for name in sorted(kept)]

    ends(cluster, cluster.autoscale(3), "UPDATE_COMPLETE")

    assert sorted(servers(cloud).keys() - kept.keys()) == ["node-3"]
    assert ran(guests) == [("node-3", "CREATE", None)]


def test_a_cluster_with_load_balancers_volumes_and_a_node_group(cloud, cluster, guests):
    labels = {"kube_tag": OLD, "boot_volume_size": "2", "etcd_volume_size": "1", "cert_manager_api": "true"}
    labels |= {"master_lb_floating_ip_enabled": "true", "master_lb_allowed_cidrs": "192.0.2.0/24"}
    options = {"master_lb_enabled": True, "floating_ip_enabled": False, "docker_volume_size": 1}

    ends(cluster, cluster.create(2, 1, labels=labels, **options), "CREATE_COMPLETE")

    [floating] = cloud.list("floatingips")
    assert cluster.record.api_address == f"https://{floating['floating_ip_address']}:6443"
    assert floating["port_id"] in [each["vip_port_id"] for each in cloud.list("loadbalancers")]
    pools = cloud.get("load-balancer", "/v2/lbaas/pools")["pools"]
    assert [len(each["members"]) for each in pools] == [2, 2]
    assert [each["status"] for each in cloud.list("volumes")] == ["in-use"] * 8
    assert cluster.group("default-master").node_addresses == addresses(cloud, "fixed", "master")
    ran(guests)
    objects = cloud.inventory()

    ends(cluster, cluster.rotate_certificates(), "UPDATE_COMPLETE")

    assert ran(guests) == [(name, "UPDATE", OLD) for name in ("master-0", "master-1", "node-0")]
    assert cloud.inventory() == objects

    ends(cluster, cluster.add_group("large", 1), "UPDATE_COMPLETE")
    ends(cluster, cluster.resize(2, group="large"), "UPDATE_COMPLETE")

    assert len(cluster.group("large").node_addresses) == 2
    assert len(cloud.list("networks")) == len(objects["networks"])
    assert ran(guests) == [("node-0", "CREATE", None), ("node-1", "CREATE", None)]

    ends(cluster, cluster.upgrade(NEW, batch=2, group="large"), "UPDATE_COMPLETE")

    assert ran(guests) == [("node-0", "UPDATE", NEW), ("node-1", "UPDATE", NEW)]

    ends(cluster, cluster.delete_group("large"), "UPDATE_COMPLETE")

    assert cloud.inventory() == objects


def test_a_failed_node_is_removed_from_a_cluster_on_an_existing_network(cloud, cluster, guests):
    network = {"fixed_network": "private", "fixed_subnet": "private-subnet", "floating_ip_enabled": False}
    ends(cluster, cluster.create(1, 1, labels={}, **network), "CREATE_COMPLETE")
    first = servers(cloud)
    guests.fails = lambda server, inputs: short(server) == "node-1"

    ends(cluster, cluster.resize(2), "UPDATE_FAILED")

    assert "node_config_deployment" in cluster.group().status_reason
    assert cluster.nodes() == {
        "0": ("CREATE_COMPLETE", first["node-0"]),
        "1": ("CREATE_FAILED", servers(cloud)["node-1"]),
    }

    ends(cluster, cluster.resize(2, remove=[servers(cloud)["node-1"]]), "UPDATE_COMPLETE")

    assert sorted(servers(cloud)) == ["master-0", "node-0", "node-2"]
    assert servers(cloud).items() > first.items()

    # Magnum allows a resize during another. This one gives up on a node that has not reported.
    kept = servers(cloud)
    cluster.resize(4, wait=False)
    until(lambda: len(servers(cloud)) == 5)
    until(lambda: cluster.nodes()["3"] == ("CREATE_IN_PROGRESS", servers(cloud)["node-3"]))
    ends(cluster, cluster.autoscale(3, remove=[servers(cloud)["node-3"]]), "UPDATE_COMPLETE")

    assert sorted(servers(cloud).keys() - kept.keys()) == ["node-4"]

    ends(cluster, cluster.resize(0), "UPDATE_COMPLETE")

    assert servers(cloud) == {"master-0": first["master-0"]}
    assert cluster.group().node_addresses == []


def test_a_failed_rotation_of_certificates_is_rolled_back(cloud, cluster, guests):
    ends(cluster, cluster.create(1, 1, labels={}), "CREATE_COMPLETE")
    objects, failures = cloud.inventory(), ["node-0"]
    guests.runs.clear()
    guests.fails = lambda server, inputs: short(server) in failures and bool(failures.pop())

    ends(cluster, cluster.rotate_certificates(), "ROLLBACK_COMPLETE")

    keys = [(short(name), inputs["kube_service_account_key_input"]) for name, inputs, _ in guests.runs]
    new, old = keys[0][1], keys[-1][1]
    assert new != old
    # The rollback gives the master its old key, and runs nothing on the node that failed.
    assert keys == [("master-0", new), ("node-0", new), ("master-0", old)]
    assert cloud.inventory() == objects


def test_a_cluster_whose_master_never_reports_is_deleted(cloud, cluster, guests):
    guests.is_silent = True

    cluster.create(1, 1, wait=False, labels={}, master_lb_enabled=True)

    until(lambda: [each["status"] for each in cloud.list("servers")] == ["ACTIVE"])
    until(lambda: [len(each["members"]) for each in cloud.get("load-balancer", "/v2/lbaas/pools")["pools"]] == [1, 1])
    until(lambda: {each["provisioning_status"] for each in cloud.list("loadbalancers")} == {"ACTIVE"})
    assert cloud.list("stacks")[0]["stack_status"] == "CREATE_IN_PROGRESS"
    assert cluster.delete() == "DELETE_COMPLETE"
