"""How much quota a server uses: in Nova, and for the ports and volumes that are made with it."""

from collections.abc import Iterator

from calor.cloud.collection import FLAVORS, SERVERS, VOLUMES, Document
from calor.model import COMPLETE
from calor.resources.cinder.usage import STORAGE, existing_volume, new_volume
from calor.resources.neutron.usage import PORT
from calor.resources.nova.server import block_devices, network_requests
from calor.resources.nova.server.notes import server_notes
from calor.resources.nova.usage import COMPUTE, LIMITS
from calor.template.values import Json, Unknown, leaves
from calor.types.contract import Claim
from calor.types.demand import Demand, Meter, perhaps, step, together
from calor.types.fields import without_empty
from calor.types.usage import Item, Quota

_INSTANCES, _CORES, _RAM = (Meter(COMPUTE, name) for name in ("instances", "cores", "ram"))


def _sized(flavor: Document) -> Demand:
    return step(_CORES, flavor["vcpus"]) | step(_RAM, flavor["ram"])


def _own_ports(item: Item, props: Json) -> tuple[int, int]:
    """The (fewest, most) ports created for the server.

    With no `networks` it gets none if the project has no network.
    """
    networks = props.get("networks")
    if isinstance(networks, Unknown) or any(isinstance(each, Unknown) for each in networks or ()):
        item.cannot_tell()
    own = [request for request in network_requests.wanted(props) if "port" not in request]
    return sum(map(bool, own)), len(own)


def _disks(props: Json) -> Iterator[Json]:
    """The volumes that Nova creates for a server, each in the form of a volume's properties."""
    for name in (block_devices.OLD, block_devices.NEW):
        if isinstance(props.get(name), list):
            for entry in props[name]:
                disk = without_empty(entry) if isinstance(entry, dict) else {}
                if disk.keys() & {"image", "snapshot_id"} and "volume_id" not in disk:
                    yield disk | {"size": disk.get("volume_size")}


def _server(item: Item, *, going: bool = False) -> Demand:
    props = item.props
    flavor = item.measures.object(FLAVORS, props["flavor"])
    if isinstance(props["flavor"], Unknown) or Unknown in map(
        type, map(props.get, (block_devices.OLD, block_devices.NEW))
    ):
        item.cannot_tell()
    demand = step(_INSTANCES, 1) | (_sized(flavor) if flavor else {}) | step(PORT, *_own_ports(item, props))
    disks = [disk for disk in _disks(props) if not going or disk.get("delete_on_termination")]
    return demand | together(new_volume(item, disk) for disk in disks)


class ServerQuota(Quota):
    limits = LIMITS

    def made(self, item: Item) -> Demand:
        return _server(item)

    def changed(self, item: Item) -> Demand:
        props, old, parts = item.props, item.old, []
        if isinstance(props["flavor"], Unknown):
            item.cannot_tell()
        elif props["flavor"] != old.get("flavor"):
            flavor, server = item.measures.object(FLAVORS, props["flavor"]), item.real(SERVERS)
            if flavor and server:
                parts += [step(_CORES, flavor["vcpus"] - server["flavor"]["vcpus"])]
                parts += [step(_RAM, flavor["ram"] - server["flavor"]["ram"])]
        if props.get("networks") != old.get("networks"):
            # An update removes old interfaces before it adds new ones, so it needs quota only for the difference.
            (least, most), (had_least, had_most) = _own_ports(item, props), _own_ports(item, old)
            ports = step(PORT, least - had_most, most - had_least)
            parts.append(ports if item.record and item.record.status == COMPLETE else perhaps(ports))
        return together(parts)

    def held(self, item: Item) -> Demand:
        if item.record is None:
            return _server(item, going=True)
        ports, server = step(PORT, *_own_ports(item, item.props)), item.real(SERVERS)
        if not server:
            return perhaps(ports)
        # Leave out volumes that are resources of the stack, since those resources count them.
        given = set(leaves(item.props)) & item.context.own_ids
        deleted_with_server = [
            id for id, deletes in block_devices.attached(server).items() if deletes and id not in given
        ]
        volumes = together(existing_volume(item, item.measures.object(VOLUMES, id)) for id in deleted_with_server)
        return step(_INSTANCES, 1) | _sized(server["flavor"]) | ports | volumes

    def saved(self, item: Item) -> Demand:
        """Saving a volume-backed server takes a Cinder snapshot of each of its volumes."""
        was_usable = item.record and server_notes(item.record.notes).get("was_usable")
        server = item.real(SERVERS) if was_usable and block_devices.root(item.props) else None
        if not server or server["status"] == "ERROR":
            return {}
        volumes = [found for id in block_devices.attached(server) if (found := item.measures.object(VOLUMES, id))]
        # The exact usage is unknown. Volumes that the stack attached are detached before the snapshot is taken, and
        # some clouds do not count snapshots against the gigabytes quota.
        size = step(Meter(STORAGE, "gigabytes"), 0, sum(each["size"] for each in volumes))
        return step(Meter(STORAGE, "snapshots"), min(len(volumes), 1), len(volumes)) | size

    def lent(self, item: Item, claim: Claim) -> Demand:
        server = item.real(SERVERS)
        if server and server["status"] == "ERROR":  # A server in ERROR frees a port or volume only when deleted.
            return perhaps(self.freed(item))
        return step(PORT, -1) if claim.key[0] == "address" else {}
