"""Wait condition handles, which guests signal. A handle stores its signals in its metadata, keyed by signal id."""

import json
import shlex
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import ClassVar, NamedTuple

from calor.resources.swift import signals, storage, temp_urls
from calor.template.constraints import AllowedValues
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types import guests
from calor.types.contract import Failure, Health, Instance, Peer, Reachability, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.importer import ById, Existing, HeatResource
from calor.types.notes import data_as
from calor.types.schema import SHOW, Attr, Harm, Prop
from calor.types.usage import NO_QUOTA

SUCCESS, FAILURE = "SUCCESS", "FAILURE"
TRANSPORTS = ("CFN_SIGNAL", "TEMP_URL_SIGNAL", "HEAT_SIGNAL", "NO_SIGNAL", "ZAQAR_SIGNAL")
_SIGNAL_BYTES = 64 * 1024
_HANDLE_BYTES = 4 * 1024 * 1024


class HandleNotes(guests.GuestNotes, total=False):
    bytes: int  # the size of the signals in `metadata`
    seen: list[str]  # the timestamps of the signals that have been collected from Swift
    reported: dict[str, float]  # keyed by signal id: when each FAILURE signal failed a wait condition
    is_for_imported: bool  # An import made it for a server that had booted already, and so will never signal.
    endpoint: str  # Heat's URL in Swift, after a takeover


handle_notes = data_as(HandleNotes)


class Fields(NamedTuple):
    id: str
    status: str
    reason: str
    data: str


async def _read_signals(resource: HeatResource) -> Json:
    return {"metadata": await resource.metadata()}


async def _keep_signals(existing: "Existing[Handle]") -> None:
    """Copy a handle's signals when taking it over from Heat.

    A takeover must not create anything in the cloud, so the handle gets no Swift container here.
    """
    obj, fields = existing.obj, existing.type.fields
    guests.ensure_credential(obj)
    if existing.stated is not None:
        handle_notes(obj)["is_for_imported"] = True
    if endpoint := existing.facts.get("endpoint"):
        handle_notes(obj)["endpoint"] = endpoint
    for id, entry in existing.facts.get("metadata", {}).items():
        if isinstance(entry, dict) and fields.status in entry:
            existing.type.receive(handle_notes(obj), {**entry, fields.id: id})


class Handle(ResourceType):
    loss = Harm.NONE
    takes_signals = True
    fields: ClassVar[Fields]
    needs_every_field: ClassVar[bool] = False
    importer = ById(_keep_signals, _read_signals)

    def uses_swift(self, props: Json) -> bool:
        return signals.is_wanted(props)

    def also_needs(self, props: Json) -> Iterable[str]:
        return [storage.SERVICE] if self.uses_swift(props) else []

    def reachability(self, props: Json) -> Reachability:
        bypasses_calor = props.get("signal_transport") == "NO_SIGNAL" or self.uses_swift(props)
        return Reachability.NEVER if bypasses_calor else Reachability.DURING_OPERATIONS

    async def create(self, obj: Instance) -> Wait | None:
        guests.ensure_credential(obj)
        obj.id = obj.id or obj.runtime.new_id()
        if self.uses_swift(obj.props):
            await temp_urls.open_own(obj, keeps_versions=True)
        return None

    async def delete(self, obj: Instance) -> Wait | None:
        return await temp_urls.close_own(obj)

    async def observe(self, obj: Instance) -> Health:
        container = temp_urls.own_container(obj.data)
        return Health.GONE if container and not await storage.head(obj.cloud, container) else Health.READY

    async def collect(self, obj: Instance, handle: Peer) -> None:
        """Copy new signals from the handle's Swift container to its record. `obj` is the wait condition."""
        if not (container := temp_urls.own_container(handle.data)):
            return
        found = await signals.unseen(obj.cloud, container, set(handle_notes(handle).get("seen", ())), _SIGNAL_BYTES)
        # Another wait condition may have collected some during the read above.
        for time in [each for each in found if each not in handle_notes(handle).get("seen", ())]:
            try:
                given = signals.parse(found[time].body, _SIGNAL_BYTES)
                self.check_signal({}, details := {name: given[name] for name in self.fields if name in given})
            except Invalid as error:  # Swift accepted the bad signal, so its sender will not retry.
                reason = f"A signal could not be used: {error.message}"
                details = {self.fields.status: FAILURE, self.fields.reason: reason}
            data = handle_notes(handle).copy()
            entry = self.receive(data, details)
            data["seen"] = [*data.get("seen", ()), time]
            obj.tell(handle, dict(data))
            obj.note(self._event_text(entry))

    def _event_text(self, entry: Json) -> str:
        return f"Signal: status:{entry[self.fields.status]} reason:{entry[self.fields.reason]}"

    def check_signal(self, props: Json, details: Value) -> None:
        if details is None:
            return
        known, problem = ", ".join(self.fields), None
        if not isinstance(details, dict):
            problem = f"a signal is a JSON object with the keys {known}"
        elif details.keys() - set(self.fields):
            problem = f"a signal may have only the keys {known}"
        elif self.needs_every_field and len(details) < len(self.fields):
            problem = f"a signal needs all of the keys {known}"
        elif details.get(self.fields.status, SUCCESS) not in (SUCCESS, FAILURE):
            problem = f"{self.fields.status} must be {SUCCESS} or {FAILURE}"
        elif isinstance(details.get(self.fields.id), dict | list):
            problem = f"{self.fields.id} must be a text or a number"
        elif len(json.dumps(details)) > _SIGNAL_BYTES:
            problem = f"a signal may have at most {_SIGNAL_BYTES} bytes"
        if problem:
            raise Invalid("bad-signal", f"Metadata format invalid: {problem}")

    def signal(self, obj: Instance, details: Value) -> str | None:
        if details is None and self.needs_every_field:
            return None
        return self._event_text(self.receive(handle_notes(obj), details or {}))

    def receive(self, data: HandleNotes, details: Json) -> Json:
        """Add a signal to a handle's data, replacing any earlier signal with the same id."""
        fields, received = self.fields, data.setdefault("metadata", {})
        number = len(received) + 1
        while str(number) in received:  # A guest may have chosen that id itself.
            number += 1
        id = str(number if details.get(fields.id) is None else details[fields.id])
        defaults = {fields.status: SUCCESS, fields.reason: f"Signal {number} received", fields.data: None}
        entry = {name: details.get(name, default) for name, default in defaults.items()}
        size = data.get("bytes", 0) + len(json.dumps([id, entry]))
        size -= len(json.dumps([id, received[id]])) if id in received else 0
        if size > _HANDLE_BYTES:
            raise Failure(f"a handle keeps at most {_HANDLE_BYTES} bytes of signals")
        received[id], data["bytes"] = entry, size
        data.get("reported", {}).pop(id, None)
        return entry


