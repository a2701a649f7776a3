"""Running the yaql expressions and patterns of one request or operation, until they pass their deadline."""

import threading
from collections.abc import Callable
from typing import TypeAlias

from calor.template.diagnostics import past_limit
from calor.template.jobs import Job, JobResult
from calor.template.limits import Limits

# Returns None if the job was queued to run later.
Compute: TypeAlias = Callable[[Job], JobResult | None]


class JobRunner:
    """Runs yaql expressions and regular expressions, and caches the results so that all planning passes agree.

    Any thread may call it. All jobs together may use `all_expressions_s` of processor time, going by the time that each
    result reports.
    """

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self._results: dict[Job, JobResult] = {}
        self._seconds = 0.0
        self._overrun: JobResult | None = None
        self._lock = threading.Lock()

    def has_run(self, job: Job) -> bool:
        return job in self._results

    def run(self, job: Job) -> JobResult:
        """Run a job, or return its cached result. This may block."""
        if job in self._results:
            return self._results[job]
        # Once a job has exceeded a time or memory limit, the template will be refused, so skip the remaining jobs.
        done = self._overrun or self.limits.runner(job)
        with self._lock:
            self._seconds += done.seconds
            if done.problem in ("expression_s", "expression_memory_bytes"):
                self._overrun = done
            if self._seconds > self.limits.all_expressions_s:
                self._overrun = JobResult(problem="all_expressions_s")
            return self._results.setdefault(job, done)


_OVERRUNS = {
    "yaql_items": "made a collection of more than {} items",
    "yaql_bytes": "made a value of more than {} bytes",
    "expression_s": "took more than {} s",
    "expression_memory_bytes": "took more than {} bytes of memory",
    "all_expressions_s": "was not run, because the stack's expressions and patterns took more than {} s in all",
}


def refuse_overrun(done: JobResult, limits: Limits, what: str) -> None:
    if done.problem in _OVERRUNS:
        raise past_limit(done.problem, f"{what} {_OVERRUNS[done.problem].format(getattr(limits, done.problem))}")
