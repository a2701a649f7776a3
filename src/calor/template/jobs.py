"""Running users' yaql expressions and regular expressions, either of which may never finish."""

import json
import re
import threading
from functools import cache
from typing import Any, NamedTuple

# yaql's parser keeps its position in the text on itself, so two threads would read parts of each other's expressions.
_PARSING = threading.Lock()


class Job(NamedTuple):
    language: str  # "yaql" or "pattern"
    source: str
    data: str | None  # yaql's data as JSON, or the text to match; None only checks the source
    most_items: int = 0
    most_bytes: int = 0


class JobResult(NamedTuple):
    value: Any = None
    # "syntax", "failed", or the name of the limit that the job exceeded.
    problem: str = ""
    message: str = ""
    seconds: float = 0  # the processor time that the job used, if that is measured


@cache
def yaql_engine(most_items: int, most_bytes: int) -> tuple[Any, Any]:
    import yaql  # Building its parser takes a fifth of a second, and few templates need it.

    options = {"yaql.limitIterators": most_items, "yaql.memoryQuota": most_bytes, "yaql.convertSetsToLists": True}
    return yaql.YaqlFactory().create(options), yaql.create_context()


def _query(job: Job) -> JobResult:
    from yaql.language.exceptions import CollectionTooLargeException, MemoryQuotaExceededException

    parse, library = yaql_engine(job.most_items, job.most_bytes)
    try:
        with _PARSING:
            statement = parse(job.source)
    except Exception as error:
        return JobResult(problem="syntax", message=str(error))
    if job.data is None:
        return JobResult()
    try:
        text = json.dumps(statement.evaluate({"data": json.loads(job.data)}, library.create_child_context()))
    except CollectionTooLargeException:
        return JobResult(problem="yaql_items")
    except MemoryQuotaExceededException:
        return JobResult(problem="yaql_bytes")
    except MemoryError:
        return JobResult(problem="expression_memory_bytes")
    except Exception as error:  # An expression can raise whatever Python can.
        return JobResult(problem="failed", message=f"{type(error).__name__}: {error}"[:2000])
    return JobResult(json.loads(text)) if len(text) <= job.most_bytes else JobResult(problem="yaql_bytes")


def matches_whole(pattern: str, text: str) -> bool:
    # As in Heat: the first match must span the text, which is stricter than re.fullmatch.
    match = re.match(pattern, text)
    return bool(match and match.end() == len(text))


def perform(job: Job) -> JobResult:
    if job.language == "yaql":
        return _query(job)
    try:
        return JobResult(matches_whole(job.source, job.data or ""))
    except (re.error, ValueError, OverflowError, RecursionError) as error:
        return JobResult(problem="syntax", message=str(error))
