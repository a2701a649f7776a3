"""The commands on a shared state. No two share a home folder."""

import json
import signal
from contextlib import closing

import pytest

from calor.service.local.connection import Connection
from calor.service.local.state_choice import StateChoice
from tests.cli.test_clouds import auth
from tests.server.serving import until
from tests.shared_state.team import PASSPHRASE, REAL_SWIFT, on_every_store
from tests.world import attr, hot, ref, resource

pytestmark = pytest.mark.slow


def network(name="lan", **more):
    return hot({"net": resource("OS::Neutron::Net", name=name), **more}, outputs={"id": {"value": ref("net")}})


def waiting(seconds=600):
    return network(pause=resource("OS::Heat::Delay", "net", min_wait=seconds))


@on_every_store
def test_each_runner_goes_on_from_where_the_last_one_ended(team):
    team.shell.write("t.yaml", network())
    assert team("list").out == "There are no stacks.\n"
    assert team.raw("names", "") == []

    team("plan s -t t.yaml --out create.json")
    team("up s --plan create.json")
    first = team("outputs s id").out
    team.up(network("renamed"))

    assert team.names("networks") == ["renamed"]
    assert team("outputs s id").out == first
    assert not team("plan s -t t.yaml -f json").json["has_changes"]
    assert [each["name"] for each in team("list -f json").json] == ["s"]
    assert [each["number"] for each in team("history s -f json").json["revisions"]] == [1, 2]
    assert [each["status"] for each in team("events s -f json").json if not each["address"]] == [
        *("CREATE_IN_PROGRESS", "CREATE_COMPLETE", "UPDATE_IN_PROGRESS", "UPDATE_COMPLETE")
    ]
    assert "has changed since" in team("up s --plan create.json", expect=4).err
    team("rollback s --yes")
    assert team.names("networks") == ["lan"]
    team("down s --yes")
    assert team.names("networks") == []
    assert team("list -f json").json == []
    assert "has been deleted" in team("up s --plan create.json", expect=4).err
    assert not list(team.shell.folder.glob("home*"))


def test_the_list_has_the_failure_behind_a_rollback(team):
    team.shell.write("t.yaml", hot({"it": resource("OS::Heat::TestResource", fail=True)}))
    team("up s -t t.yaml --enable-rollback", expect=1)

    assert "s: CREATE failed at it: " in team("list").out


def test_the_sandbox_keeps_a_shared_state_in_its_own_object_store(calor, monkeypatch):
    monkeypatch.setenv("CALOR_STATE_KEY", PASSPHRASE)
    calor.write("t.yaml", network())

    calor("up s -t t.yaml --sandbox --state swift://team")

    assert calor("show s --sandbox --state swift://team -f json").json["status"] == "CREATE_COMPLETE"
    assert calor("list --sandbox -f json").json == []
    assert calor("list --sandbox --state swift://team/other -f json").json == []


def test_a_stack_is_found_by_its_id_and_a_misspelt_name_gets_a_hint(team):
    id = team.up(network(), "shop", "-f json").json["stack"]["id"]

    assert team(f"events {id} -f json").json
    assert "shop" in team("show shpo", expect=4).err.partition(";")[2]


@on_every_store
def test_nothing_readable_is_stored(team):
    template = network("hidden-network-name") | {"parameters": {"word": {"type": "string", "hidden": True}}}
    team.up(template, flags="--parameter word=sesame-sesame")

    bodies = b"".join(team.raw("get", name).body for name in team.raw("names", ""))

    assert not [each for each in (b"sesame", b"hidden-network", b"CREATE", PASSPHRASE.encode()) if each in bodies]


def test_old_revisions_are_stored_once_and_can_still_be_returned_to(team):
    noise = "".join(f"{each**7 % 1000003:x}" for each in range(20_000))
    for number in range(4):
        team.up(network(f"lan{number}") | _carrying(noise))
    ends = [len(team.raw("get", name).body) for name in team.raw("names", "stacks/") if name.endswith("/end")]

    assert max(ends) < len(noise) / 10
    assert len(team("history s -f json").json["revisions"]) == 4
    team("rollback s 1 --yes")
    assert team.names("networks") == ["lan0"]


