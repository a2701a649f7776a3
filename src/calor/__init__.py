"""calor runs OpenStack Heat templates. `connect` gives a client that checks, plans and applies them."""

__version__ = "0.4.0"

# Every command and every pytest run imports this module, so it imports nothing until a name is used: not even `typing`.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from calor.library.client import Client, connect
    from calor.library.errors import (
        Conflict,
        Error,
        Invalid,
        NoSuchStack,
        NotApproved,
        OperationFailed,
        OutputFailed,
        Refused,
        Stopped,
        Unavailable,
        UsageError,
    )
    from calor.library.options import Options
    from calor.library.outputs import Outputs
    from calor.library.results import Cause, Change, Check, Diagnostic, Event, Harm, Plan, Resource, Result, Stack
    from calor.library.sandboxed import SandboxClient
    from calor.library.saved_plan import SavedPlan
else:  # Hidden from type checkers, which would otherwise accept any misspelt name.

    def __getattr__(name):
        if name in __all__:
            from importlib import import_module

            for each in ("results", "errors", "outputs", "saved_plan", "options", "client", "sandboxed"):
                if hasattr(module := import_module(f"calor.library.{each}"), name):
                    return globals().setdefault(name, getattr(module, name))
        raise AttributeError(f"module 'calor' has no attribute {name!r}")

    def __dir__():
        return sorted({*globals(), *__all__})


__all__ = [
    "Cause",
    "Change",
    "Check",
    "Client",
    "Conflict",
    "Diagnostic",
    "Error",
    "Event",
    "Harm",
    "Invalid",
    "NoSuchStack",
    "NotApproved",
    "OperationFailed",
    "Options",
    "OutputFailed",
    "Outputs",
    "Plan",
    "Refused",
    "Resource",
    "Result",
    "SandboxClient",
    "SavedPlan",
    "Stack",
    "Stopped",
    "Unavailable",
    "UsageError",
    "connect",
]
