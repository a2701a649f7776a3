"""A file is stored once, in an object that is read only when it is needed."""

from random import Random

import pytest

from calor.store.sealing import StoreError
from calor.store.shared.log import Log
from tests.world import attr, hot, resource

pytestmark = pytest.mark.slow
FIRST, SECOND = (Random(seed).randbytes(50_000).hex() for seed in (1, 2))
TEMPLATE = hot(
    {"it": resource("OS::Heat::Value", value=[{"get_file": "big.txt"}, {"get_param": "knob"}])},
    parameters={"knob": {"type": "string"}},
    outputs={"it": {"value": attr("it", "value")}},
)


def up(team, text, knob, flags="", expect=0):
    team.shell.write("big.txt", text)
    return team.up(TEMPLATE, flags=f"--parameter knob={knob} {flags}", expect=expect)


def output(team, flags=""):
    return team.shell(f"show s -f json {flags}").json["outputs"]["it"]["value"]


def large_objects(team):
    return [name for name in team.raw("names", "stacks/") if len(team.raw("get", name).body) > 50_000]


def test_the_log_does_not_repeat_a_file_and_an_old_one_is_read_only_for_a_rollback(team, monkeypatch):
    monkeypatch.setattr("calor.store.shared.log._PAUSES_S", ())
    up(team, FIRST, "a")
    up(team, FIRST, "b")
    [first] = large_objects(team)
    up(team, SECOND, "c")
    assert len(large_objects(team)) == 2
    kept = team.raw("get", first).body
    team.raw("delete", first)

    assert output(team) == [SECOND, "c"]
    assert f"{first} is missing" in team("rollback s 1 --yes", expect=5).err
    assert f"{first} is missing" in team("state move s --to local", expect=5).err
    team.raw("put", first, kept)
    team("rollback s 1 --yes")

    assert (output(team), len(large_objects(team))) == ([FIRST, "a"], 2)
    team("state restore s 3 --yes")
    assert output(team) == [SECOND, "c"]


def test_files_move_with_their_stack(team):
    calor = team.shell
    for text in (FIRST, SECOND):
        calor.write("big.txt", text)
        calor.write("t.yaml", TEMPLATE)
        calor("up s -t t.yaml --parameter knob=a --yes --state local")

    calor("state move s --from local --to", team.url)
    calor("up s --existing --parameter knob=b --yes")
    assert (output(team), len(large_objects(team))) == ([SECOND, "b"], 1)
    calor("state move s --to local")
    calor("rollback s 1 --yes --state local")

    assert output(team, "--state local") == [FIRST, "a"]


def test_no_entry_names_a_file_that_could_not_be_stored(team, monkeypatch):
    up(team, FIRST, "a")
    put = Log.put

    async def refusing(log, name, value):
        if "/bodies/" in name:
            raise StoreError("The store is full")
        await put(log, name, value)

    with monkeypatch.context() as patch:
        patch.setattr(Log, "put", refusing)
        assert "is full" in up(team, SECOND, "b", expect=5).err

    assert output(team) == [FIRST, "a"]
    up(team, SECOND, "b")
    assert output(team) == [SECOND, "b"]


def test_a_stack_with_many_parameters_is_indexed(team):
    parameters = {f"p{number}": {"type": "string", "default": "x" * 100} for number in range(100)}
    team.up(hot(parameters=parameters | {"big": {"type": "string"}}), flags=f"--parameter big={FIRST}")

    assert team("state repair -f json").json == {"stacks": ["s"], "damaged": []}
    assert team("show s -f json").json["parameters"]["big"]["value"] == FIRST
