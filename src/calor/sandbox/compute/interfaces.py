"""A server's ports."""

from collections.abc import Iterator
from contextlib import contextmanager

from calor.sandbox.compute.common import get_server, require_state, require_unlocked, routes, save
from calor.sandbox.compute.history import record_failure
from calor.sandbox.compute.hosts import host_of
from calor.sandbox.network import NETWORKS, PORTS, SECURITY_GROUPS
from calor.sandbox.network.collection import is_listed
from calor.sandbox.store import Json
from calor.sandbox.web import ACCEPTED, Answer, ApiError, SandboxCall, array, check_fields, fields_at, invalid, is_uuid
from calor.sandbox.world import ZONE, World, step

_CHANGEABLE = ("active", "paused", "stopped")


@contextmanager
def not_found_as(status: int) -> Iterator[None]:
    """Nova reports another service's "not found" with a status of its own."""
    try:
        yield
    except ApiError as error:
        raise ApiError(status if error.status == 404 else error.status, error.message) from None


def ports_of(call: SandboxCall, server: Json) -> list[Json]:
    """In the order in which they were attached."""
    order = {id_: index for index, id_ in enumerate(server["interfaces"])}
    ports = call.store.find("ports", "device_id", server["id"])
    return sorted(ports, key=lambda port: order.get(port["id"], len(order)))


def find_group(call: SandboxCall, project_id: str, name_or_id: str, status: int = 400) -> str:
    by_id = call.store.get("security_groups", name_or_id)
    found = [by_id] if by_id and call.owns(by_id) else SECURITY_GROUPS.named(call, project_id, name_or_id)
    if not found:
        raise ApiError(status, f"Security group {name_or_id} not found.")
    if len(found) > 1:
        raise ApiError(409, f"Multiple security groups found matching '{name_or_id}'. Use an ID to be more specific.")
    return str(found[0]["id"])


def default_networks(call: SandboxCall) -> list[Json]:
    """The network to use when a request names none."""
    listed = filter(is_listed, call.store.all("networks"))
    usable = [each for each in listed if each["shared"] or each["project_id"] == call.project_id]
    if len(usable) > 1:
        raise ApiError(409, "Multiple possible networks found, use a Network ID to be more specific.")
    return [{"uuid": network["id"]} for network in usable]


def check_request(call: SandboxCall, request: Json) -> None:
    """Refuse what can be seen to be wrong before any port is made."""
    for name in ("port", "uuid"):
        if request.get(name) and not is_uuid(request[name]):
            raise invalid(name, request[name], "It is not a 'uuid'")
    if request.get("port"):
        if request.get("fixed_ip"):
            raise ApiError(400, "A fixed IP cannot be specified together with a port, which has its own.")
        port = PORTS.get(call, request["port"])
        if port["device_id"]:
            raise ApiError(409, f"Port {port['id']} is still in use.")
        if not port["fixed_ips"] and port["ip_allocation"] == "immediate":
            raise ApiError(400, f"Port {port['id']} requires a FixedIP in order to be used.")
        return
    if not request.get("uuid"):
        raise ApiError(400, "Bad network format: missing 'uuid'")
    subnets = call.store.find("subnets", "network_id", NETWORKS.get(call, request["uuid"])["id"])
    if not subnets:
        raise ApiError(400, f"Network {request['uuid']} requires a subnet in order to boot instances on.")
    address = request.get("fixed_ip")
    if address and any(call.store.first("ports", "_addresses", f"{subnet['id']}/{address}") for subnet in subnets):
        raise ApiError(400, f"Fixed IP address {address} is already in use.")


def plug(call: SandboxCall, server: Json, request: Json, group_ids: list[str]) -> Json:
    """Bind the port that a request names, or make one. The caller saves the server."""
    if request.get("port"):
        check_request(call, request)
        port = PORTS.get(call, request["port"])
    else:
        network = NETWORKS.get(call, request["uuid"])
        if network["router:external"] and not (network["shared"] or call.is_admin):
            raise ApiError(403, f"It is not allowed to create an interface on external network {network['id']}")
        body: Json = {"network_id": network["id"]}
        if request.get("fixed_ip"):
            body["fixed_ips"] = [{"ip_address": request["fixed_ip"]}]
        default = SECURITY_GROUPS.default_of(call, server["project_id"])
        if group_ids and (default is None or group_ids != [default["id"]]):
            body["security_groups"] = group_ids
        port = PORTS.create(call, body | {"project_id": server["project_id"]})
    server["interfaces"][port["id"]] = {
        "is_own": not request.get("port"),
        "tag": request.get("tag"),
        "keeps_dns_name": bool(port["dns_name"]),
    }
    owner = f"compute:{server['availability_zone'] or ZONE}"
    binding = {"device_id": server["id"], "device_owner": owner, "binding:host_id": host_of(server)}
    return PORTS.save(call, port | binding | {"dns_name": port["dns_name"] or server["hostname"]})


