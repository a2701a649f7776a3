"""Wait conditions: steps that end when a handle has had enough signals."""

import json
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from operator import itemgetter
from typing import ClassVar, TypedDict

from calor.resources.software.handles import FAILURE, HANDLES, SUCCESS, HandleNotes, SwiftSignalHandle, handle_notes
from calor.resources.software.waiting import SERVERS, SIMULATED_SIGNAL_NOTE, Senders, senders_of, wait_for
from calor.resources.swift import signals, storage, temp_urls
from calor.template.constraints import Range
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Unknown, Value, reveal
from calor.types.contract import Failure, GuestFailure, Instance, Peer, ResourceType, Wait
from calor.types.dependents import NO_DEPENDENTS
from calor.types.importer import ById, no_notes
from calor.types.notes import scratch_as
from calor.types.schema import IN_PLACE, SHOW, Attr, Harm, Prop
from calor.types.usage import NO_QUOTA

_HANDLE = Prop("string", "The handle whose signals it counts.", required=True)
_COUNT = Prop("integer", "How many signals it needs.", default=1, change=IN_PLACE, constraints=[Range(min=1)])
_DATA = Attr("string", "Each signal's data by its id, as JSON. Later signals are added.", live=True)
_LIMITS = [Range(1, 43200)]
_LOOK_EVERY_S = 10
_MAX_SIMULATED_SIGNALS = 10_000


class _Scratch(TypedDict, total=False):
    awaited: Senders
    look_at: float  # the `elapsed_s` at which to recompute `awaited`
    deadline: float


_scratch = scratch_as(_Scratch)


async def _find_done(obj: Instance) -> str | None:
    """An import takes a wait condition as met if its handle is for a server that has booted already."""
    handle = obj.peer(obj.props.get("handle") or obj.props.get("Handle") or "")
    return obj.name if handle and handle_notes(handle).get("is_for_imported") else None


class WaitCondition(ResourceType):
    """Blocks the resources that depend on it until its handle has received enough signals."""

    name = "OS::Heat::WaitCondition"
    loss = Harm.NONE
    referenced_by_name = True
    name_case: ClassVar[Callable[[str], str]] = str.lower
    handles: ClassVar[Collection[str]] = HANDLES.keys() - {SwiftSignalHandle.name}
    handle_kind: ClassVar[str] = "wait condition handle"
    label: ClassVar[str] = "WaitCondition"  # the prefix of failure messages
    properties = {
        "handle": _HANDLE,
        "timeout": Prop("number", "How many seconds it waits.", required=True, constraints=_LIMITS),
        "count": _COUNT,
    }
    attributes = {"data": _DATA, "show": SHOW}
    importer = ById(no_notes, find=_find_done, is_made_by_import=False)

    def _key(self, name: str) -> str:
        return type(self).name_case(name)

    def review(self, props: Json, find: Callable[[Value], Peer | Unknown | None]) -> Iterable[Invalid]:
        key = self._key("handle")
        found = find(props[key]) if key in props else Unknown(key)
        if found is None or (isinstance(found, Peer) and found.implementation not in self.handles):
            what = f"`{found.name}`" if found else "Its value"
            hint = f"refer to a {self.handle_kind} of this stack"
            yield Invalid("bad-handle", f"{what} is not a valid {self.handle_kind}.", key, hint=hint)

    def _handle(self, obj: Instance) -> Peer | None:
        found = obj.peer(obj.props.get(self._key("handle"), ""))
        return found if found and found.implementation in self.handles else None

    async def create(self, obj: Instance) -> Wait | None:
        obj.id = obj.name
        return await self._wait(obj)

    async def update(self, obj: Instance) -> Wait | None:
        return await self._wait(obj)

    async def _wait(self, obj: Instance) -> Wait | None:
        if (handle := self._handle(obj)) is None:
            raise Failure(f"Its handle is not a valid {self.handle_kind} of this stack.")
        await HANDLES[handle.implementation].collect(obj, handle)
        count, timeout = obj.props[self._key("count")], obj.props[self._key("timeout")]
        if (received := _tally(handle))[FAILURE]:
            self._report_failures(obj, handle)
        if (missing := count - received[SUCCESS]) <= 0:
            return None
        is_unsignalled = reveal(handle.props.get("signal_transport")) == "NO_SIGNAL"
        if is_unsignalled or obj.guest_endpoint.is_unattended:
            _simulate_signals(obj, handle, missing, is_unsignalled)
            return None
        if (left_s := timeout - obj.elapsed_s) <= 0:
            reasons = ";".join(_reasons(handle, SUCCESS).values())
            tally = f"{count - missing} of {count} received" + (f" - {reasons}" if reasons else "")
            message = f"{self.label}Timeout: {tally}, after {timeout:g} s of waiting for "
            senders = _senders(obj, handle)
            failure = GuestFailure(message + senders["with_times"], _own_words(_reasons(handle, SUCCESS).values()))
            failure.without_times = message + senders["plain"]
            raise failure
        # Finding the senders walks all that depend on the handle, which is too much to do for every signal.
        if obj.elapsed_s >= _scratch(obj).get("look_at", 0) or "awaited" not in _scratch(obj):
            _scratch(obj).update({"awaited": _senders(obj, handle), "look_at": obj.elapsed_s + _LOOK_EVERY_S - 1})
        what = f"{missing} of {count} signals to `{handle.name}`"
        deadline = _scratch(obj).setdefault("deadline", obj.runtime.now() + left_s)
        uses_swift = bool(temp_urls.own_container(handle.data))
        seconds = signals.look_again_s(obj.elapsed_s) if uses_swift else _LOOK_EVERY_S
        return wait_for(obj, what, _scratch(obj)["awaited"], deadline, min(left_s, seconds), polls=uses_swift)

    def _report_failures(self, obj: Instance, handle: Peer) -> None:
        """Fail on any FAILURE signal that has not already failed an earlier attempt.

        Signals stay on the handle, so if the old ones counted, the stack would fail again even after it was fixed.
        """
        now, reported = obj.runtime.now(), handle_notes(handle).get("reported", {})
        began = now - obj.elapsed_s
        fresh = {id: why for id, why in _reasons(handle, FAILURE).items() if id not in reported or reported[id] > began}
        if fresh:
            obj.tell(handle, dict(HandleNotes(reported=reported | dict.fromkeys(fresh, now))))
            raise GuestFailure(f"{self.label}Failure: {';'.join(fresh.values())}", _own_words(fresh.values()))

    async def read(self, obj: Instance, names: Collection[str]) -> Json:
        if (handle := self._handle(obj)) is None:
            return {self._key("data"): ""}
        field = HANDLES[handle.implementation].fields.data
        data = {id: entry[field] for id, entry in handle_notes(handle).get("metadata", {}).items()}
        return {self._key("data"): json.dumps(data)}