def _carrying(text):
    return {"parameters": {"unused": {"type": "string", "default": "", "description": text}}}


def test_opening_a_stack_asks_for_nothing_of_the_others(team):
    def requests(line):
        team.sandbox.requests.clear()
        team(line)
        return [path for _, path, _ in team.sandbox.requests if "object-store" in path]

    team.up(network())
    commands = ["show s", "plan s -t t.yaml", "up s -t t.yaml"]
    alone = [len(requests(each)) for each in commands]
    for number in range(4):
        team.up(network(f"other{number}"), f"other{number}")
    team.shell.write("t.yaml", network())

    assert [len(requests(each)) for each in commands] == alone
    assert not [each for each in [*requests("down s --yes"), *requests("up s -t t.yaml")] if "other" in each]


@on_every_store
def test_a_stack_cannot_take_or_destroy_what_another_owns(team):
    team.up(network(), "base")
    id = team("outputs base id").out.strip()
    team.up(hot({"sub": resource("OS::Neutron::Subnet", network=id, cidr="10.9.0.0/24", name="sub")}), "app")
    team.shell.write("t.yaml", network())

    assert "base" in team(f"import thief net={id} -t t.yaml --yes", expect=3).err
    refused = team("down base --yes", expect=3)

    assert "stack app" in refused.err
    assert team.names("subnets") == ["sub"]


def test_stacks_of_one_name_in_two_clouds_share_a_state_and_stay_apart(team):
    team.name_cloud("dev", {"auth": auth(team.server.url, "admin"), "region_name": "RegionOne"})
    state = f"--state {team.url}?cloud=prod"
    team.up(network("of-prod"), flags=state)
    team.shell.write("w.yaml", waiting())
    team.start(f"up s -t w.yaml --os-cloud dev {state}")
    until(lambda: "lan" in team.names("networks"))

    team.up(network("renamed"), flags=state)

    assert team.names("networks") == ["lan", "renamed"]
    assert team(f"show s --os-cloud dev {state} -f json").json["holder"]["command"] == "calor up s"
    assert team(f"show s {state} -f json").json["status"] == "UPDATE_COMPLETE"


def test_a_cloud_at_a_new_address_is_asked_about_and_then_known(team, tmp_path):
    old = team.add_cloud("old", path=tmp_path / "old.db")
    state = f"--state {team.url}?cloud=prod"
    team.up(network(), flags=f"--os-cloud old {state}")
    team.add_cloud("moved", path=old.copy_to(tmp_path / "moved.db"))

    assert "--same" in team.up(network(), flags=f"--os-cloud moved {state}", expect=4).err
    team(f"cloud s --same --os-cloud moved {state}")

    assert team.up(network(), flags=f"--os-cloud moved {state} -f json").json["plan"]["changes"] == []


@on_every_store
def test_a_second_writer_is_told_who_holds_the_stack_or_waits(team, monkeypatch):
    monkeypatch.setenv("CI_JOB_URL", "https://ci.invalid/jobs/7")
    team.shell.write("w.yaml", waiting())
    first = team.start("up s -t w.yaml")
    until(lambda: team.names("networks"))

    refused = team.up(network(), flags="-f json", expect=4).json
    assert (refused["error"]["code"], refused["holder"]["pid"]) == ("held", first.child.pid)
    assert "https://ci.invalid/jobs/7" in refused["error"]["message"]
    assert not team("show s -f json").json["interrupted"]
    assert "Waiting up to 1 s" in team.up(network(), flags="--wait 1", expect=4).err

    second = team.start("up s -t t.yaml --yes --wait 100").until("Waiting up to")
    first.child.send_signal(signal.SIGINT)
    assert (first.finish(), second.finish()) == (130, 0)
    assert team.names("networks") == ["lan"]


def test_wait_also_works_on_local_state(calor):
    calor.write("w.yaml", waiting())
    calor.write("t.yaml", network())
    first = calor.start("up s -t w.yaml --sandbox").until("pause")

    second = calor.start("up s -t t.yaml --sandbox --yes --wait 100").until("Waiting up to")
    first.child.kill()

    assert second.finish() == 0


