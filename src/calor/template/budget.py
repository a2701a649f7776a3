"""What one request or operation has used of the limits that count across a whole stack."""

import random
from collections.abc import Callable, Hashable
from typing import TypeAlias

from calor.template.diagnostics import Invalid, past_limit
from calor.template.jobs import Done, Job
from calor.template.limits import Limits
from calor.template.values import Secret, Value

# Gives None if the answer comes later.
Compute: TypeAlias = Callable[[Job], Done | None]

_BYTES_PER_VALUE = 64  # about what one takes in memory, beside its text
_FORECAST_AFTER_S = 0.2
_SAMPLE, _CERTAIN, _UNLIKELY = 200, 1e9, 1e-3


class Budget:
    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.results: dict[Job, Done] = {}
        self._seconds = 0.0
        self._overrun: Done | None = None
        self._refusal: Invalid | None = None
        self._built = self._kept = 0
        self._sizes: dict[Hashable, int] = {}
        # The jobs that a pass has put off, each with whether it is sure to be needed; None unless one is counting.
        self._put_off: dict[Job, bool] | None = None
        self._is_sure = self._may_forecast = True
        self._foreseen: Invalid | None = None

    def begin_count(self) -> None:
        """Once jobs have taken a while, the rest are only counted, until `end_count`."""
        self._put_off, self._is_sure = {} if self._may_forecast else None, True

    def puts_off(self, job: Job) -> bool:
        if self._put_off is None or self._seconds < _FORECAST_AFTER_S or self._overrun or job in self.results:
            return False
        # One without data may lack it only because another was put off.
        self._put_off.setdefault(job, self._is_sure and job.data is not None)
        return True

    def note_guess(self) -> None:
        """What is evaluated from here on may turn out unneeded once the jobs that were put off have run."""
        if self._put_off:
            self._is_sure = False

    def end_count(self) -> bool:
        """Whether any job was put off, so that the pass must be made again."""
        put_off, self._put_off = self._put_off, None
        if put_off:
            self._may_forecast = False
            self._forecast([job for job, is_sure in put_off.items() if is_sure])
        return bool(put_off)

    def _forecast(self, jobs: list[Job]) -> None:
        """Run a random sample, and refuse the rest if it shows that they cannot fit.

        If they do fit, each factor of `odds` averages at most 1, however unevenly the time is spread. The chance that
        `odds` ever reaches some number is then at most one in that number (Ville's inequality).
        """
        most, odds = self.limits.all_expressions_s, 1.0
        for job in random.Random(len(jobs)).choices(jobs, k=_SAMPLE) if jobs and most > 0 else ():
            odds *= 0.1 + 0.9 * self.run(job).seconds * len(jobs) / most
            if self._overrun or odds < _UNLIKELY:
                return
            if odds > _CERTAIN:
                message = f"The stack's expressions and patterns would take more than {most} s in all"
                self._foreseen = past_limit("all_expressions_s", message)
                return

    def run(self, job: Job) -> Done:
        """This blocks, unless the job is among `results`."""
        if job not in self.results:
            if self._seconds > self.limits.all_expressions_s:
                self._overrun = Done(problem="all_expressions_s")
            # One overrun refuses the template, so the others need not be waited for.
            self.results[job] = done = self._overrun or self.limits.runner(job)
            self._seconds += done.seconds
            if done.problem in ("expression_s", "expression_memory_bytes"):
                self._overrun = done
        return self.results[job]

    def begin_pass(self) -> None:
        """What an earlier evaluation of the same stack built is garbage by now."""
        self._built, self._refusal = 0, self._foreseen

    def check(self) -> None:
        """Past one limit nothing more is evaluated, since each refusal takes time."""
        if self._refusal:
            raise self._refusal.with_traceback(None)
        if self._built > self.limits.built_bytes:
            raise past_limit("built_bytes", f"Functions build more than {self.limits.built_bytes} bytes in all")
        if self._kept > self.limits.stack_bytes:
            raise self._too_much()

    def _refuse(self, limit: str, message: str) -> Invalid:
        self._refusal = past_limit(limit, message)
        return self._refusal

    def _too_much(self) -> Invalid:
        return past_limit("stack_bytes", f"The stack's values take more than {self.limits.stack_bytes} bytes in all")

    def build(self, value: Value) -> None:
        """Count what a function gave."""
        self._built += self._weigh(value)

    def keep(self, place: Hashable, value: Value) -> None:
        """Count what will be stored for a place, instead of what was counted for it before."""
        self.check()
        size = self._weigh(value)
        self._kept += size - self._sizes.get(place, 0)
        self._sizes[place] = size
        self.check()

    def foresee(self, value: Value, copies: int) -> None:
        """Refuse to make copies that could not be kept."""
        if self._weigh(value) * copies > self.limits.stack_bytes:
            raise self._too_much()

    def _weigh(self, value: Value) -> int:
        """Its size once written out. Parts that it shares count each time, so it may be far beyond its memory."""
        limits, level, count, text = self.limits, [value], 1, 0
        for _ in range(limits.value_depth + 1):
            below: list[Value] = []
            for item in level:
                if isinstance(item, Secret):
                    item = item.value
                if isinstance(item, str):
                    text += len(item)
                elif isinstance(item, dict | list):
                    if (count := count + len(item)) > limits.value_items:
                        raise self._refuse("value_items", f"This holds more than {limits.value_items} values")
                    if isinstance(item, dict):
                        text += sum(len(key) for key in item if isinstance(key, str))
                    below.extend(item.values() if isinstance(item, dict) else item)
            if text > limits.text_bytes:
                raise self._refuse("text_bytes", f"This holds more than {limits.text_bytes} bytes of text")
            if not (level := below):
                return text + count * _BYTES_PER_VALUE
        raise self._refuse("value_depth", f"Values are nested more than {limits.value_depth} deep")


def too_many_resources(most: int) -> Invalid:
    return past_limit("resources", f"Maximum resources per stack exceeded: there are more than {most}")


_OVERRUNS = {
    "yaql_items": "made a collection of more than {} items",
    "yaql_bytes": "made a value of more than {} bytes",
    "expression_s": "took more than {} s",
    "expression_memory_bytes": "took more than {} bytes of memory",
    "all_expressions_s": "was not run, because the stack's expressions and patterns took more than {} s in all",
}


def refuse_overrun(done: Done, limits: Limits, what: str) -> None:
    if done.problem in _OVERRUNS:
        raise past_limit(done.problem, f"{what} {_OVERRUNS[done.problem].format(getattr(limits, done.problem))}")
