"""calor's own routes that answer a question about a stack."""

from __future__ import annotations

from calor.api.call import Call
from calor.api.native import named
from calor.cloud.client import Cloud
from calor.service.reports import REPORTS
from calor.service.reports.subject import Subject
from calor.template.values import Json


async def report(call: Call, kind: str) -> Json:
    root = await call.blocking(lambda: named(call))

    async def login() -> Cloud:
        return call.caller.cloud

    subject = Subject(call.site, root, login, dict(call.query), dict(call.orchestrator.drivers.waits(root.id)))
    return await REPORTS[kind](subject)
