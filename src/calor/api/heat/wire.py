"""Stacks, resources and events as Heat writes them."""

from __future__ import annotations

from calor.api.call import ApiCall
from calor.model import Event, Stack, State, timestamp
from calor.model.state import StoredParameter
from calor.service import views
from calor.service.disclosure import of_resources, of_stack
from calor.service.queries import Resource
from calor.template.values import Json, Value

NO_DESCRIPTION = "No description"


def link(href: str, rel: str = "self") -> Json:
    return {"href": href, "rel": rel}


def stack_summary(call: ApiCall, stack: Stack) -> Json:
    return {
        "id": stack.id,
        "links": [link(call.url(stack))],
        "stack_name": stack.name,
        "description": stack.description or "",
        "stack_status": stack.state,
        "stack_status_reason": stack.reason,
        "creation_time": timestamp(stack.created_at),
        "updated_time": timestamp(stack.updated_at),
        "deletion_time": timestamp(stack.deleted_at),
        "stack_owner": stack.user_name,
        "parent": stack.parent_id,
        "stack_user_project_id": stack.project_id,
        "tags": stack.tags or None,
    }


def stack_details(call: ApiCall, stack: Stack) -> Json:
    description = NO_DESCRIPTION if stack.description is None else stack.description
    return stack_summary(call, stack) | {
        "description": description,
        "template_description": description,
        "parameters": {name: _parameter(stack, each) for name, each in stack.parameters.items()},
        "notification_topics": [],
        "capabilities": [],
        "disable_rollback": not stack.rollback,
        "timeout_mins": stack.timeout_mins,
        "tags": stack.tags,
    }


def native_details(state: State) -> Json:
    """A stack's details for calor's own routes, with parameters, properties and outputs marked as sensitive."""
    details = views.stack_details(state)
    details["resources"] = of_resources(state.root, details["resources"])
    return details | {part: of_stack(state.root.id, details[part]) for part in ("parameters", "outputs")}


def _parameter(stack: Stack, stored: StoredParameter) -> Value:
    """A parameter's text, marked as sensitive so that secrets in it can be masked.

    Pseudo parameters, such as `OS::stack_id`, are not marked. They are the ones with no `origin`.
    """
    return of_stack(stack.root_id, stored["text"]) if stored["origin"] else stored["text"]


def output_summary(name: str, output: Json) -> Json:
    return {"output_key": name, "description": output["description"] or "No description given"}


def output_details(name: str, output: Json) -> Json:
    error = {"output_error": output["error"]} if output["error"] else {}
    return {**output_summary(name, output), "output_value": output["value"], **error}


def resource_summary(call: ApiCall, resource: Resource) -> Json:
    stack, record = resource.stack, resource.record
    links = [link(call.url(stack, "resources", resource.name)), link(call.url(stack), "stack")]
    return {
        "resource_name": resource.name,
        "logical_resource_id": resource.name,
        "physical_resource_id": (record and record.shown_id) or "",
        "resource_type": resource.type,
        "resource_status": record.state if record else "INIT_COMPLETE",
        "resource_status_reason": record.reason if record else "",
        "creation_time": timestamp(record.created_at if record else stack.created_at),
        "updated_time": timestamp(record.updated_at if record else stack.created_at),
        "required_by": resource.required_by,
        "links": links + ([link(call.url(resource.nested), "nested")] if resource.nested else []),
        **({"parent_resource": stack.path[-1]} if stack.path else {}),
    }


def event_summary(call: ApiCall, event: Event, stack: Stack, root: Stack | None = None) -> Json:
    stack_url = call.url(stack)
    resource_url = call.url(stack, "resources", event.name)
    links = [link(f"{resource_url}/events/{event.id}"), link(resource_url, "resource"), link(stack_url, "stack")]
    return {
        "id": event.id,
        "event_time": timestamp(event.time),
        "resource_name": event.name,
        "logical_resource_id": event.name,
        "physical_resource_id": event.physical_id or "",
        "resource_status": event.state,
        "resource_status_reason": event.reason,
        "links": links + ([link(call.url(root), "root_stack")] if root else []),
    }


def split_states(states: list[str]) -> tuple[list[str], list[str]]:
    """The actions and the statuses in a filter, whose values are like `FAILED` or like `CREATE_FAILED`."""
    actions, statuses = [], []
    for state in states:
        status = next((each for each in ("COMPLETE", "FAILED", "IN_PROGRESS") if state.endswith(each)), state)
        statuses.append(status)
        if action := state.removesuffix(status).rstrip("_"):
            actions.append(action)
    return actions, statuses
