from tests.changing.conftest import calor, server, shell

__all__ = ["calor", "server", "shell"]
