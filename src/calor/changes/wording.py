"""Naming an operation in a sentence."""

from calor.template.values import Json

_NOUNS = {
    "CREATE": "its creation",
    "UPDATE": "an update",
    "DELETE": "its deletion",
    "ADOPT": "its adoption",
    "SUSPEND": "its suspension",
    "RESUME": "its resumption",
}


def noun_for(action: str) -> str:
    """Such as "an update", in a sentence about a stack."""
    return _NOUNS.get(action, f"a {action.lower()}")


def running_operation(interrupts: Json) -> str:
    """Describe a plan's `interrupts`."""
    who = f"{interrupts['user']} " if interrupts["user"] else ""
    return f"the {interrupts['action']} that {who}began at {interrupts['began']}"
