"""Giving a new lab its accounts, catalogue, images, networks and flavors, and waiting until it can use them."""

import json
import urllib.error
import urllib.request

from scripts.openstack_lab.databases import manage
from scripts.openstack_lab.layout import APIS, CLOUD, CLOUDS, COMPONENT_OF, FLAVORS, PASSWORD, REGION, url
from scripts.openstack_lab.processes import OPENER
from scripts.openstack_lab.steps import LabError, wait_for


class Client:
    """Just enough of a REST client to seed the cloud; every step can be repeated."""

    def __init__(self, cloud):
        user, project = CLOUDS[cloud]
        domain = {"id": "default"}
        password = {"user": {"name": user, "domain": domain, "password": PASSWORD}}
        auth = {
            "identity": {"methods": ["password"], "password": password},
            "scope": {"project": {"name": project, "domain": domain}},
        }
        self.token = ""
        self.call("POST", url("keystone") + "/v3/auth/tokens", {"auth": auth})

    def call(self, method, address, body=None):
        raw = isinstance(body, bytes)
        data = body if raw or body is None else json.dumps(body).encode()
        kind = "application/octet-stream" if raw else "application/json"
        headers = {"X-Auth-Token": self.token, "Content-Type": kind, "Accept": "application/json"}
        request = urllib.request.Request(address, data, headers, method=method)
        try:
            with OPENER.open(request, timeout=120) as response:
                self.token = response.headers.get("X-Subject-Token", self.token)
                return json.loads(response.read() or "null")
        except urllib.error.HTTPError as error:
            raise LabError(f"{method} {address}: {error.code} {error.read().decode()}") from None

    def ensure(self, base, kind, key=("name",), **fields):
        """Return the id of the object that matches on `key`, creating it if need be."""
        address = f"{base}/{kind}s"
        for item in self.call("GET", address)[f"{kind}s"]:
            item = item.get(kind, item)
            if all(item.get(name) == fields[name] for name in key):
                return item.get("id")
        return self.call("POST", address, {kind: fields})[kind].get("id")


def seed_keystone():
    admin, api = Client("lab-admin"), url("keystone") + "/v3"

    def add_user(name, domain, scope, *roles):
        user = admin.ensure(api, "user", name=name, password=PASSWORD, domain_id=domain)
        for role in roles:
            role_id = admin.ensure(api, "role", name=role)
            admin.call("PUT", f"{api}/{scope}/users/{user}/roles/{role_id}")

    def project(name):
        return "projects/" + admin.ensure(api, "project", name=name, domain_id="default")

    for cloud in ("lab", "lab-alt"):
        add_user(CLOUDS[cloud][0], "default", project(CLOUDS[cloud][1]), "member")
    for name in (*CLOUD, "heat"):
        add_user(name, "default", project("service"), "admin", "service")
    admin.ensure(api, "role", name="heat_stack_user")
    domain = admin.ensure(api, "domain", name="heat")
    add_user("heat_domain_admin", domain, f"domains/{domain}", "admin")


def update_catalog(components):
    """List the APIs of these components in the catalog, and hide the others."""
    admin, api = Client("lab-admin"), url("keystone") + "/v3"
    known = {item["name"]: item for item in admin.call("GET", f"{api}/services")["services"]}
    for process, (_, _, name, kind, path) in APIS.items():
        enabled = COMPONENT_OF[process] in components
        if name in known and known[name]["enabled"] == enabled:
            continue
        service = admin.ensure(api, "service", name=name, type=kind, enabled=False)
        for interface in ("public", "internal", "admin"):
            fields = {"service_id": service, "interface": interface, "region_id": REGION}
            admin.ensure(api, "endpoint", tuple(fields), url=url(process) + path, **fields)
        admin.call("PATCH", f"{api}/services/{service}", {"service": {"enabled": enabled}})


def seed_glance():
    admin, api = Client("lab-admin"), url("glance") + "/v2/images"
    for name in ("cirros", "a"):
        fields = {"disk_format": "raw", "container_format": "bare", "visibility": "public"}
        found = admin.call("GET", f"{api}?name={name}")["images"]
        image = found[0] if found else admin.call("POST", api, {"name": name, **fields})
        if image["status"] == "queued":
            admin.call("PUT", f"{api}/{image['id']}/file", bytes(1024))


def seed_neutron():
    admin, user, api = Client("lab-admin"), Client("lab"), url("neutron") + "/v2.0"
    external = {"router:external": True, "is_default": True}
    public = admin.ensure(api, "network", name="public", **external)
    subnet = {"cidr": "203.0.113.0/24", "ip_version": 4, "enable_dhcp": False}
    admin.ensure(api, "subnet", name="public-subnet", network_id=public, **subnet)
    private = user.ensure(api, "network", name="private")
    subnet = {"cidr": "10.0.0.0/20", "ip_version": 4}
    subnet_id = user.ensure(api, "subnet", name="private-subnet", network_id=private, **subnet)
    gateway = {"network_id": public}
    router = user.ensure(api, "router", name="router1", external_gateway_info=gateway)
    if not user.call("GET", f"{api}/ports?device_id={router}&network_id={private}")["ports"]:
        user.call("PUT", f"{api}/routers/{router}/add_router_interface", {"subnet_id": subnet_id})


def seed_nova():
    admin, api = Client("lab-admin"), url("nova-api") + "/v2.1"
    for number, (name, (ram, disk, vcpus)) in enumerate(FLAVORS.items(), 1):
        admin.ensure(api, "flavor", name=name, id=str(number), ram=ram, disk=disk, vcpus=vcpus)
    user = Client("lab")
    if not user.call("GET", f"{api}/os-keypairs")["keypairs"]:
        user.call("POST", f"{api}/os-keypairs", {"keypair": {"name": "mine"}})

    def registered():
        manage("nova", "cell_v2", "discover_hosts")
        return admin.call("GET", f"{api}/os-hypervisors")["hypervisors"]

    wait_for("the compute node", registered)


def wait_for_cinder():
    """Wait until Cinder can make a volume.

    If the scheduler and the volume service start together, each can miss the other's first message. Every new volume
    then ends in error until the next periodic report, up to a minute later.
    """
    admin, api = Client("lab-admin"), url("cinder-api") + "/v3/volumes"

    def makes_a_volume():
        address = f"{api}/{admin.call('POST', api, {'volume': {'size': 1}})['volume']['id']}"
        wait_for("a trial volume", lambda: admin.call("GET", address)["volume"]["status"] != "creating")
        status = admin.call("GET", address)["volume"]["status"]
        admin.call("DELETE", address)
        return status == "available"

    wait_for("Cinder's scheduler to know its storage", makes_a_volume)
