"""OpenTofu's `openstack_orchestration_stack_v1`."""

import json
import os
import shutil
from pathlib import Path

import pytest

from tests.consumers.cloud import run
from tests.consumers.opentofu import offline
from tests.server.serving import until

STACK = "openstack_orchestration_stack_v1.site"
# The provider compares these with the stack's, as text, so each is written the way Heat returns it.
PARAMETERS = {"flavor": "m1.tiny", "servers": "2", "resolvers": "10.8.0.2,10.8.0.3", "labels": '{"tier": "web"}'}
PARAMETERS["fail"] = "False"


class Project:
    """A folder with a configuration and its state."""

    def __init__(self, cloud, folder, name):
        self._prefix, self._auth, self.folder = Path(os.environ["CALOR_TEST_TOFU"]), cloud.auth, folder
        shutil.copytree(Path(__file__).with_name("tofu"), folder)
        self._variables = {"name": name, "parameters": PARAMETERS, "tags": ["shop", "blue"], "timeout": 10}
        self.set()
        self._offline = offline(self._prefix, folder)
        self.tofu("init")

    def set(self, **variables):
        self._variables |= variables
        (self.folder / "terraform.tfvars.json").write_text(json.dumps(self._variables))

    def tofu(self, command, *arguments, status=0):
        login = {f"OS_{name.upper()}": value for name, value in self._auth.items()}
        program = self._prefix / "bin/tofu"
        return run(
            program, command, "-no-color", *arguments, folder=self.folder, status=status, **login, **self._offline
        )

    def apply(self, *arguments, status=0):
        return self.tofu("apply", "-auto-approve", *arguments, status=status)

    def stack(self):
        return json.loads(self.tofu("output", "-json", "stack").stdout)

    def planned(self):
        """The attributes that a new plan would change, or its actions if it is not an update."""
        self.tofu("plan", "-out=plan")
        [change] = (
            each["change"] for each in json.loads(self.tofu("show", "-json", "plan").stdout)["resource_changes"]
        )
        if change["actions"] not in (["no-op"], ["update"]):
            return set(change["actions"])
        return {name for name, value in change["before"].items() if change["after"].get(name) != value}


@pytest.fixture
def project(cloud, tmp_path, request):
    return Project(cloud, tmp_path / "project", request.node.name[5:45])


def outputs(stack):
    return {each["output_key"]: each["output_value"] for each in stack["outputs"]}


def settled(cloud, id):
    def ended():
        status = cloud.get("orchestration", f"/stacks/{id}")["stack"]["stack_status"]
        return not status.endswith("IN_PROGRESS") and status

    return until(ended)


def test_a_stack_is_created_updated_and_destroyed(cloud, project):
    before = cloud.inventory()

    project.apply()

    created = project.stack()
    assert (created["status"], created["tags"], created["timeout"]) == ("CREATE_COMPLETE", ["shop", "blue"], 10)
    assert created["description"] == "Servers on a network of their own."
    assert outputs(created)["motto"] == "No surprises\n"
    servers = outputs(created)["servers"].split(",")
    assert {each["id"]: each["metadata"]["tier"] for each in cloud.list("servers")} == dict.fromkeys(servers, "web")
    assert project.planned() == set()

    project.set(parameters=PARAMETERS | {"servers": "3", "flavor": "m1.small"}, tags=["green"], timeout=20)
    (project.folder / "motto.txt").write_text("Still none\n")
    assert project.planned() == {"parameters", "tags", "timeout"}
    project.apply()

    assert settled(cloud, created["id"]) == "UPDATE_COMPLETE"  # The provider does not wait for an update.
    project.apply("-refresh-only")
    updated = project.stack()
    assert (updated["id"], updated["tags"], updated["timeout"]) == (created["id"], ["green"], 20)
    assert outputs(updated)["motto"] == "Still none\n"
    assert outputs(updated)["servers"].split(",")[:2] == servers
    assert [each["flavor"]["id"] for each in cloud.list("servers")] == ["2"] * 3
    assert project.planned() == set()

    project.apply("-destroy")

    assert cloud.inventory() == before


def test_a_stack_is_imported_and_then_managed(cloud, project):
    before = cloud.inventory()
    project.apply()
    created, objects = project.stack(), cloud.inventory()
    (project.folder / "terraform.tfstate").unlink()

    project.tofu("import", STACK, created["id"])

    assert project.planned() == {"template_opts", "environment_opts", "timeouts"}  # The provider never reads these.
    project.apply()
    assert settled(cloud, created["id"]) == "UPDATE_COMPLETE"
    assert cloud.inventory() == objects
    assert project.planned() == set()
    project.apply("-destroy")
    assert cloud.inventory() == before


def test_a_failed_creation_is_reported(cloud, project):
    project.set(parameters=PARAMETERS | {"fail": "True"})

    error = " ".join(project.apply(status=1).stderr.split())

    stack = cloud.get("orchestration", "/stacks/a_failed_creation_is_reported")["stack"]
    assert stack["stack_status"] == "CREATE_FAILED"
    assert "error status" in error, error


def test_an_invalid_template_is_reported_with_its_line(cloud, project):
    template = project.folder / "site.yaml"
    template.write_text(template.read_text().replace("get_param: flavor", "get_param: flavour"))
    before = cloud.inventory()

    error = " ".join(project.apply(status=1).stderr.split())

    assert "The Parameter (flavour) was not provided" in error
    assert cloud.inventory() == before