class WaitConditionHandle(Handle):
    """An address that guests report to, and the credential for it."""

    name = "OS::Heat::WaitConditionHandle"
    fields = Fields("id", "status", "reason", "data")
    properties = {
        "signal_transport": Prop(
            "string",
            "How guests signal it: with a token, at a signed URL, in Swift, after a login, or not at all.",
            default="TOKEN_SIGNAL",
            constraints=[AllowedValues([*TRANSPORTS, "TOKEN_SIGNAL"])],
        )
    }
    attributes = {
        "token": Attr("string", "With TOKEN_SIGNAL: the token to send.", secret=True),
        "endpoint": Attr("string", "With TOKEN_SIGNAL: where to send it."),
        "curl_cli": Attr("string", "With TOKEN_SIGNAL: a command that signals; add --data-binary.", secret=True),
        "signal": Attr("string", "With other transports: the URL and the login, as JSON.", secret=True),
        "show": SHOW,
    }

    def problems(self, props: Json) -> Iterable[Invalid]:
        return guests.transport_problems(props, "signal_transport", "TOKEN_SIGNAL, CFN_SIGNAL or TEMP_URL_SIGNAL")

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        transport, endpoint = obj.props.get("signal_transport"), guests.heat_signal_url(obj)
        if url := temp_urls.own_url(obj.data, "PUT", signals.OBJECT):
            return {"signal": json.dumps({"alarm_url": url})}
        if transport == "NO_SIGNAL" or endpoint is None or "secret" not in handle_notes(obj):
            return {"signal": "{}"}
        if transport == "CFN_SIGNAL":
            return {"signal": json.dumps({"alarm_url": guests.signed_url(obj, "waitcondition")})}
        if transport == "HEAT_SIGNAL":
            return {"signal": json.dumps(guests.login(obj) | {"alarm_url": endpoint})}
        token = guests.token(obj.guest_endpoint.record_id, obj.data)
        headers = [f"X-Auth-Token: {token}", "Content-Type: application/json", "Accept: application/json"]
        command = ["curl", "-i", "-X", "POST", *(word for each in headers for word in ("-H", each)), endpoint]
        return {"token": token, "endpoint": endpoint, "curl_cli": shlex.join(command), "signal": "null"}


class AwsHandle(Handle):
    """A signed URL that guests report to."""

    name = "AWS::CloudFormation::WaitConditionHandle"
    fields = Fields("UniqueId", "Status", "Reason", "Data")
    needs_every_field = True
    attributes = {"show": SHOW}
    referenced_by = "url"
    secret_reference = True

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        return {"url": guests.signed_url(obj, "waitcondition")}


class UpdateHandle(AwsHandle):
    """A signed URL that is new after every update, so that its wait condition waits again."""

    name = "OS::Heat::UpdateWaitConditionHandle"

    def always_replaces(self, props: Json) -> bool:
        return True


class SwiftSignalHandle(Handle):
    """A temporary URL in Swift that guests report to, so that they need not reach calor.

    It has a container and a key of its own, whereas Heat shares the stack's container and the account's key. It uses
    Swift's object versioning. Without that it uses the older versioned writes, as Heat does, and these lose signals
    that arrive at the same instant.
    """

    name = "OS::Heat::SwiftSignalHandle"
    service = storage.SERVICE
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    takes_signals = False
    fields = WaitConditionHandle.fields
    attributes = {
        "token": Attr("string", "Always empty, since the URL needs none."),
        "endpoint": Attr("string", "The URL to PUT a signal to.", secret=True),
        "curl_cli": Attr("string", "A command that signals; add --data-binary.", secret=True),
        "show": SHOW,
    }
    referenced_by = "endpoint"
    secret_reference = True
    importer = ById(
        _keep_signals,
        lambda resource: resource.attributes("endpoint"),
        caveats=[replace(temp_urls.LEFT_IN_SWIFT, if_fact="endpoint")],
    )

    def uses_swift(self, props: Json) -> bool:
        return True

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        url = temp_urls.own_url(obj.data, "PUT", signals.OBJECT) or handle_notes(obj).get("endpoint")
        return {"token": "", "endpoint": url, "curl_cli": url and f"curl -i -X PUT {shlex.quote(url)}"}


HANDLES: dict[str, Handle] = {
    each.name: each for each in (WaitConditionHandle(), AwsHandle(), UpdateHandle(), SwiftSignalHandle())
}
