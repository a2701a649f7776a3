"""Every release opens the shared states of earlier ones, and leaves that of a later one alone."""

import json
import sqlite3
from contextlib import closing

import pytest

from calor.store.shared import keys
from tests.cli.conftest import calor
from tests.formats.freezing import HERE
from tests.formats.shared_state import VARIABLES
from tests.internals import tables
from tests.world import hot

__all__ = ["calor"]
pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def settings(calor, monkeypatch):
    for name, value in VARIABLES.items():
        monkeypatch.setenv(name, value)


def test_the_current_format_has_a_stored_state():
    assert (HERE / f"shared-state-{keys.FORMAT}-schema-{tables.SCHEMA_REVISION}").exists()


@pytest.mark.parametrize("stored", sorted(HERE.glob("shared-state-*")), ids=lambda each: each.name)
def test_a_stored_shared_state_opens_whole(calor, stored):
    (calor.folder / "state").mkdir()
    with closing(sqlite3.connect(calor.folder / "state" / "sandbox.db")) as database:
        database.executescript((stored / "sandbox.sql").read_text())

    assert calor("outputs settled --sandbox -f json").json == json.loads((stored / "outputs.json").read_text())
    assert not calor("plan settled --existing --sandbox -f json").json["has_changes"]
    assert calor("show unfinished --sandbox -f json").json["status"] == "CREATE_IN_PROGRESS"
    calor("rollback settled 1 --yes --sandbox")
    for name in ("settled", "unfinished"):
        calor(f"down {name} --yes --sandbox --wait 60")

    assert calor("list --sandbox -f json").json == []


def test_the_shared_state_of_a_newer_release_is_refused(calor):
    calor.write("t.yaml", hot())
    with pytest.MonkeyPatch.context() as newer:
        newer.setattr(keys, "FORMAT", keys.FORMAT + 1)
        calor("up s -t t.yaml --sandbox")

    assert "newer calor" in calor("down s --yes --sandbox", expect=5).err
