import pytest

from tests.changes.conftest import calor, server, shell
from tests.server.conftest import start

__all__ = ["calor", "server", "shell", "start"]


@pytest.fixture
def elsewhere(calor, shell, request):
    """Runs a command in the same cloud as `calor`, with a local state of its own."""
    home = shell.folder / "elsewhere"
    home.mkdir()
    is_local = request.node.callspec.params["calor"] == "local"
    if is_local:
        calor("doctor")
        (home / "sandbox.db").symlink_to(shell.folder / "state" / "sandbox.db")

    def run(line):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("CALOR_HOME", str(home))
            return shell(f"{line.replace('NAME', calor.name)} {'--sandbox' if is_local else '--os-cloud calor'}")

    return run
