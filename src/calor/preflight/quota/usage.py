"""What the objects of each type take of a project's quotas when they are made or changed, and give back."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from calor.cloud.collection import FLAVORS, IMAGES, SECURITY_GROUPS, SERVERS, VOLUMES, Collection, Document
from calor.cloud.names import KINDS
from calor.model import COMPLETE, Address, Record
from calor.plan.context import PlanContext
from calor.preflight.natives import native_name, native_props
from calor.preflight.quota.demand import Demand, Meter, in_turn, perhaps, step, together, undone
from calor.preflight.quota.limits import COMPUTE, NETWORK, STORAGE
from calor.preflight.quota.measures import Measures
from calor.resources.neutron.security_group import OPEN_EGRESS, wanted_rules
from calor.resources.neutron.security_rule import meaning, rule_fields
from calor.resources.nova.server import block_devices, network_requests
from calor.template.values import Json, Unknown, Value, has_secret, is_known, leaves, reveal, secret_texts
from calor.types.contract import Claim, ResourceType
from calor.types.fields import filled

_SNAPSHOTS, _BACKUPS, _VOLUME_TYPES = (KINDS[f"cinder.{kind}"].api for kind in ("snapshot", "backup", "vtype"))
_INSTANCES, _CORES, _RAM = (Meter(COMPUTE, name) for name in ("instances", "cores", "ram"))
_PORTS = Meter(NETWORK, "port")
GROUPS, RULES = Meter(NETWORK, "security_group"), Meter(NETWORK, "security_group_rule")


@dataclass(slots=True)
class Item:
    """One object: the properties that it is to have, or has, and its record if it exists."""

    address: Address
    type: ResourceType | None
    given: Json  # with its secrets still marked
    record: Record | None
    context: PlanContext
    measures: Measures
    # Gathers the resources of which a part cannot be counted yet.
    uncounted: set[Address]

    @property
    def props(self) -> Json:
        return native_props(self.type, reveal(self.given) if has_secret(self.given) else self.given)

    @property
    def old(self) -> Json:
        return native_props(self.type, reveal(self.record.spec.properties)) if self.record else {}

    def real(self, api: Collection) -> Document | None:
        return self.measures.object(api, self.record and self.record.physical_id)

    def cannot_tell(self) -> Demand:
        self.uncounted.add(self.address)
        return {}


# Neutron


def _owned(item: Item, given: Json, name: str, least: int = 1) -> Demand:
    specs = given.get("value_specs")
    owner = given.get("tenant_id") or (specs.get("project_id") if isinstance(specs, dict) else None)
    if isinstance(owner, Unknown):
        return item.cannot_tell()
    item.measures.hidden.update(secret_texts(owner))
    project = str(reveal(owner) or "")
    demand = step(Meter(NETWORK, name, "" if project == item.measures.project_id else project), least, 1)
    return demand if specs is None or isinstance(specs, dict) else perhaps(demand)


def _one(*names: str) -> Callable[[Item], Demand]:
    return lambda item: together(_owned(item, item.given, name) for name in names)


def _router_interface(item: Item) -> Demand:
    """Its port counts for the router's project, but Neutron makes it without asking the quota."""
    if "subnet" not in item.props:
        return {}
    router = item.context.peers.get(item.props["router"])
    return _owned(item, router.props if router else {}, "port", least=0)


def _wanted_rules(rules: Value, group: str, egress: list[Document]) -> tuple[set[str], int]:
    """The meanings of the rules that are known, and how many others there are."""
    known, unsure = [], 0
    for rule in rules if isinstance(rules, list) else ():
        remote = rule.get("remote_group_id") if isinstance(rule, dict) else None
        if isinstance(remote, Unknown) and remote.is_new:
            rule = rule | {"remote_group_id": remote.source}
        if is_known(rule):
            known.append(rule)
        else:
            unsure += 1
    return set(wanted_rules(known, group, egress)), unsure


def _rule_changes(item: Item, present: set[str], own: set[str], group: str, egress: list[Document]) -> Demand:
    """New rules come first, and then the group's own that are no longer wanted go."""
    rules = item.props["rules"]
    wanted, unsure = _wanted_rules(rules, group, egress)
    if isinstance(rules, Unknown):
        item.cannot_tell()
    added, dropped = len(wanted - present), len(own - wanted)
    if unsure or isinstance(rules, Unknown):  # Any of those may be one that it has, or put an end to open egress.
        least = len(_wanted_rules(rules, group, [])[0] - present)
        may_drop = len(own - _wanted_rules(rules, group, [])[0])
        return in_turn([step(RULES, least, added + unsure), step(RULES, -may_drop, 0)])
    return in_turn([step(RULES, added), step(RULES, -dropped)])


