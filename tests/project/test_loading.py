"""The project file, as other code reads it."""

import pytest

from calor.service.project import find_project_file, load_project
from calor.template.diagnostics import TemplateError

GOOD = """\
state: swift://state
state_key_from: file:keys/state
tags: [team]
parameters: {size: 1, zone: a}
stacks:
  app:
    template: app/main.yaml
    environments: common.yaml
    parameter_outputs: {net: network.id}
    parameters: {size: 2}
  dns: {template: dns.yaml, after: [app]}
  network: {template: network.yaml}
stages:
  dev:
    cloud: développement
    stacks:
      dns: {enabled: false}
  prod:
    cloud: prod
    server: https://calor.example.org
    environments: [prod.yaml]
    parameters: {size: 3}
    tags: [prod]
    stacks:
      dns: {cloud: global, name: zones}
"""
STAGES = "stages: {prod: }\n"
ONE = "stacks:\n  a:\n    template: a.yaml\n"


def loaded(folder, text):
    (folder / "calor.yaml").write_bytes(text if isinstance(text, bytes) else text.encode())
    return load_project(folder / "calor.yaml")


def mistakes(folder, text):
    with pytest.raises(TemplateError) as raised:
        loaded(folder, text)
    return [each.to_json() for each in raised.value.diagnostics]


@pytest.mark.parametrize(
    "saved", [str.encode, lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"), lambda t: t.encode("utf-16")]
)
def test_stacks_inherit_from_their_stage_and_come_after_what_they_need(tmp_path, saved):
    dev, prod = loaded(tmp_path, saved(GOOD)).stages.values()

    assert [each.name for each in dev.stacks.values()] == ["dev-network", "dev-app"]
    assert [each.name for each in prod.stacks.values()] == ["prod-network", "prod-app", "zones"]
    assert [each.cloud.value for each in prod.stacks.values()] == ["prod", "prod", "global"]
    app, other = dev.stacks["app"], prod.stacks["app"]
    assert (app.cloud.value, app.state.value, other.state) == ("développement", "swift://state", None)
    assert (app.parameters["size"].value, other.parameters["size"].value, other.tags) == (2, 3, ["team", "prod"])
    assert [each.value for each in other.environments] == [f"{tmp_path}/common.yaml", f"{tmp_path}/prod.yaml"]
    assert (app.template.value, app.state_key_from.value) == (
        f"{tmp_path}/app/main.yaml",
        f"file:{tmp_path}/keys/state",
    )


@pytest.mark.parametrize(
    ("text", "line", "said"),
    [
        (f"{ONE}    paramters: {{}}\n{STAGES}", 4, "did you mean `parameters`?"),
        (f"{ONE}    cloud: dev\n{STAGES}", 4, "it belongs in the top of the file, or in a stage"),
        (f"{ONE}    after: [bb]\n  b-b: {{template: b.yaml}}\n{STAGES}", 4, "did you mean `b-b`?"),
        (f"{ONE}    after: [b]\n  b:\n    template: b.yaml\n    parameters_from: a\n{STAGES}", 7, "a -> b -> a"),
        (f"{ONE}    parameter_outputs: {{x: a.x}}\n{STAGES}", 4, "a -> a"),
        (f"{ONE}    parameter_outputs: {{x: y}}\n{STAGES}", 4, "STACK.OUTPUT"),
        (f"{ONE}    parameters: {{x: 1}}\n    parameter_env: {{x: X}}\n{STAGES}", 5, "also given under `parameters`"),
        (f"{ONE}    timeout: soon\n{STAGES}", 4, "whole number of minutes"),
        (f"{ONE}\ttags: [a]\n{STAGES}", 4, "a tab is used for indentation"),
        (f"{ONE}stages:\n  prod: {{cloud: a}}\n  prod: {{cloud: b}}\n", 6, "is given twice"),
        (f"{ONE}stages:\n  prod:\n    cloud:\n", 6, "not empty"),
        (f"{ONE}stages:\n  prod:\n    cloud: “prod”\n", 6, "curly quotes"),
        (f"{ONE}stages:\n  my/prod:\n", 5, "must be a letter"),
        (f"{ONE}stages:\n  prod:\n    stacks:\n      aa: {{tags: [x]}}\n", 7, "has no template"),
        (f"{ONE}stages:\n  dev: {{stacks: {{a: {{name: x}}}}}}\n  prod: {{stacks: {{a: {{name: x}}}}}}\n", 6, "same"),
        (f"{ONE}environments:\n  prod: {{cloud: prod}}\n", 4, "go under `stages`"),
        (f"{ONE}state: swift://a\nserver: https://b\n{STAGES}", 5, "both say where"),
        (f"{ONE}state: ftp://a\n{STAGES}", 4, "swift://CONTAINER"),
        (ONE, 1, "no stages"),
        (f"\n{STAGES}", 2, "has no stacks"),
        (f"{ONE}# é\n{STAGES}".encode("latin-1"), 4, "not UTF-8"),
    ],
)
def test_a_mistake_names_its_line(tmp_path, text, line, said):
    [found] = mistakes(tmp_path, text)

    assert (found["file"], found["line"]) == (f"{tmp_path}/calor.yaml", line)
    assert said in f"{found['message']} {found['hint']}"


@pytest.mark.parametrize(
    "line",
    [
        "state_key: hunter2",
        "state_key_from: hunter2",
        "state: postgres:/calor:hunter2@db/calor",
        "parameter_env: {password: hunter2!}",
        "parameters: password:hunter2",
        "parameters: {password: hunter2",
    ],
)
def test_a_mistake_does_not_quote_what_may_be_a_secret(tmp_path, line):
    assert "hunter2" not in str(mistakes(tmp_path, f"{ONE}{STAGES}{line}"))


def test_the_nearest_file_is_found_but_not_one_that_a_stranger_left_in_a_public_folder(tmp_path, monkeypatch):
    (inner := tmp_path / "public/mine/deep").mkdir(parents=True)
    for folder in (tmp_path, tmp_path / "public"):
        (folder / "calor.yaml").touch()
    (tmp_path / "public").chmod(0o1777)
    assert find_project_file(inner) == tmp_path / "public/calor.yaml"

    monkeypatch.setattr("os.getuid", lambda: tmp_path.stat().st_uid + 1)

    assert find_project_file(inner) == tmp_path / "calor.yaml"
