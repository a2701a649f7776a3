"""`openstack stack`, `openstack software` and `openstack orchestration`, run in this process."""

import json
import re
import shlex
import subprocess
import sys
from importlib.metadata import entry_points
from pathlib import Path

import pytest
import yaml
from openstackclient.shell import OpenStackShell

from tests.server.serving import template, until

SITE = "-t site.yaml -e env.yaml"


class Openstack:
    def __init__(self, capsys):
        self._capsys = capsys

    def __call__(self, line, cloud="calor", fails=False, apart=False):
        words = ["--os-cloud", cloud, *shlex.split(line)]
        if cloud == "calor" and not apart:
            code, (out, err) = OpenStackShell().run(words), self._capsys.readouterr()
        else:  # The command keeps its first login, and in places its first stdout, for as long as its process lasts.
            done = subprocess.run([Path(sys.executable).with_name("openstack"), *words], capture_output=True, text=True)
            code, out, err = done.returncode, done.stdout, done.stderr
        assert bool(code) == fails, (line, out, err)
        return out + err * fails

    def json(self, line, **options):
        return json.loads(self(f"{line} -f json", **options))

    def column(self, line, name, **options):
        return [row[name] for row in self.json(line, **options)]


@pytest.fixture
def openstack(capsys):
    return Openstack(capsys)


@pytest.fixture
def outcome(server):
    user = server.user()
    return lambda name: user.outcome(f"/stacks/{name}")


def test_this_file_uses_every_subcommand():
    source = Path(__file__).read_text()
    names = [each.name.replace("_", " ") for each in entry_points(group="openstack.orchestration.v1")]
    assert len(names) > 40
    assert [name for name in names if not re.search(rf'"{name}[ "]', source)] == []


def test_a_stack_is_created_read_updated_and_deleted(openstack):
    assert "note" in openstack(f"stack create --dry-run {SITE} site")
    assert "CREATE_COMPLETE" in openstack(f"stack create --wait {SITE} --tags a,b site")
    assert openstack.column("stack list --tags a", "Stack Name") == ["site"]
    assert openstack.json("stack show site")["parameters"]["word"] == "one"
    assert set(openstack.json("stack template show site")["resources"]) == {"note", "inner"}
    assert "Site::Inner" in openstack.json("stack environment show site")["resource_registry"]
    assert "hello" in openstack.json("stack file list site")["files"].values()
    assert sorted(openstack.column("stack output list site", "output_key")) == ["note", "word"]
    assert openstack.json("stack output show site note")["output_value"] == "hello"
    assert sorted(openstack.column("stack resource list -n 2 site", "resource_name")) == ["inner", "net", "note"]
    assert openstack.json("stack resource show site note")["attributes"] == {"value": "hello"}
    assert openstack.json("stack resource metadata site note") == {"a": "b"}
    assert "[site.inner.net]: CREATE_COMPLETE" in openstack("stack event list --nested-depth 2 site")
    (event,) = openstack.column("stack event list --resource note --filter resource_status=COMPLETE site", "id")
    assert openstack.json(f"stack event show site note {event}")["resource_status"] == "CREATE_COMPLETE"

    change = "--existing --parameter word=two site"
    previewed = openstack.json(f"stack update --dry-run --show-nested {change}")
    assert re.search(r"updated.*net", json.dumps(previewed))
    assert "UPDATE_COMPLETE" in openstack(f"stack update --wait {change}")
    assert "two" in openstack.column("network list", "Name")
    assert "not found" in openstack("stack show site", cloud="calor-alt", fails=True)

    openstack("stack delete --yes --wait site")
    assert "two" not in openstack.column("network list", "Name")
    assert "site" in openstack.column("stack list --deleted", "Stack Name")


def test_a_stack_is_suspended_resumed_and_checked(openstack):
    openstack(f"stack create --wait {SITE} acted")
    assert "SUSPEND_COMPLETE" in openstack("stack suspend --wait acted")
    assert "RESUME_COMPLETE" in openstack("stack resume --wait acted")
    assert "CHECK_COMPLETE" in openstack("stack check --wait acted")
    openstack("stack resource mark unhealthy acted note stale")
    assert openstack.json("stack resource show acted note")["resource_status"] == "CHECK_FAILED"


def test_a_snapshot_is_taken_restored_and_deleted(openstack, outcome):
    openstack(f"stack create --wait {SITE} saved")
    id = openstack.json("stack snapshot create --name before saved")["ID"]
    assert outcome("saved") == "SNAPSHOT_COMPLETE"
    assert openstack.column("stack snapshot list saved", "name") == ["before"]
    assert openstack.json(f"stack snapshot show saved {id}")["snapshot"]["status"] == "COMPLETE"
    openstack("stack update --wait --existing --parameter word=later saved")
    openstack(f"stack snapshot restore saved {id}")
    assert outcome("saved") == "RESTORE_COMPLETE"
    assert openstack.json("stack output show saved word")["output_value"] == "one"
    openstack(f"stack snapshot delete --yes saved {id}")
    assert until(lambda: openstack.json("stack snapshot list saved") == [])


