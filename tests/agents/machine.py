"""A server's agents, as processes whose files are in a temporary folder.

Left to their defaults they call the metadata address or Amazon, so every address is checked before one runs.
"""

import base64
import configparser
import email
import json
import os
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

from tests.api.served import until

LOOPBACK = "127.0.0.1"
# heat-cfntools has its paths built in, so it gets a mount namespace in which they lead to the folder.
_PRIVATE_VAR = 'for each in lib log cache; do mount --bind "$0/$each" "/var/$each"; done; exec "$@"'


class Machine:
    def __init__(self, admin, stack, name, folder):
        self.agents, self.folder = Path(os.environ["CALOR_TEST_AGENTS"]), folder
        id = until(lambda: admin.resources(stack)[name]["physical_resource_id"])
        encoded = admin.sdk.compute.get(f"/servers/{id}", microversion="2.3").json()["server"][
            "OS-EXT-SRV-ATTR:user_data"
        ]
        self.user_data = base64.b64decode(encoded).decode()
        parts = [each for each in email.message_from_string(self.user_data).walk() if each.get_filename()]
        self.files = {each.get_filename(): each.get_payload(decode=True).decode() for each in parts}
        for each in ("lib/heat-cfntools", "log", "cache", "hooks"):
            (folder / each).mkdir(parents=True, exist_ok=True)
        for file, text in self.files.items():
            (folder / "lib/heat-cfntools" / file).write_text(text)
        self.settings = json.loads(self.files.get("cfn-init-data", "{}")).get("os-collect-config")

    def run(self, *command, **variables):
        environment = {"PATH": f"{self.agents}/bin:/usr/bin:/bin", "HOME": self.folder, **variables}
        done = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120, cwd=self.folder)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def cfntool(self, *command):
        boto = configparser.ConfigParser()
        boto.read(self.folder / "lib/heat-cfntools/cfn-boto-cfg")
        assert boto["Boto"]["cfn_region_endpoint"] == urlsplit(self.files["cfn-metadata-server"]).hostname == LOOPBACK
        assert command[0] != "cfn-signal" or ("--id" in command and urlsplit(command[-1]).hostname == LOOPBACK)
        return self.run("unshare", "--map-root-user", "--mount", "sh", "-ec", _PRIVATE_VAR, self.folder, *command)

    def collect(self):
        """One poll. As on a server, the settings that come back are those of the next."""
        collector = self.settings["collectors"][0]
        section = self.settings[collector]
        assert urlsplit(section[{"cfn": "metadata_url", "heat": "auth_url"}[collector]]).hostname == LOOPBACK
        file = self.folder / "os-collect-config.conf"
        file.write_text(f"[{collector}]\n" + "".join(f"{key} = {value}\n" for key, value in section.items()))
        caches = ["--cachedir", self.folder / "collected", "--backup-cachedir", self.folder / "backup"]
        metadata = json.loads(self.run("os-collect-config", "--config-file", file, *caches, "--print", collector))[
            collector
        ]
        self.settings = metadata["os-collect-config"]
        return metadata

    def apply(self, deployments):
        """Run the deployments that are new, with the script hook, and report their outputs."""
        for each in (each for config in deployments for each in config["inputs"]):
            if each["name"] in ("deploy_signal_id", "deploy_auth_url"):
                assert urlsplit(each["value"]).hostname == LOOPBACK
        source, folder = self.agents / "heat-agents", self.folder
        programs = {
            "hooks/script": "heat-config-script/install.d/hook-script.py",
            "notify": "heat-config/bin/heat-config-notify",
        }
        for name, path in programs.items():
            (folder / name).write_text(f'#!/bin/sh\nexec python "{source / path}" "$@"\n')
            (folder / name).chmod(0o700)
        (folder / "heat-config").write_text(json.dumps(deployments))
        self.run(
            "python",
            source / "heat-config/os-refresh-config/configure.d/55-heat-config",
            HEAT_CONFIG_HOOKS=folder / "hooks",
            HEAT_CONFIG_NOTIFY=folder / "notify",
            HEAT_SHELL_CONFIG=folder / "heat-config",
            HEAT_CONFIG_DEPLOYED=folder / "deployed",
            HEAT_CONFIG_DEPLOYED_OLD=folder / "deployed",
            HEAT_SCRIPT_WORKING=folder / "working",
            HEAT_SCRIPT_OUTPUTS=folder / "outputs",
        )

    def deploy(self, action):
        """Poll until a config for an action is offered, and run it."""

        def offered():
            deployments = self.collect()["deployments"]
            values = [(each["name"], each["value"]) for config in deployments for each in config["inputs"]]
            return deployments if ("deploy_action", action) in values else None

        self.apply(until(offered))
