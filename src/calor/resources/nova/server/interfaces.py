"""A server's network interfaces: existing ports, ports that calor creates, and ports that Nova creates.

Each has an `InterfaceNote`, oldest first, with its port and the `networks` entry that it fulfils. A note is stored
before its port is attached, and removed only after the port is detached. A port with no note was attached by someone
else, and only a refresh detaches it.
"""

from collections.abc import Container, Iterable
from functools import partial

from calor.cloud.collection import FLOATING_IPS, PORTS, Collection, Document
from calor.resources import halted_servers, server_history
from calor.resources.neutron.bindings import bind, unbind
from calor.resources.nova.server import network_requests, ports, states
from calor.resources.nova.server.network_requests import EXTRAS
from calor.resources.nova.server.notes import InterfaceNote, server_notes, server_scratch
from calor.template.values import Json
from calor.types.contract import Claim, Failure, Instance, Wait
from calor.types.differences import by_hand
from calor.types.fields import without_empty

_TAGS = "2.49"
_DETACHING_S = 60  # after this long, a detach request is assumed to be lost
_FORGETTING_S = 30  # Nova's list of addresses is a cache, which can stay out of date


class Interfaces:
    def __init__(self, obj: Instance) -> None:
        self.obj, self.cloud = obj, obj.cloud
        self.notes = server_notes(obj).setdefault("interfaces", [])
        self._api = Collection("compute", f"/servers/{obj.id}/os-interface", "interfaceAttachment", "", _TAGS)
        self._ports: dict[str, Document] = {}

    async def for_boot(self) -> list[Json] | str:
        """Create the ports that must exist before the server, and return the boot request's `networks`."""
        notes: list[InterfaceNote] = []
        for position, request in enumerate(network_requests.wanted(self.obj.props)):
            port_id = request.get("port")
            if network_requests.needs_own_port(request):
                port_id = await ports.make(self.obj, request, position, key=f"at boot {position}")
            notes.append({"port": port_id, "wish": request})
        self.notes[:] = notes
        for note in notes:
            await self._point_floating_ip(note["port"], note["wish"])
        return network_requests.allocation(self.obj.props) or [_boot_request(note) for note in notes if note["wish"]]

    async def converge(self) -> Wait | None:
        """Take the next step in making the interfaces match `networks`. The server must not be busy."""
        await self._load_ports()
        wanted = await self._wanted()
        if by_hand("networks") in self.obj.changed:
            for port_id in manually_attached(
                self.obj, filter(lambda port: self._is_attached(port["id"]), self._ports.values())
            ):
                return await self._detach(port_id)
        fulfilled = {note["port"]: note["wish"] for note in self.notes if note["port"] in self._ports}
        # Accept a port that the template names by id even if someone else attached it.
        named = [request.get("port") for request in wanted]
        candidates = [port for id, port in self._ports.items() if id in fulfilled or id in named]
        chosen = network_requests.assign(wanted, candidates, fulfilled)
        if leaving := [id for id in server_notes(self.obj).get("detaching", ()) if id in chosen]:
            return Wait(f"an earlier request to detach port {leaving[0]}")
        waiting = [request["port"] for request in wanted if "port" in request and request["port"] not in self._ports]
        dropped = [note for note in self.notes if note["port"] not in chosen + waiting]
        self._require_survival(note for note in dropped if note["port"] in named)
        if wait := await self._drop(dropped, named):
            return wait
        pairs, noted = [], len(self.notes)
        for position, (request, kept) in enumerate(zip(wanted, chosen, strict=True)):
            port_id = kept or request.get("port") or await ports.make(self.obj, request, position)
            if not any(note["port"] == port_id for note in self.notes):
                self.notes.append({"port": port_id, "wish": request})
            pairs.append((next(note for note in self.notes if note["port"] == port_id), request))
        if len(self.notes) > noted:
            return Wait("attaching interfaces", 0)
        for note, request in pairs:
            if note["wish"].get("floating_ip") != request.get("floating_ip"):
                await self._free_floating_ip(note)
        for note, request in pairs:
            await self._apply_request(note, request)
        return None

    async def apply_security_groups(self) -> None:
        """Reapply the server's `security_groups` to the ports that were created for it."""
        await self._load_ports()
        for note in self.notes:
            if note["port"] in self._ports:
                await ports.apply_security_groups(self.obj, note["wish"], self._ports[note["port"]])

    async def holds(self, claim: Claim) -> bool:
        """Whether releasing the claim requires detaching a port."""
        await self._load_ports()
        return claim.key[0] != "floating ip" and any(self._is_attached(note["port"]) for note in self._holding(claim))

    async def release(self, claim: Claim) -> Wait | None:
        """Release a claim on a port, address or floating IP. Call `holds` first, since it loads the ports."""
        notes = self._holding(claim)
        if claim.key[0] == "floating ip":
            for note in notes:
                await self._free_floating_ip(note)
            return None
        if claim.key[0] == "port":
            self._require_survival(notes)
        if claim.key[0] == "port" and (key := ports.own(self.obj).get(claim.key[1])):
            # Another resource now names this port by id, so stop owning it. Otherwise it would be deleted with this
            # server.
            self.obj.forget(key)
        return await self._drop(notes)

    async def clean_up(self) -> None:
        """After the server is deleted: unbind its floating IPs, and delete the ports that calor created for it."""
        for note in self.notes:
            await self._free_floating_ip(note)
        for port_id in ports.own(self.obj):
            await ports.delete(self.obj, port_id)
        self.notes.clear()

    def _require_survival(self, notes: Iterable[InterfaceNote]) -> None:
        """Fail if Nova created any of these ports: they are needed after the detach, but Nova would delete them."""
        if any(ports.is_created_by_nova(self.obj, note) for note in notes):
            advice = "name its network and its fixed_ip instead, in an update of its own first"
            raise Failure(f"Nova made that port for server {self.obj.id}, and would delete it once detached: {advice}")

    def _holding(self, claim: Claim) -> list[InterfaceNote]:
        def holds(note: InterfaceNote) -> bool:
            port = self._ports.get(note["port"])
            if claim.key[0] == "address" and port and "port" not in note["wish"]:
                places = (port["network_id"], *(each["subnet_id"] for each in port["fixed_ips"]))
                return claim.key[2] in places and network_requests.has_address(port, claim.key[1])
            return any(each.key == claim.key for each in network_requests.claims_of(note["wish"]))

        return list(filter(holds, self.notes))

    def _is_attached(self, port_id: str) -> bool:
        return bool(self.obj.id) and self._ports.get(port_id, {}).get("device_id") == self.obj.id

    async def _load_ports(self) -> None:
        """Load the attached ports and calor's detached ones, and bring the interface notes up to date."""
        attached = await PORTS.list(self.cloud, {"device_id": self.obj.id}) if self.obj.id else []
        self._ports = {port["id"]: port for port in in_order(self.obj, attached)}
        for port_id, key in ports.own(self.obj).items():
            if port := self._ports.get(port_id) or await PORTS.get(self.cloud, port_id):
                self._ports[port_id] = port
            else:
                self.obj.forget(key)
        noted = {note["port"] for note in self.notes}
        self.notes += [{"port": id, "wish": {}} for id in ports.own(self.obj) if id not in noted]
        created_by_nova = [note for note in self.notes if note["port"] is None]
        unnoted = [port for id, port in self._ports.items() if id not in noted and id not in ports.own(self.obj)]
        for note, found in zip(
            created_by_nova,
            network_requests.assign([note["wish"] for note in created_by_nova], unnoted, {}),
            strict=True,
        ):
            note["port"] = found
        self.notes[:] = [note for note in self.notes if note["port"]]
        asked, since = server_notes(self.obj).pop("detaching", {}), self.obj.runtime.now() - _DETACHING_S
        if asked := {id: at for id, at in asked.items() if at > since and self._is_attached(id)}:
            server_notes(self.obj)["detaching"] = asked

    async def _wanted(self) -> list[Json]:
        wanted = network_requests.wanted(self.obj.props)
        if wanted != [{}] or any(not note["wish"] and note["port"] in self._ports for note in self.notes):
            return wanted
        network_id = await ports.default_network(self.obj)
        return [{"network": network_id}] if network_id else []

    async def _drop(self, notes: list[InterfaceNote], returning: Container[str | None] = ()) -> Wait | None:
        # Detach one port at a time: Nova's cache of a server's interfaces loses concurrent changes.
        for note in notes:
            await self._free_floating_ip(note)
            if self._is_attached(port_id := note["port"]):
                return await self._detach(port_id)
            if await self._is_still_listed(port_id):
                return Wait(f"Nova to finish detaching port {port_id}")
            if port_id not in returning:
                await ports.delete(self.obj, port_id)
            self.notes.remove(note)
        return None

    async def _is_still_listed(self, port_id: str) -> bool:
        """Whether Nova still has the MAC address of a port that it has just unbound in Neutron.

        Until Nova drops the address, a new server that is given it goes to ERROR.
        """
        scratch, now = server_scratch(self.obj), self.obj.runtime.now()
        if not scratch.get("asked"):  # This step has asked Nova for nothing, so it has detached nothing.
            return False
        if now > scratch.setdefault("unbound", {}).setdefault(port_id, now) + _FORGETTING_S:
            return False
        port = self._ports.get(port_id) or await PORTS.get(self.cloud, port_id)
        if not (port and (server := await states.fetch(self.obj))):
            return False
        listed = (each for network in server.get("addresses", {}).values() for each in network)
        return any(each.get("OS-EXT-IPS-MAC:mac_addr") == port["mac_address"] for each in listed)

    async def _detach(self, port_id: str) -> Wait:
        if halted_servers.is_in(server := await states.existing(self.obj), halted_servers.FOR_PORTS):
            raise halted_servers.blocked(server, f"give up port {port_id}")
        if port_id not in (asked := server_notes(self.obj).setdefault("detaching", {})):
            asked[port_id] = self.obj.runtime.now()
            return Wait(f"detaching port {port_id}", 0)
        return await states.ask(self.obj, f"detaching port {port_id}", partial(self._ask_to_detach, port_id))

    async def _ask_to_detach(self, port_id: str) -> None:
        server_id, what = str(self.obj.id), f"port {port_id}"
        await server_history.require_willing(self.obj, server_id, "detach_interface", what)
        await self._api.delete(self.cloud, port_id)
        server_history.note_asked(self.obj, server_id, what)

    async def _apply_request(self, note: InterfaceNote, request: Json) -> None:
        port_id, before = note["port"], note["wish"].get(EXTRAS, {})
        if "port" not in request and before != request.get(EXTRAS, {}):
            await ports.update_extra_properties(self.obj, self._ports[port_id], before, request.get(EXTRAS, {}))
        if "port" in request and ports.is_created_by_nova(self.obj, note):
            note["made_by_nova"] = True
        note["wish"] = request
        if not self._is_attached(port_id):
            if halted_servers.is_in(server := await states.existing(self.obj), halted_servers.FOR_PORTS):
                raise Failure(halted_servers.explained(server, f"take port {port_id}"))
            await self._api.create(self.cloud, without_empty({"port_id": port_id, "tag": request.get("tag")}))
        await self._point_floating_ip(port_id, request)

    async def _point_floating_ip(self, port_id: str, request: Json) -> None:
        if "floating_ip" in request:
            found = await FLOATING_IPS.get(self.cloud, request["floating_ip"])
            if not found or found["port_id"] != port_id:
                await bind(self.cloud, request["floating_ip"], port_id, request.get("fixed_ip"))

    async def _free_floating_ip(self, note: InterfaceNote) -> None:
        if floating_ip := note["wish"].get("floating_ip"):
            await unbind(self.cloud, floating_ip, note["port"])
            note["wish"] = {name: value for name, value in note["wish"].items() if name != "floating_ip"}


def _boot_request(note: InterfaceNote) -> Json:
    request = note["wish"]
    if note["port"]:
        return without_empty({"port": note["port"], "tag": request.get("tag")})
    return without_empty({"uuid": request["network"], "fixed_ip": request.get("fixed_ip")})


def manually_attached(obj: Instance, attached: Iterable[Document]) -> list[str]:
    """The ids of the ports that someone attached manually. A port resource that sets `device_id` does not count."""
    known = {note["port"] for note in server_notes(obj)["interfaces"]} | {
        request.get("port") for request in network_requests.wanted(obj.props)
    }
    if not obj.props.get("networks"):
        known.update(server_notes(obj).get("found_ports", ()))
    others = (
        port["id"] for port in attached if port["id"] not in known and port["device_owner"].startswith("compute:")
    )
    return sorted(id for id in others if not ((peer := obj.peer(id)) and peer.props.get("device_id")))


def in_order(obj: Instance, found: list[Document]) -> list[Document]:
    """Sort a server's ports in the order in which they were attached."""
    order = {note["port"]: index for index, note in enumerate(server_notes(obj).get("interfaces", ()))}
    return sorted(found, key=lambda port: (order.get(port["id"], len(order)), port.get("created_at", ""), port["id"]))