def _security_group(item: Item) -> Demand:
    first = item.measures.first_rules()
    egress = [rule_fields(each, each.get("remote_group_id")) for each in first if each["direction"] == "egress"]
    rules = _rule_changes(item, set(map(meaning, first)), set(map(meaning, egress)), "PARENT", egress)
    return in_turn([step(GROUPS, 1), step(RULES, len(first)), rules])


def _changed_security_group(item: Item) -> Demand:
    if item.props["rules"] == item.old.get("rules") or not (group := item.real(SECURITY_GROUPS)):
        return {}
    assert item.record
    egress, present = (
        item.record.notes.data.get("egress", OPEN_EGRESS),
        set(map(meaning, group["security_group_rules"])),
    )
    own = present & _wanted_rules(item.old.get("rules"), group["id"], egress)[0]
    return _rule_changes(item, present, own, group["id"], egress)


def _held_by_security_group(item: Item) -> Demand:
    group = item.real(SECURITY_GROUPS)
    return step(GROUPS, 1) | step(RULES, len(group["security_group_rules"])) if group else {}


# Cinder


def _storage(item: Item, count: int, size: int, type_name: Callable[[], str | None]) -> Demand:
    demand = step(Meter(STORAGE, "volumes"), count) | step(Meter(STORAGE, "gigabytes"), size)
    return demand | _of_type(item, count, size, type_name)


def _of_type(item: Item, count: int, size: int, type_name: Callable[[], str | None]) -> Demand:
    if not item.measures.limits_volume_types():
        return {}
    if not (name := type_name()):
        return item.cannot_tell()
    return step(Meter(STORAGE, f"volumes_{name}"), count) | step(Meter(STORAGE, f"gigabytes_{name}"), size)


def _type_name(item: Item, id: Value) -> str | None:
    name: str | None = (item.measures.object(_VOLUME_TYPES, id) or {}).get("name")
    if name and id in secret_texts(item.given):
        item.measures.hidden.add(name)
    return name


def _new_volume(item: Item, props: Json) -> Demand:
    measures = item.measures

    def type_name() -> str | None:
        if "volume_type" in props:
            return _type_name(item, props["volume_type"])
        if "backup_id" not in props and props.keys() & {"snapshot_id", "source_volid"}:
            snapshot = measures.object(_SNAPSHOTS, props.get("snapshot_id")) or {}
            original = measures.object(VOLUMES, snapshot.get("volume_id") or props.get("source_volid")) or {}
            return original.get("volume_type")
        image = measures.object(IMAGES, props.get("image")) or {}
        return image.get("cinder_img_volume_type") or _type_name(item, "default")

    size = props.get("size")
    if not size:
        sources = ((_BACKUPS, "backup_id"), (_SNAPSHOTS, "snapshot_id"), (VOLUMES, "source_volid"))
        size = next((each["size"] for api, key in sources if (each := measures.object(api, props.get(key)))), None)
    if not isinstance(size, int):
        item.cannot_tell()
    return _storage(item, 1, size if isinstance(size, int) else 1, type_name)


def _existing_volume(item: Item, volume: Document | None) -> Demand:
    return _storage(item, 1, volume["size"], lambda: volume["volume_type"]) if volume else {}


def _changed_volume(item: Item) -> Demand:
    props, old = item.props, item.old
    retypes = props.get("volume_type") != old.get("volume_type")
    if not (retypes or props.get("size") != old.get("size")) or not (volume := item.real(VOLUMES)):
        return {}

    def type_name() -> str | None:
        return _type_name(item, props.get("volume_type") or "default") if retypes else volume["volume_type"]

    parts, size, asked = [], volume["size"], props.get("size") or 0
    if retypes and item.measures.limits_volume_types() and type_name() != volume["volume_type"]:
        parts = [_of_type(item, 1, size, type_name), undone(_of_type(item, 1, size, lambda: volume["volume_type"]))]
    if isinstance(asked, Unknown):
        return in_turn(parts) | item.cannot_tell()
    return in_turn([*parts, _storage(item, 0, max(asked - size, 0), type_name)])


