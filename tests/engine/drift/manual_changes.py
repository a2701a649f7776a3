"""A stack of the main types, and somebody who changes its objects behind calor's back."""

from calor.cloud.collection import FLOATING_IPS, NETWORKS, PORTS, ROUTERS, SECURITY_GROUPS, SERVERS, SUBNETS, VOLUMES
from calor.resources.neutron.security_rule import RULES
from tests.world import hot, ref, resource

SSH = {"protocol": "tcp", "port_range_min": 22, "port_range_max": 22}
WEB = {"protocol": "tcp", "port_range_min": 80, "port_range_max": 80}
TELNET = {"protocol": "tcp", "port_range_min": 23, "port_range_max": 23}
BOOT = {"image": "cirros", "flavor": "m1.tiny"}
SITE = {
    "net": resource("OS::Neutron::Net", name="lan", tags=["shop"]),
    "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.81.0.0/24", dns_nameservers=["10.0.0.53"]),
    "group": resource("OS::Neutron::SecurityGroup", description="web", rules=[SSH]),
    "rule": resource("OS::Neutron::SecurityGroupRule", security_group=ref("group"), **WEB),
    "port": resource("OS::Neutron::Port", network=ref("net"), security_groups=[ref("group")]),
    "router": resource("OS::Neutron::Router", external_gateway_info={"network": "public"}),
    "link": resource("OS::Neutron::RouterInterface", router=ref("router"), subnet=ref("subnet")),
    "address": resource("OS::Neutron::FloatingIP", floating_network="public"),
    "binding": resource("OS::Neutron::FloatingIPAssociation", floatingip_id=ref("address"), port_id=ref("port")),
    "server": resource("OS::Nova::Server", **BOOT, name="web", metadata={"tier": 1}, networks=[{"port": ref("port")}]),
    "disk": resource("OS::Cinder::Volume", size=1, name="data", metadata={"backup": "daily"}),
    "mount": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")),
}
APIS = {
    "OS::Neutron::Net": NETWORKS,
    "OS::Neutron::Subnet": SUBNETS,
    "OS::Neutron::SecurityGroup": SECURITY_GROUPS,
    "OS::Neutron::SecurityGroupRule": RULES,
    "OS::Neutron::Port": PORTS,
    "OS::Neutron::Router": ROUTERS,
    "OS::Neutron::FloatingIP": FLOATING_IPS,
    "OS::Nova::Server": SERVERS,
    "OS::Cinder::Volume": VOLUMES,
}
_MOST_POLLS = 600


def installation(*names, **changed):
    """Those resources of SITE, or all, with some properties changed."""
    chosen = {name: SITE[name] for name in names or SITE}
    return hot({n: each | {"properties": each["properties"] | changed.get(n, {})} for n, each in chosen.items()})


class Hand:
    """It knows a stack's objects by address, as they were when it came."""

    def __init__(self, stack):
        self.world, self._resources = stack.world, stack.resources()
        self.ids = {address: each["physical_id"] for address, each in self._resources.items()}

    def _api(self, address):
        type = self._resources[address]["type"]
        return APIS.get(type) or self.world.installation.catalog[type].api

    def get(self, address):
        return self.world.get(self._api(address), self.ids[address])

    def set(self, address, **fields):
        self.world.run(self._api(address).update(self.world.cloud, self.ids[address], fields))

    def call(self, address, method, path, body=None):
        api = self._api(address)
        return self.world.call(api.service, method, f"{api.url(self.ids[address])}/{path}", body, version=api.version)

    def make(self, api, **fields):
        return self.world.run(api.create(self.world.cloud, fields))["id"]

    def add_rule(self, address, **fields):
        return self.make(RULES, security_group_id=self.ids[address], direction="ingress", **fields)

    def remove_rule(self, address, **fields):
        [rule] = (each for each in self.get(address)["security_group_rules"] if fields.items() <= each.items())
        self.world.run(RULES.delete(self.world.cloud, rule["id"]))

    def open_ports(self, address):
        return {each["port_range_min"] for each in self.get(address)["security_group_rules"]} - {None}

    def until(self, condition):
        for _ in range(_MOST_POLLS):
            if condition():
                return
            self.world.sleep(0.2)
        raise AssertionError("it never happened")

    def unplug(self):
        self.call("server", "DELETE", f"os-interface/{self.ids['port']}")
        self.until(lambda: not self.get("port")["device_id"])

    def delete(self, *addresses):
        """In this order, each before the next."""
        for address in addresses:
            self._delete(address)

    def _delete(self, address):
        if address == "link":
            self.call("router", "PUT", "remove_router_interface", {"subnet_id": self.ids["subnet"]})
        elif address == "binding":
            self.set("address", port_id=None)
        elif address == "mount":
            self.call("server", "DELETE", f"os-volume_attachments/{self.ids['disk']}")
            self.until(lambda: self.get("disk")["status"] == "available")
            self.until(lambda: not self.call("server", "GET", "os-volume_attachments")["volumeAttachments"])
        else:
            if address == "port" and self.get("port")["device_id"]:
                self.unplug()  # A member may not delete a port that is on a server.
            self.world.run(self._api(address).delete(self.world.cloud, self.ids[address]))
            self.until(lambda: self.get(address) is None)


def found(stack):
    """By address: {property: (recorded, actual)} if it has changed, or else its state."""
    return {
        each["address"]: {one["name"]: (one["recorded"], one["actual"]) for one in each["properties"]}
        if each["state"] == "changed"
        else each["state"]
        for each in stack.drift()["resources"]
    }


def repair(stack):
    """Refresh, see that nothing is left to do, and give the addresses that have new objects."""
    before = Hand(stack).ids
    stack.up(None, existing=True, converge=True)
    assert found(stack) == {}
    assert stack.actions(None, existing=True) == stack.actions(None, existing=True, converge=True) == {}
    return {address for address, id in Hand(stack).ids.items() if id != before[address]}
