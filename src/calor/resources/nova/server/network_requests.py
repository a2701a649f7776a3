"""The entries of a server's `networks`. Each is a request for one interface, which some port will fulfil."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ipaddress import ip_address

from calor.cloud.collection import Document
from calor.resources.neutron.addresses import address_claim, plain_mac
from calor.resources.neutron.base import ROUTING, subnets_of
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Key
from calor.types.fields import surely_given, without_empty
from calor.types.schema import IN_PLACE, Effect, Harm

EXTRAS = "port_extra_properties"
_REPLUG = Effect(harm=Harm.INTERRUPTION, how="changes interfaces")


def listed(props: Json) -> list[Json]:
    """The `networks` entries, skipping unknown ones."""
    entries = props.get("networks")
    return [without_empty(each) for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def allocation(props: Json) -> str | None:
    return next((request["allocate_network"] for request in listed(props) if "allocate_network" in request), None)


def wanted(props: Json) -> list[Json]:
    """The interfaces that the server should have. An empty request lets Nova choose the network."""
    if allocation(props) == "none":
        return []
    return [{}] if allocation(props) or not listed(props) else listed(props)


def problems(props: Json) -> Iterator[Invalid]:
    entries = props.get("networks")
    if isinstance(entries, list):
        for index, entry in enumerate(entries):
            if not isinstance(entry, dict):
                continue
            given = surely_given(entry, entry)
            if not without_empty(entry).keys() & {"network", "port", "subnet", "allocate_network"}:
                message = 'One of the properties "network", "port", "allocate_network" or "subnet" should be set'
                yield Invalid("missing-property", message, "networks", index)
            if "allocate_network" in given and (len(given) > 1 or len(listed(props)) > 1):
                message = '"allocate_network" can not be specified with other keys or other networks'
                yield Invalid("conflicting-properties", message, "networks", index, "allocate_network")
            if "port" in given:
                for name in surely_given(entry, ["fixed_ip", EXTRAS]) + surely_given(props, ["security_groups"]):
                    yield exclusive([name, "networks/port"], "networks", index, "port", hint="set it on the port")


def effect(old: Json, new: Json) -> Effect:
    """The effect of changing `networks`: harmless if it only adds interfaces, and otherwise an interruption."""
    before, after = wanted(old), [request for request in listed(new) if is_known(request)]
    if is_known(new.get("networks")):
        after = wanted(new)
    return IN_PLACE if all(before.count(request) <= after.count(request) for request in before) else _REPLUG


def claims_of(request: Json) -> Iterator[Claim]:
    if "port" in request:
        yield Claim(("port", request["port"]), "networks", f"port {request['port']}")
    if "fixed_ip" in request:
        yield address_claim(request["fixed_ip"], request.get("network") or request.get("subnet"), "networks")
    if "floating_ip" in request:
        yield Claim(("floating ip", request["floating_ip"]), "networks", f"floating IP {request['floating_ip']}")


def awaited(props: Json) -> Iterator[Key]:
    for request in listed(props):
        if "network" in request:
            yield subnets_of(request["network"])
        if "floating_ip" in request:
            yield ROUTING


def needs_own_port(request: Json) -> bool:
    """Whether calor must create the port. For a plain request, Nova creates one and deletes it with the server."""
    return "port" not in request and bool(request.keys() & {"subnet", EXTRAS, "floating_ip", "tag"})


def has_address(port: Document, address: str) -> bool:
    return any(ip_address(each["ip_address"]) == ip_address(address) for each in port["fixed_ips"])


def fits(request: Json, port: Document, fulfilled: Json) -> bool:
    """Whether a port that fulfils an old request can fulfil `request` without being detached."""
    if request.get("tag") != fulfilled.get("tag"):
        return False
    if "port" in request or "port" in fulfilled:  # A port that is named by id matches only that id.
        return bool(request.get("port") == port["id"])
    extras, before = request.get(EXTRAS, {}), fulfilled.get(EXTRAS, {})
    return (
        request.get("network") in (None, port["network_id"])
        and request.get("subnet") in (None, *(each["subnet_id"] for each in port["fixed_ips"]))
        and ("fixed_ip" not in request or has_address(port, request["fixed_ip"]))
        and ("mac_address" not in extras or plain_mac(extras["mac_address"]) == port["mac_address"])
        and bool(extras.get("no_fixed_ips")) == bool(before.get("no_fixed_ips"))
        and extras.get("binding:vnic_type", "normal") == before.get("binding:vnic_type", "normal")
        # A removed `value_specs` key needs a new port, since its default is unknown.
        and before.get("value_specs", {}).keys() <= extras.get("value_specs", {}).keys()
    )


def assign(requests: Sequence[Json], ports: Iterable[Document], fulfilled: Mapping[str, Json]) -> list[str | None]:
    """Match each request to an existing port, or None. `fulfilled` maps port ids to their current requests."""
    free, chosen = list(ports), dict[int, str]()
    # Requests choose ports in rounds: those that name a port or address, then unchanged ones, then those that name a
    # subnet, then the rest. This stops a vague request from taking the port that a stricter one needs.
    rounds: list[Callable[[Json, Json | None], bool]] = [
        lambda request, _: "port" in request or "fixed_ip" in request,
        lambda request, before: request == before,
        lambda request, _: "subnet" in request,
        lambda _, __: True,
    ]
    for has_turn in rounds:
        for index, request in enumerate(requests):
            if index in chosen:
                continue
            for port in free:
                before = fulfilled.get(port["id"])
                if has_turn(request, before) and fits(request, port, request if before is None else before):
                    chosen[index] = port["id"]
                    free.remove(port)
                    break
    return [chosen.get(index) for index in range(len(requests))]
