"""Seeding the sandbox of `calor serve --sandbox`."""

import pytest

from tests.cli.test_seed import DOCUMENTED, team

pytestmark = pytest.mark.slow


def test_a_servers_sandbox_is_seeded_before_it_starts_and_while_it_runs(calor, start, monkeypatch):
    calor.write("seed.yaml", DOCUMENTED)
    calor.write("more.yaml", {"images": ["later"]})
    calor.write("t.yaml", team(image="later"))
    monkeypatch.setenv("CALOR_HOME", str(calor.folder / "home"))
    calor("seed seed.yaml --state-dir state")
    server = start()
    line = f"up s -t t.yaml --os-cloud calor --server {server.url}"

    assert [each["path"] for each in calor(line, "-f", "json", expect=3).json["diagnostics"]] == [
        "resources.vm.properties.image"
    ]
    calor("seed more.yaml --state-dir", server.state)

    calor(line)
    assert server.user().outcome(server.user().create("heat", team()["resources"])) == "CREATE_COMPLETE"
    assert not (calor.folder / "home").exists()
