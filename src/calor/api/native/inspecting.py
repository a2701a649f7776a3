"""Routes that describe one resource."""

from __future__ import annotations

import json

from calor.api import access
from calor.api.call import ApiCall
from calor.api.errors import Fault
from calor.api.native.reports import subject_of
from calor.engine.secrets import without_signatures
from calor.service.disclosure import ReadersView, Sensitive
from calor.service.reports import observation, resource
from calor.service.reports.subject import Subject
from calor.template.values import Json, reveal


async def _subject(call: ApiCall) -> Subject:
    subject = await subject_of(call)
    if not call.query.get("address"):
        raise Fault(400, 'The query must contain "address"')
    return subject


def _without_signatures(found: Json) -> Json:
    safe: Json = json.loads(without_signatures(json.dumps(found)))
    return safe


async def describe(call: ApiCall) -> Sensitive:
    subject = await _subject(call)
    found, root = await resource.report(subject), subject.root

    def for_readers(view: ReadersView) -> Json:
        return view.resources(root, [found])[0] | {"metadata": view.value(root.id, found["metadata"])}

    return Sensitive(lambda: _without_signatures(found), for_readers)


async def observe(call: ApiCall) -> Json:
    if reveals := call.flag("reveal"):
        access.require(call.caller, access.Role.MEMBER)
    subject = await _subject(call)
    found = await observation.report(subject, reveals)

    def as_for_readers() -> Json:
        """The cloud repeats secrets without their marks, so even a member gets the more thorough masks."""
        view = ReadersView(call.installation)
        shown = {
            key: each if key == "drift_checked" else view.value(subject.root.id, each) for key, each in found.items()
        }
        return _without_signatures(shown)

    return reveal(found) if reveals else await call.blocking(as_for_readers)
