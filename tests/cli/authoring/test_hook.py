import os
import select
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[3]
HEAD = "heat_template_version: 2021-04-16\n"
NET = (
    HEAD + "parameters: {name: {type: string}}\n"
    "resources: {lan: {type: 'OS::Neutron::Net', properties: {name: {get_param: name}}}}\n"
)
MISSPELT = NET.replace("properties: {name", "properties: {nam")


def using(kind):
    return HEAD + f"resources: {{inner: {{type: '{kind}', properties: {{name: lan}}}}}}\n"


def run(*command, expect=0, cwd=None):
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, cwd=cwd)
    assert done.returncode == expect, done.stdout
    assert "Traceback" not in done.stdout
    return done.stdout


def hook(*arguments, expect=0):
    return run(sys.executable, "-m", "calor.cli.hook", *arguments, expect=expect)


def pre_commit(*arguments, expect=0):
    return run(sys.executable, "-m", "pre_commit", *arguments, expect=expect)


def commit(expect=0, cwd=None):
    run("git", "add", ".", cwd=cwd)
    return run(
        "git", "-c", "user.name=A", "-c", "user.email=a@example.org", "commit", "-m", "A", expect=expect, cwd=cwd
    )


@pytest.fixture
def repository(calor, monkeypatch, tmp_path_factory):
    for name in [name for name in os.environ if name.startswith("GIT_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path_factory.mktemp("pre-commit")))
    run("git", "init", "-q")
    return calor


@pytest.mark.slow
def test_files_that_are_not_templates_are_skipped(calor):
    files = {
        "net.yaml": NET,
        "env.yaml": "parameters: {a: 1}\n",
        "chart.yaml": "a: {{ .Values.a }\n",
        "play.yml": f"- vars:\n    {HEAD}",
        "notes.yaml": f"# {HEAD}text: |\n  {HEAD}",
        "binary.json": b"\xff\x00\xfe",
        "large.json": "[" + "0," * 1_000_000 + "0]",
        "empty.yaml": "",
    }
    for name, content in files.items():
        calor.write(name, content)

    assert hook(*files, "./net.yaml") == "Checked 1 template, and found no mistakes.\n"


def test_a_template_that_cannot_be_parsed_or_read_fails(calor):
    calor.write("a.yaml", HEAD + "resources: [\n")
    calor.write("b.json", '{\n  "heat_template_version": "wallaby",\n  "resources": {\n')
    calor.write("c.yaml", MISSPELT.encode("utf-16"))

    said = hook("a.yaml", "b.json", "c.yaml", "gone.yaml", expect=3)

    assert said.count("error[syntax]") == 2
    assert "Unknown Property nam" in said
    assert "Cannot read gone.yaml" in said


def test_a_nested_templates_mistake_is_reported_once(calor):
    calor.write("net.yaml", MISSPELT)
    calor.write("a.yaml", using("net.yaml"))
    calor.write("b.yaml", using("net.yaml"))

    assert hook("a.yaml", "b.yaml", "net.yaml", expect=3).endswith("Checked 3 templates, and found 1 error.\n")


@pytest.mark.slow
def test_an_environment_serves_the_root_template_and_does_not_trouble_a_nested_one(calor):
    calor.write("root.yaml", using("My::Net") + "parameters: {n: {type: number}}")
    calor.write("net.yaml", NET)
    registry = {"My::Net": "OS::Neutron::Net", "OS::Neutron::Net": "net.yaml"}
    calor.write("env.yaml", {"parameters": {"n": 1}, "parameter_defaults": {"n": 2}, "resource_registry": registry})
    calor.write("wrong.yaml", {"parameters": {"n": "many"}})

    assert "unknown-type" in hook("root.yaml", expect=3)
    assert hook("-e", "env.yaml", "net.yaml") == "Checked 1 template, and found no mistakes.\n"
    assert "error" not in hook("-e", "env.yaml", "root.yaml", "net.yaml", "env.yaml")
    assert "wrong.yaml:2" in hook("-e", "env.yaml", "-e", "wrong.yaml", "root.yaml", expect=3)
    assert hook("-e", "gone.yaml", "root.yaml", "net.yaml", expect=3).endswith("found 1 error.\n")


@pytest.mark.slow
def test_strict_fails_on_a_warning_and_only_the_root_template_must_get_its_parameters_from_environments(calor):
    calor.write("net.yaml", NET)
    calor.write("root.yaml", using("net.yaml").replace("lan", "{get_param: n}") + "parameters: {n: {type: string}}")
    calor.write("empty.yaml", "")
    calor.write("env.yaml", {"parameters": {"n": "lan"}})

    assert "warning[missing-parameter]" in hook("-t", "root.yaml", "-e", "empty.yaml", "empty.yaml")
    said = hook("--strict", "-t", "root.yaml", "-e", "empty.yaml", "net.yaml", "./root.yaml", expect=3)
    assert said.endswith("Checked 2 templates, and found 1 warning.\n")
    assert hook("--strict", "-t", "root.yaml", "-e", "env.yaml", "net.yaml").endswith("no mistakes.\n")


@pytest.mark.slow
def test_no_url_is_fetched_and_the_rest_is_still_checked(calor):
    with socket.create_server(("127.0.0.1", 0)) as listener:
        base = f"http://127.0.0.1:{listener.getsockname()[1]}"
        resources = {
            "nested": {"type": f"{base}/net.yaml", "properties": {"a": 1}},
            "mapped": {"type": "My::Net"},
            "script": {"type": "OS::Heat::SoftwareConfig", "properties": {"config": {"get_file": f"{base}/run.sh"}}},
            "stack": {"type": "AWS::CloudFormation::Stack", "properties": {"TemplateURL": f"{base}/inner.template"}},
            "value": {"type": "OS::Heat::Value", "properties": {"value": {"get_attr": ["nested", "id"]}}},
        }
        calor.write("root.yaml", {"heat_template_version": "wallaby", "resources": resources})
        calor.write("env.yaml", {"resource_registry": {"base_url": base, "My::Net": "other.yaml"}})
        assert hook("-e", "env.yaml", "root.yaml").count("warning[not-fetched]") == 3

        resources["lan"] = {"type": "OS::Neutron::Nett"}
        calor.write("root.yaml", {"heat_template_version": "wallaby", "resources": resources})
        assert "1 error and 3 warnings" in hook("-e", "env.yaml", "root.yaml", expect=3)
        assert "must be a path" in hook("-e", f"{base}/env.yaml", "root.yaml", expect=2)

        assert not select.select([listener], [], [], 0)[0]


def stops_a_bad_commit_and_lets_a_good_one_by(repository, source, entry):
    hooks = [{**entry, "args": ["-e", "env.yaml"]}]
    repository.write(".pre-commit-config.yaml", {"repos": [{**source, "hooks": hooks}]})
    repository.write("env.yaml", {"resource_registry": {"My::Net": "lib/net.template"}})
    repository.write("my stack.yaml", using("My::Net"))
    repository.write("lib/net.template", MISSPELT)
    repository.write("calor.py", "raise SystemExit(9)\n")
    pre_commit("install")

    said = commit(expect=1)
    assert "lib/net.template:3" in said
    assert "Checked 2 templates, and found 1 error." in said

    repository.write("lib/net.template", NET)
    assert "Passed" in commit()


@pytest.mark.slow
def test_pre_commit_stops_a_commit_with_a_mistake(repository, monkeypatch):
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    pre_commit("validate-manifest", str(ROOT / ".pre-commit-hooks.yaml"))
    [entry] = yaml.safe_load((ROOT / ".pre-commit-hooks.yaml").read_text())

    stops_a_bad_commit_and_lets_a_good_one_by(repository, {"repo": "local"}, {**entry, "language": "system"})


@pytest.mark.slow
def test_pre_commit_installs_the_hook_from_the_repository(repository, tmp_path_factory):
    # A copy, so that what is tested is the working tree and not the last commit.
    source = tmp_path_factory.mktemp("calor")
    for name in ("src", "console"):
        shutil.copytree(ROOT / name, source / name, ignore=shutil.ignore_patterns("__pycache__", "static"))
    for name in ("pyproject.toml", "README.md", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, source)
    run("git", "init", "-q", cwd=source)
    commit(cwd=source)
    revision = run("git", "rev-parse", "HEAD", cwd=source).strip()

    stops_a_bad_commit_and_lets_a_good_one_by(repository, {"repo": str(source), "rev": revision}, {"id": "calor-check"})
