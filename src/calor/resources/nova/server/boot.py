"""The request that makes a server."""

import base64
import re
from dataclasses import replace

from calor.cloud.collection import SERVERS, VOLUMES
from calor.resources.nova.server import block_devices, user_data
from calor.resources.nova.server.interfaces import Interfaces
from calor.resources.nova.server.notes import server_notes
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import SELF, Failure, Instance
from calor.types.fields import as_strings, without_empty
from calor.types.search import Creation, Search

TAGS_AT_BOOT, LAST_WITH_PERSONALITY, _VOLUME_TYPES = "2.52", "2.56", "2.67"
_USER_DATA_LIMIT = 65535


def name_of(obj: Instance) -> str:
    return str(obj.props.get("name") or obj.name)


def _base64(text: str) -> str:
    return base64.b64encode(text.encode()).decode()


async def encoded_user_data(obj: Instance) -> str | None:
    text, format = obj.props["user_data"], obj.props["user_data_format"]
    if format != "HEAT_CFNTOOLS" and (config := await obj.software_config(text)):
        text = config["config"]
    metadata, admin_user = guests.merged(obj.metadata, guests.stored_metadata(obj.data)), obj.props.get("admin_user")
    try:
        composed = user_data.compose(
            text, format, metadata=metadata, admin_user=admin_user, metadata_url=guests.cfntools_url(obj)
        )
    except ValueError as error:
        raise Failure(str(error)) from None
    # Check the size here, because Nova's error would quote the user data, including any secrets.
    if len(encoded := _base64(composed)) > _USER_DATA_LIMIT:
        raise Failure(f"The user data is {len(encoded)} bytes once encoded, and Nova takes {_USER_DATA_LIMIT}")
    return encoded or None


def personality(props: Json) -> list[Json]:
    files = as_strings({path: "" if text is None else text for path, text in props["personality"].items()})
    return [{"path": path, "contents": _base64(text)} for path, text in files.items()]


async def _version(obj: Instance) -> str:
    if not obj.props["personality"]:
        return _VOLUME_TYPES  # It also takes multi-attach volumes.
    for id in block_devices.given_volumes(obj.props):
        if (await VOLUMES.get(obj.cloud, id) or {}).get("multiattach"):
            raise Failure(f"No microversion of Nova takes both personality and the multi-attach volume {id}")
    return LAST_WITH_PERSONALITY


async def boot(obj: Instance) -> None:
    props, name = obj.props, name_of(obj)
    optional = {
        "user_data": await encoded_user_data(obj),
        "key_name": props.get("key_name"),
        "availability_zone": props.get("availability_zone"),
        "metadata": as_strings(props["metadata"]),
        "config_drive": props.get("config_drive"),
        "OS-DCF:diskConfig": props.get("diskConfig"),
        "personality": personality(props),
        "adminPass": props.get("admin_pass"),
        "tags": props.get("tags"),
    }
    networks = await Interfaces(obj).for_boot()
    # Nova applies `security_groups` only to ports that it creates itself, which are those with no id yet.
    if any(note["port"] is None for note in server_notes(obj)["interfaces"]):
        optional["security_groups"] = [{"name": group} for group in props["security_groups"]]
    fields = {"name": name, "flavorRef": props["flavor"], "networks": networks}
    fields |= without_empty(optional) | await block_devices.for_boot(obj)
    api = replace(SERVERS, version=await _version(obj))
    hints = without_empty({"os:scheduler_hints": without_empty(props.get("scheduler_hints", {}))})

    def creation(token: str) -> Creation:
        async def send() -> str:
            return str((await api.create(obj.cloud, fields | {"description": token}, **hints))["id"])

        return Creation(send, Search(SERVERS, {"name": f"^{re.escape(name)}$"}, {"description": token}))

    await obj.make(SELF, creation)
