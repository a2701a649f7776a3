"""Which stacks a name means, and which cloud and state they are in."""

import shutil

import pytest

from tests.project.support import app, base, output, outputs, param, results, strings, values, write_project
from tests.world import hot, resource

NET = hot({"net": resource("OS::Neutron::Net", name="made")}, outputs=outputs(id={"get_resource": "net"}))
SHARED = {"state": "swift://state"}


@pytest.mark.slow
def test_the_file_gives_the_cloud_and_the_state_from_any_folder_with_one_login(shell, clouds, monkeypatch):
    write_project(shell, NET, stage={"cloud": "prod"}, top=SHARED)
    (shell.folder / "deep").mkdir()
    monkeypatch.chdir("deep")

    shell("up prod")

    assert clouds["prod"].paths.count("/identity/v3/auth/tokens") == 1
    assert sum(each.endswith("/calor.json") for each in clouds["prod"].paths) <= 2  # It is read, and first written.
    assert ("made" in clouds["prod"].networks(), clouds["dev"].paths) == (True, [])
    assert not (shell.folder / "state/state.db").exists()
    assert values(shell, "prod/app") == values(shell, "prod-app") == {"id": output(shell, "prod/base", "id")}
    assert [each["name"] for each in shell("list prod -f json").json] == ["prod-base", "prod-app"]
    assert len(shell("state history prod/app -f json").json) == 1
    assert "prod/base, prod/app" in shell("show prod", expect=2).err
    monkeypatch.chdir("/")
    elsewhere = f"--project-file {shell.folder}/calor.yaml"
    assert f"calor up prod {elsewhere} --plan" in shell(f"plan prod {elsewhere} --out {shell.folder}/p.json").out
    assert results(shell(f"down prod {elsewhere} --yes -f json").json) == [("app", "done"), ("base", "done")]


@pytest.mark.slow
def test_a_stack_takes_an_output_from_another_cloud(shell, clouds):
    write_project(shell, NET, stage={"cloud": "prod", "stacks": {"base": {"cloud": "dev", **SHARED}}})

    shell("up prod")

    assert ["made" in clouds[each].networks() for each in ("dev", "prod")] == [True, False]
    assert values(shell, "prod/app") == {"id": output(shell, "prod/base", "id")}
    shell("plan prod/app --exit-code")


@pytest.mark.slow
@pytest.mark.parametrize("key", ["server", "remote"])
def test_the_file_can_name_a_server(shell, server, monkeypatch, key):
    monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(server.clouds_file))
    names = {"stacks": {each: {"name": f"by-{key}-{each}"} for each in ("base", "app")}}
    write_project(shell, stage={"cloud": "calor", key: server.url if key == "server" else True, **names}, top=SHARED)

    shell("up prod")

    assert values(shell, f"by-{key}-app --remote --os-cloud calor") == {"id": output(shell, "prod/base", "id")}
    assert "on a server" in shell("up prod --wait 5", expect=2).err
    assert "--state contradicts" in shell("up prod --state local", expect=2).err
    shell("down prod --yes")


@pytest.mark.parametrize(
    ("flags", "variables", "said"),
    [
        ("--os-cloud dev", {}, "--os-cloud contradicts calor.yaml:11"),
        ("", {"OS_CLOUD": "dev"}, "Unset OS_CLOUD"),
        ("--state local", {}, "--state contradicts calor.yaml:1,"),
        ("", {"CALOR_STATE": "postgresql://me:hunter2@127.0.0.1/state"}, "Unset CALOR_STATE"),
        ("--server http://127.0.0.1:1", {}, "--server contradicts"),
        ("--remote", {}, "--remote contradicts"),
    ],
)
def test_a_flag_or_variable_that_contradicts_the_file_is_refused(shell, monkeypatch, flags, variables, said):
    write_project(shell, stage={"cloud": "prod"}, top=SHARED)
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    for command in ("up prod", "down prod/", "show prod/app"):
        error = shell(f"{command} {flags}", expect=2).err
        assert said in error
        assert "hunter2" not in error


@pytest.mark.slow
def test_variables_that_agree_with_the_file_are_no_contradiction(shell, clouds, monkeypatch):
    write_project(shell, stage={"cloud": "prod"}, top=SHARED)
    monkeypatch.setenv("OS_CLOUD", "prod")
    monkeypatch.setenv("CALOR_STATE", "swift://state/")
    shell("up prod")
    clouds["prod"].paths.clear()

    shell("down prod --yes")

    assert clouds["prod"].paths.count("/identity/v3/auth/tokens") == 1


def test_the_sandbox_takes_the_place_of_the_files_cloud_and_state_and_gets_its_seed(shell):
    server = resource("OS::Nova::Server", image="ours", flavor="m1.tiny", networks=[{"network": "private"}])
    top = {"state": "s3://bucket", "sandbox_seed": "seed.yaml"}
    write_project(shell, base() | {"resources": {"thing": server}}, stage={"cloud": "prod"}, top=top)
    assert "calor.yaml:2:15" in shell("check --sandbox", expect=3).err
    shell.write("seed.yaml", {"images": ["ours"]})

    assert shell("check --sandbox -f json").json["names_checked"]
    assert {each["stack"]["cloud"] for each in shell("up prod --sandbox -f json").json["stacks"]} == {"sandbox"}