def _tally(handle: Peer) -> Counter[str]:
    """How many signals have each status."""
    status = itemgetter(HANDLES[handle.implementation].fields.status)
    return Counter(map(status, handle_notes(handle).get("metadata", {}).values()))


def _reasons(handle: Peer, status: str) -> dict[str, str]:
    fields, received = HANDLES[handle.implementation].fields, handle_notes(handle).get("metadata", {})
    return {id: str(entry[fields.reason]) for id, entry in received.items() if entry[fields.status] == status}


def _senders(obj: Instance, handle: Peer) -> Senders:
    servers = [each for each in obj.readers(handle) if each.implementation in SERVERS]
    return senders_of(servers, "whoever has the handle's credential")


def _simulate_signals(obj: Instance, handle: Peer, missing: int, is_unsignalled: bool) -> None:
    if missing > _MAX_SIMULATED_SIGNALS:
        raise Failure(f"No guest will signal, and calor makes up at most {_MAX_SIMULATED_SIGNALS} signals")
    data = handle_notes(handle).copy()
    for _ in range(missing):
        HANDLES[handle.implementation].receive(data, {})
    obj.tell(handle, dict(data))
    if not is_unsignalled:
        obj.note(SIMULATED_SIGNAL_NOTE)


class AwsWaitCondition(WaitCondition):
    """Blocks the resources that depend on it until its handle has received enough signals."""

    name = "AWS::CloudFormation::WaitCondition"
    name_case = str.title
    properties = {
        "Handle": _HANDLE,
        "Timeout": Prop("integer", "How many seconds it waits.", required=True, constraints=_LIMITS),
        "Count": _COUNT,
    }
    attributes = {"Data": _DATA, "show": SHOW}


class SwiftSignal(WaitCondition):
    """Blocks the resources that depend on it until a SwiftSignalHandle has received enough signals.

    Signals are read only while it waits. After a failure, the next update waits for new signals.
    """

    name = "OS::Heat::SwiftSignal"
    service = storage.SERVICE
    quota = NO_QUOTA
    dependents = NO_DEPENDENTS
    handles = (SwiftSignalHandle.name,)
    handle_kind = "SwiftSignalHandle"
    label = "SwiftSignal"
    properties = {
        **WaitCondition.properties,
        "count": Prop("integer", "How many signals it needs.", default=1, constraints=[Range(1, 1000)]),
    }
    attributes = {"data": Attr("string", "Each signal's data by its id, as JSON."), "show": SHOW}


def _own_words(reasons: Iterable[str]) -> list[str]:
    """The reasons that guests gave, without the default one."""
    return [each for each in reasons if not re.fullmatch(r"Signal \d+ received", each)]
