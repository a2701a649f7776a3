"""Reading events."""

from calor.api.call import ApiCall
from calor.api.heat import wire
from calor.changes.errors import NoSuchThing
from calor.service.disclosure import of_properties
from calor.service.queries import find_record
from calor.store.queries import Page, family, list_events
from calor.template.values import Json

_SORT_KEYS = {"event_time": ["sequence"], "resource_type": ["type"]}
FILTERS = {"name": "resource_name", "type": "resource_type", "action": "resource_action", "status": "resource_status"}


def index(call: ApiCall) -> Json:
    top, depth = call.stack(deleted=True, whole=False), call.count("nested_depth") or 0
    among = {column: call.values(name) for column, name in FILTERS.items()}
    actions, among["status"] = wire.split_states(among["status"])
    among["action"] += actions
    if name := call.path.get("resource_name"):
        among["name"] = [name]
    stacks, page = family(call.store, top, depth), call.page(_SORT_KEYS, newest_first=True)
    events = list_events(call.store, top, stacks, {key: values for key, values in among.items() if values}, page)
    if name and not events:
        raise NoSuchThing(f"No events found for resource {name}")
    return {
        "events": [wire.event_summary(call, each, stacks[each.stack_id], top if depth else None) for each in events]
    }


def show(call: ApiCall) -> Json:
    stack, name, id = call.stack(deleted=True, whole=False), call.path["resource_name"], call.path["event_id"]
    for event in list_events(call.store, stack, [stack.id], {"name": [name], "id": [id]}, Page(limit=1)):
        record = None if event.is_of_stack else find_record(call.store, stack, name)
        # Heat shows a resource's properties with each event, but calor does not store them there. Show the resource's
        # current properties instead, or none if it has been replaced since the event.
        is_same = (
            record
            and record.created_at <= event.time
            and event.physical_id in (None, record.shown_id, record.physical_name)
        )
        properties = of_properties(stack, record.spec.properties if record and is_same else {})
        details = {"resource_type": event.type, "resource_properties": properties}
        return {"event": wire.event_summary(call, event, stack) | details}
    raise NoSuchThing(f"No event {id} found")
