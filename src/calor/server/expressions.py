"""Running users' yaql expressions and patterns in worker processes, which can be killed."""

import contextlib
import json
import os
import signal
import subprocess
import sys
import threading
from functools import lru_cache
from queue import Empty, LifoQueue

from calor.cloud.errors import Unavailable
from calor.template.jobs import Job, JobResult
from calor.template.limits import Limits

_SMALL_JOB = 2000


class _Worker:
    def __init__(self, limits: Limits) -> None:
        bounds = str(limits.expression_s), str(limits.expression_memory_bytes)
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "calor.server.expression_worker", *bounds],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,  # Warnings and traces would quote users' data.
            env={name: value for name, value in os.environ.items() if name.startswith(("PYTHON", "LD_"))},
            start_new_session=True,  # Keep Ctrl-C from the worker: the server first finishes its requests.
        )

    def ask(self, job: Job) -> JobResult | None:
        """Run a job in the worker. Returns None if the process ended instead of answering."""
        assert self.process.stdin and self.process.stdout
        try:
            self.process.stdin.write(json.dumps(job).encode() + b"\n")
            self.process.stdin.flush()
            return JobResult(*json.loads(self.process.stdout.readline()))
        except (OSError, ValueError):
            return None

    def close(self) -> int:
        with contextlib.suppress(OSError), self.process:
            self.process.kill()
        return self.process.wait()


class Workers:
    """A pool of worker processes, used as `Limits.runner`. Each starts on demand and ends when its stdin closes."""

    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._slots = threading.Semaphore(limits.expression_workers)
        self._idle: LifoQueue[_Worker] = LifoQueue()
        # Pattern matches are cached, since each reading of a template repeats them. yaql results are not, since an
        # expression can read the clock.
        self._remembered = lru_cache(1024)(self._run)

    def __call__(self, job: Job) -> JobResult:
        is_small = len(job.source) + len(job.data or "") < _SMALL_JOB
        return self._remembered(job) if job.language == "pattern" and is_small else self._run(job)

    def _run(self, job: Job) -> JobResult:
        with self._slots:
            for is_retry in (False, True):
                worker = self._take(afresh=is_retry)
                if done := worker.ask(job):
                    self._idle.put(worker)
                    return done
                if worker.close() == -signal.SIGPROF:
                    return JobResult(problem="expression_s", seconds=self._limits.expression_s)
        raise Unavailable("The process that runs yaql and patterns ended twice without an answer")

    def _take(self, afresh: bool) -> _Worker:
        with contextlib.suppress(Empty):
            if not afresh:
                return self._idle.get_nowait()
        try:
            return _Worker(self._limits)
        except OSError as error:
            raise Unavailable(f"Cannot start a process for yaql and patterns: {error.strerror}") from None

    def close(self) -> None:
        while not self._idle.empty():
            self._idle.get().close()
