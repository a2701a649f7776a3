"""Stores a shared state in the current format: `python -m tests.formats.shared_state`. A stored one never changes."""

import contextlib
import io
import json
import os
import shlex
import sqlite3
import subprocess
import sys
import tempfile
from pathlib import Path

from calor.cli import main
from calor.store.shared.keys import FORMAT
from calor.store.tables import SCHEMA_REVISION
from tests.formats.freezing import CHILD, HERE, SETTLED
from tests.world import hot, resource

VARIABLES = {"CALOR_STATE": "swift://team", "CALOR_STATE_KEY": "test only", "CALOR_STATE_LEASE": "2"}
UNFINISHED = hot(
    {
        "net": resource("OS::Neutron::Net", name="unfinished"),
        "pause": resource("OS::Heat::Delay", "net", min_wait=600),
    }
)


def calor(line):
    with contextlib.redirect_stdout(out := io.StringIO()):
        assert main([*shlex.split(line), "--sandbox", "-f", "json"]) == 0, out.getvalue()
    return json.loads(out.getvalue())


def freeze(stored):
    """The state is in the sandbox's object store. One stack has old revisions, and the other's command was killed."""
    stored.mkdir()
    with tempfile.TemporaryDirectory(prefix="calor") as folder, contextlib.chdir(folder):
        os.environ.update(VARIABLES, CALOR_HOME=folder, USER="tester", LOGNAME="tester")
        large = SETTLED["template"] | {"description": "Large enough for an old revision to be stored apart. " * 100}
        templates = {"t.yaml": large, "child.yaml": CHILD, "u.yaml": UNFINISHED}
        for name, template in templates.items():
            Path(name).write_text(json.dumps(template))
        for count in (1, 2):
            calor(f"up settled -t t.yaml --parameter word=sesame --parameter count={count}")
        command = [sys.executable, "-m", "calor", "up", "unfinished", "-t", "u.yaml", "--sandbox"]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as running:
            while not any(each["address"] == "pause" for each in _events()):
                assert running.poll() is None
            running.kill()
        (stored / "outputs.json").write_text(json.dumps(calor("outputs settled"), indent=1) + "\n")
        with contextlib.closing(sqlite3.connect("sandbox.db")) as database:
            (stored / "sandbox.sql").write_text("\n".join(database.iterdump()) + "\n")


def _events():
    return calor("events unfinished") if calor("list")[1:] else []


if __name__ == "__main__":
    freeze(HERE / f"shared-state-{FORMAT}-schema-{SCHEMA_REVISION}")
