"""The commands. Each asks a backend, and renders the JSON that comes back."""

from argparse import Namespace
from collections.abc import Callable
from importlib import import_module

from calor.cli.terminal import Terminal

Command = Callable[[Namespace, Terminal], None]


def _lazy(module: str, name: str = "run") -> Command:
    """A command's module is imported only when it runs, so that no command pays for another's imports."""
    return lambda args, terminal: getattr(import_module(f"calor.cli.commands.{module}"), name)(args, terminal)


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
