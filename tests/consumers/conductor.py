"""Magnum's conductor and Heat driver, in this process, on an SQLite database."""

import time
import uuid
from types import SimpleNamespace

import magnum.conf
from magnum import objects
from magnum.common import clients, context, keystone, utils
from magnum.conductor import utils as conductor_utils
from magnum.conductor.handlers import ca_conductor, cluster_conductor, nodegroup_conductor
from magnum.db.sqlalchemy import models
from magnum.drivers.k8s_fedora_coreos_v1.driver import Driver
from sqlalchemy import create_engine

from tests.server.serving import PATIENCE_S


def configure(patch, folder, admin, trustee, discovery_url):
    """Point Magnum at the sandbox, and stand in for the parts of a Magnum installation that the sandbox lacks."""
    database, login = f"sqlite:///{folder}/magnum.db", admin.auth
    (folder / "magnum.conf").write_text(f"""
[database]
connection = {database}
[certificates]
cert_manager_type = x509keypair
[cluster]
etcd_discovery_service_endpoint_format = {discovery_url}?size=%(size)d
temp_cache_dir = {folder}
[keystone_authtoken]
www_authenticate_uri = {login["auth_url"]}
[keystone_auth]
auth_url = {login["auth_url"]}
username = {login["username"]}
password = {login["password"]}
project_name = {login["project_name"]}
user_domain_name = Default
project_domain_name = Default
[trust]
trustee_domain_name = Default
cluster_user_trust = true
""")
    magnum.conf.CONF(["--config-file", str(folder / "magnum.conf")], default_config_dirs=[])
    models.Base.metadata.create_all(create_engine(database))
    admin.call("POST", "identity", "/services", json={"service": {"type": "load-balancer", "name": "octavia"}})

    # The sandbox's users are fixed, so one of them is every cluster's trustee. The trust itself is real.
    patch.setattr(keystone.KeystoneClientV3, "trustee_domain_id", "trustees")
    patch.setattr(keystone.KeystoneClientV3, "create_trustee", lambda *_: SimpleNamespace(**trustee.token["user"]))
    patch.setattr(keystone.KeystoneClientV3, "delete_trustee", lambda *_: None)
    patch.setattr(utils, "generate_password", lambda length: trustee.auth["password"])
    # These two are only written into the guests' scripts.
    patch.setattr(clients.OpenStackClients, "magnum_url", lambda _: "http://magnum.invalid/v1")
    patch.setattr(clients.OpenStackClients, "cinder_region_name", lambda _: "RegionOne")
    patch.setattr(conductor_utils, "notify_about_cluster_operation", lambda *_: None)  # There is no message queue.


def request_context(token, details):
    """What Magnum's API passes to the conductor about a caller."""
    return context.make_context(
        auth_token=token,
        auth_token_info={"token": details},
        user_id=details["user"]["id"],
        user_name=details["user"]["name"],
        project_id=details["project"]["id"],
        roles=[each["name"] for each in details["roles"]],
        is_admin=False,
    )


class Cluster:
    """Each method makes one of Magnum's requests, and returns the status in which the cluster ends."""

    def __init__(self, cloud, guests):
        self._context = request_context(cloud.http.headers["X-Auth-Token"], cloud.token)
        self._guests, self._uuid, self._conductor = guests, str(uuid.uuid4()), cluster_conductor.Handler()
        self._owner = {"project_id": self._context.project_id, "user_id": self._context.user_id}

    @property
    def record(self):
        return objects.Cluster.get_by_uuid(self._context, self._uuid)

    def group(self, name="default-worker"):
        return objects.NodeGroup.get_by_name(self._context, self._uuid, name)

    def create(self, masters, workers, wait=True, **fields):
        template = objects.ClusterTemplate(
            self._context,
            name="kubernetes",
            coe="kubernetes",
            server_type="vm",
            cluster_distro="fedora-coreos",
            image_id="cirros",
            external_network_id="public",
            network_driver="calico",
            dns_nameserver="192.0.2.53",
            labels={},
            **self._owner,
        )
        template.create()
        defaults = {"name": "shop", "keypair": "mine", "flavor_id": "m1.small", "master_flavor_id": "m1.small"}
        fields = defaults | self._owner | {"uuid": self._uuid, "cluster_template_id": template.uuid} | fields
        self._conductor.cluster_create(self._context, objects.Cluster(self._context, **fields), masters, workers, 60)
        return self.wait() if wait else None

    def resize(self, count, remove=(), group="default-worker", wait=True):
        self._conductor.cluster_resize(self._context, self.record, count, list(remove), self.group(group))
        return self.wait() if wait else None

    def autoscale(self, count, remove=()):
        """Resize as the autoscaler in the cluster does: with a token from the cluster's trust."""
        trust = clients.OpenStackClients(context.make_cluster_context(self.record)).keystone().session
        access = trust.auth.get_access(trust)
        caller = request_context(access.auth_token, access._data["token"])
        self._conductor.cluster_resize(caller, self.record, count, list(remove), self.group())
        return self.wait()

    def nodes(self):
        """Each worker's status and server id, read from the orchestration API as the autoscaler does."""
        heat = clients.OpenStackClients(context.make_cluster_context(self.record)).heat()
        group = heat.resources.get(self.group().stack_id, "kube_minions").physical_resource_id
        [ids] = (each["output_value"] for each in heat.stacks.get(group).outputs if each["output_key"] == "refs_map")
        return {
            each.resource_name: (each.resource_status, ids[each.resource_name]) for each in heat.resources.list(group)
        }

    def upgrade(self, tag, batch=1, group="default-worker"):
        """This release refuses to upgrade, though its templates still can. Send the request that Magnum 17 sends."""
        cluster, group = self.record, self.group(group)
        parameters = dict.fromkeys(("kube_tag", "kube_version", "master_kube_tag", "minion_kube_tag"), tag)
        parameters["update_max_batch_size"] = batch
        if not group.is_default:
            parameters |= {"is_cluster_stack": False, "worker_role": group.role}
        heat = clients.OpenStackClients(self._context).heat()
        heat.stacks.update(group.stack_id, existing=True, parameters=parameters, disable_rollback=True)
        for each in (cluster, group):
            each.status = "UPDATE_IN_PROGRESS"
            each.save()
        return self.wait()

    def rotate_certificates(self):
        ca_conductor.Handler().rotate_ca_certificate(self._context, self.record)
        return self.wait()

    def add_group(self, name, count):
        cluster = self.record
        group = objects.NodeGroup(
            self._context,
            name=name,
            role="worker",
            cluster_id=cluster.uuid,
            project_id=cluster.project_id,
            node_count=count,
            flavor_id="m1.medium",
            image_id="cirros",
            labels=cluster.labels,
            docker_volume_size=cluster.docker_volume_size,
        )
        nodegroup_conductor.Handler().nodegroup_create(self._context, cluster, group)
        return self.wait()

    def delete_group(self, name):
        nodegroup_conductor.Handler().nodegroup_delete(self._context, self.record, self.group(name))
        return self.wait()

    def delete(self):
        self._conductor.cluster_delete(self._context, self._uuid)
        return self.wait()

    def wait(self):
        """Do the work of Magnum's periodic task, and of the guests, until the cluster's status settles."""
        deadline = time.monotonic() + 5 * PATIENCE_S  # The templates pause for 30 s between batches.
        while (cluster := self.record).status.endswith("IN_PROGRESS"):
            assert time.monotonic() < deadline, "it never ended"
            time.sleep(1)
            self._guests.answer()
            Driver().update_cluster_status(self._context, cluster)
        return cluster.status
