"""`calor state move`."""

import pytest

from calor.store import moving
from tests.server.serving import Server
from tests.shared_state.team import on_every_store
from tests.world import attr, hot, ref, resource

pytestmark = pytest.mark.slow
_NOT_OBJECTS = {"identity", "object-store"}
_MEMBERS = {"resource_def": resource("OS::Neutron::Net", name="member-%index%"), "count": 2}


def shop(name="lan"):
    resources = {
        "net": resource("OS::Neutron::Net", name=name),
        "password": resource("OS::Heat::RandomString"),
        "group": resource("OS::Heat::ResourceGroup", **_MEMBERS),
        "word": resource("OS::Heat::Value", value={"get_param": "word"}),
    }
    outputs = {"password": {"value": attr("password", "value")}, "net": {"value": ref("net")}}
    return hot(resources, parameters={"word": {"type": "string", "hidden": True}}, outputs=outputs)


def seen(calor, where):
    shown = calor(f"show s -f json {where}").json
    reports = (calor(f"{command} s -f json {where}").json for command in ("outputs", "events"))
    return [shown["id"], shown["resources"], *reports, len(calor(f"history s -f json {where}").json["revisions"])]


def create(calor, where):
    for name in ("first", "lan"):
        calor.write("t.yaml", shop(name))
        calor(f"up s -t t.yaml --parameter word=sesame {where}")
    return seen(calor, where)


@on_every_store
def test_a_stack_moves_whole_from_local_state_to_shared_ones_and_back(team, monkeypatch):
    calor, second = team.shell, team.new_store()
    monkeypatch.setenv("OTHER_KEY", "another passphrase")
    before = create(calor, "--state local")
    team.sandbox.requests.clear()

    calor("state move s --from local --to", team.url)
    assert seen(team.shell, "") == before
    assert calor("list --state local -f json").json == []
    calor("state move --all --to-key-from env:OTHER_KEY --to", second)
    assert calor("list -f json").json == []
    assert "It was moved to" in calor("show s", expect=4).err
    assert "was moved to" in calor("plan s -t t.yaml --parameter word=x").err
    assert "both states will own" in calor("state restore s 1", expect=4).out
    calor("state move s --state-key-from env:OTHER_KEY --to local --state", second)

    assert seen(calor, "--state local") == before
    assert not calor("plan s --existing --state local -f json").json["has_changes"]
    assert {path.split("/")[1] for method, path, _ in team.sandbox.requests if method != "GET"} <= _NOT_OBJECTS
    calor("rollback s --yes --state local")
    assert team.names("networks") == ["first", "member-0", "member-1"]


def test_members_that_are_named_after_hidden_values_stay_what_they_are(team):
    server = resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}])
    servers = {"repeat": {"for_each": {"%n%": [{"get_param": "word"}]}, "template": {"%n%": ref("server")}}}
    group = resource("OS::Heat::SoftwareDeploymentGroup", config=ref("config"))
    group["properties"]["servers"] = {"map_merge": servers}
    resources = {"server": server, "config": resource("OS::Heat::SoftwareConfig", config="true"), "runs": group}
    team.shell.write("t.yaml", hot(resources, parameters={"word": {"type": "string", "hidden": True}}))
    team.shell("up s -t t.yaml --parameter word=sesame --state local --sandbox")
    assert "sesame" not in team.shell("show s --state local --sandbox").out

    team.shell("state move s --sandbox --from local --to", team.url)

    assert team.shell("plan s --sandbox --existing -f json").json["changes"] == []


@pytest.mark.parametrize("step", ["copy", "remove"])
def test_an_interrupted_move_leaves_one_copy_that_can_change_and_is_finished_by_running_it_again(team, step):
    calor = team.shell
    before = create(calor, "--state local")

    def die(*_):
        raise OSError("killed")

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(moving, step, die)
        calor("state move s --from local --to", team.url, expect=5)
    assert "calor state move" in calor("down s --yes --state local", expect=5).err
    assert "being moved to" in calor("state move s --from local --to swift://elsewhere", expect=4).err

    calor("state move s --from local --to", team.url)

    assert seen(calor, "") == before
    assert calor("list --state local -f json").json == []


