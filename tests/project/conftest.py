import pytest
import yaml

from calor.sandbox import ACCOUNTS
from tests.changes.conftest import calor, server, shell
from tests.cli.served import ServedSandbox

__all__ = ["calor", "server", "shell"]


@pytest.fixture
def clouds(shell, monkeypatch):
    """Two clouds on loopback, which clouds.yaml calls `dev` and `prod`. Each notes the requests that it gets."""
    served, demo = {name: ServedSandbox() for name in ("dev", "prod")}, ACCOUNTS["demo"]
    auth = {"username": demo.username, "password": demo.password, "project_name": "demo"}
    auth |= {"user_domain_name": "Default", "project_domain_name": "Default"}
    entries = {name: {"auth": {**auth, "auth_url": f"{each.url}/identity/v3"}} for name, each in served.items()}
    shell.write("clouds.yaml", yaml.safe_dump({"clouds": entries}))
    monkeypatch.setenv("CALOR_STATE_KEY", "a passphrase")
    for each in served.values():
        each.paths = []
        each.rewrite = lambda path, body, paths=each.paths: paths.append(path) or body
    yield served
    for each in served.values():
        each.close()
