"""A simulated person who changes objects through the cloud's own API, bypassing calor."""

import asyncio
import json

from calor.cloud.login import password_auth
from tests.simulation.project.transcript import MANUAL

_NOVA_VERSION = {"OpenStack-API-Version": "compute 2.79"}
_NEUTRON = ("floatingips", "ports", "security_group_rules", "subnets", "segments", "routers", "networks")
_OCTAVIA = ("healthmonitors", "l7policies", "pools", "listeners", "loadbalancers")
# The kinds that are deleted through their parents: (kind, the parent's kind, the segment in the URL).
_INNER = (("members", "pools", "members"), ("l7rules", "l7policies", "rules"))


class ManualUser:
    def __init__(self, system, chance):
        self.system, self.sandbox, self.chance = system, system.sandbox, chance
        self._project, self._token = system.account.project_id, None
        cinder = f"/volume/v3/{self._project}"
        # The URL of each kind of object, in the order in which they can be deleted.
        self.paths = {
            "servers": "/compute/v2.1/servers",
            **{kind: f"/load-balancer/v2/lbaas/{kind}" for kind in _OCTAVIA},
            **{kind: f"{cinder}/{kind}" for kind in ("snapshots", "volumes", "backups")},
            **{kind: f"/network/v2.0/{kind.replace('_', '-')}" for kind in (*_NEUTRON, "security_groups")},
            "server_groups": "/compute/v2.1/os-server-groups",
        }

    def _send(self, method, path, body, headers):
        """Send a request with fault injection off, since a person would retry until the cloud answered."""
        faults = self.sandbox.faults
        rates, faults.rates = faults.rates, {}
        payload, url = b"" if body is None else json.dumps(body).encode(), self.sandbox.base_url + path
        try:
            while True:
                reply = self.sandbox.handle(method, url, {"X-OpenStack-Request-Id": MANUAL, **headers}, payload)
                if reply.headers.get("server") != "nginx":
                    return reply
                url = reply.headers.get("location", url)
        finally:
            faults.rates = rates

    def token(self, renew=False):
        if renew or not self._token:
            user = self.system.account
            body = {"auth": password_auth(user.username, user.password, user.project_name)}
            headers = self._send("POST", "/identity/v3/auth/tokens", body, {}).headers
            self._token = next(value for name, value in headers.items() if name.lower() == "x-subject-token")
        return self._token

    def call(self, method, path, body=None):
        """The reply, or None if the cloud refused."""
        for is_renewed in (False, True):
            reply = self._send(method, path, body, {"X-Auth-Token": self.token(is_renewed), **_NOVA_VERSION})
            if reply.status != 401:
                break
        return json.loads(reply.body or "{}") if reply.status < 400 else None

    def ec2_credential(self):
        path = f"/identity/v3/users/{self.system.account.user_id}/credentials/OS-EC2"
        return self.call("POST", path, {"tenant_id": self._project})["credential"]

    async def wait(self, seconds):
        """Wait for the cloud to finish something, which a slow one takes longer to do."""
        await asyncio.sleep(seconds * self.sandbox.profile.slowness)

    def _make(self, kind, **fields):
        reply = self.call("POST", self.paths[kind], {kind[:-1]: fields})
        return reply and reply[kind[:-1]]["id"]

    def _act(self, server, action):
        return self.call("POST", f"{self.paths['servers']}/{server}/action", {action: None}) is not None

    def delete(self, kind, id):
        query = "?cascade=true" if kind in ("loadbalancers", "volumes") else ""
        return kind in self.paths and self.call("DELETE", f"{self.paths[kind]}/{id}{query}") is not None

    async def meddle(self, kind, id):
        """Make a random change to an object, or attach something.

        Returns a description, or None if the cloud refused.
        """
        ways = {
            "networks": [self._add_subnet, self._add_subnet, self._add_port],
            "security_groups": [self._add_rule, self._add_rule, self._name_in_rule],
            "servers": [self._attach_volume, self._attach_volume, self._attach_port, self._break, self._stop],
            "volumes": [self._attach_to_own_server, self._take_snapshot],
            "pools": [self._add_member],
        }.get(kind, [])
        way = self.chance.choice([*ways, *ways, *[self._shelve] * (2 * (kind == "servers")), None])
        if way is None:
            return self.delete(kind, id) and "delete"
        return await way(id) and way.__name__.strip("_").replace("_", " ")

    async def _add_subnet(self, network):
        return self._make("subnets", network_id=network, ip_version=4, cidr=f"10.40.{self.chance.randrange(250)}.0/24")

    async def _add_port(self, network):
        return self._make("ports", network_id=network)

    async def _add_rule(self, group, **fields):
        port = self.chance.randrange(500, 1000)
        fields |= {"direction": "ingress", "protocol": "tcp", "port_range_min": port, "port_range_max": port}
        return self._make("security_group_rules", security_group_id=group, **fields)

    async def _name_in_rule(self, group):
        return await self._add_rule(self._make("security_groups", name="by hand"), remote_group_id=group)

    async def _add_member(self, pool):
        return self.call("POST", f"{self.paths['pools']}/{pool}/members", {"member": _MEMBER})

    async def _attach(self, server, volume):
        await self.wait(1.5)
        body = {"volumeAttachment": {"volumeId": volume, "delete_on_termination": self.chance.random() < 0.7}}
        return self.call("POST", f"{self.paths['servers']}/{server}/os-volume_attachments", body)

    async def _attach_volume(self, server):
        """Attach a free volume, which may be a stack's, or else a new one."""
        free = [each["id"] for each in self.sandbox.inventory()["volumes"] if each["status"] == "available"]
        if free and self.chance.random() < 0.6:
            return await self._attach(server, self.chance.choice(free))
        return await self._attach(server, self._make("volumes", size=1, name="by hand"))

    async def _attach_port(self, server):
        private = self.call("GET", f"{self.paths['networks']}?name=private")["networks"][0]["id"]
        body = {"interfaceAttachment": {"port_id": self._make("ports", network_id=private)}}
        return self.call("POST", f"{self.paths['servers']}/{server}/os-interface", body)

    def _boot(self):
        image = self.call("GET", "/image/v2/images?name=cirros")["images"][0]["id"]
        return self._make("servers", name="by hand", imageRef=image, flavorRef="1", networks="none")

    async def _attach_to_own_server(self, volume):
        return await self._attach(self._boot(), volume)

    async def _take_snapshot(self, volume):
        return self._make("snapshots", volume_id=volume, force=True)

    async def _break(self, server):
        if self.call("GET", f"{self.paths['servers']}/{server}"):
            self.sandbox.fail_server(server)
            return True
        return False

    async def _stop(self, server):
        return self._act(server, "os-stop")

    async def _shelve(self, server):
        return self._act(server, "shelve")

    async def make_something(self):
        """Create an object for a stack to import. Returns its kind and its id."""
        kind = self.chance.choice(["volumes", "volumes", "networks", "security_groups", "servers"])
        fields = {"size": 1} if kind == "volumes" else {}
        id = self._boot() if kind == "servers" else self._make(kind, name="by hand", **fields)
        if kind == "networks":
            await self._add_subnet(id)
        await self.wait(1.5)
        return kind, id

    async def clear_away(self, is_mine):
        """Delete the objects that `is_mine` accepts, detaching them first, so that they block no stack's deletion."""
        for _ in range(3):
            inventory, has_acted = self.sandbox.inventory(), False
            for router in inventory["routers"]:
                self.call("PUT", f"{self.paths['routers']}/{router['id']}", {"router": {"routes": []}})
            for kind, parents, segment in _INNER:
                for found in (each for each in inventory[kind] if is_mine(each["id"])):
                    for parent in inventory[parents]:
                        self.call("DELETE", f"{self.paths[parents]}/{parent['id']}/{segment}/{found['id']}")
            for kind in self.paths:
                for found in (each for each in inventory[kind] if is_mine(each["id"])):
                    has_acted |= self.free(kind, found) or self.delete(kind, found["id"])
            if not has_acted:
                return
            await self.wait(2)

    def rescue_volumes(self, server, or_delete):
        """Detach the volumes that would go with a server. If Nova refuses, perhaps give them up with it."""
        for each in server["os-extended-volumes:volumes_attached"]:
            path = f"{self.paths['servers']}/{server['id']}/os-volume_attachments/{each['id']}"
            if each["delete_on_termination"] and self.call("DELETE", path) is None and or_delete:
                self.delete("servers", server["id"])

    def detach_port(self, port):
        if port["device_owner"].startswith("compute:"):
            self.call("DELETE", f"{self.paths['servers']}/{port['device_id']}/os-interface/{port['id']}")

    def free(self, kind, found):
        if kind == "ports" and found["device_owner"].startswith("network:router_interface"):
            path = f"{self.paths['routers']}/{found['device_id']}/remove_router_interface"
            return self.call("PUT", path, {"port_id": found["id"]}) is not None
        return False


_MEMBER = {"address": "10.0.0.99", "protocol_port": 99}