def test_a_command_that_worked_without_the_file_keeps_its_meaning(shell):
    write_project(shell)
    shell("up prod --sandbox")

    assert "The file's is `prod/`" in shell("up prod --sandbox -t base.yaml").err
    shell("plan prod --sandbox -t base.yaml --out p.json")
    assert shell("up prod --sandbox --plan p.json -f json").json["stack"]["name"] == "prod"
    for command in ("show prod", "drift prod --sandbox", "plan prod --existing --sandbox", "down prod --sandbox --yes"):
        assert "prod-app" not in shell(command).out
    assert [each["name"] for each in shell("list -f json").json] == ["prod-base", "prod-app"]
    assert "There is no stack other" in shell("show other", expect=4).err


@pytest.mark.parametrize("text", ["stages: {prod: {colud: x}}", "stages: {prod: [", base()])
def test_a_wrong_file_or_a_template_of_that_name_does_not_get_in_a_plain_stacks_way(shell, text):
    shell.write("calor.yaml", text)
    shell.write("t.yaml", base())

    for command in ("up prod -t t.yaml", "show prod", "down prod --yes"):
        shell(f"{command} --sandbox")

    shell("down prod --sandbox", expect=4 if isinstance(text, dict) else 3)


@pytest.mark.slow
def test_a_state_that_cannot_be_asked_for_a_plain_stack_does_not_turn_down_on_the_stage(shell, clouds, monkeypatch):
    write_project(shell, NET, stage={"cloud": "prod"})
    shell("up prod")
    shell("up prod -t app.yaml --parameter id=x --os-cloud prod --state swift://state")
    monkeypatch.setenv("CALOR_STATE_KEY", "another")

    shell("down prod --yes --os-cloud prod --state swift://state", expect=5)

    assert "made" in clouds["prod"].networks()


@pytest.mark.slow
def test_a_cloud_that_needs_no_name_does_not_take_the_outputs_of_a_sandbox_stack(shell, clouds):
    write_project(shell)
    shell("up prod/base --sandbox")
    text = (shell.folder / "clouds.yaml").read_text()
    shell.write("clouds.yaml", text[: text.index("  prod:")])

    assert "but there is one in sandbox" in shell("up app -t app.yaml --parameters-from prod-base", expect=4).err


def test_a_name_that_the_file_lacks_and_a_missing_file_are_explained(shell):
    assert "There is no calor.yaml" in shell("plan prod", expect=2).err
    write_project(shell)

    assert "did you mean `prod`?" in shell("plan prud", expect=2).err
    assert "did you mean `prod/app`?" in shell("show prod/ap", expect=2).err
    assert "file name is empty" in shell("up prod --sandbox -t ''", expect=2).err
    assert "cannot go with -t" in shell("up prod -t app.yaml --project-file calor.yaml", expect=2).err


def test_check_reports_every_stages_mistakes_at_their_lines_without_a_cloud(shell):
    taking = app() | {"parameters": strings("id", "name") | {"size": {"type": "number", "default": 1}}}
    shell.write("app.yaml", taking | {"outputs": outputs(size=param("size"), name=param("name"))})
    shell.write("base.yaml", base())
    shell.write(
        "calor.yaml",
        """\
stacks:
  base: {template: base.yaml}
  app: {template: app.yaml, parameter_outputs: {id: base.id}}
stages:
  a: {cloud: a, parameters: {size: large, name: x}}
  b: {cloud: b, parameters: {sise: 1}}
  c: {cloud: c, stacks: {app: {parameter_outputs: {id: base.idd}}}}
  d: {cloud: d, stacks: {base: {template: bsae.yaml}}}
  e: {cloud: e, environments: [none.yaml], policies: rules}
  f: {cloud: f}
""",
    )

    found = shell("check -f json", expect=3).json["diagnostics"]

    assert [(each["code"], each["line"], each["stacks"][-1]) for each in found] == [
        ("missing-parameter", 11, "f/app"),
        ("bad-value", 5, "a/app"),
        ("undeclared-parameter", 6, "b/app"),
        ("bad-link", 7, "c/app"),
        ("missing-file", 8, "d/app"),
        ("missing-file", 9, "e/app"),
        ("missing-file", 9, "e/app"),
    ]
    assert len(shell("check -f sarif", expect=3).json["runs"][0]["results"]) == len(found)
    assert "f/base, f/app are valid, with 1 warning" in shell("check f --offline").out
    shell("check f --offline --strict", expect=3)
    shutil.copy("base.yaml", "calor.yaml")
    assert shell("check -f sarif", expect=3).json["runs"][0]["results"]
    assert "There is no whole plan" in shell("plan a -f markdown", expect=3).out


@pytest.mark.slow
def test_state_move_and_repair_use_the_files_cloud_and_state(shell, clouds):
    write_project(shell, NET, stage={"cloud": "prod"})
    shell("up prod")
    write_project(shell, NET, stage={"cloud": "prod"}, top=SHARED)
    assert "Name a stage (prod) in place of --all" in shell("state move --all --to swift://next", expect=2).err
    assert "Name a stage (prod)" in shell("state repair", expect=2).err

    assert shell("state move prod --from local --to swift://state -f json").json["moved"] == ["prod-base", "prod-app"]
    assert sorted(shell("state repair prod -f json").json["stacks"]) == ["prod-app", "prod-base"]
    shell("plan prod --exit-code")
    assert "Now name that state in calor.yaml" in shell("state move prod-app --to swift://next").out

    write_project(shell, NET, stage={"cloud": "prod", "stacks": {"app": {"state": "swift://next"}}}, top=SHARED)
    shell("plan prod --exit-code")
    assert "not all in one cloud and state" in shell("state move prod --to local", expect=2).err
    assert "--state contradicts" in shell("state move prod/app --state local --to swift://x", expect=2).err
    assert clouds["dev"].paths == []
