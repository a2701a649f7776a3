"""Floating IPs."""

from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection, bad_request
from calor.sandbox.network.fields import Field
from calor.sandbox.network.networks import NETWORKS
from calor.sandbox.network.ports import FLOATING, PORTS, UNASSOCIATED
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall, pick

_PORT_DETAILS = ("name", "network_id", "mac_address", "admin_state_up", "status", "device_id", "device_owner")


class FloatingIps(Collection):
    kind, singular, title = "floatingips", "floatingip", "FloatingIP"
    fields = {
        "floating_network_id": Field(f.uuid, f.REQUIRED, fixed=True),
        "subnet_id": Field(f.optional(f.uuid), None, fixed=True),
        "floating_ip_address": Field(f.optional(f.address), None, fixed=True, admin=True),
        "port_id": Field(f.optional(f.uuid), None),
        "fixed_ip_address": Field(f.optional(f.address), None),
        "dns_name": Field(f.dns_name, "", fixed=True),
        "dns_domain": Field(f.dns_domain, "", fixed=True),
        "qos_policy_id": f.QOS_POLICY,
    }
    computed = ("router_id", "status", "port_details")

    def derived(self, call: SandboxCall, record: Json) -> Json:
        port = call.store.get("ports", record["port_id"])
        # The status stays DOWN even with a port. In Neutron an L3 agent sets it to ACTIVE, but the sandbox has none.
        return {"status": "DOWN", "port_details": pick(PORTS.view(call, port), *_PORT_DETAILS) if port else None}

    def on_create(self, call: SandboxCall, record: Json) -> None:
        network = NETWORKS.get(call, record["floating_network_id"])
        if not network["router:external"]:
            raise bad_request("floatingip", f"Network {network['id']} is not a valid external network")
        if not any(each["ip_version"] == 4 for each in call.store.find("subnets", "network_id", network["id"])):
            raise bad_request("floatingip", f"Network {network['id']} does not contain any IPv4 subnet")
        if bool(record["dns_name"]) != bool(record["dns_domain"]):
            raise bad_request("floatingip", "dns_name and dns_domain must be specified together")
        wishes = {"subnet_id": record.pop("subnet_id"), "ip_address": record["floating_ip_address"]}
        request = {name: value for name, value in wishes.items() if value}
        addresses = {"fixed_ips": [request]} if request else {}
        port = PORTS.create_for_device(call, "", FLOATING, record["id"], network_id=network["id"], **addresses)
        record["floating_ip_address"] = next(e["ip_address"] for e in port["fixed_ips"] if "." in e["ip_address"])
        record["_own_port"] = port["id"]
        self._associate(call, record, record["port_id"], record["fixed_ip_address"])

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        if not changes or changes.keys() & {"port_id", "fixed_ip_address"}:
            self._associate(call, record, changes.pop("port_id", None), changes.pop("fixed_ip_address", None))
        record.update(changes)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        call.store.delete("ports", record["_own_port"])

    def _associate(self, call: SandboxCall, record: Json, port_id: str | None, address: str | None) -> None:
        if port_id is None:
            if address:
                raise bad_request("floatingip", "fixed_ip_address cannot be specified without a port_id")
            record |= UNASSOCIATED
            return
        port = PORTS.get(call, port_id)
        entries = [e for e in port["fixed_ips"] if "." in e["ip_address"] and address in (None, e["ip_address"])]
        if len(entries) != 1:
            reason = (
                "has multiple fixed IPv4 addresses" if entries else f"does not have fixed ip {address or 'in IPv4'}"
            )
            raise bad_request("floatingip", f"Port {port_id} {reason}")
        address, network_id = entries[0]["ip_address"], record["floating_network_id"]
        router_id = self._router_between(call, entries[0]["subnet_id"], network_id, port_id)
        for other in call.store.find(self.kind, "port_id", port_id):
            if other["id"] != record["id"] and (other["fixed_ip_address"], other["floating_network_id"]) == (
                address,
                network_id,
            ):
                message = (
                    f"Fixed IP {address} of port {port_id} already has a floating IP on external network {network_id}."
                )
                raise ApiError(409, message, "FloatingIPPortAlreadyAssociated")
        record |= {"port_id": port_id, "fixed_ip_address": address, "router_id": router_id}

    def _router_between(self, call: SandboxCall, subnet_id: str, network_id: str, port_id: str) -> str:
        for interface in call.store.find("ports", "_routes", subnet_id):
            router = call.store.get("routers", interface["device_id"])
            gateway = router and router["external_gateway_info"]
            if router and gateway and _is_same_network(call, gateway["network_id"], network_id):
                return str(router["id"])
        raise ApiError(
            404,
            f"External network {network_id} is not reachable from subnet {subnet_id}.  "
            f"Therefore, cannot associate Port {port_id} with a Floating IP.",
            "ExternalGatewayForFloatingIPNotFound",
        )


def _is_same_network(call: SandboxCall, first_id: str, second_id: str) -> bool:
    """A seeded network counts as the one whose name it took, so that routers from before the seed still reach it."""
    if first_id == second_id:
        return True
    first, second = (call.store.load("networks", id_) for id_ in (first_id, second_id))
    return first["name"] == second["name"] and ("_superseded" in first or "_superseded" in second)


FLOATING_IPS = FloatingIps()
