"""The only ways in which the front doors differ."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Policy:
    # A person sees the plan, so the preflight checks run before the request is accepted, and can refuse it.
    # Otherwise they run once it is accepted, and fail the stack, as does a change that a type forbids.
    shows_plan: bool = True
    # How often a request is planned, each time on the new state, while other requests get in first.
    attempts: int = 1
    # The caller has locked the stack, so an operation that seems to be running was interrupted.
    holds_lock: bool = False


LOCAL = Policy(holds_lock=True)  # the command line, with its own state
NATIVE = Policy()  # calor's own routes, for the command line and the console
HEAT = Policy(shows_plan=False, attempts=8)  # Heat's API and the CloudFormation API