def _backup(item: Item) -> Demand:
    volume = item.real(VOLUMES)
    if not volume or volume["status"] == "error":
        return {}
    return step(Meter(STORAGE, "backups"), 1) | step(Meter(STORAGE, "backup_gigabytes"), volume["size"])


# Nova


def _key_pair(item: Item) -> Demand:
    is_ours = item.props.get("user") in (None, "", item.measures.user_id)
    return step(Meter(COMPUTE, "key_pairs"), 1) if is_ours else item.cannot_tell()


def _sized(flavor: Document) -> Demand:
    return step(_CORES, flavor["vcpus"]) | step(_RAM, flavor["ram"])


def _own_ports(item: Item, props: Json) -> tuple[int, int]:
    """The fewest and the most. Nova gives no port to a server that names no network, if the project has none."""
    networks = props.get("networks")
    if isinstance(networks, Unknown) or any(isinstance(each, Unknown) for each in networks or ()):
        item.cannot_tell()
    own = [wish for wish in network_requests.wanted(props) if "port" not in wish]
    return sum(map(bool, own)), len(own)


def _disks(props: Json) -> Iterator[Json]:
    """The volumes that Nova makes for a server, spelt as a volume's properties."""
    for name in (block_devices.OLD, block_devices.NEW):
        for entry in props[name] if isinstance(props.get(name), list) else ():
            disk = filled(entry) if isinstance(entry, dict) else {}
            if disk.keys() & {"image", "snapshot_id"} and "volume_id" not in disk:
                yield disk | {"size": disk.get("volume_size")}


def _server(item: Item, *, going: bool = False) -> Demand:
    props = item.props
    flavor = item.measures.object(FLAVORS, props["flavor"])
    if isinstance(props["flavor"], Unknown) or Unknown in map(
        type, map(props.get, (block_devices.OLD, block_devices.NEW))
    ):
        item.cannot_tell()
    demand = step(_INSTANCES, 1) | (_sized(flavor) if flavor else {}) | step(_PORTS, *_own_ports(item, props))
    disks = [disk for disk in _disks(props) if not going or disk.get("delete_on_termination")]
    return demand | together(_new_volume(item, disk) for disk in disks)


def _changed_server(item: Item) -> Demand:
    props, old, parts = item.props, item.old, []
    if isinstance(props["flavor"], Unknown):
        item.cannot_tell()
    elif props["flavor"] != old.get("flavor"):
        flavor, server = item.measures.object(FLAVORS, props["flavor"]), item.real(SERVERS)
        if flavor and server:
            parts += [step(_CORES, flavor["vcpus"] - server["flavor"]["vcpus"])]
            parts += [step(_RAM, flavor["ram"] - server["flavor"]["ram"])]
    if props.get("networks") != old.get("networks"):
        # Interfaces are dropped before others are added.
        (least, most), (had_least, had_most) = _own_ports(item, props), _own_ports(item, old)
        ports = step(_PORTS, least - had_most, most - had_least)
        parts.append(ports if item.record and item.record.status == COMPLETE else perhaps(ports))
    return together(parts)


def _held_by_server(item: Item) -> Demand:
    if item.record is None:
        return _server(item, going=True)
    ports, server = step(_PORTS, *_own_ports(item, item.props)), item.real(SERVERS)
    if not server:
        return perhaps(ports)
    # A volume that the stack made is counted as its own resource.
    given = set(leaves(item.props)) & item.context.own_ids
    doomed = [id for id, deletes in block_devices.attached(server).items() if deletes and id not in given]
    volumes = together(_existing_volume(item, item.measures.object(VOLUMES, id)) for id in doomed)
    return step(_INSTANCES, 1) | _sized(server["flavor"]) | ports | volumes


def _image(item: Item) -> Demand:
    """The image of a server that boots from a volume is a snapshot of each of its volumes."""
    server = item.real(SERVERS) if block_devices.root(item.props) else None
    if not server or server["status"] == "ERROR":
        return {}
    volumes = [found for id in block_devices.attached(server) if (found := item.measures.object(VOLUMES, id))]
    # The stack's attachments are undone first, and a cloud may not count snapshots' gigabytes.
    size = step(Meter(STORAGE, "gigabytes"), 0, sum(each["size"] for each in volumes))
    return step(Meter(STORAGE, "snapshots"), min(len(volumes), 1), len(volumes)) | size


