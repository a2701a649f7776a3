"""A wrong key, objects that are damaged or missing, stores that fail, and going back to an earlier state."""

import pytest

from calor.sandbox import Sandbox
from calor.store.shared import held_stack, objects
from tests.shared_state.team import on_every_store
from tests.shared_state.test_commands import network
from tests.world import hot, resource

pytestmark = pytest.mark.slow


def stored(team):
    return {name: team.raw("get", name).body for name in team.raw("names", "")}


def flipped(body):
    middle = len(body) // 2
    return body[:middle] + bytes([body[middle] ^ 1]) + body[middle + 1 :]


def newest(team, part):
    return [name for name in team.raw("names", "stacks/") if name.endswith(part)][-1]


@on_every_store
def test_a_wrong_key_is_refused_and_changes_nothing(team, monkeypatch):
    team.up(network())
    before = stored(team)
    monkeypatch.setenv("CALOR_STATE_KEY", "another")

    for line in ("list", "up s -t t.yaml", "up other -t t.yaml", "down s --yes", "state restore s 1 --yes"):
        assert "The key is not the one" in team(line, expect=5).err

    assert stored(team) == before


@pytest.mark.parametrize("harm", ["altered", "missing"])
def test_whichever_object_is_harmed_calor_names_it_or_does_without_it(team, monkeypatch, harm):
    monkeypatch.setattr("calor.store.shared.log._PAUSES_S", ())
    team.up(network("first"))
    team.up(network())
    needed = []
    for name, body in stored(team).items():
        team.raw("put", name, flipped(body)) if harm == "altered" else team.raw("delete", name)
        result = team("plan s -t t.yaml -f json", expect=None)
        if result.code:
            assert (result.code, name in result.json["error"]["message"]) == (5, True), result
            needed.append(name.rpartition("/")[2])
        else:
            assert not result.json["has_changes"], name
        team.raw("put", name, body)

    assert needed == (["calor.json", "end"] if harm == "altered" else ["end"])


@on_every_store
def test_a_damaged_state_is_built_again_from_its_entries(team):
    team.up(network("first"))
    team.up(network())
    end = newest(team, "/end")
    team.raw("put", end, b"")

    assert "calor state restore s 2" in team.up(network("other"), expect=5).err
    team("state restore s 2 --yes")

    assert not team.up(network(), flags="-f json").json["plan"]["has_changes"]


def test_a_gap_in_the_entries_of_a_killed_runner_is_noticed(team):
    team.up(network())
    for name in (newest(team, "/end"), newest(team, "/lease"), newest(team, "/000001")):
        team.raw("delete", name)

    assert "/000001 is missing" in team("show s", expect=5).err


@pytest.mark.parametrize("lost", ["stacks/", "settings/", "index/", ("calor.json", "header/")])
def test_a_stack_is_not_built_again_when_a_whole_part_of_the_state_is_lost(team, lost):
    team.up(network() | {"resources": {"net": resource("OS::Neutron::Net")}})
    for name in team.raw("names", ""):
        if name.startswith(lost):
            team.raw("delete", name)

    assert "is missing" in team("up other -t t.yaml" if lost == "index/" else "up s -t t.yaml", expect=5).err
    assert len(team.names("networks")) == 1


@pytest.mark.parametrize("lost", ["index/", "settings/"])
@pytest.mark.parametrize("how_much", ["all", "the newest"])
def test_the_index_and_the_settings_are_built_again_from_the_stacks(team, monkeypatch, lost, how_much):
    monkeypatch.setattr("calor.store.shared.log._PAUSES_S", ())
    team.up(network(), "base")
    id, names = team("outputs base id").out.strip(), team.raw("names", lost)
    newest_epoch = max(name for name in names if name.endswith("/end")).removesuffix("end")
    for name in names if how_much == "all" else (f"{newest_epoch}end", f"{newest_epoch}000000"):
        team.raw("delete", name)
    assert "calor state repair" in team("list", expect=5).err

    assert team("state repair -f json").json == {"stacks": ["base"], "damaged": []}

    if lost == "settings/":  # The cloud's addresses were lost with them.
        assert "calor cloud base --same" in team.up(network(), "base", expect=4).err
        team("cloud base --same")
    assert "base" in team(f"import thief net={id} -t t.yaml --yes", expect=3).err
    team("down base --yes")


def test_a_damaged_stack_that_uses_the_objects_of_another_is_built_again(team):
    team.up(network(), "base")
    team.up(hot({"net": {"type": "OS::Neutron::Net", "external_id": team("outputs base id").out.strip()}}), "user")
    team.raw("put", newest(team, "/end"), b"")

    team("state restore user 1 --yes")

    team("down user --yes")


def test_a_command_that_was_killed_before_it_stored_anything_leaves_no_state(team, monkeypatch):
    monkeypatch.setenv("CALOR_STATE_LEASE", "2")
    team.up(network())
    team.start("down s", terminal=True).until("[y/N]").child.kill()

    team.up(network("renamed"), flags="--wait 60")

    assert [each["number"] for each in team("state history s -f json").json] == [3, 1]


