"""A project in which a test makes objects with bare requests, and runs the command line."""

import shlex

import yaml

from calor.sandbox import ACCOUNTS
from tests.contract.client import RealCloud, User

PUBLIC_KEY = "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIBge46VJIeDMaF5HsSVt54UAK1hwjzV0C3H3lmmG0ZW+"


class Served(RealCloud):
    """A sandbox that is served over HTTP."""

    def __init__(self, auth_url):
        super().__init__("")
        self.auth_url = auth_url

    def pause(self, seconds=0.3):
        super().pause(0.05)

    def credentials(self, name):
        return {"auth_url": self.auth_url, **vars(ACCOUNTS[name])}


class Project(User):
    """`label` is its entry in the shell's clouds.yaml. Each method that makes an object returns it when it is ready."""

    def __init__(self, cloud, account, label, shell, flags=""):
        super().__init__(cloud, account)
        self._shell, self._flags = shell, ["--os-cloud", label, *shlex.split(flags)]
        auth = {name: self.credentials[name] for name in ("auth_url", "username", "password", "project_name")}
        clouds = yaml.safe_load((shell.folder / "clouds.yaml").read_text())["clouds"]
        clouds[label] = {"auth": auth | {"user_domain_name": "Default", "project_domain_name": "Default"}}
        shell.write("clouds.yaml", {"clouds": clouds})

    def calor(self, line, expect=0):
        return self._shell(line, *self._flags, expect=expect)

    def generate(self, flags=""):
        """The JSON report, and the template."""
        report = self.calor(f"generate --out t.yaml -f json {flags}").json
        return report, yaml.safe_load((self._shell.folder / "t.yaml").read_text())

    def assert_settled(self, name, flags="-t t.yaml"):
        for command in (f"plan {name} {flags}", f"plan {name} {flags} --refresh"):
            assert (shown := self.calor(command)).out.endswith("No changes.\n"), shown.out
            assert "warning" not in shown.err, shown.err
        assert self.calor(f"drift {name} -f json").json["resources"] == []

    @property
    def octavia(self):
        return self.service("load-balancer", "/v2/lbaas")

    def network(self, name, cidr, **fields):
        network = self.neutron.make("network", name=name)
        version = 6 if ":" in cidr else 4
        subnet = {"name": f"{name} subnet", "network_id": network["id"], "cidr": cidr, "ip_version": version}
        return network, self.neutron.make("subnet", **subnet | fields)

    def router(self, name, *subnets):
        router = self.neutron.make("router", name=name, external_gateway_info={"network_id": self.public_id()})
        for subnet in subnets:
            assert self.join(router, subnet_id=subnet["id"]).status == 200
        return router

    def route(self, router, destination, nexthop):
        self.cleanups.append(lambda: self.neutron.change("router", router, routes=[]))
        routes = [{"destination": destination, "nexthop": nexthop}]
        assert self.neutron.change("router", router, routes=routes).status == 200

    def group(self, name, **fields):
        return self.neutron.make("security_group", name=name, **fields)

    def default_group(self):
        return self.neutron.get(f"/security-groups?name=default&project_id={self.project_id}")["security_groups"][0]

    def rule(self, group, protocol=None, port=None, remote=None, **fields):
        fields |= {"protocol": protocol, "port_range_min": port, "port_range_max": port}
        fields |= {"security_group_id": group["id"], "remote_group_id": remote and remote["id"]}
        return self.neutron.make("security_group_rule", **{"direction": "ingress"} | fields)

    def port(self, name, subnet, address=None, **fields):
        wanted = {"subnet_id": subnet["id"]} | ({"ip_address": address} if address else {})
        return self.neutron.make("port", name=name, network_id=subnet["network_id"], fixed_ips=[wanted], **fields)

    def ports_of(self, server):
        return self.neutron.get(f"/ports?device_id={server['id']}")["ports"]

    def floating_ip(self, port_id=None, **fields):
        return self.neutron.make("floatingip", floating_network_id=self.public_id(), port_id=port_id, **fields)

    def attach(self, server, volume):
        reply = self.nova.post(
            f"/servers/{server['id']}/os-volume_attachments", {"volumeAttachment": {"volumeId": volume["id"]}}
        )
        assert reply.status == 200, reply
        self.cinder.settle("volume", volume, "in-use")

    def balancer(self, name, subnet):
        made = self.octavia.post("/loadbalancers", {"loadbalancer": {"name": name, "vip_subnet_id": subnet["id"]}})
        path = f"/loadbalancers/{made['loadbalancer']['id']}"
        self.cleanups.append(lambda: self.until(lambda: self.octavia.delete(f"{path}?cascade=true").status == 404))
        return self._active(made["loadbalancer"])

    def add(self, balancer, path, kind, **fields):
        """Add a part to a load balancer."""
        part = self.octavia.post(path, {kind: fields})[kind]
        self._active(balancer)
        return part

    def _active(self, balancer):
        def active():
            shown = self.octavia.show("loadbalancer", balancer)
            assert shown["provisioning_status"] != "ERROR", shown
            return shown["provisioning_status"] == "ACTIVE" and shown

        return self.until(active)

    def clean_up(self):
        for stack in self.calor("list -f json").json:
            self.calor(f"down {stack['name']} --yes --force")
        for cleanup in reversed(self.cleanups):
            cleanup()
