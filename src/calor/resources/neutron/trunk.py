"""Trunks: several networks on one port, told apart by VLAN tags."""

from collections.abc import Collection as Names
from collections.abc import Iterable
from typing import TypedDict

from calor.cloud.collection import Document, neutron
from calor.cloud.features import Extension
from calor.resources.neutron import base, listing
from calor.resources.neutron.base import NeutronType, only_adds
from calor.resources.neutron.usage import CountsForOwner
from calor.template.constraints import AllowedValues, Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import Claim, Instance, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.differences import entries, needs_update
from calor.types.importer import ById
from calor.types.listing import Listing
from calor.types.notes import data_as
from calor.types.rest import COMMIT_FIRST, rest_scratch
from calor.types.schema import IN_PLACE, INTERRUPTS, SHOW, Attr, Effect, Prop

TRUNKS = neutron("trunks")

_UNLOCKED = "admin_state_up"
_TAG = ("segmentation_type", "segmentation_id")


class _Notes(TypedDict, total=False):
    sub_ports: list[str]  # the ports that calor has added, or is about to


_notes = data_as(_Notes)


def _entries(props: Json) -> list[Json]:
    listed = props.get("sub_ports")
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []


def _sub_ports(props: Json) -> list[Document]:
    return [{"port_id": each["port"], **{key: each[key] for key in _TAG}} for each in _entries(props)]


class Trunk(NeutronType):
    """Carries the traffic of further ports over a parent port, each under a VLAN tag.

    Give a server `{get_attr: [trunk, port_id]}` as its port: most clouds cannot add a trunk to a port that is in use.

    A new `port` replaces the trunk, and its sub-ports move over. Heat refuses that change. Sub-ports that something
    else added are left alone. Where the template locks the trunk, calor unlocks it to change its sub-ports or delete
    it, whereas Heat fails.
    """

    name = "OS::Neutron::Trunk"
    needs_feature = Extension("trunk")
    api = TRUNKS
    importer = ById(listing=Listing(listing.trunks, 90))
    quota = CountsForOwner("trunk")
    dependents = NO_DEPENDENTS
    busy_statuses = ("BUILD",)
    cleared = {"description": "", _UNLOCKED: True}
    properties = {
        "name": base.NAME,
        "description": base.DESCRIPTION,
        "port": base.required_name("neutron.port", "The parent port, whose own traffic has no tag.", sent_as="port_id"),
        "sub_ports": Prop(
            "list",
            "The ports that it carries.",
            unordered=True,
            change=INTERRUPTS,
            sent_as="",
            items=Prop(
                "map",
                keys={
                    "port": base.required_name("neutron.port", "The port."),
                    "segmentation_type": Prop(
                        "string", "The kind of tag.", required=True, constraints=[AllowedValues(["vlan"])]
                    ),
                    "segmentation_id": Prop(
                        "integer", "The tag, as the server sees it.", required=True, constraints=[Range(1, 4094)]
                    ),
                },
            ),
        ),
        _UNLOCKED: Prop("boolean", "False locks it against changes to its sub-ports and deletion.", change=IN_PLACE),
    }
    attributes = {"port_id": Attr("string", "The id of its parent port."), "show": SHOW}

    def problems(self, props: Json) -> Iterable[Invalid]:
        for key, others in (("port", [props["port"]]), ("segmentation_id", [])):
            values = [each for each in [*others, *(entry[key] for entry in _entries(props))] if is_known(each)]
            if len(set(values)) < len(values):
                yield Invalid("bad-value", f"A trunk cannot have the same {key} twice", "sub_ports")

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "sub_ports" and only_adds(old.get(name), new.get(name)):
            return IN_PLACE
        return super().effect(name, old, new)

    def claims(self, props: Json) -> Iterable[Claim]:
        yield Claim(("trunked port", props["port"]), "port", "the parent port", lendable=False)
        for entry in _entries(props):
            yield Claim(("trunked port", entry["port"]), "sub_ports", "a sub-port")

    def predict(self, props: Json) -> Json:
        return {"port_id": props["port"]}

    def request(self, obj: Instance) -> Document:
        return super().request(obj) | {"sub_ports": _sub_ports(obj.props)}

    async def update(self, obj: Instance) -> Wait | None:
        if needs_update(obj, "sub_ports") and not rest_scratch(obj).get("sent"):
            wanted = _sub_ports(obj.props)
            # Remember every sub-port that is added, so that it can be removed once the template drops it. `obj.old` is
            # not enough: it lacks the sub-ports that an update added before failing.
            own = {*_notes(obj).get("sub_ports", ()), *(each["port_id"] for each in [*_sub_ports(obj.old), *wanted])}
            if _notes(obj).get("sub_ports") != sorted(own):
                _notes(obj)["sub_ports"] = sorted(own)
                return COMMIT_FIRST
            await self._set_sub_ports(obj, await self.existing(obj), wanted, own)
            _notes(obj)["sub_ports"] = sorted(each["port_id"] for each in wanted)
        return await super().update(obj)

    async def compare(self, obj: Instance, found: Document) -> Json:
        # Extra sub-ports are not drift, since tools such as Kuryr add their own.
        held = [{key: each[key] for key in ("port_id", *_TAG)} for each in found["sub_ports"]]
        missing = [each for each in _sub_ports(obj.props) if each not in held]
        return await super().compare(obj, found) | entries("sub_ports", removed=missing)

    async def release(self, obj: Instance, claim: Claim) -> Wait | None:
        if found := await self.fetch(obj):
            await self._set_sub_ports(obj, found, [], [claim.key[1]])
        return None

    async def _set_sub_ports(self, obj: Instance, found: Document, wanted: list[Document], own: Names[str]) -> None:
        """Add the wanted sub-ports, and remove those in `own` that are not wanted."""
        held = [{key: each[key] for key in ("port_id", *_TAG)} for each in found["sub_ports"]]
        # Remove before adding, because a port that changes its VLAN tag cannot be on the trunk twice.
        moves = {
            "remove_subports": [each for each in held if each["port_id"] in own and each not in wanted],
            "add_subports": [each for each in wanted if each not in held],
        }
        for action, listed in moves.items():
            if listed:
                found = await self._unlock(obj, found)
                await obj.cloud.call("network", "PUT", f"{TRUNKS.url(found['id'])}/{action}", {"sub_ports": listed})
        if obj.props.get(_UNLOCKED) is False:
            await self.send(obj, found, {_UNLOCKED: False})

    async def _unlock(self, obj: Instance, found: Document) -> Document:
        """Unlock the trunk if the template locked it. Someone else's lock stays, so Neutron refuses the next change."""
        is_own = obj.props.get(_UNLOCKED) is False or _UNLOCKED in obj.changed
        return await self.send(obj, found, {_UNLOCKED: True}) if is_own else found

    async def delete(self, obj: Instance) -> Wait | None:
        if found := await self.fetch(obj):
            await self._unlock(obj, found)
        return await super().delete(obj)
