from tests.changes.conftest import calor as commands
from tests.changes.conftest import server, shell
from tests.safety.conftest import calor, door, heat

__all__ = ["calor", "commands", "door", "heat", "server", "shell"]
