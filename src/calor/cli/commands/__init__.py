"""The commands. Each asks a backend, and renders the JSON that comes back."""

from collections.abc import Callable
from importlib import import_module

Command = Callable[..., None]


def _lazy(module: str, name: str = "run") -> Command:
    """A command's module is imported only when it runs, so that no command pays for another's imports."""
    return lambda *given: getattr(import_module(f"calor.cli.commands.{module}"), name)(*given)


# Each takes the arguments and the terminal.
COMMANDS: dict[str, Command] = {
    "plan": _lazy("changes", "plan"),
    **dict.fromkeys(("up", "rollback", "import", "forget"), _lazy("changes", "up")),
    "down": _lazy("changes", "down"),
    "adopt": _lazy("adopt", "adopt"),
    "list": _lazy("stacks", "list_stacks"),
    **{name: _lazy("stacks", name) for name in ("show", "outputs", "events")},
    **{name: _lazy(name) for name in ("check", "cloud", "doctor", "history", "drift", "why", "graph")},
    **{name: _lazy(name) for name in ("schema", "completion", "serve", "admin")},
    **{name: _lazy(name) for name in ("template", "generate", "seed", "state")},
}
# Each takes the arguments, the stacks of a project file and the terminal.
STAGE_COMMANDS: dict[str, Command] = {
    **{name: _lazy("stage.updating", name) for name in ("plan", "up")},
    "down": _lazy("stage.deleting", "down"),
    "drift": _lazy("stage.reading", "drift"),
    "list": _lazy("stage.reading", "list_stacks"),
    "check": _lazy("check", "check_project"),
}
