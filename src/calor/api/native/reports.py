"""calor's own routes that answer a question about a stack."""

from __future__ import annotations

from calor.api import access
from calor.api.call import ApiCall
from calor.api.native.stacks import named
from calor.cloud.client import Cloud
from calor.service.disclosure import Sensitive, of_stack
from calor.service.reports import REPORTS, template
from calor.service.reports.subject import Subject
from calor.template.values import Json, Secret

# These reports hold only names, times and states, so they skip masking. The console polls them often.
_WITHOUT_VALUES = ("graph", "timeline")


async def report(call: ApiCall, kind: str) -> Json | Sensitive:
    if kind == "template" and template.is_as_written(call.query):
        access.require(call.caller, access.Role.MEMBER)
    subject = await subject_of(call)
    found = await REPORTS[kind](subject)
    return found if kind in _WITHOUT_VALUES else of_stack(subject.root.id, found)


async def subject_of(call: ApiCall) -> Subject:
    async def login() -> Cloud:
        return call.caller.cloud

    root = await call.blocking(lambda: named(call))
    return Subject(call.installation, root, login, dict(call.query), for_members=Secret)
