"""Ports."""

from calor.sandbox.network import addresses
from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection, bad_request, denied
from calor.sandbox.network.fields import Field
from calor.sandbox.network.networks import NETWORKS
from calor.sandbox.network.security_groups import SECURITY_GROUPS
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall

DNS_DOMAIN = "sandbox.test."
INTERFACE, GATEWAY, FLOATING = "network:router_interface", "network:router_gateway", "network:floatingip"
DISTRIBUTED_INTERFACE, SNAT = "network:router_interface_distributed", "network:router_centralized_snat"
INTERFACES = (INTERFACE, DISTRIBUTED_INTERFACE)
FIXED_IPS = f.list_of(f.shaped(subnet_id=f.uuid, ip_address=f.address))
UNASSOCIATED = {"port_id": None, "router_id": None, "fixed_ip_address": None}
_VNIC_TYPES = "normal direct macvtap baremetal direct-physical virtio-forwarder smart-nic vdpa remote-managed"
_PAIR = f.shaped("ip_address", ip_address=f.address_or_prefix, mac_address=f.mac)


class Ports(Collection):
    kind, singular, title = "ports", "port", "Port"
    fields = {
        "name": f.NAME,
        "network_id": Field(f.uuid, f.REQUIRED, fixed=True),
        "admin_state_up": f.ADMIN_STATE,
        "mac_address": Field(f.mac),
        "fixed_ips": Field(FIXED_IPS),
        "device_id": f.NAME,
        "device_owner": f.NAME,
        "security_groups": Field(f.list_of(f.uuid)),
        "port_security_enabled": Field(f.boolean),
        "allowed_address_pairs": Field(f.list_of(_PAIR), []),
        "extra_dhcp_opts": Field(f.list_of(f.mapping), []),
        "dns_name": Field(f.dns_name, ""),
        "dns_domain": Field(f.dns_domain, ""),
        "qos_policy_id": f.QOS_POLICY,
        "binding:vnic_type": Field(f.choice(*_VNIC_TYPES.split()), "normal"),
        "binding:host_id": Field(f.optional(f.string), "", admin=True),
        "binding:profile": Field(f.optional(f.mapping), {}, admin=True),
    }
    computed = ("status", "dns_assignment", "ip_allocation", "qos_network_policy_id", "binding:vif_type")
    admin_eyes = ("binding:host_id", "binding:profile", "binding:vif_type")

    def is_shared(self, call: SandboxCall, record: Json) -> bool:
        return call.owns(call.store.load("networks", record["network_id"]))

    def derived(self, call: SandboxCall, record: Json) -> Json:
        assignments = []
        for entry in record["fixed_ips"]:
            host = record["dns_name"] or "host-" + entry["ip_address"].replace(".", "-").replace(":", "-")
            assignments.append({"ip_address": entry["ip_address"], "hostname": host, "fqdn": f"{host}.{DNS_DOMAIN}"})
        is_bound = bool(record["binding:host_id"])
        return {
            "dns_assignment": assignments,
            "status": "ACTIVE" if is_bound else "DOWN",
            "binding:vif_type": "ovs" if is_bound else "unbound",
            "qos_network_policy_id": call.store.load("networks", record["network_id"])["qos_policy_id"],
        }

    def save(self, call: SandboxCall, record: Json) -> Json:
        # A separate index of the routers' ports finds a subnet's routers without reading all its ports.
        record["_routes"] = record["_subnets"] if record["device_owner"] in INTERFACES else []
        return super().save(call, record)

    def on_create(self, call: SandboxCall, record: Json) -> None:
        network = NETWORKS.get(call, record["network_id"])
        self._check_guest_rights(call, network, record, "create")
        if "mac_address" not in record:
            record["mac_address"] = self._new_mac(call, network["id"])
        self._claim_mac(call, record)
        is_trusted = record["device_owner"].startswith("network:")
        record.setdefault("port_security_enabled", network["port_security_enabled"] and not is_trusted)
        if "security_groups" not in record:
            default = SECURITY_GROUPS.default_of(call, record["project_id"])
            record["security_groups"] = [default["id"]] if default and record["port_security_enabled"] else []
        self._check_security(call, record, record["security_groups"])
        requests = record.pop("fixed_ips", None)
        record["ip_allocation"] = "none" if requests == [] else "immediate"
        addresses.assign(call, record, requests)

    def _check_guest_rights(self, call: SandboxCall, network: Json, given: Json, verb: str) -> None:
        """Refuse what only a network's owner may set on a port, such as its IP address, MAC or port security."""
        if call.owns(network):
            return
        if not network["shared"]:
            raise denied(f"{verb}_port")
        if any("ip_address" in request for request in given.get("fixed_ips", [])):
            raise denied(f"{verb}_port:fixed_ips:ip_address")
        for name in ("mac_address", "port_security_enabled", "allowed_address_pairs"):
            if given.get(name, []) != []:
                raise denied(f"{verb}_port:{name}")

    def _new_mac(self, call: SandboxCall, network_id: str) -> str:
        while True:
            mac = "fa:16:3e:" + call.world.random.randbytes(3).hex(":")
            if not call.store.first(self.kind, "_mac", f"{network_id}/{mac}"):
                return mac

    def _claim_mac(self, call: SandboxCall, record: Json) -> None:
        record["_mac"] = f"{record['network_id']}/{record['mac_address']}"
        holder = call.store.first(self.kind, "_mac", record["_mac"])
        if holder and holder["id"] != record["id"]:
            raise ApiError(409, f"The mac address {record['mac_address']} is in use.", "MacAddressInUse")

    def _check_security(self, call: SandboxCall, record: Json, new_groups: list[str]) -> None:
        for id_ in new_groups:
            SECURITY_GROUPS.get(call, id_)
        for pair in record["allowed_address_pairs"]:
            pair.setdefault("mac_address", record["mac_address"])
        if record["port_security_enabled"]:
            return
        if record["allowed_address_pairs"]:
            message = "Port Security must be enabled in order to have allowed address pairs on a port."
            raise ApiError(409, message, "AddressPairAndPortSecurityRequired")
        if new_groups:
            message = "Port security must be enabled and port must have an IP address in order to use security groups."
            raise ApiError(400, message, "PortSecurityAndIPRequiredForSecurityGroups")
        if record["security_groups"]:
            message = "Port has security group associated. Cannot disable port security until it is removed."
            raise ApiError(409, message, "PortSecurityPortHasSecurityGroup")

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        self._check_guest_rights(call, call.store.load("networks", record["network_id"]), changes, "update")
        if "mac_address" in changes and not call.is_admin:
            raise denied("update_port:mac_address")
        for name in ("mac_address", "binding:vnic_type"):
            if record["binding:host_id"] and changes.get(name, record[name]) != record[name]:
                raise ApiError(409, f"Unable to change {name} of port {record['id']}, which is bound.", "PortBound")
        requests = changes.pop("fixed_ips", None)
        if "extra_dhcp_opts" in changes:  # New options are merged with the old, and a null value removes one.
            given = [*record["extra_dhcp_opts"], *changes["extra_dhcp_opts"]]
            options = {(each.get("opt_name"), each.get("ip_version", 4)): each for each in given}
            changes["extra_dhcp_opts"] = [each for each in options.values() if each.get("opt_value") is not None]
        record.update(changes)
        self._claim_mac(call, record)
        self._check_security(call, record, changes.get("security_groups", []))
        if requests is not None:
            held = {entry["ip_address"] for entry in record["fixed_ips"]}
            addresses.assign(call, record, requests)
            moved = held ^ {entry["ip_address"] for entry in record["fixed_ips"]}
            is_routers = record["device_owner"] in INTERFACES and call.store.get("routers", record["device_id"])
            if is_routers and any("." in address for address in moved):
                raise bad_request("ports", f"IP updates for port {record['id']} are not allowed.")
            if any(
                each["fixed_ip_address"] in moved for each in call.store.find("floatingips", "port_id", record["id"])
            ):
                raise bad_request("port", f"An address of port {record['id']} is associated to a floating ip")

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        owner = record["device_owner"]
        if owner.startswith("compute:") and not call.is_admin:
            raise denied("delete_port")
        holders = dict.fromkeys((*INTERFACES, SNAT, GATEWAY), "routers") | {FLOATING: "floatingips"}
        if owner in holders and call.store.get(holders[owner], record["device_id"]):
            message = f"Port {record['id']} cannot be deleted directly via the port API: has device owner {owner}."
            raise ApiError(409, message, "ServicePortInUse")
        for floating_ip in call.store.find("floatingips", "port_id", record["id"]):
            call.store.put("floatingips", floating_ip | UNASSOCIATED)

    def create_for_device(self, call: SandboxCall, project_id: str, owner: str, device_id: str, **body: object) -> Json:
        """Create Neutron's own port for a router or a floating IP.

        The port counts towards the project's quota, but is created even if the quota is full.
        """
        details = {"device_owner": owner, "device_id": device_id, **body}
        return self.create(
            SandboxCall.by_service(call.world, project_id), details, asks_quota=not owner.startswith("network:")
        )


PORTS = Ports()
