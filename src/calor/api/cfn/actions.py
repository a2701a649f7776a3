"""The actions of the CloudFormation API. Each is translated to its equivalent in Heat's API."""

from __future__ import annotations

import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from calor.api.access import Role, require, visible_project
from calor.api.call import ApiCall
from calor.api.cfn.replies import CfnError
from calor.api.heat import about, changes, resources, stacks, wire
from calor.changes.errors import NoSuchStack, NoSuchThing
from calor.model import Event, Record, Stack, stack_arn, timestamp
from calor.service.queries import Resource, find_resource, list_resources, outputs_of
from calor.store import queries
from calor.template.values import Json, Value

_PARAMETER = re.compile(r"(Parameters\.member\.[0-9]+\.)ParameterKey")
_DISABLES_ROLLBACK = {"DO_NOTHING": "true", "ROLLBACK": "false", "DELETE": "false"}
_NEWEST_FIRST = queries.Page(descending=True)
_EVENTS_OF_A_PROJECT = 1000


def required(params: dict[str, str], name: str) -> str:
    if not params.get(name):
        raise CfnError("MissingParameter", name)
    return params[name]


def _summary(name: str, type: str, stack: Stack, record: Record | None, time_key: str) -> Json:
    return {
        time_key: timestamp(record.updated_at if record else stack.created_at),
        "LogicalResourceId": name,
        "PhysicalResourceId": (record and record.shown_id) or "",
        "ResourceStatus": record.state if record else "INIT_COMPLETE",
        "ResourceStatusReason": record.reason if record else "",
        "ResourceType": type,
    }


def _described(resource: Resource, time_key: str) -> Json:
    stack, record = resource.stack, resource.record
    whose = {"Description": record.spec.description if record else "", "StackId": stack.arn, "StackName": stack.name}
    return _summary(resource.name, resource.type, stack, record, time_key) | whose


def resource_detail(resource: Resource, metadata: Value) -> Json:
    return {"StackResourceDetail": _described(resource, "LastUpdatedTimestamp") | {"Metadata": metadata}}


def _stack_summary(stack: Stack) -> Json:
    times = {"CreationTime": stack.created_at, "LastUpdatedTime": stack.updated_at, "DeletionTime": stack.deleted_at}
    status = {"StackStatus": stack.state, "StackStatusReason": stack.reason}
    names = {"StackId": stack.arn, "StackName": stack.name}
    return names | status | {name: timestamp(time) for name, time in times.items() if time}


def _event(event: Event, stack: Stack) -> Json:
    return {
        "EventId": event.id,
        "LogicalResourceId": event.name,
        "PhysicalResourceId": event.physical_id or "",
        "ResourceProperties": "{}",  # calor does not store properties with events.
        "ResourceStatus": event.state,
        "ResourceStatusReason": event.reason,
        "ResourceType": event.type,
        "StackId": stack.arn,
        "StackName": stack.name,
        "Timestamp": timestamp(event.time),
    }