def test_an_abandoned_stack_is_adopted_with_its_objects(openstack):
    openstack(f"stack create --wait {SITE} --parameter word=kept left")
    assert set(json.loads(openstack("stack export left"))["resources"]) == {"note", "inner"}
    openstack("stack abandon --output-file left.json left")
    until(lambda: "left" not in openstack.column("stack list", "Stack Name"))
    assert "ADOPT_COMPLETE" in openstack("stack adopt --wait --adopt-file left.json taken")
    assert openstack.column("network list", "Name").count("kept") == 1
    openstack("stack delete --yes --wait taken")
    assert "kept" not in openstack.column("network list", "Name")


def test_hooks_are_polled_and_cleared_and_an_update_is_cancelled(openstack, outcome):
    hooks = {"resource_registry": {"resources": {"note": {"hooks": ["pre-create", "pre-update"]}}}}
    Path("hooks.yaml").write_text(yaml.safe_dump(hooks))
    openstack(f"stack create {SITE} -e hooks.yaml gated")
    assert until(lambda: openstack.column("stack hook poll gated", "Resource Name")) == ["note"]
    openstack("stack hook clear --pre-create gated note")
    assert outcome("gated") == "CREATE_COMPLETE"

    Path("note.txt").write_text("changed")
    openstack(f"stack update {SITE} -e hooks.yaml gated")
    until(lambda: "UPDATE paused" in openstack("stack event list gated"))
    openstack("stack cancel --no-rollback gated")
    assert outcome("gated") == "UPDATE_FAILED"
    openstack(f"stack update {SITE} -e hooks.yaml gated")
    until(lambda: openstack("stack event list gated").count("UPDATE paused") == 2)
    openstack("""stack resource signal --data '{"unset_hook": "pre-update"}' gated note""")
    assert outcome("gated") == "UPDATE_COMPLETE"


def test_failures_and_mistakes_are_shown(openstack):
    assert "CREATE_FAILED" in openstack("stack create --wait -t fails.yaml broken", fails=True)
    assert "broken.it:" in openstack("stack failures list broken")
    Path("wrong.yaml").write_text(yaml.safe_dump(template({"it": {"type": "OS::Heat::Valu"}})))
    assert "OS::Heat::Value" in openstack("stack create -t wrong.yaml wrong", fails=True)


def test_software_is_configured_and_deployed(openstack, server):
    Path("script").write_text("echo hello")
    Path("definition.yaml").write_text("inputs: [{name: who}]\noutputs: [{name: said}]\n")
    config = openstack.json("software config create --config-file script --definition-file definition.yaml greet")["id"]
    assert config in openstack.column("software config list", "id")
    assert openstack(f"software config show --config-only {config}").strip() == "echo hello"

    flags = f"--config {config} --server machine --input-value who=me --signal-transport NO_SIGNAL"
    id = openstack.json(f"software deployment create {flags} hello")["id"]
    assert openstack.column("software deployment list --server machine", "id") == [id]
    assert openstack.json(f"software deployment show {id}")["server_id"] == "machine"
    (deployed,) = json.loads(openstack("software deployment metadata show machine"))
    assert (deployed["config"], deployed["inputs"][0]["value"]) == ("echo hello", "me")
    answer = {"output_values": {"said": "hi there"}, "status": "COMPLETE"}
    assert server.user().call("PUT", f"/software_deployments/{id}", answer).ok
    assert "hi there" in openstack(f"software deployment output show {id} said", apart=True)

    openstack(f"software deployment delete {id}")
    openstack(f"software config delete {config}")
    assert config not in openstack.column("software config list", "id")


def test_the_service_describes_itself(openstack):
    assert set(openstack.json("orchestration build info")) == {"api", "engine"}
    assert openstack.column("orchestration service list", "Status", cloud="calor-admin") == ["up"]
    assert "OS::Nova::Server" in openstack.column("orchestration resource type list", "Resource Type")
    assert "value" in openstack.json("orchestration resource type show OS::Heat::Value")["properties"]
    assert (
        "value" in openstack.json("orchestration resource type show --template-type hot OS::Heat::Value")["parameters"]
    )
    version = "heat_template_version.2021-04-16"
    assert version in openstack.column("orchestration template version list", "Version")
    assert "get_attr" in openstack.column(f"orchestration template function list {version}", "Functions")
    assert openstack.json(f"orchestration template validate {SITE}")["Parameters"]["word"]["Default"] == "one"
