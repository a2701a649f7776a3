"""The notes of Nova's and Cinder's types."""

from __future__ import annotations

import re

from calor.cloud.collection import PORTS, SERVERS, Document
from calor.engine.adoption.taken import Recovery, Taken
from calor.resources import guests
from calor.resources.cinder import attachment
from calor.resources.cinder.volume import Volume
from calor.resources.nova.key_pair import KeyPair
from calor.resources.nova.server import network_requests, ports
from calor.resources.nova.server.lifecycle import Server
from calor.types.contract import Failure


async def _server(taken: Taken) -> None:
    obj = taken.obj
    if (server := await SERVERS.get(obj.cloud, obj.id or "")) is None:
        return
    obj.data["was_usable"] = True
    if obj.props["user_data_format"] == "SOFTWARE_CONFIG":
        guests.equip(obj, obj.props["software_config_transport"], taken.facts.get("temp_url"))
    if server["image"] and "image" in obj.props:  # Its name may mean a newer image by now.
        taken.actual["image"] = server["image"]["id"]
    _interfaces(taken, _in_novas_order(server, await PORTS.list(obj.cloud, {"device_id": obj.id})))


def _in_novas_order(server: Document, found: list[Document]) -> list[Document]:
    macs = [each.get("OS-EXT-IPS-MAC:mac_addr") for listed in server["addresses"].values() for each in listed]
    return sorted(found, key=lambda port: macs.index(port["mac_address"]) if port["mac_address"] in macs else len(macs))


def _interfaces(taken: Taken, attached: list[Document]) -> None:
    """A port that serves none of the server's wishes was attached by someone else, and gets no note."""
    obj, wanted = taken.obj, network_requests.wanted(taken.obj.props)
    # Heat names the ports that it makes for a server after the resource and their place in `networks`.
    own_name = re.compile(rf"{re.escape(obj.logical_name)}-port-(\d+)")
    places = {port["id"]: int(found[1]) for port in attached if (found := own_name.fullmatch(port["name"]))}
    served = {id: wanted[at] for id, at in places.items() if at < len(wanted) and "port" not in wanted[at]}
    names, notes = {port["id"]: port["name"] for port in attached}, []
    for wish, id in zip(wanted, network_requests.assign(wanted, attached, served), strict=True):
        if id:
            notes.append({"port": id, "wish": wish})
            # That of an AWS instance has no name, but Nova never makes a port for a subnet.
            if "port" not in wish and (id in places or ("subnet" in wish and not names[id])):
                taken.made[f"{ports.KEY_PREFIX}adopted {id}"] = id
    obj.data["interfaces"] = notes
    if taken.keeps("security_groups"):
        obj.data[ports.FOUND_GROUPS] = {port["id"]: port.get("security_groups") or [] for port in attached}
    if taken.keeps("networks"):
        obj.data[ports.FOUND_PORTS] = [port["id"] for port in attached]


async def _key_pair(taken: Taken) -> None:
    obj = taken.obj
    if not (public_key := (await taken.type.read(obj, ["public_key"]))["public_key"]):
        raise Failure("Nova has no key pair of this name for this user; adopt the stack as the user who made it")
    if (heats := taken.facts.get("public_key")) and heats.strip() != public_key.strip():
        raise Failure("This user's key pair of that name is not the one that Heat made")
    obj.data["public_key"] = public_key
    obj.data.setdefault("private_key", taken.facts.get("private_key") or "")


async def _volume(taken: Taken) -> None:
    taken.obj.data.update(was_usable=True, backup_id=taken.obj.props.get("backup_id"))


async def _attachment(taken: Taken) -> None:
    taken.obj.id = taken.obj.props["volume_id"]
    taken.made.clear()
    taken.made[attachment.place_key(taken.obj.props)] = taken.obj.props["volume_id"]


RECOVERIES: dict[type, Recovery] = {
    Server: _server,
    KeyPair: _key_pair,
    Volume: _volume,
    attachment.VolumeAttachment: _attachment,
}
