"""Reading stacks."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any
from urllib.parse import quote, urlencode

from starlette.responses import Response

from calor.api.access import visible_project
from calor.api.call import ApiCall, reply, to_count, to_flag
from calor.api.heat import wire
from calor.changes.errors import NoSuchStack, NoSuchThing
from calor.model import Stack
from calor.service.disclosure import Sensitive, of_sources
from calor.service.exporting import export_stack
from calor.service.live_outputs import has_live_outputs
from calor.service.queries import outputs_of
from calor.service.sources import Sources
from calor.store import queries
from calor.template.values import Json

_SORT_KEYS = {
    "stack_name": ["name"],
    "stack_status": ["action", "status"],
    "creation_time": ["created_at"],
    "updated_time": ["updated_at"],
}
# column: the query parameters that filter on it
FILTERS = {
    "id": ("id",),
    "name": ("name", "stack_name"),
    "action": ("action", "stack_action"),
    "status": ("status", "stack_status"),
    "reason": ("stack_status_reason",),
    "project_id": ("tenant", "stack_user_project_id"),
    "user_name": ("username", "stack_owner"),
    "parent_id": ("owner_id", "parent"),
    "timeout_mins": ("timeout_mins",),
    "rollback": ("disable_rollback",),
}


def _wanted(call: ApiCall) -> queries.StackFilter:
    call.refuse_global_index()
    among: dict[str, list[Any]] = {column: call.values(*names) for column, names in FILTERS.items()}
    actions, among["status"] = wire.split_states(among["status"])
    among["action"] += actions
    among["timeout_mins"] = [to_count("timeout_mins", value) for value in among["timeout_mins"]]
    among["rollback"] = [not to_flag("disable_rollback", value) for value in among["rollback"]]
    hidden = () if call.flag("show_hidden") else call.service.hidden_tags
    return queries.StackFilter(
        visible_project(call.caller),
        {column: values for column, values in among.items() if values},
        deleted=call.flag("show_deleted"),
        nested=call.flag("show_nested"),
        all_tags=call.values("tags", split=True),
        any_tag=call.values("tags_any", split=True),
        not_all_tags=call.values("not_tags", split=True),
        no_tag=[*call.values("not_tags_any", split=True), *hidden],
    )


def _listed(call: ApiCall, *, whole: bool) -> Json:
    wanted, page = _wanted(call), call.page(_SORT_KEYS, newest_first=True)
    found = queries.list_stacks(call.store, wanted, page, whole=whole)
    view = wire.stack_details if whole else wire.stack_summary
    body: Json = {
        "stacks": [view(call, each) | ({} if wanted.project_id else {"project": each.project_id}) for each in found]
    }
    if found and len(found) == page.limit:
        query = [
            *((key, value) for key, value in call.query.multi_items() if key != "marker"),
            ("marker", found[-1].id),
        ]
        here = f"{call.base_url}/v1/{quote(call.path['tenant_id'], safe='')}/stacks{'/detail' if whole else ''}"
        body["links"] = [wire.link(f"{here}?{urlencode(query)}", "next")]
    if call.flag("with_count"):
        body["count"] = queries.count_stacks(call.store, wanted)
    return body


def index(call: ApiCall) -> Json:
    return _listed(call, whole=False)


def detail(call: ApiCall) -> Json:
    return _listed(call, whole=True)


def _redirect(call: ApiCall, stack: Stack | None, given: str, steps: list[str]) -> Response:
    if stack is None:
        raise NoSuchStack(f"The Stack ({given}) could not be found.")
    location = call.url(stack, *steps) + (f"?{call.query}" if call.query else "")
    body = {"message": f"The resource was found at {location}", "code": "302 Found", "title": "Found"}
    return reply(body, 302, {"Location": location})


def find(call: ApiCall, part: str = "") -> Response:
    given = call.path["stack_name"]
    stack = queries.stack_by_id(call.store, visible_project(call.caller), given, whole=False)
    stack = stack or queries.stack_by_name(call.store, call.caller.project_id, given)
    return _redirect(call, stack, given, [part] if part else [])


def find_by_arn(call: ApiCall) -> Response:
    given = f"arn:{call.path['arn']}"
    steps = given.split("/")
    stack = queries.stack_by_id(call.store, visible_project(call.caller), "".join(steps[2:3]), whole=False)
    return _redirect(call, stack if stack and stack.arn == "/".join(steps[:3]) else None, given, steps[3:])


async def _with_outputs(
    call: ApiCall, find: Callable[[], Stack], view: Callable[[Stack], Json], is_live: Callable[[Stack], bool]
) -> Response:
    """Reply with a view of a stack. Unless its outputs must be read from the cloud, that takes one turn in a thread."""

    def at_once() -> Stack | Response:
        stack = find()
        return stack if is_live(stack) else call.reply(view(stack))

    if isinstance(found := await call.blocking(at_once), Response):
        return found
    stack = await call.with_live_outputs(found)
    return await call.blocking(lambda: call.reply(view(stack)))


async def show(call: ApiCall) -> Response:
    resolves = call.flag("resolve_outputs", default=True)

    def view(stack: Stack) -> Json:
        shown = wire.stack_details(call, stack)
        if resolves and stack.state != "DELETE_COMPLETE":
            shown["outputs"] = [wire.output_details(*output) for output in outputs_of(call.store, stack).items()]
        return {"stack": shown}

    find = partial(call.stack, deleted=True)
    return await _with_outputs(call, find, view, lambda stack: resolves and has_live_outputs(stack))


def list_outputs(call: ApiCall) -> Json:
    return {"outputs": [wire.output_summary(*output) for output in outputs_of(call.store, call.stack()).items()]}


async def show_output(call: ApiCall) -> Response:
    name = call.path["output_key"]

    def view(stack: Stack) -> Json:
        if name not in (outputs := outputs_of(call.store, stack)):
            raise NoSuchThing(f"Specified output key {name} not found.")
        return {"output": wire.output_details(name, outputs[name])}

    return await _with_outputs(call, call.stack, view, lambda stack: name in stack.live_outputs)


def _from_sources(call: ApiCall, stack: Stack, part: Callable[[Sources], Json]) -> Sensitive:
    return of_sources(stack.root_id, Sources.of(call.installation, stack), part)


def template(call: ApiCall) -> Sensitive:
    stack = call.stack(deleted=True)
    return _from_sources(call, stack, lambda sources: sources.template(stack))


def environment(call: ApiCall) -> Sensitive:
    stack = call.stack(deleted=True)
    # Heat lists the parameters that it encrypts. calor encrypts them all, so the list is empty.
    return _from_sources(call, stack, lambda sources: sources.environment(stack) | {"encrypted_param_names": []})


def files(call: ApiCall) -> Sensitive:
    return _from_sources(call, call.stack(deleted=True, whole=False), lambda sources: sources.files)


def export(call: ApiCall) -> Response:
    return call.reply(export_stack(call.installation, call.stack()), repeats=True)
