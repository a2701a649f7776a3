"""Stacks, resources and events as JSON that is safe to show."""

from calor.model import Event, Record, Stack, State, format_address, timestamp
from calor.template.values import Json, masked, reveal

_EVENT_DETAILS = ("waits_for", "hook")


def stack_summary(stack: Stack) -> Json:
    return {
        "name": stack.name,
        "id": stack.id,
        "cloud": stack.cloud,
        "status": stack.state,
        "reason": stack.reason,
        "reason_kind": stack.reason_kind,
        "created": timestamp(stack.created_at),
        "updated": timestamp(stack.updated_at),
        "tags": stack.tags,
    }


def outputs(stack: Stack) -> Json:
    """Return the outputs with their secrets revealed."""
    return {name: {**output, "value": reveal(output["value"])} for name, output in stack.outputs.items()}


def stack_details(state: State) -> Json:
    # Imported late, since the other views need no resource type.
    from calor.plan.security_rules import rules_of
    from calor.plan.shown_properties import ShownProperties, defaulted
    from calor.resources.catalog import installed

    root, properties = state.root, ShownProperties(installed(), state)

    def properties_of(record: Record) -> Json:
        type = installed().get(record.implementation)
        shown = properties.stored(type, record)
        return {
            "properties": masked(shown),
            "defaulted": defaulted(type, record.spec.properties),
            "security_rules": masked(rules_of(type, shown)),
        }

    resources = [
        {
            "address": format_address(state.address(record)),
            "type": record.type,
            "status": record.state,
            "reason": record.reason,
            "reason_kind": record.reason_kind,
            "physical_id": record.shown_id,
            "nested": record.is_nested,
            "current": record.is_current,
            "external": record.origin.is_external,
            **properties_of(record),
        }
        for record in sorted(state.records.values(), key=state.address)
    ]
    parameters = {
        name: {"value": masked(each["value"]), "origin": each["origin"], "origin_kind": each["origin_kind"]}
        for name, each in root.parameters.items()
        if each["origin"]
    }
    settings = {"description": root.description, "timeout_mins": root.timeout_mins, "rollback": root.rollback}
    shown = {name: {**output, "value": masked(output["value"])} for name, output in root.outputs.items()}
    return {**stack_summary(root), **settings, "parameters": parameters, "resources": resources, "outputs": shown}


def event_summary(event: Event) -> Json:
    return {
        "id": event.id,
        "time": timestamp(event.time),
        "address": event.address,
        "of_stack": event.is_of_stack,
        "type": event.type,
        "status": event.state,
        "reason": event.reason,
        "reason_kind": event.kind,
        "physical_id": event.physical_id,
        "details": {key: value for key, value in (event.details or {}).items() if key in _EVENT_DETAILS},
    }
