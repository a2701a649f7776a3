"""Rally's Heat scenarios, with an existing user."""

import json
import shutil
import sys
from pathlib import Path

from tests.consumers.cloud import run

RALLY = Path(sys.executable).with_name("rally")
WAITS = ("create", "update", "delete", "check", "suspend", "resume", "snapshot", "restore", "scale")


def test_every_heat_scenario_passes_and_leaves_nothing_behind(cloud, tmp_path):
    folder = shutil.copytree(Path(__file__).with_name("rally"), tmp_path / "rally")
    settings = [f"heat_stack_{each}_poll_interval = 0.3" for each in WAITS]
    settings += [f"heat_stack_{each}_timeout = 120" for each in WAITS]
    # With no pause before the first poll, a status that is set late would be caught.
    settings += [f"heat_stack_{each}_prepoll_delay = 0" for each in ("create", "update")]
    lines = ["[database]", f"connection = sqlite:///{folder}/rally.db", "[openstack]", *settings]
    (folder / "rally.conf").write_text("\n".join(lines))
    user = {name: value for name, value in cloud.auth.items() if name != "auth_url"}
    spec = {"existing@openstack": {"auth_url": cloud.auth["auth_url"], "region_name": "RegionOne", "users": [user]}}
    (folder / "spec.json").write_text(json.dumps(spec))

    def rally(*arguments):
        return run(RALLY, "--config-file", "rally.conf", *arguments, folder=folder).stdout

    rally("db", "create")
    rally("env", "create", "--name", "calor", "--spec", "spec.json")
    before = cloud.inventory()

    rally("task", "start", "task.yaml")

    rally("task", "report", "--json", "--out", "report.json")
    [task] = json.loads((folder / "report.json").read_text())["tasks"]
    workloads = [each for subtask in task["subtasks"] for each in subtask["workloads"]]
    assert [[iteration["error"] for iteration in each["data"]] for each in workloads] == [[[], []]] * len(workloads)
    offered = {word for word in rally("plugin", "list", "HeatStacks.").split() if "HeatStacks." in word}
    assert {name for each in workloads for name in each["scenario"]} == offered | {"Authenticate.validate_heat"}
    assert cloud.inventory() == before
