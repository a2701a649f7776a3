"""Where a project's stack is: what its file says, which flags and variables may add to but not contradict."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import field, replace

from calor.classes import dataclass
from calor.service.project.model import ProjectStack
from calor.store.shared.address import StateUrl
from calor.template.environment import Given


@dataclass(frozen=True)
class Target:
    """A cloud, and what keeps its stacks. The fields are the command line's flags, and None leaves one to variables."""

    os_cloud: str | None = None
    sandbox: bool = False
    state: str | None = field(default=None, repr=False)
    state_key_from: str | None = None
    server: str | None = None
    remote: bool = False


class Contradiction(ValueError):
    """The message quotes no state's URL, which may hold a password."""


def target_of(stack: ProjectStack, flags: Target) -> Target:
    """Raises `Contradiction`. The sandbox replaces the file's cloud, state and server, so that a trial touches none."""
    if flags.sandbox:
        return flags
    _require_agreement(stack, flags)
    target = replace(flags, os_cloud=stack.cloud.value) if stack.cloud else flags
    if stack.server or stack.remote:
        return replace(target, server=stack.server.value if stack.server else None, remote=bool(stack.remote))
    if stack.state:
        target = replace(target, state=stack.state.value)
    # People keep the same key in different places, and a wrong one opens nothing. So this is no contradiction.
    is_chosen = flags.state_key_from is not None or os.environ.get("CALOR_STATE_KEY_FROM")
    if stack.state_key_from and not (is_chosen or flags.server or flags.remote):
        target = replace(target, state_key_from=stack.state_key_from.value)
    return target


def _require_agreement(stack: ProjectStack, flags: Target) -> None:
    def refuse(written: Given, what: str, other: str) -> Contradiction:
        line, _ = written.at.locate() or (1, 1)
        remedy = f"Leave {other} out" if other.startswith("--") else f"Unset {other}"
        place = f"{written.at.source.name}:{line}"
        return Contradiction(f"{other} contradicts {place}, which gives {stack.address} {what}. {remedy}.")

    cloud = flags.os_cloud or os.environ.get("OS_CLOUD")
    if stack.cloud and cloud and cloud != stack.cloud.value:
        raise refuse(stack.cloud, f"the cloud {stack.cloud.value}", "--os-cloud" if flags.os_cloud else "OS_CLOUD")
    if not (keeper := stack.state or stack.server or stack.remote):
        return
    what = "another state" if stack.state else "a server"
    state = os.environ.get("CALOR_STATE") or None if flags.state is None else flags.state
    if state is not None and not (stack.state and is_same_state(state, stack.state.value)):
        raise refuse(keeper, what, "CALOR_STATE" if flags.state is None else "--state")
    if flags.server and not (stack.server and flags.server.rstrip("/") == stack.server.value.rstrip("/")):
        raise refuse(keeper, "a state" if stack.state else "another server", "--server")
    if flags.remote and not (stack.remote or flags.server):
        raise refuse(keeper, "a state" if stack.state else "a server's URL", "--remote")


def is_same_state(one: str, other: str) -> bool:
    with suppress(ValueError):
        return StateUrl.parse(one) == StateUrl.parse(other)
    return one.strip() == other.strip()