def test_an_interrupted_move_can_be_cancelled(team, monkeypatch):
    create(team.shell, "--state local")
    assert "not being moved" in team.shell("state move s --from local --cancel", expect=4).err
    monkeypatch.setattr(moving, "copy", lambda *_: open("/"))  # noqa: SIM115
    team.shell("state move s --from local --to", team.url, expect=5)

    assert "may already have a copy" in team.shell("state move --all --from local --cancel", expect=4).err
    team.shell("state move --all --from local --cancel --yes")

    team.shell("down s --yes --state local")


def test_a_move_is_refused_if_it_would_overwrite_or_share_anything(team):
    calor = team.shell
    before = create(calor, "--state local")
    calor.write("none.yaml", hot())
    calor("up s -t none.yaml")
    assert "already has a stack s" in calor("state move s --from local --to", team.url, expect=4).err
    assert "the state that the stacks are in" in calor("state move s --to", f"{team.url}/?cloud=prod", expect=2).err
    calor("down s --yes")
    calor.write("n.yaml", hot({"net": resource("OS::Neutron::Net", name="lan")}))
    calor(f"import other net={before[2]['net']['value']} -t n.yaml --yes")

    assert "stack other" in calor("state move s --from local --to", team.url, expect=4).err
    assert seen(calor, "--state local") == before


def test_a_stack_moves_into_a_running_server_and_out_again(calor, tmp_path, monkeypatch):
    (tmp_path / "server").mkdir()
    server = Server(tmp_path / "server")
    variables = {"OS_CLIENT_CONFIG_FILE": server.clouds_file, "OS_CLOUD": "calor", "CALOR_STATE_KEY": "team"}
    for name, value in variables.items():
        monkeypatch.setenv(name, str(value))
    try:
        before = create(calor, "--state swift://team")

        calor(f"state move s --state swift://team --to server:{server.state}")
        assert seen(calor, "--remote") == before
        assert not calor("plan s --existing --remote -f json").json["has_changes"]
        template = shop("renamed")
        template["resources"]["handle"] = resource("OS::Heat::WaitConditionHandle")
        calor.write("t.yaml", template)
        calor("up s -t t.yaml --existing --remote")

        back = f"state move s --from server:{server.state} --to swift://team"
        assert "handle" in calor(back, expect=4).err
        calor(f"{back} --yes")
        assert calor("list --remote -f json").json == []
        assert len(calor("history s --state swift://team -f json").json["revisions"]) == 3
        calor("down s --yes --state swift://team")
    finally:
        server.stop()
    assert '"level": "error"' not in server.log


def test_a_move_of_several_stacks_goes_on_where_it_was_interrupted(team):
    calor, remove, target = team.shell, moving.remove, team.new_store()
    for name in "abc":
        team.up(hot({"net": resource("OS::Neutron::Net")}), name)

    def die_at_b(store, root_id, at):
        if store.get(store.stacks, root_id).name == "b":
            raise OSError("killed")
        remove(store, root_id, at)

    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(moving, "remove", die_at_b)
        calor("state move a b c --to", target, expect=5)
    assert "being moved" in calor("state restore b 1 --yes", expect=4).err
    calor("down b --yes --state", target)

    calor("state move a b c --to", target)

    assert [each["name"] for each in calor("list -f json --state", target).json] == ["a", "c"]
    assert calor("list -f json").json == []


def test_a_stack_can_be_moved_again_after_its_copy_was_abandoned(team):
    before = create(team.shell, "--state local")
    with pytest.MonkeyPatch.context() as patched:
        patched.setattr(moving, "remove", lambda *_: open("/"))  # noqa: SIM115
        team.shell("state move s --from local --to", team.url, expect=5)
    team.shell("state move s --from local --cancel --yes")
    team.shell("down s --abandon --yes")

    team.shell("state move s --from local --to", team.url)

    assert seen(team.shell, "") == before
