"""A stack in another region or cloud, managed through that cloud's Heat API."""

import re
from collections.abc import Collection as Names
from typing import TypedDict

from calor.cloud.collection import Collection, Document
from calor.cloud.errors import NotFound
from calor.cloud.login import orchestration_in
from calor.cloud.remote import OtherCloud
from calor.template.values import Json
from calor.types.contract import SELF, Failure, Health, Instance, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.notes import scratch_as
from calor.types.schema import IN_PLACE, Attr, Effect, Harm, Prop
from calor.types.search import Creation, Search
from calor.types.usage import NO_QUOTA

_TOKEN = re.compile(r"calor:[0-9a-f-]{36}")
# A plan cannot see inside the remote stack, so it shows the worst case.
_UPDATED_THERE = Effect(harm=Harm.DATA_LOSS, how="the other service decides")
_SOURCES = ("template", "parameters", "files", "environment")


_Scratch = TypedDict(
    "_Scratch",
    {
        "is updating": bool,
        "tag": str,  # sent with an update; the remote stack shows it once that update has begun
        "sent": bool,  # This action's request has succeeded.
    },
    total=False,
)
_scratch = scratch_as(_Scratch)


class RemoteStack(ResourceType):
    """The only member of an `OS::Heat::Stack` that is in another region or cloud."""

    name = "Calor::RemoteStack"
    status = "HIDDEN"
    service = "identity"
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    loss = Harm.DATA_LOSS
    holds = "whatever the remote stack holds"
    properties = {
        "region_name": Prop("string", default=""),
        "credential_secret_id": Prop("string", default="", change=IN_PLACE),
        "ca_cert": Prop("string", default="", change=IN_PLACE),
        "insecure": Prop("boolean", default=False, change=IN_PLACE),
        "timeout": Prop("integer", change=IN_PLACE),
        "template": Prop("string", required=True, change=_UPDATED_THERE),
        **{name: Prop("map", default={}, change=_UPDATED_THERE) for name in _SOURCES[1:]},
    }
    attributes = {"stack_name": Attr("string"), "outputs": Attr("map", changes_with=_SOURCES, echoes=_SOURCES)}

    def effect(self, name: str, old: Json, new: Json) -> Effect | None:
        if name == "credential_secret_id" and not (old[name] and new[name]):
            return Effect(replaces=True)
        return super().effect(name, old, new)

    async def create(self, obj: Instance) -> Wait | None:
        api = _stacks(obj)

        def creation(token: str) -> Creation:
            async def send() -> str:
                body = _body(obj) | {"stack_name": _name(obj), "tags": token}
                return str((await obj.cloud.call(api.service, "POST", api.path, body))["stack"]["id"])

            return Creation(send, Search(api, {"name": _name(obj)}, {"tags": [token]}))

        await obj.make(SELF, creation)
        return _outcome(await _existing(obj), "CREATE")

    async def update(self, obj: Instance) -> Wait | None:
        _scratch(obj)["is updating"] = True
        try:
            return await self._update(obj)
        except Exception:
            del _scratch(obj)["is updating"]
            raise

    async def _update(self, obj: Instance) -> Wait | None:
        # The stack may still show the previous update's status, so send a tag that identifies this update.
        if "tag" not in _scratch(obj):
            tag = f"calor:{obj.runtime.new_id()}"
            # An update replaces all tags, so those that others put on the stack are sent again.
            others = [each for each in (await _existing(obj))["tags"] or () if not _TOKEN.fullmatch(each)]
            await obj.cloud.call(
                _stacks(obj).service, "PUT", _path(obj), _body(obj) | {"tags": ",".join([*others, tag])}
            )
            _scratch(obj)["tag"] = tag
        found = await _existing(obj)
        return (
            _outcome(found, "UPDATE") if _scratch(obj)["tag"] in (found["tags"] or ()) else Wait("the update to begin")
        )

    async def delete(self, obj: Instance) -> Wait | None:
        if (found := await _fetch(obj)) is None:
            return None
        if not _scratch(obj).get("sent") and found["stack_status"] != "DELETE_IN_PROGRESS":
            await obj.cloud.call(_stacks(obj).service, "DELETE", _path(obj))
            _scratch(obj)["sent"] = True
            return Wait("deleting")
        return _outcome(found, "DELETE")

    async def suspend(self, obj: Instance) -> Wait | None:
        return await _act(obj, "SUSPEND")

    async def resume(self, obj: Instance) -> Wait | None:
        return await _act(obj, "RESUME")

    async def snapshot(self, obj: Instance) -> Wait | None:
        raise Failure("calor takes no snapshot of a stack in another region or cloud")

    async def observe(self, obj: Instance) -> Health:
        if (found := await _fetch(obj)) is None:
            return Health.GONE
        # After any other failure the stack may hold data and an update can fix it, so it must not be replaced.
        return Health.BROKEN if found["stack_status"] in ("CREATE_FAILED", "DELETE_FAILED") else Health.READY

    async def read(self, obj: Instance, names: Names[str]) -> Json:
        outputs = (await _existing(obj, with_outputs=True)).get("outputs") or ()
        return {"stack_name": _name(obj), "outputs": {each["output_key"]: each["output_value"] for each in outputs}}


