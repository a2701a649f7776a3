"""Bounds on what a template, or a project, may ask for."""

from collections.abc import Callable
from dataclasses import dataclass, field

from calor.template.jobs import Job, JobResult, perform


@dataclass(frozen=True, slots=True)
class Limits:
    template_bytes: int = 8 * 1024 * 1024
    template_values: int = 1_000_000  # the most values in one file, once YAML aliases are expanded
    value_depth: int = 100
    nesting_depth: int = 10
    resources: int = 50_000  # the most resources in a root stack and everything nested in it
    group_size: int = 10_000
    repeat_items: int = 100_000
    text_bytes: int = 16 * 1024 * 1024  # the largest text that a function may build
    yaql_items: int = 10_000
    yaql_bytes: int = 10_000_000
    # The most items in any one value that a function builds, or that a resource is given.
    value_items: int = 250_000
    # The total size of all functions' results, in one evaluation of a root stack.
    built_bytes: int = 256 * 1024 * 1024
    stack_bytes: int = 128 * 1024 * 1024  # the total size of a root stack's properties, parameters and outputs

    # The limits below apply only in `calor serve`.
    expression_s: float = 1.0
    all_expressions_s: float = 10.0
    expression_memory_bytes: int = 256 * 1024 * 1024
    expression_workers: int = 3
    # The largest body of a signal. heat-agents, which runs in guests, trims its reports to this size.
    signal_bytes: int = 1024 * 1024
    requests_per_s: float = 500.0
    request_burst: int = 10_000
    guest_requests_per_s: float = 10.0  # for each credential
    guest_request_burst: int = 200
    # For each client address. Only requests that fail to authenticate, or need no login, count.
    anonymous_requests_per_s: float = 50.0
    anonymous_request_burst: int = 1000
    # The most requests that wait for a change at one time, in all and from one project. Each holds a connection.
    watchers: int = 2000
    project_watchers: int = 500
    project_threads: int = 2
    project_cloud_calls: int = 48
    # A request or a stack that passes either of these moves from the server's own process to a worker.
    small_resources: int = 1500
    small_s: float = 0.5
    plan_s: float = 120.0
    request_memory_bytes: int = 2 * 1024**3
    all_requests_memory_bytes: int = 4 * 1024**3
    buffer_bytes: int = 512 * 1024 * 1024
    queue_s: float = 60.0

    # Runs yaql and regular expressions. A server supplies a runner that can kill one that takes too long.
    runner: Callable[[Job], JobResult] = field(default=perform, compare=False, repr=False)
