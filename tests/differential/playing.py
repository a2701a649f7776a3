"""Playing a story through the Orchestration API, and writing down what the service did."""

import json
import time
import uuid

from tests.acceptance.orchestration import Refused
from tests.differential import resources as types

# Raise this when a trace gets other contents, so that cached traces are not used.
TRACE_FORMAT = 2
_PATIENCE_S, _QUIET_S = 600, 60
_EVENT_FIELDS = ("id", "resource_name", "resource_status", "resource_status_reason", "physical_resource_id")
_RESOURCE_FIELDS = ("resource_name", "resource_type", "resource_status", "resource_status_reason", "required_by")
# By type: the service, the collection, and the fields to compare. Objects can be deleted in this order.
OBJECTS = {
    types.SERVER: ("compute", "servers", "name status metadata"),
    types.SERVER_GROUP: ("compute", "os-server-groups", "name policies"),
    types.VOLUME: ("block_storage", "volumes", "name description size status metadata"),
    types.PORT: ("network", "ports", "name admin_state_up tags network_id fixed_ips security_groups"),
    types.ROUTER: ("network", "routers", "name admin_state_up tags"),
    types.SUBNET: ("network", "subnets", "name cidr enable_dhcp dns_nameservers tags network_id"),
    types.NET: ("network", "networks", "name admin_state_up tags mtu"),
    types.RULE: ("network", "security-group-rules", "direction protocol port_range_min port_range_max"),
    types.FIREWALL: ("network", "security-groups", "name description security_group_rules"),
}


class Stuck(Exception):
    """An operation did not end."""


def play(cloud, story, poll_s=1.0):
    """The trace: the stack's name, and for each step the reply's status and what could be seen afterwards."""
    player = _Player(cloud, poll_s)
    try:
        return {"name": player.name, "steps": [player.take(step) for step in story]}
    finally:
        player.clean_up()


def _link(entry, relation):
    return next((link["href"].split("/")[-1] for link in entry["links"] if link["rel"] == relation), None)


def _replacing(events):
    """The ids of the events that hold a replaced resource's old and new properties."""
    updates, found = {}, set()
    for event in events:
        key = _link(event, "stack"), event["resource_name"]
        if event["resource_status"] == "UPDATE_IN_PROGRESS":
            updates[key] = event["id"]
        elif event["resource_status"] == "CREATE_COMPLETE" and key in updates:
            found |= {updates.pop(key), event["id"]}
    return found


