"""Aodh. Nothing evaluates the alarms; a client triggers one by setting its state."""

import json
from urllib.parse import urlsplit

from calor.sandbox import identity
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, array, one_of, page, public, text
from calor.sandbox.world import Notification

routes = Routes()

STATES = ("ok", "alarm", "insufficient data")
TYPES = (
    "event",
    "composite",
    "gnocchi_resources_threshold",
    "gnocchi_aggregation_by_metrics_threshold",
    "gnocchi_aggregation_by_resources_threshold",
    "loadbalancer_member_health",
    "prometheus",
)
_ACTIONS = {state: f"{state.replace(' ', '_')}_actions" for state in STATES}
_WEB = ("http", "https", "trust+http", "trust+https")
_SCHEMES = (*_WEB, "log", "test", "zaqar", "trust+zaqar", "trust+heat")
_DEFAULTS: Json = {
    "enabled": True,
    "repeat_actions": False,
    "severity": "low",
    "state": "insufficient data",
    "time_constraints": [],
    **{name: [] for name in _ACTIONS.values()},
}
_QUERY_FIELDS = ("user_id", "project_id", "type", "name", "enabled", "state", "severity", "repeat_actions")
_MANUAL = "Manually set via API"


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    return routes.dispatch(call, segments)


def error_body(error: ApiError) -> Json:
    code = "Client" if error.status < 500 else "Server"
    return {"error_message": {"faultcode": code, "faultstring": error.message, "debuginfo": None}}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {"alarms": [public(each) for each in call.store.all("alarms")]}


def _view(alarm: Json) -> Json:
    return {name: value for name, value in public(alarm).items() if name != "id"}


def _allow_writing(call: SandboxCall) -> None:
    if not call.may_write:
        raise ApiError(403, "RBAC Authorization Failed")


def _alarm(call: SandboxCall, id_: str) -> Json:
    alarm = call.owned("alarms", id_, f"Alarm {id_} not found")
    if call.method not in ("GET", "HEAD"):
        _allow_writing(call)
    return alarm


def _definition(call: SandboxCall) -> Json:
    """A request states the whole alarm: what it leaves out takes its default."""
    body, kind = call.body, one_of(call.body.get("type"), "type", *TYPES)
    rule = f"{kind}_rule"
    if not isinstance(body.get(rule), dict):
        raise ApiError(400, f"{rule} must be set for {kind} type alarm")
    alarm = {name: default if body.get(name) is None else body[name] for name, default in _DEFAULTS.items()}
    alarm |= {"name": text(body.get("name"), "name"), "type": kind, rule: body[rule]}
    alarm |= {"description": body.get("description") or f"{kind} alarm rule", "timestamp": call.world.stamp("")}
    one_of(alarm["state"], "state", *STATES)
    one_of(alarm["severity"], "severity", "low", "moderate", "critical")
    for name in _ACTIONS.values():
        alarm[name] = list(dict.fromkeys(text(each, name, longest=65535) for each in array(alarm[name], name)))
        for action in alarm[name]:
            if urlsplit(action).scheme not in _SCHEMES:
                raise ApiError(400, f"Unsupported action {action}")
    # An action whose URL begins with `trust+` is sent on behalf of this user.
    return alarm | {"_trustor": {key: call.token[key] for key in ("user_id", "project_id", "roles")}}


@routes.on("GET", "/")
def list_versions(call: SandboxCall) -> Json:
    links = [{"rel": "self", "href": f"{call.world.base_url}/alarming/v2"}]
    return {"versions": {"values": [{"id": "v2", "status": "stable", "links": links}]}}


@routes.on("GET", "/v2/alarms")
def list_alarms(call: SandboxCall) -> Answer:
    wanted = dict(zip(call.query.get("q.field", ()), call.query.get("q.value", ()), strict=False))
    is_everyones = wanted.pop("all_projects", "").lower() == "true" or "project_id" in wanted
    if call.is_admin and is_everyones:
        alarms = call.store.all("alarms")
    else:
        alarms = call.store.find("alarms", "project_id", call.project_id)
    for name, value in wanted.items():
        one_of(name, "q.field", *_QUERY_FIELDS)
        spelt = value.title() if isinstance(_DEFAULTS.get(name), bool) else value
        alarms = [each for each in alarms if str(each[name]) == spelt]
    return Answer(200, [_view(each) for each in page(call, alarms[::-1])[0]])


@routes.on("POST", "/v2/alarms")
def create_alarm(call: SandboxCall) -> Answer:
    _allow_writing(call)
    id_ = call.world.uuid()
    alarm = _definition(call) | {"id": id_, "alarm_id": id_, "project_id": call.project_id, "user_id": call.user_id}
    alarm |= {"state_timestamp": alarm["timestamp"], "state_reason": "Not evaluated yet"}
    return Answer(201, _view(call.store.put("alarms", alarm)))


@routes.on("GET", "/v2/alarms/*")
def show_alarm(call: SandboxCall, id_: str) -> Json:
    return _view(_alarm(call, id_))


@routes.on("PUT", "/v2/alarms/*")
def update_alarm(call: SandboxCall, id_: str) -> Json:
    old = _alarm(call, id_)
    alarm = {name: value for name, value in old.items() if not name.endswith("_rule")} | _definition(call)
    if alarm["state"] != old["state"]:
        alarm |= {"state_timestamp": alarm["timestamp"], "state_reason": _MANUAL}
    return _view(call.store.put("alarms", alarm))


@routes.on("DELETE", "/v2/alarms/*")
def delete_alarm(call: SandboxCall, id_: str) -> Answer:
    call.store.delete("alarms", _alarm(call, id_)["id"])
    return NO_CONTENT


@routes.on("GET", "/v2/alarms/*/state")
def show_state(call: SandboxCall, id_: str) -> Answer:
    return Answer(200, _alarm(call, id_)["state"])


@routes.on("PUT", "/v2/alarms/*/state")
def set_state(call: SandboxCall, id_: str) -> Answer:
    alarm, state = _alarm(call, id_), one_of(call.bare_text, "state", *STATES)
    call.store.put("alarms", alarm | {"state": state, "state_timestamp": call.world.stamp(""), "state_reason": _MANUAL})
    if alarm["enabled"] and (state != alarm["state"] or alarm["repeat_actions"]):
        for action in alarm[_ACTIONS[state]]:
            if urlsplit(action).scheme in _WEB:
                call.world.notifications.append(_notification(call, alarm, state, action))
    return Answer(200, state)


def _notification(call: SandboxCall, alarm: Json, state: str, action: str) -> Notification:
    headers = {"Content-Type": "application/json"}
    if action.startswith("trust+"):
        issued = identity.issue(call, {**alarm["_trustor"], "methods": ["password"]})
        headers["X-Auth-Token"] = issued.headers["x-subject-token"]
    body = {"alarm_name": alarm["name"], "alarm_id": alarm["id"], "severity": alarm["severity"]}
    body |= {"previous": alarm["state"], "current": state, "reason": _MANUAL, "reason_data": {}}
    return Notification(action.removeprefix("trust+"), headers, json.dumps(body).encode())