def unplug(world: World, server: Json, port: Json) -> None:
    """Delete a port that Nova made, and free any other. The caller saves the server."""
    nova, interface = SandboxCall.by_service(world, server["project_id"]), server["interfaces"].pop(port["id"], {})
    if interface.get("is_own"):
        PORTS.delete(nova, port)
    else:
        dns_name = port["dns_name"] if interface.get("keeps_dns_name") else ""
        PORTS.save(nova, port | {"device_id": "", "device_owner": "", "binding:host_id": "", "dns_name": dns_name})


def bind_all(world: World, server: Json, host: str | None) -> None:
    """Bind a server's ports to a host, or unbind them. They stay attached to the server."""
    nova = SandboxCall.by_service(world, server["project_id"])
    for port in ports_of(nova, server):
        PORTS.save(nova, port | {"binding:host_id": host or ""})


def addresses(call: SandboxCall, ports: list[Json]) -> dict[str, list[Json]]:
    by_network: dict[str, list[Json]] = {}
    for port in ports:
        entries = by_network.setdefault(call.store.load("networks", port["network_id"])["name"], [])
        found = [(entry["ip_address"], "fixed") for entry in port["fixed_ips"]]
        found += [
            (each["floating_ip_address"], "floating") for each in call.store.find("floatingips", "port_id", port["id"])
        ]
        entries += [
            {
                "version": 6 if ":" in address else 4,
                "addr": address,
                "OS-EXT-IPS:type": kind,
                "OS-EXT-IPS-MAC:mac_addr": port["mac_address"],
            }
            for address, kind in found
        ]
    return by_network


def _view(call: SandboxCall, server: Json, port: Json) -> Json:
    return {
        "net_id": port["network_id"],
        "port_id": port["id"],
        "mac_addr": port["mac_address"],
        "port_state": "ACTIVE" if port["binding:host_id"] else "DOWN",
        "fixed_ips": port["fixed_ips"],
        **({"tag": server["interfaces"].get(port["id"], {}).get("tag")} if call.version >= 70 else {}),
    }


@routes.on("GET", "/servers/*/os-interface")
def list_interfaces(call: SandboxCall, id_: str) -> Json:
    server = get_server(call, id_)
    return {"interfaceAttachments": [_view(call, server, port) for port in ports_of(call, server)]}


@routes.on("GET", "/servers/*/os-interface/*")
def show_interface(call: SandboxCall, id_: str, port_id: str) -> Json:
    server, port = get_server(call, id_), call.store.get("ports", port_id)
    if port is None or port["device_id"] != id_:
        raise ApiError(404, f"Port {port_id} is not attached")
    return {"interfaceAttachment": _view(call, server, port)}


@routes.on("POST", "/servers/*/os-interface")
def attach_interface(call: SandboxCall, id_: str) -> Json:
    server, allowed = get_server(call, id_), fields_at(call.version, "net_id port_id fixed_ips", {"tag": 49})
    body = check_fields("interfaceAttachment", call.body.get("interfaceAttachment", {}), allowed)
    request = {"uuid": body.get("net_id"), "port": body.get("port_id"), "tag": body.get("tag")}
    for entry in array(body.get("fixed_ips", []), "fixed_ips"):
        request["fixed_ip"] = check_fields("fixed_ips", entry, ["ip_address"], ["ip_address"])["ip_address"]
    if request["port"] and request["uuid"]:
        raise ApiError(400, "Must not input both network_id and port_id")
    if request.get("fixed_ip") and not request["uuid"]:
        raise ApiError(400, "Must input network_id when request IP address")
    require_unlocked(call, server)
    require_state(server, "attach_interface", *_CHANGEABLE)
    if not request["port"] and not request["uuid"]:
        request |= next(iter(default_networks(call)), {})
    check_request(call, request)
    # As in Nova, a port that is added later does not get the security groups that the server was created with.
    port = plug(call, server, request, [])
    return {"interfaceAttachment": _view(call, save(call.world, server), port)}


@routes.on("DELETE", "/servers/*/os-interface/*")
def detach_interface(call: SandboxCall, id_: str, port_id: str) -> Answer:
    server = get_server(call, id_)
    require_unlocked(call, server)
    require_state(server, "detach_interface", *_CHANGEABLE)
    # Nova accepts the request without looking at the port, so 202 does not mean that it was attached.
    call.world.later(give_up_unplugging if call.world.faults.breaks("detachments") else finish_unplugging, id_, port_id)
    return ACCEPTED


@step
def give_up_unplugging(world: World, server_id: str, port_id: str) -> None:
    if server := world.store.get("servers", server_id):
        record_failure(world, server, "detach_interface", f"Device detach failed for {port_id}: the guest kept it")


@step
def finish_unplugging(world: World, server_id: str, port_id: str) -> None:
    server, port = world.store.get("servers", server_id), world.store.get("ports", port_id)
    if server and port and port["device_id"] == server_id:
        unplug(world, server, port)
        save(world, server)
