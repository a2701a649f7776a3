"""Configs whose content is data rather than text."""

from collections.abc import Collection, Iterable

from calor.resources.heat.configs import INPUTS, OUTPUTS, Config, SoftwareConfig
from calor.template.constraints import Length
from calor.template.diagnostics import Invalid
from calor.template.values import Json, is_known
from calor.types.contract import Instance
from calor.types.schema import Prop

COMPONENT = "component"


class StructuredConfig(SoftwareConfig):
    """A config that is a map. A structured deployment fills its inputs in."""

    name = "OS::Heat::StructuredConfig"
    properties = {**SoftwareConfig.properties, "config": Prop("map", "The data.")}

    def predict(self, props: Json) -> Json:
        return {"config": props.get("config")}

    async def content(self, obj: Instance) -> Json:
        return {"config": None, **obj.props}


class SoftwareComponent(Config):
    """A config for each of the actions of one piece of software."""

    name = "OS::Heat::SoftwareComponent"
    properties = {
        "configs": Prop(
            "list",
            "What to run, and when. A deployment's own `actions` do not apply.",
            required=True,
            constraints=[Length(min=1)],
            items=Prop(
                "map",
                keys={
                    "actions": Prop(
                        "list",
                        "The actions that run it.",
                        default=["CREATE", "UPDATE"],
                        constraints=[Length(min=1)],
                        items=Prop("string"),
                    ),
                    "config": Prop("string", "The text."),
                    "tool": Prop("string", "The hook that runs it, such as script.", required=True),
                },
            ),
        ),
        "inputs": INPUTS,
        "outputs": OUTPUTS,
        "options": Prop("map", "Settings for each hook, by its name."),
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        seen: set[str] = set()
        configs = props.get("configs")
        if isinstance(configs, list):
            for index, each in enumerate(configs):
                actions = each.get("actions") if isinstance(each, dict) else None
                if isinstance(actions, list) and is_known(actions):
                    if again := seen.intersection(actions):
                        message = (
                            f"Defining more than one configuration for the same action ({min(again)}) is not allowed."
                        )
                        yield Invalid("conflict", message, "configs", index, "actions")
                    seen.update(actions)

    async def content(self, obj: Instance) -> Json:
        rest = {key: value for key, value in obj.props.items() if key != "configs"}
        configs = [{"config": None, **each} for each in obj.props["configs"]]
        return {**rest, "group": COMPONENT, "config": {"configs": configs}}

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return await super().read(obj, names) | {"config": None}  # A component has several configs, so no single text.
