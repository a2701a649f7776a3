"""Software configs: texts that servers are given, at boot or by a deployment."""

import email
import json
import os.path
from collections.abc import Collection
from email.message import Message
from email.mime.multipart import MIMEMultipart
from email.mime.text import MIMEText

import yaml

from calor.template.constraints import AllowedValues
from calor.template.values import MASK, Json, conceal, has_secret, is_known, reveal
from calor.types.contract import Instance, ResourceType, Wait
from calor.types.importer import ById, Existing, HeatResource, create_notes
from calor.types.schema import SHOW, Attr, Harm, Prop
from calor.types.software import config_notes

UNGROUPED = "Heat::Ungrouped"
_ID_LENGTH = 36
GROUP = Prop("string", "Which hook on the server handles it.", default=UNGROUPED)
_COMMON = {
    "name": Prop("string", "Its name.", required=True),
    "description": Prop("string", "What it is for."),
    "type": Prop(
        "string",
        "The type of its value.",
        default="String",
        constraints=[AllowedValues(["String", "Number", "CommaDelimitedList", "Json", "Boolean"])],
    ),
}
INPUTS = Prop(
    "list",
    "The values that a deployment may pass in.",
    items=Prop(
        "map",
        keys={
            **_COMMON,
            "default": Prop("any", "Its value when none is passed."),
            "replace_on_change": Prop("boolean", "Whether a new value replaces the deployment.", default=False),
        },
    ),
)
OUTPUTS = Prop(
    "list",
    "The values that the server reports back.",
    items=Prop(
        "map",
        keys={**_COMMON, "error_output": Prop("boolean", "Whether a value here means failure.", default=False)},
    ),
)


async def config_in_heat(resource: HeatResource, id: str) -> Json:
    return await resource.get("software_configs", id, "software_config")


def config_fields(document: Json) -> Json:
    """The fields that calor stores from a config in Heat's API."""
    return {name: document.get(name) for name in ("name", "group", "config", "options", "inputs", "outputs")}


async def _read_config(resource: HeatResource) -> Json:
    config = await config_in_heat(resource, resource.id) if resource.id else {}
    return {} if MASK in json.dumps(config) else {"config": config}


async def _keep_heats_text(existing: "Existing[Config]") -> None:
    # Keep Heat's text: calor would format a cloud-config or MIME message differently.
    if config := existing.facts.get("config"):
        config_notes(existing.obj)["config"] = config_fields(config)
    else:
        await create_notes(existing)


class Config(ResourceType):
    """The base of config types.

    A config is immutable, and is stored in `data["config"]`, where others find it by id.
    """

    loss = Harm.NONE
    attributes = {
        "config": Attr("string", "The finished text.", echoes=["cloud_config", "parts", "configs"]),
        "show": SHOW,
    }
    importer = ById(_keep_heats_text, _read_config)

    async def content(self, obj: Instance) -> Json:
        """The fields of this config, such as `config` and `group`. `create` gives defaults to any that are left out."""
        raise NotImplementedError

    async def create(self, obj: Instance) -> Wait | None:
        empty: Json = {"name": obj.name, "group": UNGROUPED, "config": "", "options": {}, "inputs": [], "outputs": []}
        config_notes(obj)["config"] = empty | await self.content(obj)
        obj.id = obj.id or obj.runtime.new_id()
        return None

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        document = config_notes(obj).get("config") or await obj.software_config(obj.id or "") or {}
        values = {"config": document.get("config"), "show": {**document, "id": obj.id}}
        # A multipart config, or one given by `external_id`, takes its text from other configs. If any of those holds a
        # secret, this one's attributes are secret too.
        others = _part_ids(obj.props) if "config" in config_notes(obj) else [obj.id or ""]
        is_secret = await _any_holds_a_secret(obj, others)
        return {name: conceal(value) for name, value in values.items()} if is_secret else values


def _part_ids(props: Json) -> list[str]:
    return [part["config"] for part in reveal(props.get("parts") or []) if len(part["config"]) == _ID_LENGTH]


async def _any_holds_a_secret(obj: Instance, config_ids: list[str]) -> bool:
    for id in config_ids:
        if config := await obj.foreign(id):
            if has_secret(config.props):
                return True
            config_ids += [each for each in _part_ids(config.props) if each not in config_ids]
    return False


class SoftwareConfig(Config):
    """A script or other text, with the inputs it takes and the outputs it gives."""

    name = "OS::Heat::SoftwareConfig"
    properties = {
        "group": GROUP,
        "config": Prop("string", "The text."),
        "options": Prop("map", "Settings for the hook."),
        "inputs": INPUTS,
        "outputs": OUTPUTS,
    }

    def predict(self, props: Json) -> Json:
        return {"config": props.get("config", "")}

    async def content(self, obj: Instance) -> Json:
        return obj.props


class CloudConfig(Config):
    """A cloud-init `#cloud-config` document, written as part of the template."""

    name = "OS::Heat::CloudConfig"
    properties = {"cloud_config": Prop("map", "The document.")}

    def predict(self, props: Json) -> Json:
        if not is_known(props):
            return {}
        return {"config": "#cloud-config\n" + yaml.dump(props.get("cloud_config", {}), Dumper=yaml.CSafeDumper)}

    async def content(self, obj: Instance) -> Json:
        return self.predict(obj.props)


def mime_part(text: str, subtype: str, filename: str | None) -> MIMEText:
    part = MIMEText(text, subtype or "plain", "us-ascii" if text.isascii() else "utf-8")
    if filename:
        part.add_header("Content-Disposition", "attachment", filename=filename)
    return part


def mime_parts(text: str) -> list[Message]:
    """The parts of a multipart message; none if it is not one."""
    message = email.message_from_string(text)
    parts = [part for part in message.walk() if not part.is_multipart()] if message.is_multipart() else []
    for part in parts:
        # cloud-init garbles any character outside ASCII that a part has not encoded.
        if not (body := str(part.get_payload())).isascii():
            del part["Content-Transfer-Encoding"]
            part.set_payload(body, "utf-8")
    return parts


class MultipartMime(Config):
    """Several configs in one MIME message, which cloud-init takes apart."""

    name = "OS::Heat::MultipartMime"
    properties = {
        "group": GROUP,
        "parts": Prop(
            "list",
            "The parts, in order.",
            default=[],
            items=Prop(
                "map",
                keys={
                    "config": Prop("string", "A text, or the id of a config.", required=True),
                    "filename": Prop("string", "The part's file name."),
                    "type": Prop(
                        "string",
                        "With `multipart`, the config's own parts are added.",
                        default="text",
                        constraints=[AllowedValues(["text", "multipart"])],
                    ),
                    "subtype": Prop("string", "The MIME subtype, such as x-shellscript."),
                },
            ),
        ),
    }

    async def content(self, obj: Instance) -> Json:
        parts: list[Message] = []
        for part in obj.props["parts"]:
            config = await obj.software_config(part["config"])
            text, filename = config["config"] if config else part["config"], part.get("filename", "")
            if part["type"] == "multipart":
                parts += mime_parts(text)
            else:
                parts.append(mime_part(text, part.get("subtype") or os.path.splitext(filename)[0], filename))
        boundary = f"=={obj.runtime.new_id()}=="
        return {"group": obj.props["group"], "config": MIMEMultipart(boundary=boundary, _subparts=parts).as_string()}
