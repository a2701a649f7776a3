"""Routers, their gateways, interfaces and routes."""

from ipaddress import ip_address, ip_network

from calor.sandbox.network import fields as f
from calor.sandbox.network.collection import Collection, bad_request, denied, routes
from calor.sandbox.network.fields import Field
from calor.sandbox.network.networks import NETWORKS
from calor.sandbox.network.ports import DISTRIBUTED_INTERFACE, FIXED_IPS, GATEWAY, INTERFACE, INTERFACES, PORTS, SNAT
from calor.sandbox.network.subnets import SUBNETS
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError, SandboxCall, pick

_GATEWAY_INFO = f.shaped(
    "network_id",
    network_id=f.uuid,
    enable_snat=f.boolean,
    external_fixed_ips=FIXED_IPS,
    qos_policy_id=f.optional(f.uuid),
)


class Routers(Collection):
    kind, singular, title = "routers", "router", "Router"
    fields = {
        "name": f.NAME,
        "admin_state_up": f.ADMIN_STATE,
        "external_gateway_info": Field(lambda value: _GATEWAY_INFO(value) if value else None, None),
        "routes": f.ROUTES,
        "distributed": Field(f.boolean, admin=True),
        "ha": Field(f.boolean, admin=True),
        "availability_zone_hints": f.ZONE_HINTS,
        "flavor_id": Field(f.choice(None), None, fixed=True),
    }
    computed = ("status", "availability_zones")
    admin_eyes = ("distributed", "ha")

    def on_create(self, call: SandboxCall, record: Json) -> None:
        if record["routes"]:
            raise ApiError(400, "Attribute 'routes' not allowed in POST")
        wanted = record["external_gateway_info"]
        record |= {"status": "ACTIVE", "availability_zones": [], "external_gateway_info": None, "_gateway_port": None}
        record.setdefault("distributed", call.world.profile.distributes_routers)
        if record["distributed"] and call.world.profile.distributes_routers:
            record["_interface_owner"] = DISTRIBUTED_INTERFACE
        record.setdefault("ha", False)
        self._set_gateway(call, record, wanted, "create")

    def on_update(self, call: SandboxCall, record: Json, changes: Json) -> None:
        if "external_gateway_info" in changes:
            self._set_gateway(call, record, changes.pop("external_gateway_info"), "update")
            self._sync_snat_ports(call, record)
        for route in changes.get("routes", []):
            if not any(ip_address(route["nexthop"]) in ip_network(s["cidr"]) for s in self._subnets(call, record)):
                raise ApiError(
                    400, f"Invalid format for routes: {route}, the nexthop is not connected", "InvalidRoutes"
                )
        record.update(changes)

    def on_delete(self, call: SandboxCall, record: Json) -> None:
        if self._interfaces(call, record):
            raise ApiError(409, f"Router {record['id']} still has ports", "RouterInUse")
        self._set_gateway(call, record, None, "delete")

    def _interfaces(self, call: SandboxCall, router: Json) -> list[Json]:
        return [
            port for port in call.store.find("ports", "device_id", router["id"]) if port["device_owner"] in INTERFACES
        ]

    def _sync_snat_ports(self, call: SandboxCall, router: Json) -> None:
        """A distributed router with a gateway has a second port on each of its subnets, for outgoing traffic."""
        if "_interface_owner" not in router:
            return
        interfaces = self._interfaces(call, router) if router["_gateway_port"] else []
        wanted = {id_: port["network_id"] for port in interfaces for id_ in port["_subnets"]}
        for port in call.store.find("ports", "device_id", router["id"]):
            if port["device_owner"] == SNAT and not any(wanted.pop(id_, None) for id_ in port["_subnets"]):
                call.store.delete("ports", port["id"])
        for id_, network_id in wanted.items():
            PORTS.create_for_device(call, "", SNAT, router["id"], network_id=network_id, fixed_ips=[{"subnet_id": id_}])

    def _subnets(self, call: SandboxCall, router: Json) -> list[Json]:
        ports = call.store.find("ports", "device_id", router["id"])
        return [call.store.load("subnets", id_) for port in ports for id_ in port["_subnets"]]

    def _check_overlap(self, subnet: Json, attached: list[Json]) -> None:
        for other in attached:
            if other["id"] == subnet["id"]:
                raise bad_request("router", f"Router already has a port on subnet {subnet['id']}")
            if other["ip_version"] == subnet["ip_version"] and ip_network(other["cidr"]).overlaps(
                ip_network(subnet["cidr"])
            ):
                raise bad_request(
                    "router",
                    f"Cidr {subnet['cidr']} of subnet {subnet['id']} overlaps "
                    f"with cidr {other['cidr']} of subnet {other['id']}",
                )

    def _set_gateway(self, call: SandboxCall, router: Json, wanted: Json | None, verb: str) -> None:
        for name in ("enable_snat", "external_fixed_ips"):
            if wanted and name in wanted and not call.is_admin:
                raise denied(f"{verb}_router:external_gateway_info:{name}")
        if wanted and not NETWORKS.get(call, wanted["network_id"])["router:external"]:
            raise bad_request("router", f"Network {wanted['network_id']} is not an external network")
        port = call.store.get("ports", router["_gateway_port"])
        if port and (wanted is None or wanted["network_id"] != port["network_id"]):
            if call.store.first("floatingips", "router_id", router["id"]):
                message = f"Gateway cannot be updated for router {router['id']}: floating IPs require it."
                raise ApiError(409, message, "RouterExternalGatewayInUseByFloatingIp")
            call.store.delete("ports", port["id"])
            port = None
        if wanted is None:
            router |= {"external_gateway_info": None, "_gateway_port": None}
            return
        addresses = {"fixed_ips": wanted["external_fixed_ips"]} if wanted.get("external_fixed_ips") else {}
        if port is None:
            for subnet in call.store.find("subnets", "network_id", wanted["network_id"]):
                self._check_overlap(subnet, self._subnets(call, router))
            port = PORTS.create_for_device(
                call, "", GATEWAY, router["id"], network_id=wanted["network_id"], **addresses
            )
        elif addresses:
            PORTS.update(call, port, addresses)
        router["_gateway_port"] = port["id"]
        router["external_gateway_info"] = {"enable_snat": True, **wanted, "external_fixed_ips": port["fixed_ips"]}

    def add_interface(self, call: SandboxCall, router: Json, body: Json) -> Json:
        if ("port_id" in body) == ("subnet_id" in body):
            raise bad_request("router", "Exactly one of subnet_id and port_id must be specified")
        attached, owner = self._subnets(call, router), router.get("_interface_owner", INTERFACE)
        if "port_id" in body:
            port = PORTS.get(call, body["port_id"])
            if port["device_id"]:
                message = f"Port {port['id']} already has an attached device {port['device_id']}."
                raise ApiError(409, message, "PortInUse")
            if not port["fixed_ips"]:
                raise bad_request("router", "Router port must have at least one fixed IP")
            for id_ in port["_subnets"]:
                self._check_overlap(call.store.load("subnets", id_), attached)
            PORTS.save(call, port | {"device_id": router["id"], "device_owner": owner})
            self._sync_snat_ports(call, router)
            return _interface_view(router, port)
        subnet = SUBNETS.get(call, body["subnet_id"])
        if not call.owns(subnet):
            raise bad_request("router", f"Cannot add interface to router because subnet {subnet['id']} is not owned")
        if not subnet["gateway_ip"]:
            raise bad_request("router", "Subnet for router interface must have a gateway IP")
        self._check_overlap(subnet, attached)
        fixed_ips = [{"subnet_id": subnet["id"], "ip_address": subnet["gateway_ip"]}]
        port = PORTS.create_for_device(
            call, router["project_id"], owner, router["id"], network_id=subnet["network_id"], fixed_ips=fixed_ips
        )
        self._sync_snat_ports(call, router)
        return _interface_view(router, port)

    def remove_interface(self, call: SandboxCall, router: Json, body: Json) -> Json:
        port = self._interface_named(call, router, body)
        floating_ips = call.store.find("floatingips", "router_id", router["id"])
        for id_ in port["_subnets"]:
            cidr = ip_network(call.store.load("subnets", id_)["cidr"])
            start = (
                f"Router interface for subnet {id_} on router {router['id']} cannot be deleted, as it is required by"
            )
            if any(ip_address(each["fixed_ip_address"]) in cidr for each in floating_ips):
                raise ApiError(409, f"{start} one or more floating IPs.", "RouterInterfaceInUseByFloatingIP")
            if any(ip_address(route["nexthop"]) in cidr for route in router["routes"]):
                raise ApiError(409, f"{start} one or more routes.", "RouterInterfaceInUseByRoute")
        # As in Neutron, removing an interface deletes its port, even if the user created the port and then attached it.
        PORTS.delete(call, port | {"device_owner": ""})
        self._sync_snat_ports(call, router)
        return _interface_view(router, port)

    def _interface_named(self, call: SandboxCall, router: Json, body: Json) -> Json:
        interfaces = self._interfaces(call, router)
        if port_id := body.get("port_id"):
            port = next((each for each in interfaces if each["id"] == port_id), None)
            if port is None:
                message = f"Router {router['id']} does not have an interface with id {port_id}"
                raise ApiError(404, message, "RouterInterfaceNotFound")
            if body.get("subnet_id") not in (None, *port["_subnets"]):
                raise ApiError(
                    400, f"Subnet on port {port_id} does not match the requested one.", "SubnetMismatchForPort"
                )
            return port
        if not body.get("subnet_id"):
            raise bad_request("router", "Either subnet_id or port_id must be specified")
        subnet = SUBNETS.get(call, body["subnet_id"])
        for port in interfaces:
            if subnet["id"] in port["_subnets"]:
                return port
        message = f"Router {router['id']} has no interface on subnet {subnet['id']}"
        raise ApiError(404, message, "RouterInterfaceNotFoundForSubnet")


