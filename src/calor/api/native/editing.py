"""Routes for reading and editing what a stack is made from."""

from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from typing import TypeVar

from calor.api.call import ApiCall
from calor.api.errors import Fault
from calor.api.native.requests import request_of
from calor.api.native.stacks import named
from calor.changes.errors import NoSuchStack
from calor.changes.request import Waivers
from calor.cloud.choices import list_choices
from calor.service import forms
from calor.service.disclosure import Sensitive
from calor.service.reports import diff, sources
from calor.template.diagnostics import one_of
from calor.template.values import Json

T = TypeVar("T")


async def _parsing(call: ApiCall, work: Callable[[], T]) -> T:
    """Run work that reads templates in the project's threads for planning, so that its other requests do not wait."""
    return await call.installation.runtime.planning(call.caller.project_id, work)


async def show_sources(call: ApiCall) -> Sensitive:
    return await _parsing(call, lambda: sources.report(call.installation, named(call)))


async def show_diff(call: ApiCall) -> Sensitive:
    return await _parsing(call, lambda: diff.report(call.installation, named(call), call.query))


async def form(call: ApiCall) -> Json:
    request, root = await call.blocking(lambda: request_of(call.body["request"], Waivers(), [])), None
    if request.saved is not None:
        raise Fault(400, 'The field "request.saved" is not for a form: a saved plan cannot be edited')
    if request.existing or request.revision is not None:
        name = call.body.get("name", "")
        if not (root := await call.pipeline.find(name)):
            raise NoSuchStack(f"There is no stack {name[:300]}.", "not-found")
    return await _parsing(call, partial(forms.form, call.installation, request, root))


async def choices(call: ApiCall) -> Json:
    catalog, kind = call.installation.catalog, call.query.get("kind", "")
    if kind not in catalog.object_kinds:
        raise Fault(400, f'"kind" must be a kind of object; {one_of(kind[:100], catalog.object_kinds)}')
    found, is_complete = await list_choices(call.caller.cloud, catalog.lookups[kind])
    return {"choices": list(map(asdict, found)), "is_complete": is_complete}
