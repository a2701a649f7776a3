"""These tests need the clients' own environment: run scripts/test-clients."""

import os
import time

import pytest
import yaml

from tests.server.serving import Server, template

collect_ignore_glob = [] if "CALOR_TEST_COMMAND" in os.environ else ["test_*.py"]

INNER = template(
    {"net": {"type": "OS::Neutron::Net", "properties": {"name": {"get_param": "name"}}}},
    parameters={"name": {"type": "string"}},
)
SITE = template(
    {
        "note": {"type": "OS::Heat::Value", "properties": {"value": {"get_file": "note.txt"}}, "metadata": {"a": "b"}},
        "inner": {"type": "Site::Inner", "properties": {"name": {"get_param": "word"}}},
    },
    parameters={"word": {"type": "string", "default": "one"}},
    outputs={"word": {"value": {"get_param": "word"}}, "note": {"value": {"get_attr": ["note", "value"]}}},
)
FILES = {
    "site.yaml": SITE,
    "inner.yaml": INNER,
    "env.yaml": {"resource_registry": {"Site::Inner": "inner.yaml"}},
    "fails.yaml": template({"it": {"type": "OS::Heat::TestResource", "properties": {"fail": True}}}),
}


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("server"))
    yield server
    assert server.stop() == 0
    assert '"level": "error"' not in server.log


@pytest.fixture(autouse=True)
def workplace(server, tmp_path, monkeypatch):
    """A folder of templates, and no cloud but the server's."""
    for name in [name for name in os.environ if name.startswith("OS_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.chdir(tmp_path)
    for name, content in FILES.items():
        (tmp_path / name).write_text(yaml.safe_dump(content))
    (tmp_path / "note.txt").write_text("hello")
    # The clients pause for 5 s between polls.
    monkeypatch.setattr(time, "sleep", lambda seconds, sleep=time.sleep: sleep(min(seconds, 0.1)))
