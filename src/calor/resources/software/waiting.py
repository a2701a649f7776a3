"""Messages that say which servers a step is waiting for, and until when."""

from collections.abc import Sequence
from datetime import UTC, datetime
from typing import TypedDict

from calor.resources.swift.mirrors import is_wanted
from calor.types.contract import Instance, Peer, Wait
from calor.types.guests import first_polled_at
from calor.types.notes import scratch_as

SERVERS = ("OS::Nova::Server", "OS::Heat::DeployedServer", "AWS::EC2::Instance")
SIMULATED_SIGNAL_NOTE = "No guest runs here, so calor answered in its place"
_NAMED_AT_MOST = 3


class _Scratch(TypedDict, total=False):
    told: bool  # The event that describes the wait has been added.


_scratch = scratch_as(_Scratch)


class Senders(TypedDict):
    """Who may send a signal, in words. Pages show times in the viewer's zone, so they need a form without any."""

    with_times: str
    plain: str


def senders_of(servers: Sequence[Peer], otherwise: str, remark: str = "") -> Senders:
    with_times, plain = ((_named(servers, each) or otherwise) + remark for each in (True, False))
    return {"with_times": with_times, "plain": plain}


def moment(time: float) -> str:
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def _named(servers: Sequence[Peer], with_times: bool) -> str:
    """List servers for a message, saying whether each has ever polled calor."""

    def one(server: Peer) -> str:
        if is_wanted(server.props):
            return f"`{server.name}` (polls Swift, where calor cannot see it)"
        polled = first_polled_at(server.data)
        if not polled:
            return f"`{server.name}` (has never polled)"
        return f"`{server.name}` ({f'first polled at {moment(polled)}' if with_times else 'has polled'})"

    more = len(servers) - _NAMED_AT_MOST
    return ", ".join(map(one, servers[:_NAMED_AT_MOST])) + (f" and {more} more" if more > 0 else "")


def wait_for(
    obj: Instance, what: str, senders: Senders, deadline: float | None, seconds: float, *, polls: bool
) -> Wait:
    """Wait for a signal, or for `seconds`. The first wait of an action also adds an event.

    `polls` says that the signal goes to Swift, where the step must look for it.
    """
    ends = [each for each in (deadline, obj.deadline) if each is not None]
    why = f"{what} from {senders['with_times']}" + (f", until {moment(min(ends))}" if ends else "")
    plain = f"{what} from {senders['plain']}"
    wait = Wait(why, seconds, for_signal=True, what=plain, until=deadline, may_stretch=not polls, only_related=True)
    if not _scratch(obj).get("told"):
        _scratch(obj)["told"] = True
        obj.note_wait(wait)
    return wait