def _interface_view(router: Json, port: Json) -> Json:
    return {
        **pick(router, "id", "project_id"),
        "tenant_id": router["project_id"],
        "port_id": port["id"],
        "network_id": port["network_id"],
        "subnet_id": port["_subnets"][0],
        "subnet_ids": port["_subnets"],
    }


ROUTERS = Routers()


@routes.on("PUT", "/routers/*/add_router_interface")
def add_router_interface(call: SandboxCall, id_: str) -> Json:
    return ROUTERS.add_interface(call, ROUTERS.get_to_change(call, id_, "add_router_interface"), call.body)


@routes.on("PUT", "/routers/*/remove_router_interface")
def remove_router_interface(call: SandboxCall, id_: str) -> Json:
    return ROUTERS.remove_interface(call, ROUTERS.get_to_change(call, id_, "remove_router_interface"), call.body)


@routes.on("PUT", "/routers/*/add_extraroutes", "/routers/*/remove_extraroutes")
def change_routes(call: SandboxCall, id_: str) -> Json:
    router, given = ROUTERS.get_to_change(call, id_, "update_router"), call.envelope("router").get("routes", [])
    kept = [route for route in router["routes"] if route not in given]
    wanted = kept + given if call.path.endswith("add_extraroutes") else kept
    return {"router": ROUTERS.view(call, ROUTERS.update(call, router, {"routes": wanted}))}
