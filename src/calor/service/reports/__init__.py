"""Read-only reports on one root stack."""

from collections.abc import Callable, Coroutine

from calor.service.reports import drift, graph, history, template, timeline, why
from calor.service.reports.subject import Subject
from calor.template.values import Json

REPORTS: dict[str, Callable[[Subject], Coroutine[None, None, Json]]] = {
    "drift": drift.report,
    "graph": graph.report,
    "history": history.report,
    "template": template.report,
    "timeline": timeline.report,
    "why": why.report,
}
