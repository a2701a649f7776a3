"""Seeding routers. Without one, no server on a seeded network could have a floating IP."""

from collections.abc import Iterable, Sequence
from functools import partial

from calor.sandbox.network import PORTS, ROUTERS
from calor.sandbox.network.networks import SERVICE_OWNERS
from calor.sandbox.network.ports import GATEWAY, INTERFACE, INTERFACES, SNAT
from calor.sandbox.seeding.seeder import Entry, Refusal, Seeder, Stated, is_ours
from calor.sandbox.store import Json
from calor.sandbox.web import ApiError


def place(seeder: Seeder, stated: Sequence[Stated]) -> None:
    # A router on a stack's network would keep that stack from being deleted.
    known = {kind: [each for each in seeder.visible(kind) if is_ours(kind, each)] for kind in ("networks", "subnets")}
    seeder.place("routers", stated, partial(_put, known=known))


def _find(known: dict[str, list[Json]], kind: str, text: str, *path: str | int) -> Json:
    found = [each for each in known[kind] if each["id"] == text]
    found = found or [each for each in known[kind] if each["name"] == text and "_superseded" not in each]
    if not found:
        raise Refusal(f'No {kind[:-1]} "{text}" is seeded or built in', *path)
    if len(found) > 1:
        raise Refusal(f'There are {len(found)} {kind} named "{text}"', *path, hint="use an id")
    return found[0]


def _put(seeder: Seeder, entry: Entry, known: dict[str, list[Json]]) -> None:
    call, fields = seeder.call, entry.fields
    gateway_id = _find(known, "networks", fields["gateway"], "gateway")["id"] if "gateway" in fields else None
    listed = (_find(known, "subnets", text, "subnets", index) for index, text in enumerate(fields.get("subnets", ())))
    wanted = {subnet["id"]: subnet for subnet in listed}
    router = entry.old or ROUTERS.create(call, {"name": entry.name}, id_=entry.id)
    ports = [each for each in seeder.store.find("ports", "device_id", entry.id) if each["device_owner"] in INTERFACES]
    extra = [port for port in ports if is_ours("ports", port) and wanted.keys().isdisjoint(port["_subnets"])]
    missing = [subnet for id_, subnet in wanted.items() if not any(id_ in port["_subnets"] for port in ports)]
    changes: Json = {} if router["name"] == entry.name else {"name": entry.name}
    if gateway_id != (router["external_gateway_info"] or {}).get("network_id"):
        changes["external_gateway_info"] = gateway_id and {"network_id": gateway_id}
    if not (extra or missing or changes):
        return
    unplug(seeder, extra)
    router = ROUTERS.update(call, dict(router), changes)
    for subnet in missing:
        port = seeder.store.load("ports", _plug(seeder, router, subnet)["port_id"])
        seeder.store.put("ports", port | {"_seeded": True})


def _plug(seeder: Seeder, router: Json, subnet: Json) -> Json:
    try:
        with seeder.store.transaction():
            return ROUTERS.add_interface(seeder.call, router, {"subnet_id": subnet["id"]})
    except ApiError:
        # The subnet may have no gateway address, or another router may have that. Any free address will do.
        where = {"network_id": subnet["network_id"], "fixed_ips": [{"subnet_id": subnet["id"]}]}
        port = PORTS.create_for_device(seeder.call, router["project_id"], INTERFACE, "", **where)
        return ROUTERS.add_interface(seeder.call, router, {"port_id": port["id"]})


def is_infrastructure(seeder: Seeder, port: Json) -> bool:
    """Whether a port is Neutron's own, or part of a seeded or built-in router, so that no stack has it."""
    if port["device_owner"] in (GATEWAY, SNAT):
        router = seeder.store.get("routers", port["device_id"])
        return router is not None and is_ours("routers", router)
    return port["device_owner"] in SERVICE_OWNERS.values() or is_ours("ports", port)


def unplug(seeder: Seeder, ports: Iterable[Json]) -> None:
    """Remove the router interfaces and gateways among `ports`. That fails if a floating IP or a route needs one."""
    for port in ports:
        if port["device_owner"] == GATEWAY:
            router = seeder.store.load("routers", port["device_id"])
            ROUTERS.update(seeder.call, router, {"external_gateway_info": None})
        elif port["device_owner"] in INTERFACES:
            router = seeder.store.load("routers", port["device_id"])
            ROUTERS.remove_interface(seeder.call, router, {"port_id": port["id"]})
