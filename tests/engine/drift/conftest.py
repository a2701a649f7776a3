from tests.changes.conftest import calor, server, shell

__all__ = ["calor", "server", "shell"]