def test_ctrl_c_at_the_question_frees_the_stack_at_once(team):
    team.up(network())
    asking = team.start("down s", terminal=True).until("[y/N]")

    asking.child.send_signal(signal.SIGINT)

    assert asking.finish() == 130
    team("down s --yes")


@on_every_store
def test_a_frozen_holder_loses_its_lease_and_changes_nothing(team, monkeypatch):
    monkeypatch.setenv("CALOR_STATE_LEASE", "2")
    team.up(network())
    frozen = team.start("down s", terminal=True).until("[y/N]")
    frozen.child.send_signal(signal.SIGSTOP)

    team.up(network("renamed"), flags="--wait 60")
    before = team("events s -f json").json
    frozen.type("y\n")
    frozen.child.send_signal(signal.SIGCONT)

    assert frozen.finish() == 4, frozen.seen
    assert team.names("networks") == ["renamed"]
    assert team("events s -f json").json == before


def test_a_lease_lasts_while_its_holder_waits_for_an_answer(team, monkeypatch):
    monkeypatch.setenv("CALOR_STATE_LEASE", "3")
    team.up(network())
    asking = team.start("down s", terminal=True).until("[y/N]")

    team.up(network("renamed"), flags="--wait 7", expect=4)

    asking.type("y\n")
    assert asking.finish() == 0


