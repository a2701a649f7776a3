"""Running the real command: in this process, or in one of its own where signals and terminals matter."""

import json
import os
import pty
import select
import shlex
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import yaml

from calor.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"
# Only so that a broken test ends.
PATIENCE_S = 120


@dataclass
class Result:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)


class Shell:
    def __init__(self, folder, capsys):
        self.folder, self._capsys, self._processes = folder, capsys, []

    def __call__(self, line, *more, expect=0):
        code = main([*shlex.split(line), *map(str, more)])
        result = Result(code, *self._capsys.readouterr())
        assert expect in (code, None), result
        return result

    def write(self, name, content):
        """Bytes, a text, or a map to write as YAML."""
        text = yaml.safe_dump(content, sort_keys=False) if isinstance(content, dict) else content
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())

    def start(self, line, terminal=False, **streams):
        self._processes.append(Process(line, terminal, streams))
        return self._processes[-1]

    def close(self):
        for process in self._processes:
            process.close()


class Process:
    """Its output and its errors both gather in `seen`."""

    def __init__(self, line, terminal, streams):
        self._ours, theirs = pty.openpty() if terminal else os.pipe()
        streams = {"stdin": theirs if terminal else subprocess.DEVNULL, "stdout": theirs, "stderr": theirs, **streams}
        environment = {**os.environ, "TERM": "xterm", "COLUMNS": "100", "LINES": "24"}
        self.child = subprocess.Popen([sys.executable, "-m", "calor", *shlex.split(line)], env=environment, **streams)
        os.close(theirs)
        self._seen = b""

    @property
    def seen(self):
        return self._seen.decode(errors="replace")

    def _read(self):
        assert select.select([self._ours], [], [], PATIENCE_S)[0], self.seen
        try:
            data = os.read(self._ours, 65536)
        except OSError:  # How a terminal says that its other end is closed.
            data = b""
        self._seen += data
        return data

    def until(self, text):
        while text not in self.seen:
            assert self._read(), self.seen
        return self

    def type(self, text):
        os.write(self._ours, text.encode())

    def finish(self):
        while self._read():
            pass
        assert "Traceback" not in self.seen, self.seen
        return self.child.wait()

    def close(self):
        self.child.kill()
        self.child.wait()
        os.close(self._ours)
