"""The entries of a server's `networks`. Each is a wish for one interface, which some port will fulfil."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from ipaddress import ip_address

from calor.cloud.collection import Document
from calor.resources.neutron.addresses import address_claim, plain_mac
from calor.resources.neutron.base import ROUTING, subnets_of
from calor.template.diagnostics import Invalid, exclusive
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Key
from calor.types.fields import filled, surely_given
from calor.types.schema import IN_PLACE, Effect, Harm

EXTRAS = "port_extra_properties"
_REPLUG = Effect(harm=Harm.INTERRUPTION, how="changes interfaces")


def listed(props: Json) -> list[Json]:
    """The entries, as far as they are known."""
    entries = props.get("networks")
    return [filled(each) for each in entries if isinstance(each, dict)] if isinstance(entries, list) else []


def allocation(props: Json) -> str | None:
    return next((wish["allocate_network"] for wish in listed(props) if "allocate_network" in wish), None)


def wanted(props: Json) -> list[Json]:
    """The empty wish leaves the choice of a network to Nova."""
    if allocation(props) == "none":
        return []
    return [{}] if allocation(props) or not listed(props) else listed(props)


def problems(props: Json) -> Iterator[Invalid]:
    entries = props.get("networks")
    for index, entry in enumerate(entries) if isinstance(entries, list) else ():
        if not isinstance(entry, dict):
            continue
        given = surely_given(entry, entry)
        if not filled(entry).keys() & {"network", "port", "subnet", "allocate_network"}:
            message = 'One of the properties "network", "port", "allocate_network" or "subnet" should be set'
            yield Invalid("missing-property", message, "networks", index)
        if "allocate_network" in given and (len(given) > 1 or len(listed(props)) > 1):
            message = '"allocate_network" can not be specified with other keys or other networks'
            yield Invalid("conflicting-properties", message, "networks", index, "allocate_network")
        if "port" in given:
            for name in surely_given(entry, ["fixed_ip", EXTRAS]) + surely_given(props, ["security_groups"]):
                yield exclusive([name, "networks/port"], "networks", index, "port", hint="set it on the port")


def effect(old: Json, new: Json) -> Effect:
    """Only adding interfaces is sure to disturb nothing."""
    before, after = wanted(old), [wish for wish in listed(new) if is_known(wish)]
    if is_known(new.get("networks")):
        after = wanted(new)
    return IN_PLACE if all(before.count(wish) <= after.count(wish) for wish in before) else _REPLUG


def claims_of(wish: Json) -> Iterator[Claim]:
    if "port" in wish:
        yield Claim(("port", wish["port"]), "networks", f"port {wish['port']}")
    if "fixed_ip" in wish:
        yield address_claim(wish["fixed_ip"], wish.get("network") or wish.get("subnet"), "networks")
    if "floating_ip" in wish:
        yield Claim(("floating ip", wish["floating_ip"]), "networks", f"floating IP {wish['floating_ip']}")


def awaited(props: Json) -> Iterator[Key]:
    for wish in listed(props):
        if "network" in wish:
            yield subnets_of(wish["network"])
        if "floating_ip" in wish:
            yield ROUTING


def needs_own_port(wish: Json) -> bool:
    """Nova makes a plain port itself, and deletes it with the server."""
    return "port" not in wish and bool(wish.keys() & {"subnet", EXTRAS, "floating_ip", "tag"})


def has_address(port: Document, address: str) -> bool:
    return any(ip_address(each["ip_address"]) == ip_address(address) for each in port["fixed_ips"])


def fits(wish: Json, port: Document, served: Json) -> bool:
    """Whether a port that has `served` one wish can serve another without leaving the server."""
    if wish.get("tag") != served.get("tag"):
        return False
    if "port" in wish or "port" in served:  # A given port is another resource's, and never stands in.
        return bool(wish.get("port") == port["id"])
    extras, before = wish.get(EXTRAS, {}), served.get(EXTRAS, {})
    return (
        wish.get("network") in (None, port["network_id"])
        and wish.get("subnet") in (None, *(each["subnet_id"] for each in port["fixed_ips"]))
        and ("fixed_ip" not in wish or has_address(port, wish["fixed_ip"]))
        and ("mac_address" not in extras or plain_mac(extras["mac_address"]) == port["mac_address"])
        and bool(extras.get("no_fixed_ips")) == bool(before.get("no_fixed_ips"))
        and extras.get("binding:vnic_type", "normal") == before.get("binding:vnic_type", "normal")
        # There is no telling what an extra field's default is.
        and before.get("value_specs", {}).keys() <= extras.get("value_specs", {}).keys()
    )


def assign(wishes: Sequence[Json], ports: Iterable[Document], served: Mapping[str, Json]) -> list[str | None]:
    """The port that each wish keeps, if any. `served` gives the wish that a port has served so far."""
    free, chosen = list(ports), dict[int, str]()
    # Those with the least choice pick first, and then those that have not changed, so they keep their addresses.
    rounds: list[Callable[[Json, Json | None], bool]] = [
        lambda wish, _: "port" in wish or "fixed_ip" in wish,
        lambda wish, before: wish == before,
        lambda wish, _: "subnet" in wish,
        lambda _, __: True,
    ]
    for has_turn in rounds:
        for index, wish in enumerate(wishes):
            for port in () if index in chosen else free:
                before = served.get(port["id"])
                if has_turn(wish, before) and fits(wish, port, wish if before is None else before):
                    chosen[index] = port["id"]
                    free.remove(port)
                    break
    return [chosen.get(index) for index in range(len(wishes))]
