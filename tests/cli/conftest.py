import os

import pytest

from tests.cli.shell import Shell


@pytest.fixture
def calor(tmp_path, monkeypatch, capsys):
    """A user in an empty folder, with no state and no cloud configured."""
    for name in [name for name in os.environ if name.startswith(("OS_", "CALOR_STATE")) or name.endswith("_CA_BUNDLE")]:
        monkeypatch.delenv(name)
    (tmp_path / "clouds.yaml").write_text("clouds: {}\n")
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
    monkeypatch.setenv("CALOR_HOME", str(tmp_path / "state"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    shell = Shell(tmp_path, capsys)
    yield shell
    shell.close()