def test_a_stack_whose_objects_are_all_lost_can_be_given_up(team):
    for name in ("first", "second", "third", "fourth"):
        team.up(network(name))
    for name in team.raw("names", "stacks/"):
        team.raw("delete", name)
    team("list", expect=5)
    assert team("state repair -f json", expect=5).json["damaged"]

    team("state restore s 0 --yes")

    assert team("list -f json").json == []
    id = team.up(network(), flags="-f json").json["stack"]["outputs"]["id"]["value"]
    assert "stack s" in team(f"import thief net={id} -t t.yaml --yes", expect=3).err


@on_every_store
def test_an_earlier_state_is_restored_after_saying_what_differs(team):
    team.up(network())
    team.up(network(extra=resource("OS::Neutron::Net", name="extra")))
    states = team("state history s -f json").json
    assert [(each["number"], each["status"]) for each in states] == [(2, "UPDATE_COMPLETE"), (1, "CREATE_COMPLETE")]

    asked = team("state restore s 1", expect=4)
    assert "forget these" in asked.out and "extra" in asked.out
    assert "no state 9" in team("state restore s 9 --yes", expect=4).err
    team("state restore s 1 --yes")

    assert [each["address"] for each in team("show s -f json").json["resources"]] == ["net"]
    assert team.names("networks") == ["extra", "lan"]
    team("state restore s 2 --yes")
    team("down s --yes")
    assert team.names("networks") == []


def test_a_restore_does_not_take_an_object_back_from_another_stack(team):
    team.up(network())
    id = team("outputs s id").out.strip()
    team("down s --abandon --yes")
    team(f"import other net={id} -t t.yaml --yes")

    assert "stack other" in team("state restore s 1 --yes", expect=4).err


def test_only_so_many_earlier_states_are_kept(team, monkeypatch):
    monkeypatch.setattr(held_stack, "STATES_KEPT", 3)
    for number in range(6):
        team.up(network(f"lan{number}"))

    assert [each["number"] for each in team("state history s -f json").json] == [6, 5, 4]
    assert [name.rpartition("/")[2] for name in team.raw("names", "stacks/") if "/00000001/" in name] == ["door"]
    for _ in range(5):
        team("down s", expect=4)
    team.up(network())
    assert [each["number"] for each in team("state history s -f json").json] == [12, 6, 5]


def test_a_store_that_answers_from_a_cache_is_refused(team, monkeypatch):
    handle, cached = Sandbox.handle, {}

    def caching(self, method, url, headers, body):
        reply = handle(self, method, url, headers, body)
        return cached.setdefault(url, reply) if method == "GET" and "object-store" in url else reply

    monkeypatch.setattr(Sandbox, "handle", caching)

    assert "cannot keep a second writer out" in team.up(network(), expect=5).err
    assert team.names("networks") == []


def test_requests_that_fail_or_lose_their_replies_are_repeated(team):
    team.up(network("first"))
    for kind in ("error", "error_after", "throttle", "expire_tokens"):
        for part in ("claim", "door", "lease", "000000", "000001", "end"):
            team.sandbox.faults.once("PUT", f"/stacks/.*/{part}$", kind)

    team.up(network())

    assert team("show s -f json").json["status"] == "UPDATE_COMPLETE"


def test_nothing_is_sent_to_the_cloud_while_the_store_refuses_writes(team, monkeypatch):
    monkeypatch.setattr(objects, "_PATIENCE_S", 0)
    team.up(network())
    for _ in range(2):
        team.sandbox.faults.once("PUT", "/stacks/.*/000002$", "error")
    more = network(extra=resource("OS::Neutron::Net", name="extra"))

    assert "cannot be reached" in team.up(more, expect=5).err
    assert team.names("networks") == ["lan"]

    team.up(more)
    assert team.names("networks") == ["extra", "lan"]


def test_a_repair_keeps_the_objects_of_a_stack_that_is_itself_damaged(team):
    team.up(network())
    id = team("outputs s id").out.strip()
    team.raw("put", newest(team, "/end"), b"")
    for name in team.raw("names", "index/"):
        team.raw("delete", name)

    assert team("state repair -f json", expect=5).json["stacks"] == ["s"]

    assert "calor state restore s 1" in team(f"import thief net={id} -t t.yaml --yes", expect=5).err
    team("state restore s 1 --yes")
    team(f"import thief net={id} -t t.yaml --yes", expect=3)


def test_two_damaged_stacks_are_built_again_one_after_the_other(team):
    for name in "ab":
        team.up(network(name), name)
    for end in (name for name in team.raw("names", "stacks/") if name.endswith("/end")):
        team.raw("put", end, b"")

    for name in "ab":
        team(f"state restore {name} 1 --yes")

    assert [each["name"] for each in team("list -f json").json] == ["a", "b"]
