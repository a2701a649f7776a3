"""Seeding networks and their subnets."""

from collections.abc import Sequence
from functools import partial
from ipaddress import ip_network

from calor.sandbox.accounts import PROJECT_IDS
from calor.sandbox.network import NETWORKS, SUBNETS
from calor.sandbox.seeding import routers
from calor.sandbox.seeding.seeder import Entry, Refusal, Seeder, Stated, entries_of, is_built_in, is_ours
from calor.sandbox.store import Json
from calor.sandbox.web import SandboxCall, pick

# This range is reserved for benchmarks, so a template's own subnets are unlikely to overlap it.
_SPARE_ADDRESSES = ip_network("198.18.0.0/15")
_SPARE_PREFIX_LENGTH = 22
_SUBNET = {"name": "", "enable_dhcp": True, "ipv6_address_mode": None, "ipv6_ra_mode": None}
_IN_USE_HINT = "delete the sandbox's stacks that use it"


def place(seeder: Seeder, stated: Sequence[Stated]) -> None:
    ids = seeder.place("networks", stated, _put_network)
    _unlist_built_in(seeder, ids)
    subnets: list[Stated] = []
    listed = [subnet for _, fields in stated for subnet in fields.get("subnets", ())]
    names, taken = {each.get("name") for each in listed}, {each.get("id") for each in listed}
    for (path, fields), id_ in zip(stated, ids, strict=True):
        own = entries_of(fields, "subnets", path)
        present = seeder.store.find("subnets", "network_id", id_)
        if "subnets" not in fields and all(each["id"] in taken for each in present):
            name = f"{fields.get('name', id_)[:248]}-subnet"
            own = [(path, {"name": f"{id_}-subnet" if name in names else name})]
        subnets += [(place, each | {"network_id": id_}) for place, each in own]

    def remove_others(kept: list[str]) -> None:
        for (path, fields), id_ in zip(stated, ids, strict=True):
            for subnet in seeder.store.find("subnets", "network_id", id_) if "subnets" in fields else ():
                if is_ours("subnets", subnet) and subnet["id"] not in kept:
                    with seeder.attempt((*path, "subnets")):
                        _remove_subnet(seeder, subnet)
                        seeder.changed += 1

    reserved = [each["cidr"] for each in listed if "cidr" in each]
    seeder.place("subnets", subnets, partial(_put_subnet, reserved=reserved), remove_others)


def _put_network(seeder: Seeder, entry: Entry) -> None:
    flags = entry.stated({"external": False, "shared": False, "port_security_enabled": True})
    is_owned = entry.fields.get("owned", not (flags["external"] or flags["shared"]))
    if not (is_owned or flags["external"] or flags["shared"]):
        raise Refusal("A network that the project does not own must be external or shared", "owned")
    flags["router:external"] = flags.pop("external")
    wanted = {"name": entry.name, "project_id": PROJECT_IDS["demo" if is_owned else "admin"], **flags}
    if not (old := entry.old):
        # The flags are set afterwards, since a profile may lack the extension that lets a request carry one.
        created = NETWORKS.create(seeder.call, pick(wanted, "project_id"), id_=entry.id)
        seeder.store.put("networks", created | wanted)
    elif wanted != pick(old, *wanted):
        ports, subnets = (seeder.store.find(kind, "network_id", entry.id) for kind in ("ports", "subnets"))
        if _are_in_use(seeder, ports) or not all(is_ours("subnets", each) for each in subnets):
            raise Refusal(f'The network "{old["name"]}" is in use, so it cannot change', hint=_IN_USE_HINT)
        if old["router:external"] != wanted["router:external"]:
            routers.unplug(seeder, ports)
        for subnet in subnets:
            seeder.store.put("subnets", subnet | pick(wanted, "project_id"))
        NETWORKS.save(seeder.call, old | wanted)


def _unlist_built_in(seeder: Seeder, ids: list[str]) -> None:
    """Take a built-in network out of lists if the seed has its own of that sort. It can still be named.

    A template that names no network gets the only external one, or the only one that servers can use.
    """
    seeded = [seeder.store.load("networks", id_) for id_ in ids]
    has_external = any(each["router:external"] for each in seeded)
    has_usable = any(each["shared"] or each["project_id"] == PROJECT_IDS["demo"] for each in seeded)
    for record in seeder.store.all("networks"):
        is_spare = has_external if record["router:external"] else has_usable
        if is_spare and is_built_in("networks", record) and "_seeded" not in record:
            seeder.store.put("networks", record | {"_unlisted": True})


def _put_subnet(seeder: Seeder, entry: Entry, reserved: list[str]) -> None:
    old = entry.old
    wanted = entry.stated(_SUBNET) | pick(entry.fields, "network_id", "cidr", "gateway_ip", "allocation_pools")
    if old:
        if not (changes := {key: value for key, value in wanted.items() if old[key] != value}):
            return
        is_possible = not any(SUBNETS.fields[key].fixed for key in changes)
        if is_possible and (changes.keys() == {"name"} or _are_in_use(seeder, _ports_on(seeder, old))):
            SUBNETS.update(seeder.call, old, changes)
            return
        _remove_subnet(seeder, old)
    if "cidr" not in wanted:
        wanted["cidr"] = old["cidr"] if old else _spare_cidr(seeder, reserved)
    owner = SandboxCall.by_service(seeder.world, seeder.store.load("networks", wanted["network_id"])["project_id"])
    body = {key: value for key, value in wanted.items() if value is not None or key == "gateway_ip"}
    SUBNETS.create(owner, body | {"ip_version": ip_network(wanted["cidr"]).version}, id_=entry.id)


def _spare_cidr(seeder: Seeder, reserved: list[str]) -> str:
    used = map(ip_network, (*reserved, *(each["cidr"] for each in seeder.store.all("subnets"))))
    taken = [each for each in used if each.overlaps(_SPARE_ADDRESSES)]
    for candidate in _SPARE_ADDRESSES.subnets(new_prefix=_SPARE_PREFIX_LENGTH):
        if not any(candidate.overlaps(each) for each in taken):
            return str(candidate)
    raise Refusal(f"No addresses are left in {_SPARE_ADDRESSES} for a subnet without a cidr", hint="give it a cidr")


def _ports_on(seeder: Seeder, subnet: Json) -> list[Json]:
    return seeder.store.find("ports", "_subnets", subnet["id"])


def _are_in_use(seeder: Seeder, ports: list[Json]) -> bool:
    return not all(routers.is_infrastructure(seeder, port) for port in ports)


def _remove_subnet(seeder: Seeder, subnet: Json) -> None:
    if _are_in_use(seeder, ports := _ports_on(seeder, subnet)):
        message = f"The subnet {subnet['name'] or subnet['id']} ({subnet['cidr']}) is in use, so it cannot be replaced"
        raise Refusal(message, hint=_IN_USE_HINT)
    routers.unplug(seeder, ports)
    SUBNETS.delete(seeder.call, subnet)
