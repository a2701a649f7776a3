"""Types that wait on purpose: OS::Heat::Delay and OS::Heat::TestResource."""

import contextlib
from collections.abc import Collection
from typing import TypedDict

from calor.cloud.errors import CloudError, Unavailable
from calor.resources.catalog import installed
from calor.template.constraints import AllowedValues, Custom, Range
from calor.template.values import Json
from calor.types.contract import Failure, Health, Instance, ResourceType, Wait
from calor.types.importer import ById, no_notes
from calor.types.notes import data_as, scratch_as
from calor.types.schema import IN_PLACE, REPLACE, SHOW, Attr, Effect, Harm, Prop


class _Notes(TypedDict, total=False):
    failed: bool  # A TestResource has failed, as it was told to.


class _Scratch(TypedDict, total=False):
    seconds: float  # how long a Delay waits, jitter included


_notes, _scratch = data_as(_Notes), scratch_as(_Scratch)


def wait_until(obj: Instance, seconds: float, why: str) -> Wait | None:
    return Wait(why, seconds - obj.elapsed_s) if obj.elapsed_s < seconds else None


def _amount(description: str, default: float) -> Prop:
    return Prop("number", description, default=default, change=IN_PLACE, constraints=[Range(min=0)])


class Delay(ResourceType):
    """A pause, which spreads out the resources that depend on it."""

    name = "OS::Heat::Delay"
    loss = Harm.NONE
    referenced_by_name = True
    properties = {
        "min_wait": _amount("The shortest pause, in seconds.", 0),
        "max_jitter": _amount("Up to this many seconds are added at random.", 0),
        "jitter_multiplier": _amount("Scales `max_jitter`, for instance by a group's size.", 1.0),
        "actions": Prop(
            "list",
            "The actions that pause.",
            default=["CREATE"],
            change=IN_PLACE,
            unordered=True,
            constraints=[AllowedValues(["CREATE", "DELETE", "SUSPEND", "RESUME"])],
        ),
    }
    attributes = {"show": SHOW}
    importer = ById(no_notes)

    def _pause(self, obj: Instance, action: str) -> Wait | None:
        if action not in obj.props["actions"]:
            return None
        jitter = obj.props["max_jitter"] * obj.props["jitter_multiplier"] * obj.runtime.chance.random()
        _scratch(obj).setdefault("seconds", obj.props["min_wait"] + jitter)
        return wait_until(obj, _scratch(obj)["seconds"], "its delay")

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.name
        return self._pause(obj, "CREATE")

    async def delete(self, obj: Instance) -> Wait | None:
        return self._pause(obj, "DELETE")

    async def suspend(self, obj: Instance) -> Wait | None:
        return self._pause(obj, "SUSPEND")

    async def resume(self, obj: Instance) -> Wait | None:
        return self._pause(obj, "RESUME")


class TestResource(ResourceType):
    """Succeeds, fails or takes time as it is told, for trying out templates and tools."""

    __test__ = False

    name = "OS::Heat::TestResource"
    loss = Harm.NONE
    properties = {
        "constraint_prop_secs": Prop(
            "number",
            "Seconds added to a create or update, in place of a slow check.",
            default=0,
            change=IN_PLACE,
            constraints=[Custom("test_constr")],
        ),
        "attr_wait_secs": Prop(
            "number", "Seconds added to a create or update, in place of a slow attribute.", default=0, change=IN_PLACE
        ),
        "value": Prop("string", "What `output` gives.", default="test_string", change=IN_PLACE),
        "update_replace_value": Prop("string", "Changing it replaces the resource."),
        "fail": Prop("boolean", "Whether a create or update fails.", default=False, change=IN_PLACE),
        "update_replace": Prop("boolean", "Whether changing `value` replaces it.", default=False, change=IN_PLACE),
        "wait_secs": Prop("number", "How long each action takes; negative for ever.", default=0, change=IN_PLACE),
        "action_wait_secs": Prop(
            "map",
            "How long particular actions take.",
            change=IN_PLACE,
            keys={
                action: Prop("number", f"Seconds to {action}.", change=IN_PLACE)
                for action in ("create", "update", "delete")
            },
        ),
        "client_name": Prop("string", "A service to query while waiting, such as nova.", default="", change=IN_PLACE),
        "entity_name": Prop("string", "What to query there, such as servers.", default="", change=IN_PLACE),
    }
    attributes = {"output": Attr("any", "The `value`.", changes_with=["value"], echoes=["value"]), "show": SHOW}
    importer = ById(no_notes, is_made_by_import=False)

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        return REPLACE if name == "value" and new["update_replace"] is not False else super().effect(name, old, new)

    def predict(self, props: Json) -> Json:
        return {"output": props["value"]}

    async def _work(self, obj: Instance, action: str, takes_time: bool = True) -> Wait | None:
        props = obj.props
        seconds = props.get("action_wait_secs", {}).get(action, props["wait_secs"]) if takes_time else 0
        if seconds >= 0 and action != "delete":
            seconds += max(props["constraint_prop_secs"], 0) + max(props["attr_wait_secs"], 0)
        waiting = Wait("ever", 3600) if seconds < 0 else wait_until(obj, seconds, "its wait_secs")
        if waiting and props["client_name"] and props["entity_name"]:
            with contextlib.suppress(CloudError, Unavailable):
                await installed().look_up(
                    obj.cloud, f"{props['client_name']}.{props['entity_name'][:-1]}", props["value"]
                )
            return Wait(waiting.why)
        if not waiting and props["fail"] and action != "delete":
            _notes(obj)["failed"] = True
            raise Failure(f"Test Resource failed {obj.logical_name}")
        return waiting

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = None if obj.props["fail"] else obj.name
        return await self._work(obj, "create")

    async def update(self, obj: Instance) -> Wait | None:
        return await self._work(obj, "update", takes_time="value" in obj.changed)

    async def delete(self, obj: Instance) -> Wait | None:
        return await self._work(obj, "delete")

    async def observe(self, obj: Instance) -> Health:
        return Health.BROKEN if _notes(obj).get("failed") else Health.READY

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"output": obj.props.get("value")}
