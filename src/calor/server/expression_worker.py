"""A process that runs users' expressions: a job on each line of its input, and the result on a line of its output."""

import json
import resource
import signal
import sys
import time

from calor.template.jobs import Job, JobResult, perform, yaql_engine


def main(seconds: float, memory_bytes: int) -> None:
    inherited = resource.getrlimit(resource.RLIMIT_AS)[1]
    most = memory_bytes if inherited == resource.RLIM_INFINITY else min(memory_bytes, inherited)
    resource.setrlimit(resource.RLIMIT_AS, (most, most))
    signal.signal(signal.SIGPROF, signal.SIG_DFL)
    for line in sys.stdin:
        job = Job(*json.loads(line))
        if job.language == "yaql":
            yaql_engine(job.most_items, job.most_bytes)
        began = time.process_time()
        # This timer counts only processor time, and its signal kills the process even inside C code.
        signal.setitimer(signal.ITIMER_PROF, seconds)
        try:
            done = perform(job)
        except MemoryError:
            done = JobResult(problem="expression_memory_bytes")
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(done._replace(seconds=time.process_time() - began)), flush=True)


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
