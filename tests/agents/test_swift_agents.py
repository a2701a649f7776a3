"""The real agents against real Swift, with nothing listening for guests. It also needs CALOR_TEST_CLOUD."""

import json
import os
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.agents.machine import LOOPBACK, Machine
from tests.agents.test_agents import greeter
from tests.resources.swift.guests import meanwhile, polled_urls, swift  # noqa: F401
from tests.world import REAL_CLOUD, resource

# ruff: noqa: F811
pytestmark = [pytest.mark.real_service, pytest.mark.skipif(not REAL_CLOUD, reason="needs Swift over HTTP")]


class OwnMachine(Machine):
    """One that no cloud booted."""

    def __init__(self, stack, folder):
        self.agents, self.folder, self.stack = Path(os.environ["CALOR_TEST_AGENTS"]), folder, stack
        (folder / "hooks").mkdir()

    def __call__(self):
        for url in polled_urls(self.stack):
            assert urlsplit(url).hostname == LOOPBACK
            file = self.folder / "os-collect-config.conf"
            file.write_text(f"[request]\nmetadata_url = {url}\n")
            caches = ["--cachedir", self.folder / "collected", "--backup-cachedir", self.folder / "backup"]
            printed = self.run("os-collect-config", "--config-file", file, *caches, "--print", "request")
            self.apply(json.loads(printed)["request"]["deployments"])


def test_a_script_is_fetched_from_swift_and_its_outputs_come_back_through_it(world, swift, tmp_path):
    template, stack = greeter(signal_transport="TEMP_URL_SIGNAL"), world.stack()
    template["resources"]["server"] = resource("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")

    with meanwhile(OwnMachine(stack, tmp_path)):
        assert stack.up(template, timeout_mins=2).outputs() == {"greeting": "Hello, world"}
        assert stack.up(template, {"who": "again"}).outputs() == {"greeting": "Hello, again"}