def _name(obj: Instance) -> str:
    return re.sub(r"[^a-zA-Z0-9_.-]", "_", obj.name)


def _stacks(obj: Instance) -> Collection:
    # A failed update may have brought a credential that cannot see the remote stack, which would then look deleted. So
    # outside an update, use the last properties that worked.
    props = obj.props if _scratch(obj).get("is updating") else obj.old
    region, secret = props["region_name"], props["credential_secret_id"]
    other = OtherCloud(secret, region, props["ca_cert"], props["insecure"])
    return Collection(other.service if secret else orchestration_in(region), "/stacks", "stack", "stacks")


def _path(obj: Instance) -> str:
    api = _stacks(obj)
    return api.url(_name(obj)) + api.url(obj.id or "").removeprefix(api.path)


def _body(obj: Instance) -> Json:
    timeout = {"timeout_mins": obj.props["timeout"]} if obj.props.get("timeout") else {}
    return {name: obj.props[name] for name in _SOURCES} | timeout | {"disable_rollback": True}


async def _fetch(obj: Instance, with_outputs: bool = False) -> Document | None:
    if not obj.id:
        return None
    try:
        reply = await obj.cloud.call(_stacks(obj).service, "GET", _path(obj), query={"resolve_outputs": with_outputs})
    except NotFound:
        return None
    found: Document = reply["stack"]
    return None if found["stack_status"] == "DELETE_COMPLETE" else found


async def _existing(obj: Instance, with_outputs: bool = False) -> Document:
    if (found := await _fetch(obj, with_outputs)) is None:
        raise Failure(f"The stack {obj.id} no longer exists")
    return found


def _outcome(found: Document, action: str) -> Wait | None:
    status = found["stack_status"]
    if status == f"{action}_FAILED":
        raise Failure(f'Went to status {status} due to "{found["stack_status_reason"]}"')
    return None if status == f"{action}_COMPLETE" else Wait(status)


async def _act(obj: Instance, action: str) -> Wait | None:
    found = await _existing(obj)
    if not _scratch(obj).get("sent") and found["stack_status"] not in (f"{action}_IN_PROGRESS", f"{action}_COMPLETE"):
        if action == "RESUME" and not found["stack_status"].startswith(("SUSPEND", "RESUME")):
            return None  # The remote stack was never suspended.
        await obj.cloud.call(_stacks(obj).service, "POST", f"{_path(obj)}/actions", {action.lower(): None})
        _scratch(obj)["sent"] = True
        return Wait(action.lower())
    return _outcome(found, action)
