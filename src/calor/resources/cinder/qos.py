"""Quality of service for volumes."""

import contextlib
from collections.abc import Iterable
from dataclasses import replace
from typing import ClassVar

from calor.cloud.collection import Collection
from calor.cloud.errors import NotFound
from calor.cloud.names import NameLookup
from calor.resources.cinder.volume_type import settings_of
from calor.template.values import Json
from calor.types.contract import Claim, Instance, Key, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.linked import LinkedType, Links, LinksOnlyType, call_on
from calor.types.schema import IN_PLACE, SHOW, Harm, Prop, naming
from calor.types.usage import NO_QUOTA

_QOS = Collection("block-storage", "/qos-specs", "qos_specs", "qos_specs")


class _Specs(Links):
    """The specs of a QoS object. Cinder accepts `consumer` as a spec, but returns it separately and never unsets it."""

    async def present(self, obj: Instance) -> Json:
        found = await _QOS.get(obj.cloud, obj.id or "")
        return {**found["specs"], "consumer": found["consumer"]} if found else {}

    async def add(self, obj: Instance, entries: Json) -> None:
        await _QOS.update(obj.cloud, obj.id or "", entries)

    async def remove(self, obj: Instance, key: str) -> None:
        if key == "consumer":
            await self.add(obj, {key: "back-end"})
        else:
            await call_on(obj, _QOS, "PUT", "delete_keys", {"keys": [key]})


class QoSSpecs(LinkedType):
    """Limits on the speed of volumes, for volume types to take.

    Deleting it takes it off every volume type that has it.
    """

    name = "OS::Cinder::QoSSpecs"
    service = "block-storage"
    api = _QOS
    lookup = NameLookup("cinder.qos_specs", api, "QoS specs", name_filter="none")
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    found_by = ("name",)  # No `filters`: Cinder's name filter matches nothing.
    loss = Harm.NONE
    links: ClassVar = (_Specs("specs"),)
    properties = {
        "name": Prop("string", "Its name, unique in the cloud; a generated one if not given."),
        "specs": Prop("map", "The limits, such as `read_iops_sec`.", required=True, change=IN_PLACE, sent_as=""),
    }
    attributes = {"show": SHOW}

    def claims(self, props: Json) -> Iterable[Claim]:
        if isinstance(name := props.get("name"), str) and name:
            yield Claim(("QoS specs", name.lower()), "name", f"the name {name}", lendable=False)

    async def delete(self, obj: Instance) -> Wait | None:
        if obj.id:
            with contextlib.suppress(NotFound):
                await obj.cloud.call("block-storage", "DELETE", _QOS.url(obj.id), query={"force": "true"})
        return None


class _Associations(Links):
    async def _get(self, obj: Instance, path: str, **query: str) -> Json:
        """Send a GET under the QoS specs' URL. Cinder uses GET to change associations as well as to list them."""
        url = f"{_QOS.url(obj.props['qos_specs'])}/{path}"
        return await obj.cloud.call("block-storage", "GET", url, query=query) or {}

    async def present(self, obj: Instance) -> Json:
        return dict.fromkeys(each["id"] for each in (await self._get(obj, "associations"))["qos_associations"])

    async def add(self, obj: Instance, entries: Json) -> None:
        for volume_type in entries:
            await self._get(obj, "associate", vol_type_id=volume_type)

    async def remove(self, obj: Instance, key: str) -> None:
        await self._get(obj, "disassociate", vol_type_id=key)


def _volume_types(props: Json) -> list[str]:
    return types if isinstance(types := props.get("volume_types"), list) else []


class QoSAssociation(LinksOnlyType):
    """Puts QoS specs on volume types.

    Unlike in Heat, a volume type that already had them keeps them when the resource is deleted.
    """

    name = "OS::Cinder::QoSAssociation"
    service = "block-storage"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.NONE
    links = _Associations("volume_types")
    properties = {
        "qos_specs": replace(naming("cinder.qos_specs", "The QoS specs."), required=True),
        "volume_types": Prop(
            "list",
            "The volume types that get them. A type can have only one set.",
            required=True,
            change=IN_PLACE,
            items=naming("cinder.vtype", "A volume type."),
            unordered=True,
        ),
    }

    def claims(self, props: Json) -> Iterable[Claim]:
        return [Claim(("QoS of", each), "volume_types", f"the volume type {each}") for each in _volume_types(props)]

    def offers(self, props: Json) -> Iterable[Key]:
        return map(settings_of, _volume_types(props))
