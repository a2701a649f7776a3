import shlex

import pytest

from tests.cli.conftest import calor as shell
from tests.server.conftest import server

__all__ = ["server", "shell"]


class Commands:
    """The shell, aimed at one place. NAME in a line is this test's stack."""

    def __init__(self, shell, flags, name):
        self._shell, self._flags, self.name, self.write, self.folder = shell, flags, name, shell.write, shell.folder

    def __call__(self, line, expect=0):
        return self._shell(line.replace("NAME", self.name), *shlex.split(self._flags), expect=expect)

    def ids(self):
        return {each["address"]: each["physical_id"] for each in self("show NAME -f json").json["resources"]}

    def is_settled(self, flags="-t t.yaml"):
        return self(f"plan NAME {flags} --exit-code").out.endswith("No changes.\n")


@pytest.fixture(params=["local", pytest.param("server", marks=pytest.mark.slow)])
def calor(request, shell, monkeypatch):
    name = "s-" + shell.folder.name.replace("_", "-")
    if request.param == "local":
        yield Commands(shell, "--sandbox", name)
        return
    served = request.getfixturevalue("server")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(served.clouds_file))
    commands = Commands(shell, "--os-cloud calor --remote", name)
    yield commands
    for stack in commands("list -f json").json:
        if stack["name"].startswith(name):
            commands(f"down {stack['name']} --yes --force --unprotect /")
