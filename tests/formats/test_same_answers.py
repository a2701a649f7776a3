"""The state that release 0.3.0 wrote gives the JSON that 0.3.0 gave for it. Keys may be added.

That release wrote all of `answers/0.3.0`, which never changes. Each stack's name says what happened to it.
"""

import json
import sqlite3
from contextlib import closing

import pytest

from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from tests.cli.conftest import calor
from tests.formats.freezing import HERE, thaw

__all__ = ["calor"]

STORED = HERE / "answers" / "0.3.0"
ANSWERS, TIMELINES, APPLIED, FILES = (
    json.loads((STORED / f"{name}.json").read_text()) for name in ("answers", "timelines", "applied", "files")
)
STILL_RUNNING = ("paused", "waiting")


@pytest.fixture
def ask(calor, tmp_path):
    thaw(STORED, tmp_path / "state")
    for name, text in FILES.items():
        calor.write(name, text)

    def ask(line, exit=0):
        return json.loads(calor(f"{line} --sandbox -f json", expect=exit).out.replace(str(tmp_path), "FOLDER"))

    return ask


def timelines(folder):
    with closing(LocalBackend(Connection(folder / "state", sandbox=True))) as backend:
        return {name: backend.report(name, "timeline") for name in TIMELINES}


def differences(old, new, ignored=(), path=()):
    """Each is (path, old value, new value). `ignored` names keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in (each for each in old if each not in ignored):
            yield from differences(old[key], new.get(key, "(absent)"), ignored, (*path, key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, ignored, (*path, index))
    elif old != new:
        yield ".".join(map(str, path)), old, new


def by_the_clock(question):
    return ["elapsed_s"] if question.split()[-1] in STILL_RUNNING else []


@pytest.mark.slow
def test_every_command_answers_as_before(ask):
    found = [
        difference
        for line, old in ANSWERS.items()
        for difference in differences(old["json"], ask(line, old["exit"]), by_the_clock(line), [line])
    ]

    assert found == []


def test_timelines_are_as_before(ask, tmp_path):
    for name, new in timelines(tmp_path).items():
        assert list(differences(TIMELINES[name], new, by_the_clock(name))) == [], name


@pytest.mark.slow
def test_a_saved_plan_ends_as_before(ask):
    drawn_afresh = ("id", "physical_id", "operation", "time", "updated", "user")

    def in_one_order(answer):
        for revision in answer.get("revisions", ()):  # Steps that run side by side end in any order.
            revision["resources"].sort(key=lambda each: each["address"])
        return answer

    for line, old in APPLIED.items():
        assert list(differences(in_one_order(old["json"]), in_one_order(ask(line)), drawn_afresh)) == [], line


@pytest.mark.slow
def test_reports_do_not_depend_on_the_wording_of_events(ask, tmp_path):
    def reports():
        return {line: ask(line) for line in ANSWERS if line.startswith(("why", "history"))} | timelines(tmp_path)

    before = reports()
    with closing(sqlite3.connect(tmp_path / "state" / "state.db")) as database, database:
        for table in ("events", "records", "stacks"):
            database.execute(f"UPDATE {table} SET reason = 'other words'")

    # These only repeat the text: a revision's reason, and the message of a cancellation.
    assert list(differences(before, reports(), ["elapsed_s", "reason"])) == [
        ("why cancelled.causes.0.message", "Stack CREATE cancelled", "other words")
    ]
