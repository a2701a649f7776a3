"""The binding of a floating IP to a port."""

from collections.abc import Iterable
from contextlib import suppress
from typing import TypedDict

from calor.cloud.client import Cloud
from calor.cloud.collection import FLOATING_IPS, PORTS, Document, neutron
from calor.cloud.errors import NotFound
from calor.template.values import Value
from calor.types.contract import Claim, Instance, Peer, Wait
from calor.types.dependents import Dependent, Standing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST

_ROUTE_PATIENCE_S = 60


class _Notes(TypedDict, total=False):
    parked: dict[str, list[str]]  # keyed by floating IP id: the [port, address] to bind again after a temporary unbind


_notes = data_as(_Notes)


def binding_claim(target: Value, property: str) -> Claim:
    return Claim(("floating ip of", target), property, "the binding of a floating IP")


async def floating_addresses(cloud: Cloud, port_id: str | None) -> list[tuple[str, str]]:
    """The floating IPs that lead to a port, for `read_addresses`."""
    found = await FLOATING_IPS.list(cloud, {"port_id": port_id}) if port_id else []
    return [("Floating IP", each["floating_ip_address"]) for each in found]


def ipv4_addresses(port: Document) -> list[str]:
    return [entry["ip_address"] for entry in port["fixed_ips"] if ":" not in entry["ip_address"]]


async def bind(cloud: Cloud, floating_ip: str, port: str, address: str | None) -> None:
    await FLOATING_IPS.update(cloud, floating_ip, {"port_id": port, "fixed_ip_address": address})


async def unbind(cloud: Cloud, floating_ip: str, port: str) -> None:
    """Unbind a floating IP from a port. Does nothing if it is now bound to another port."""
    found = await FLOATING_IPS.get(cloud, floating_ip)
    if found and found["port_id"] == port:
        with suppress(NotFound):
            await FLOATING_IPS.update(cloud, floating_ip, {"port_id": None})


async def unbind_temporarily(obj: Instance, floating_ips: Iterable[Document]) -> Wait | None:
    """Unbind floating IPs temporarily, since Neutron will not change an address or route that one of them uses."""
    bindings = {each["id"]: [each["port_id"], each["fixed_ip_address"]] for each in floating_ips}
    if (parked := _notes(obj).get("parked", {}) | bindings) != _notes(obj).get("parked", {}):
        _notes(obj)["parked"] = parked
        return COMMIT_FIRST
    for floating_ip, (port, _) in bindings.items():
        await unbind(obj.cloud, floating_ip, port)
    return None


def has_pending_rebinds(peer: Peer) -> bool:
    return bool(_notes(peer).get("parked"))


async def rebind(obj: Instance, *, if_routed: bool = False) -> Wait | None:
    """Rebind temporarily unbound floating IPs, unless bound elsewhere since. `if_routed` skips those with no route."""
    for id, (port_id, address) in _notes(obj).get("parked", {}).items():
        floating_ip, port = await FLOATING_IPS.get(obj.cloud, id), await PORTS.get(obj.cloud, port_id)
        if floating_ip and not floating_ip["port_id"] and port and (addresses := ipv4_addresses(port)):
            taken = {each["fixed_ip_address"] for each in await FLOATING_IPS.list(obj.cloud, {"port_id": port_id})}
            free = [each for each in addresses if each not in taken]
            try:
                if free:
                    await bind(obj.cloud, id, port_id, address if address in free else free[0])
            except NotFound:
                if if_routed:
                    continue
                if obj.elapsed_s > _ROUTE_PATIENCE_S:
                    raise
                return Wait(f"a route for floating IP {floating_ip['floating_ip_address']}")
    _notes(obj).pop("parked", None)
    return None


async def forwardings(obj: Instance) -> list[Dependent]:
    """The port forwardings of a floating IP, which Neutron deletes with it."""
    if not (await FLOATING_IPS.get(obj.cloud, str(obj.id)) or {}).get("port_forwardings"):
        return []
    listed = await neutron("port_forwardings", f"{FLOATING_IPS.url(str(obj.id))}/port_forwardings").list(obj.cloud)
    return [Dependent("port forwarding", each["id"], standing=Standing.ADDITION) for each in listed]