@dataclass(frozen=True)
class Actions:
    call: ApiCall
    params: dict[str, str]

    def _stack(self) -> Stack:
        """The stack that `StackName` gives the name, id or ARN of. This blocks."""
        call, given = self.call, required(self.params, "StackName")
        found = queries.stack_by_id(call.store, visible_project(call.caller), given.rpartition("/")[2], whole=False)
        if found is None or given not in (found.id, found.arn):
            found = queries.stack_by_name(call.store, call.caller.project_id, given)
        if found is None or (whole := queries.stack_by_id(call.store, None, found.id)) is None:
            raise NoSuchStack(f"The Stack ({given[:300]}) could not be found.")
        return whole

    def _all_stacks(self, *, whole: bool) -> list[Stack]:
        wanted = queries.StackFilter(self.call.caller.project_id, no_tag=self.call.service.hidden_tags)
        return queries.list_stacks(self.call.store, wanted, _NEWEST_FIRST, whole=whole)

    async def _call_for_stack(self, body: Value = None) -> ApiCall:
        stack = await self.call.blocking(self._stack)
        return replace(self.call, path={**self.call.path, "stack_name": stack.name, "stack_id": stack.id}, body=body)

    def _template(self) -> Json:
        if "TemplateBody" in self.params:
            return {"template": self.params["TemplateBody"]}
        if url := self.params.get("TemplateUrl") or self.params.get("TemplateURL"):
            return {"template_url": url}
        raise CfnError("MissingParameter", "TemplateBody or TemplateUrl were not given.")

    def _request(self) -> Json:
        params, on_failure = self.params, self.params.get("OnFailure")
        if on_failure is not None and "DisableRollback" in params:
            raise CfnError("InvalidParameterCombination", "DisableRollback and OnFailure may not be used together")
        if on_failure is not None and on_failure not in _DISABLES_ROLLBACK:
            raise CfnError("InvalidParameterValue", f"OnFailure must be one of {', '.join(_DISABLES_ROLLBACK)}")
        members = filter(None, map(_PARAMETER.fullmatch, params))
        values = {params[key[0]]: params.get(f"{key[1]}ParameterValue") for key in members}
        return self._template() | {
            "parameters": {name: value for name, value in values.items() if value is not None},
            "timeout_mins": params.get("TimeoutInMinutes"),
            "disable_rollback": _DISABLES_ROLLBACK[on_failure] if on_failure else params.get("DisableRollback"),
        }

    async def create_stack(self) -> Json:
        name = required(self.params, "StackName")
        created = await changes.create(replace(self.call, body=self._request() | {"stack_name": name}))
        return {"StackId": stack_arn(self.call.caller.project_id, name, json.loads(bytes(created.body))["stack"]["id"])}

    async def update_stack(self) -> Json:
        call = await self._call_for_stack(self._request())
        await changes.update(call)
        return {"StackId": (await call.blocking(call.stack)).arn}

    async def cancel_update_stack(self) -> Json:
        await changes.act(await self._call_for_stack({"cancel_update": None}))
        return {}

    async def delete_stack(self) -> str:
        await changes.delete(await self._call_for_stack())
        return ""

    async def get_template(self) -> Json:
        call = await self._call_for_stack()
        return {"TemplateBody": await call.blocking(lambda: stacks.template(call))}

    async def estimate_template_cost(self) -> Json:
        return {"Url": "http://en.wikipedia.org/wiki/Gratis"}  # Heat gives the same URL.

    async def validate_template(self) -> Json:
        found = await about.validate(replace(self.call, body=self._template()))
        parameters = [
            {"ParameterKey": name, "DefaultValue": each.get("Default", "")}
            | {key: each[key] for key in ("Description", "NoEcho")}
            for name, each in found["Parameters"].items()
        ]
        return {"Description": found["Description"], "Parameters": parameters}

    async def list_stacks(self) -> Json:
        found = await self.call.blocking(lambda: self._all_stacks(whole=False))
        return {"StackSummaries": [_stack_summary(s) | {"TemplateDescription": s.description or ""} for s in found]}

    async def describe_stacks(self) -> Json:
        def described(stack: Stack) -> Json:
            shown = wire.stack_details(self.call, stack)
            outputs = [wire.output_details(*each) for each in outputs_of(self.call.store, stack).items()]
            return _stack_summary(stack) | {
                "Capabilities": [],
                "Description": shown["description"],
                "DisableRollback": shown["disable_rollback"],
                "NotificationARNs": [],
                "Outputs": [
                    {"OutputKey": o["output_key"], "OutputValue": o["output_value"], "Description": o["description"]}
                    for o in outputs
                ],
                "Parameters": [{"ParameterKey": key, "ParameterValue": v} for key, v in shown["parameters"].items()],
                **({"TimeoutInMinutes": stack.timeout_mins} if stack.timeout_mins else {}),
            }

        if "StackName" in self.params:
            found = [await self.call.with_live_outputs(await self.call.blocking(self._stack))]
        else:
            found = await self.call.blocking(lambda: self._all_stacks(whole=True))
        return await self.call.blocking(lambda: {"Stacks": list(map(described, found))})

    async def describe_stack_events(self) -> Json:
        def read() -> Json:
            is_of_one = bool(self.params.get("StackName"))
            page = _NEWEST_FIRST if is_of_one else replace(_NEWEST_FIRST, limit=_EVENTS_OF_A_PROJECT)
            found = [
                (event, stack)
                for stack in ([self._stack()] if is_of_one else self._all_stacks(whole=False))
                for event in queries.list_events(self.call.store, stack, [stack.id], {}, page)
            ]
            found.sort(key=lambda pair: -pair[0].time)
            return {"StackEvents": [_event(*pair) for pair in found[: page.limit]]}

        return await self.call.blocking(read)

    async def describe_stack_resource(self) -> Json:
        call, name = self.call, required(self.params, "LogicalResourceId")
        found = await call.blocking(lambda: find_resource(call.store, self._stack(), name))
        return resource_detail(found, await resources.metadata_of(call, found.record))

    async def describe_stack_resources(self) -> Json:
        call, id, name = self.call, self.params.get("PhysicalResourceId"), self.params.get("LogicalResourceId")
        if id and self.params.get("StackName"):
            raise CfnError("InvalidParameterCombination", "Use `StackName` or `PhysicalResourceId` but not both")

        def read() -> Json:
            record = call.store.record_of(call.caller.project_id, id) if id else None
            stack = (record and queries.stack_by_id(call.store, None, record.stack_id)) if id else self._stack()
            if not isinstance(stack, Stack):
                raise NoSuchThing(f"The Resource ({id}) could not be found.", "no-such-entity")
            found = [each for each in list_resources(call.store, stack, 0) if name in (None, each.name)]
            return {"StackResources": [_described(each, "Timestamp") for each in found]}

        return await call.blocking(read)

    async def list_stack_resources(self) -> Json:
        found = await self.call.blocking(lambda: list_resources(self.call.store, self._stack(), 0))
        summaries = [_summary(each.name, each.type, each.stack, each.record, "LastUpdatedTimestamp") for each in found]
        return {"StackResourceSummaries": summaries}


ACTIONS: dict[str, tuple[Role, Callable[[Actions], Awaitable[Value]]]] = {
    "CancelUpdateStack": (Role.MEMBER, Actions.cancel_update_stack),
    "CreateStack": (Role.MEMBER, Actions.create_stack),
    "DeleteStack": (Role.MEMBER, Actions.delete_stack),
    "DescribeStackEvents": (Role.READER, Actions.describe_stack_events),
    "DescribeStackResource": (Role.READER, Actions.describe_stack_resource),
    "DescribeStackResources": (Role.READER, Actions.describe_stack_resources),
    "DescribeStacks": (Role.READER, Actions.describe_stacks),
    "EstimateTemplateCost": (Role.READER, Actions.estimate_template_cost),
    "GetTemplate": (Role.READER, Actions.get_template),
    "ListStackResources": (Role.READER, Actions.list_stack_resources),
    "ListStacks": (Role.READER, Actions.list_stacks),
    "UpdateStack": (Role.MEMBER, Actions.update_stack),
    "ValidateTemplate": (Role.MEMBER, Actions.validate_template),
}


async def perform(call: ApiCall, action: str, params: dict[str, str]) -> Value:
    role, handler = ACTIONS[action]
    require(call.caller, role)
    return json.loads(await call.visible(await handler(Actions(call, params))))
