"""Turning an exception into `FailureDetails`."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from msgspec import structs

from calor.cloud.errors import CloudError
from calor.model.reasons import FailureDetails
from calor.template.diagnostics import TemplateError
from calor.types.contract import ScriptFailed


def failure_details(error: BaseException, text: str, earlier: Iterable[CloudError]) -> FailureDetails:
    """Split an error message into its parts, such as the HTTP status and the place in the template.

    `text` is the message with its secrets masked. It is the only source of message text, so no secret can leak. It may
    quote an error that `error` was raised from, or one of the `earlier` errors from planning.
    """
    details: FailureDetails = {"message": text}
    chain = list(_chain(error))
    for cloud in (each for each in (*chain, *earlier) if isinstance(each, CloudError) and each.status):
        if (suffix := str(cloud).removeprefix(cloud.message)) in text:
            details["message"], details["http_status"] = text.replace(suffix, "", 1), cloud.status
            if cloud.request_id:
                details["request_id"] = cloud.request_id
            break
    mistakes = (each for found in chain if isinstance(found, TemplateError) for each in found.errors)
    if placed := next((each for each in mistakes if each.at.source.name and each.at.path), None):
        at, where = placed.at, str(structs.replace(placed, message="", hint=""))
        if where in details["message"]:
            details["place"] = {"file": at.source.name, "path": at.dotted, "position": list(at.locate() or ()) or None}
            details["message_without_place"] = details["message"].replace(where, "", 1)
    if isinstance(error, ScriptFailed) and error.exit_code is not None and str(error.exit_code) in text:
        details["exit_code"] = error.exit_code
    return details


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__
