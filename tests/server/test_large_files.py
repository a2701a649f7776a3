"""A server stores each of a stack's files once."""

import sqlite3
from contextlib import closing
from random import Random

import pytest

from tests.api.served import Api, serving
from tests.world import attr, hot, resource

FILE = Random(0).randbytes(100_000).hex()
TEMPLATE = hot(
    {"it": resource("OS::Heat::Value", value=[{"get_file": "big"}, {"get_param": "knob"}])},
    parameters={"knob": {"type": "number"}},
    outputs={"it": {"value": attr("it", "value")}},
)


@pytest.mark.slow
def test_a_file_is_stored_once_through_updates_snapshots_and_a_key_rotation(tmp_path, request):
    with serving(tmp_path) as clouds:
        api, given = Api("calor", clouds), {"template": TEMPLATE, "files": {"big": FILE}}
        calor = request.getfixturevalue("calor")  # Only now, since it hides every clouds.yaml but its own.
        path = api.create(**given, parameters={"knob": 0})
        snapshot = api.call("POST", f"{path}/snapshots", {})["id"]
        api.wait(path, "SNAPSHOT_COMPLETE")
        api.update(path, **given, parameters={"knob": 1})
        calor("admin rotate-key --state-dir", tmp_path / "state")
        api.update(path, "PATCH", parameters={"knob": 2})
        assert api.outputs(path) == {"it": [FILE, 2]}

        api.call("POST", f"{path}/snapshots/{snapshot}/restore")
        api.wait(path, "RESTORE_COMPLETE")

        assert (api.outputs(path), api.get(f"{path}/files")) == ({"it": [FILE, 0]}, {"big": FILE})
        calor("admin backup --state-dir", tmp_path / "state", tmp_path / "backup")
    with closing(sqlite3.connect(tmp_path / "backup" / "state.db")) as database:
        assert len(FILE) < sum(map(len, database.iterdump())) / 2 < 1.5 * len(FILE)  # A dump has two digits a byte.