def _lent_by_server(item: Item, claim: Claim) -> Demand:
    server = item.real(SERVERS)
    if server and server["status"] == "ERROR":  # It can give nothing up but by being deleted.
        return perhaps(freed(item))
    return step(_PORTS, -1) if claim.key[0] == "address" else {}


_Rule = Callable[[Item], Demand]
_MADE: dict[str, _Rule] = {
    "OS::Nova::Server": _server,
    "OS::Nova::ServerGroup": lambda item: step(Meter(COMPUTE, "server_groups"), 1),
    "OS::Nova::KeyPair": _key_pair,
    "OS::Nova::FloatingIP": _one("floatingip"),
    "OS::Cinder::Volume": lambda item: _new_volume(item, filled(item.props)),
    "OS::Neutron::Net": _one("network"),
    "OS::Neutron::ProviderNet": _one("network"),
    "OS::Neutron::Subnet": _one("subnet"),
    "OS::Neutron::SubnetPool": _one("subnetpool"),
    "OS::Neutron::Port": _one("port"),
    "OS::Neutron::Router": _one("router"),
    "OS::Neutron::RouterInterface": _router_interface,
    "OS::Neutron::FloatingIP": _one("floatingip"),
    "OS::Neutron::SecurityGroup": _security_group,
    "OS::Neutron::SecurityGroupRule": _one("security_group_rule"),
    "OS::Neutron::RBACPolicy": _one("rbac_policy"),
    "OS::Neutron::Trunk": _one("trunk"),
    # Whether its address takes a port of the project is up to its provider.
    "OS::Octavia::LoadBalancer": lambda item: _owned(item, item.given, "port", least=0),
    "AWS::EC2::EIP": _one("floatingip"),
    "AWS::EC2::VPC": _one("network", "router"),
    "AWS::EC2::RouteTable": _one("router"),
    "AWS::EC2::Subnet": lambda item: step(Meter(NETWORK, "subnet"), 1) | step(_PORTS, 0, 1),
}
_CHANGED: dict[str, _Rule] = {
    "OS::Nova::Server": _changed_server,
    "OS::Cinder::Volume": _changed_volume,
    "OS::Neutron::SecurityGroup": _changed_security_group,
}
# What an object holds, where that may not be what making it took.
_HELD: dict[str, _Rule] = {
    "OS::Nova::Server": _held_by_server,
    "OS::Cinder::Volume": lambda item: _existing_volume(item, item.real(VOLUMES)) if item.record else made(item),
    "OS::Neutron::SecurityGroup": lambda item: _held_by_security_group(item) if item.record else made(item),
}
_SAVED: dict[str, _Rule] = {"OS::Nova::Server": _image, "OS::Cinder::Volume": _backup}
_LENT: dict[str, Callable[[Item, Claim], Demand]] = {
    "OS::Nova::Server": _lent_by_server,
    # Its successor takes the port over, or removes it first.
    "OS::Neutron::RouterInterface": lambda item, claim: freed(item) if claim.key[0] == "router interface" else {},
}


def _by(table: dict[str, _Rule], item: Item) -> Demand:
    rule = item.type and (table.get(item.type.name) or table.get(native_name(item.type)))
    return rule(item) if rule else {}


def made(item: Item) -> Demand:
    return _by(_MADE, item)


def changed(item: Item) -> Demand:
    return _by(_CHANGED, item)


def held(item: Item) -> Demand:
    """What deleting it gives back, as an amount taken."""
    if item.record and (item.record.origin.is_external or not item.given):
        return {}
    # What cannot be told of an object that goes leaves no need uncounted.
    item = replace(item, uncounted=set())
    if native_name(item.type) in _HELD:
        return _by(_HELD, item)
    return made(item) if item.record is None or item.record.status == COMPLETE else perhaps(made(item))


def freed(item: Item) -> Demand:
    return undone(held(item))


def saved(item: Item) -> Demand:
    """What `deletion_policy: Snapshot` takes."""
    record = item.record
    return (
        _by(_SAVED, item)
        if record and record.spec.deletion_policy == "Snapshot" and record.notes.data.get("was_usable")
        else {}
    )


def lent(item: Item, claim: Claim) -> Demand:
    rule = _LENT.get(native_name(item.type))
    return rule(item, claim) if rule else {}
