"""Who else uses it? The users, outside the stack, of what a plan would delete or replace."""

from __future__ import annotations

import asyncio
import contextlib
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import partial

from calor.cloud.collection import SERVERS
from calor.engine.observer import Observer
from calor.model import Record, State, spelled
from calor.plan.changes import Plan
from calor.plan.setting import Setting
from calor.preflight.belongings import Belongings
from calor.preflight.lookout import Effect, Lookout, Records, Use
from calor.preflight.natives import native_name
from calor.preflight.reading import UNREADABLE, read_many, reason_of
from calor.preflight.users import FINDERS, Finder
from calor.store.store import Store
from calor.template.diagnostics import NOWHERE, Diagnostic
from calor.template.values import Json, secret_texts
from calor.template.words import redact

_NAMED = 5
_CONSEQUENCES = {
    Effect.BLOCKS: "the cloud will not let it go while it is used by",
    Effect.DESTROYED: "that would also destroy",
    Effect.MAY_BLOCK: "the cloud may not let it go while it is used by",
    Effect.DROPPED: "with it goes what was added to it:",
    Effect.DETACHED: "it would be taken from",
}


@dataclass(frozen=True)
class _Keeper:
    """The resource whose object a user is: one of another stack, or one that this stack leaves behind."""

    stack: str
    address: str
    secrets: list[str]


async def review(plan: Plan, observer: Observer) -> None:
    plan.findings["outside_users"] = []
    setting, cloud = observer.setting, observer.cloud
    if not (going := _going(plan, setting)):
        return
    project_id = setting.state.root.project_id
    own = await cloud.runtime.planning(project_id, partial(Belongings, plan, setting))
    await own.add_unrecorded(observer)
    look = Lookout(cloud, own, project_id)
    found = await asyncio.gather(*(_search(finder, look, records, setting.state) for finder, records in going.items()))
    plan.diagnostics += [problem for _, problem in found if problem]
    # A server may be on a network through several ports.
    uses = list({(use.record.id, use.id): use for uses, _ in found for use in uses}.values())
    if not uses:
        return
    keepers: list[_Keeper | None] = [None] * len(uses)
    if site := observer.site:
        keepers = await site.runtime.blocking(partial(_keepers, site.store, setting.state, uses, own.released))
    names = await _server_names(look, uses)
    by_record: dict[str, list[Json]] = defaultdict(list)
    for use, keeper in zip(uses, keepers, strict=True):
        if keeper or not use.is_presumed_own:
            entry = _entry(replace(use, name=use.name or names.get(use.id)), keeper, plan, setting.state)
            by_record[use.record.id].append(entry)
    for id, entries in sorted(by_record.items(), key=lambda pair: pair[1][0]["address"]):
        entries.sort(key=lambda each: (each["kind"], each["name"] or "", each["id"]))
        plan.findings["outside_users"] += entries
        plan.diagnostics.append(_diagnostic(setting.state.records[id], entries, plan, setting.state))


def _going(plan: Plan, setting: Setting) -> dict[Finder, Records]:
    going: dict[Finder, Records] = defaultdict(dict)
    for id in plan.deletions | plan.replaced:
        record = setting.state.records.get(id)
        finder = record and FINDERS.get(native_name(setting.catalog.get(record.implementation)))
        if record and finder and record.physical_id and not plan.retains(record):
            going[finder][record.physical_id] = record
    return going


async def _search(finder: Finder, look: Lookout, records: Records, state: State) -> tuple[list[Use], Diagnostic | None]:
    uses = []
    try:
        async for use in finder(look, records):
            uses.append(use)
    except UNREADABLE as error:
        addresses = [f"`{spelled(state.address(each))}`" for each in records.values()]
        secrets = [text for each in records.values() for text in secret_texts(each.properties)]
        message = f"Could not tell who else uses {_some(addresses)}: {redact(reason_of(error), secrets)}"
        return uses, Diagnostic("users-unread", message, severity="warning")
    return uses, None


def _keepers(store: Store, state: State, uses: Iterable[Use], released: set[str]) -> list[_Keeper | None]:
    known: dict[str, _Keeper | None] = {"": None}

    def keeper_of(id: str) -> _Keeper | None:
        if id not in known:
            known[id], record = None, store.record_of(state.root.project_id, id)
            if record and (record.root_id != state.root.id or record.id in released) and not record.is_external:
                root, stack = (store.get(store.stacks, each) for each in (record.root_id, record.stack_id))
                if root and stack:
                    address = spelled((*stack.path, record.name))
                    known[id] = _Keeper(root.name, address, list(secret_texts(record.properties)))
        return known[id]

    return [next(filter(None, map(keeper_of, (use.id, *use.known_as))), None) for use in uses]


async def _server_names(look: Lookout, uses: Iterable[Use]) -> dict[str, str]:
    with contextlib.suppress(*UNREADABLE):  # Their ids will do.
        servers = await read_many(look.cloud, SERVERS, {use.id for use in uses if use.kind == "server"})
        return {id: each["name"] for id, each in servers.items()}
    return {}


def _entry(use: Use, keeper: _Keeper | None, plan: Plan, state: State) -> Json:
    return {
        "address": spelled(state.address(use.record)),
        "kind": use.kind,
        "id": use.id,
        "name": redact(use.name or "", keeper.secrets if keeper else ()) or None,
        "stack": keeper and keeper.stack,
        "resource": keeper and keeper.address,
        "effect": (Effect.DESTROYED if keeper and use.effect is Effect.DROPPED else use.effect).value,
        "certain": plan.will_remove(use.record),
    }


def _some(texts: list[str]) -> str:
    return ", ".join(texts[:_NAMED]) + (f" and {len(texts) - _NAMED:,} more" if len(texts) > _NAMED else "")


def _described(user: Json) -> str:
    what = f'{user["kind"]} "{user["name"]}" ({user["id"]})' if user["name"] else f"{user['kind']} {user['id']}"
    return what + (f", which is `{user['resource']}` of stack {user['stack']}" if user["stack"] else "")


def _diagnostic(record: Record, users: list[Json], plan: Plan, state: State) -> Diagnostic:
    address, is_certain = state.address(record), plan.will_remove(record)
    change = plan.changes.get(address) if record.id in plan.replaced else None
    parts = [
        f"{words} {_some(named)}"
        for effect, words in _CONSEQUENCES.items()
        if (named := [_described(each) for each in users if each["effect"] == effect])
    ]
    fate = f"{'is to be' if is_certain else 'may be'} {'replaced' if change else 'deleted'}"
    message = f"`{spelled(address)}` {fate}, but {'; and '.join(parts)}"
    at = change.desired.at if change and change.desired else NOWHERE
    if not (is_certain and any(each["effect"] in (Effect.BLOCKS, Effect.DESTROYED) for each in users)):
        return Diagnostic("in-use", message, at, severity="warning")
    hint = "move or delete those first, or retain it; `--ignore in-use` goes ahead all the same"
    return Diagnostic("in-use", message, at, hint)
