from tests.cli.conftest import calor

__all__ = ["calor"]
