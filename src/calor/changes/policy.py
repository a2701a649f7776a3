"""The settings in which the command line and the APIs differ when they call the pipeline."""

from msgspec import Struct


class Policy(Struct, frozen=True):
    # True if a user sees the plan first. The preflight checks then run before the request is accepted, and can refuse
    # it. If False, as for Heat's API, the request is accepted first. A failed check, or a change that a resource type
    # forbids, then fails the stack.
    shows_plan: bool = True
    # How many times to plan a request, if other requests keep changing the stack first.
    attempts: int = 1
    # True if the caller has locked the stack, so an operation that looks in progress was in fact interrupted.
    holds_lock: bool = False


LOCAL = Policy(holds_lock=True)  # the command line, with its own state
NATIVE = Policy()  # calor's own routes, for the command line and the console
HEAT = Policy(shows_plan=False, attempts=8)  # Heat's API and the CloudFormation API