@pytest.mark.parametrize("saved", ["{}", "{}\n", "\ufeff{}\r\n", "  {}\t\n\n"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_key_file_as_people_save_it_opens_what_the_variable_made(team, monkeypatch, saved, encoding):
    monkeypatch.setenv("CALOR_STATE_KEY", "cl\u00e9 de l'\u00e9quipe")
    team.up(hot())
    monkeypatch.delenv("CALOR_STATE_KEY")
    text = saved.format("cle\u0301 de l'e\u0301quipe")
    team.shell.write("key", (text.lstrip("\ufeff") if encoding == "utf-16" else text).encode(encoding))

    assert team("list --state-key-from file:key -f json").json[0]["name"] == "s"


@pytest.mark.skipif(not REAL_SWIFT, reason="needs a real cloud with Swift and Barbican")
@pytest.mark.parametrize("team", ["real_swift"], indirect=True)
def test_the_key_can_come_from_barbican(team, monkeypatch):
    name = team.url[8:21]
    secret = resource("OS::Barbican::Secret", name=name, payload=PASSPHRASE, payload_content_type="text/plain")
    team.up(
        hot({"key": secret}, outputs={"ref": {"value": attr("key", "show", "secret_ref")}}), "key", "--os-cloud real"
    )
    href = team("outputs key ref --os-cloud real").out.strip()
    monkeypatch.delenv("CALOR_STATE_KEY")

    for given in (name, href, href.rpartition("/")[2]):
        assert team(f"list --os-cloud real --state-key-from barbican:{given} -f json").json[0]["name"] == "key"
    assert "no secrets of" in team(f"list --state-key-from barbican:{name}x", expect=5).err
    team(f"down key --yes --os-cloud real --state-key-from barbican:{name}")


@pytest.mark.parametrize(
    ("variables", "flags", "code", "said"),
    [
        ({"CALOR_STATE": ""}, "", 2, "CALOR_STATE is empty"),
        ({}, "--state ''", 2, "is empty"),
        ({}, "--state ./folder", 2, "swift://CONTAINER"),
        ({}, "--state swift://", 2, "swift://CONTAINER"),
        ({}, "--state s3://key:sesame@bucket/x", 2, "takes no credentials"),
        ({}, "--state swift://c?colour=red", 2, "takes only cloud="),
        ({}, "--state swift://c/../d", 2, "`..`"),
        ({}, "--state-key-from sesame", 2, "file:PATH"),
        ({}, "--state-key sesame", 2, "unrecognized"),
        ({}, "--state-key-from file:sesame", 5, "Cannot read the key file"),
        ({}, "--state-key-from barbican:key", 5, "Barbican"),
        ({}, "--state postgresql://u:sesame@127.0.0.1:1/db", 5, "postgresql://127.0.0.1:1/db"),
        ({}, "--state postgresql://u:sesame/x@127.0.0.1:1/db", 2, "%2F"),
        ({}, "--state postgresql://u:x@sesame@127.0.0.1:1/db", 2, "%40"),
        ({}, "--state postgresql://u:sesame", 2, "password"),
        ({}, "--state-key-from env:sesame", 5, "has no passphrase"),
        ({}, "--state local --server http://127.0.0.1:1", 2, "neither --server"),
        ({"CALOR_STATE_KEY": " "}, "", 5, "CALOR_STATE_KEY has no passphrase"),
        ({"CALOR_STATE_LEASE": "soon"}, "", 2, "CALOR_STATE_LEASE"),
        ({"CALOR_STATE": "local", "CALOR_HOME": "swift://team"}, "", 5, "not a URL"),
    ],
)
def test_a_wrong_setting_is_named_and_nothing_is_made(team, monkeypatch, variables, flags, code, said):
    team.shell.write("t.yaml", network())
    for name, value in variables.items():
        monkeypatch.setenv(name, value)

    result = team.shell(f"up s -t t.yaml -f json {flags}", expect=code)

    assert said in result.json["error"]["message"]
    assert "sesame" not in json.dumps(result.json) + result.err
    assert team.names("networks") == []
    assert not list(team.shell.folder.glob("swift:*"))


def test_stacks_that_deploy_to_one_server_at_once_all_reach_its_metadata(team, monkeypatch):
    monkeypatch.setattr("tests.cli.served._Handler.do_HEAD", lambda self: self.answer(), raising=False)
    server = resource("OS::Heat::DeployedServer", software_config_transport="POLL_TEMP_URL")
    team.up(hot({"server": server}, outputs={"id": {"value": ref("server")}}), "base")
    id, written, handle = team("outputs base id").out.strip(), [[]], team.sandbox.handle

    def watching(method, url, headers, body):
        if method == "PUT" and url.endswith("/metadata") and body:
            written.append(sorted(each["name"] for each in json.loads(body).get("deployments", ())))
        return handle(method, url, headers, body)

    monkeypatch.setattr(team.sandbox, "handle", watching)
    for name in "xyz":
        given = {"server": id, "config": ref("config"), "name": name, "signal_transport": "TEMP_URL_SIGNAL"}
        config = resource("OS::Heat::SoftwareConfig", config="true")
        team.shell.write(name, hot({"config": config, "run": resource("OS::Heat::SoftwareDeployment", **given)}))
        team.start(f"up {name} -t {name}")

    until(lambda: written[-1] == ["x", "y", "z"])


def test_a_plan_finds_who_takes_a_changing_output_without_opening_the_other_stacks(team):
    def giving(value):
        return hot(outputs={"word": {"value": value}})

    team.up(giving("old"), "base")
    team.up(hot(parameters={"word": {"type": "string"}}), "taker", "--parameters-from base")
    team.up(network(), "other")
    team.shell.write("t.yaml", giving("new"))
    team.sandbox.requests.clear()

    [output] = team("plan base -t t.yaml -f json").json["output_values"]

    assert output["taken_by"] == [{"stack": "taker", "parameter": "word"}]
    assert not [path for _, path, _ in team.sandbox.requests if "/stacks/other" in path]


def test_a_command_learns_that_another_stack_has_given_an_object_up(team):
    id = team.up(network(), flags="-f json").json["stack"]["outputs"]["id"]["value"]
    with closing(Connection(team.new_home(), choice=StateChoice.of())) as running:
        [root] = running.store.roots()
        assert running.store.record_of(root.project_id, id)

        team("down s --yes")
        running.store.refresh()

        assert running.store.record_of(root.project_id, id) is None


@pytest.mark.parametrize(
    "rest", ["h/db?user=me@corp", "h:/db", "u:pa?ss@h/db", "[::1]:5432,h/db", "/db?host=/run/pg", ""]
)
def test_urls_that_libpq_takes_are_accepted_and_shown_without_the_password(rest):
    assert "pa?ss" not in StateChoice.of(f"postgresql://{rest}").label