class _Player:
    def __init__(self, cloud, poll_s):
        self.cloud, self.poll_s, self.name = cloud, poll_s, f"stories-{uuid.uuid4().hex[:8]}"
        self.path, self.snapshot, self.is_deleted = None, "absent", False
        self.marker, self.seen_events, self.objects = None, set(), {}

    def take(self, step):
        if self.path is None and step["do"] != "apply":
            return {"reply": None}
        try:
            for last_try in (False, False, False, True):
                try:
                    self._send(step)
                    break
                except Refused as refusal:
                    # Heat reports that an action has ended a moment before it releases the stack's lock.
                    if refusal.status != 409 or last_try:
                        raise
                    time.sleep(2 * self.poll_s)
        except Refused as refusal:
            return {"reply": refusal.status, "message": refusal.text[:1000]}
        cue_replies = self._wait(step)
        if cue_replies:
            time.sleep(1)  # The last of them may have come after the operation ended, and takes effect a moment later.
        return {"reply": 200, "cue_replies": cue_replies, **self._look()}

    def _send(self, step):
        call, do, body = self.cloud.call, step["do"], dict(step.get("body", {}))
        if "files" in body:
            body["files"] = {name: x if isinstance(x, str) else json.dumps(x) for name, x in body["files"].items()}
        if self.path is None:
            created = call("POST", "/stacks", body | {"stack_name": self.name})
            self.path = f"/stacks/{self.name}/{created['stack']['id']}"
        elif do in ("apply", "patch"):
            call("PUT" if do == "apply" else "PATCH", self.path, body)
        elif do == "action":
            call("POST", f"{self.path}/actions", {step["name"]: None})
        elif do == "mark":
            call("PATCH", f"{self.path}/resources/{step['resource']}", {"mark_unhealthy": step["unhealthy"]})
        elif do == "signal":
            call("POST", f"{self.path}/resources/{step['resource']}/signal", step["data"])
        elif do == "snapshot":
            self.snapshot = call("POST", f"{self.path}/snapshots", {})["id"]
        elif do == "restore":
            call("POST", f"{self.path}/snapshots/{self.snapshot}/restore")
        else:
            call("DELETE", self.path)

    def _new_events(self):
        query = {"marker": self.marker} if self.marker else {}
        events = self.cloud.call("GET", f"{self.path}/events", sort_dir="asc", **query)["events"]
        self.marker = events[-1]["id"] if events else self.marker
        return events

    def _polls(self):
        began = time.monotonic()
        while (spent := time.monotonic() - began) < _PATIENCE_S:
            time.sleep(self.poll_s * min(1 + spent / 10, 3))
            yield spent
        raise Stuck(f"{self.path} is still busy after {_PATIENCE_S} s")

    def _wait(self, step):
        """Wait for the step to end, and send its requests for meanwhile. Returns the statuses of their replies."""
        cues, replies = list(step.get("meanwhile", ())), []
        if step["do"] == "mark":
            time.sleep(self.poll_s)
            return replies
        for spent in self._polls():
            events = self._new_events()
            for cue in [cue for cue in cues if any(self._is_due(cue, event) for event in events)]:
                cues.remove(cue)
                replies.append(self._follow(cue))
            if step["do"] == "signal":
                # A signal that changes nothing may leave no event.
                if any(event["resource_name"] == step["resource"] for event in events) or spent > 30 * self.poll_s:
                    time.sleep(1)  # Its effects come after its event.
                    break
            elif step["do"] == "snapshot":
                snapshot = self.cloud.call("GET", f"{self.path}/snapshots/{self.snapshot}")["snapshot"]
                if "PROGRESS" not in snapshot["status"]:
                    break
            else:
                states = [event["resource_status"] for event in events if event["resource_name"] == self.name]
                if not events and spent > _QUIET_S:  # An event that Heat commits late may fall before the marker.
                    states = [self.cloud.call("GET", self.path, resolve_outputs="False")["stack"]["stack_status"]]
                if states and "PROGRESS" not in states[-1] and not self._will_roll_back(states[-1]):
                    break
        return replies

    def _will_roll_back(self, state):
        if state not in ("CREATE_FAILED", "UPDATE_FAILED"):
            return False
        for _ in range(5):
            stack = self.cloud.call("GET", self.path, resolve_outputs="False")["stack"]
            if stack["stack_status"] != state or stack["disable_rollback"]:
                return stack["stack_status"] != state
            time.sleep(3 * self.poll_s)
        return False

    @staticmethod
    def _is_due(cue, event):
        if event["resource_name"] != cue["when"]:
            return False
        if cue.get("paused"):
            return "paused until" in event["resource_status_reason"]
        return event["resource_status"] == "CREATE_IN_PROGRESS"

    def _follow(self, cue):
        try:
            if "action" in cue:
                self._send({"do": "action", "name": cue["action"]})
            else:
                self._send({"do": "signal", "resource": cue["signal"], "data": cue["data"]})
        except Refused as refusal:
            return refusal.status
        return 200

    def _look(self):
        call = self.cloud.call
        # When one resource fails, Heat fails the stack at once, and the other resources go on.
        for _ in self._polls_from_now():
            stack = call("GET", self.path)["stack"]
            self.is_deleted = stack["stack_status"] == "DELETE_COMPLETE"
            listed = [] if self.is_deleted else call("GET", f"{self.path}/resources", nested_depth=5)["resources"]
            if not any(
                "PROGRESS" in state for state in [stack["stack_status"], *(x["resource_status"] for x in listed)]
            ):
                break
        self._new_events()
        depth = {"nested_depth": 5} if any(_link(each, "nested") for each in listed) else {}
        events = call("GET", f"{self.path}/events", sort_dir="asc", **depth)["events"]
        events = [each for each in events if each["id"] not in self.seen_events]
        self.seen_events.update(each["id"] for each in events)
        replacing = _replacing(events)
        for each in listed:
            if each["resource_type"] in OBJECTS and each["physical_resource_id"]:
                self.objects[each["physical_resource_id"]] = each["resource_type"]
        return {
            "stack": {key: value for key, value in stack.items() if key != "links"},
            "resources": [
                {key: each[key] for key in _RESOURCE_FIELDS}
                | {"id": each["physical_resource_id"], "stack": _link(each, "stack"), "nested": _link(each, "nested")}
                for each in listed
            ],
            "events": [
                {key: each.get(key) for key in _EVENT_FIELDS}
                | {"stack": _link(each, "stack")}
                | ({"properties": self._properties(each)} if each["id"] in replacing else {})
                for each in events
            ],
            "objects": self._read_objects(),
        }

    def _properties(self, event):
        url = next(link["href"] for link in event["links"] if link["rel"] == "self")
        try:
            return self.cloud.call("GET", url[url.index("/stacks/") :])["event"]["resource_properties"]
        except Refused:  # The event's stack was nested, and has been deleted since.
            return None

    def _polls_from_now(self):
        yield 0
        yield from self._polls()

    def _request_object(self, method, id):
        service, collection, _ = OBJECTS[self.objects[id]]
        return getattr(self.cloud.sdk, service).request(f"/{collection}/{id}", method, raise_exc=False)

    def _read_objects(self):
        """The cloud's own view of each object that the stack has had, and that still exists."""
        found = {}
        for id, type in list(self.objects.items()):
            reply = self._request_object("GET", id)
            if reply.status_code == 404:
                del self.objects[id]
                continue
            reply.raise_for_status()
            (document,) = reply.json().values()
            found[id] = {key: document.get(key) for key in OBJECTS[type][2].split()}
        return found

    def clean_up(self):
        if self.path and not self.is_deleted:
            self.take({"do": "delete"})
        for id in sorted(self.objects, key=lambda id: list(OBJECTS).index(self.objects[id])):
            self._request_object("DELETE", id)
