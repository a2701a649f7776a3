"""A person who follows a page, in real shells on real terminals."""

import contextlib
import os
import pty
import re
import signal
import subprocess
import threading
from pathlib import Path

from tests.cli.shell import PATIENCE_S
from tests.manual.pages import Command

ROOT = Path(__file__).parents[2]
SHOWN_HOME = "/home/you"
_PROMPT = re.compile(r"<prompt (\d+) (.*)>\n")
_QUESTION = re.compile(r"\[y/N\] \Z")
_SERVING = re.compile(r"Log in as .*\n\n")


class Terminal:
    """One bash, which starts in the checkout."""

    def __init__(self, environment):
        self.folder, self._seen, self._news = ROOT, b"", threading.Condition()
        self._ours, theirs = pty.openpty()
        # Commands come through a pipe, so that the terminal holds only what they print and what is answered.
        script, self._commands = os.pipe()
        streams = {"stdin": theirs, "stdout": theirs, "stderr": theirs, "pass_fds": [script]}
        self._bash = subprocess.Popen(
            ["bash", f"/dev/fd/{script}"], cwd=ROOT, env=environment, start_new_session=True, **streams
        )
        os.close(script)
        os.close(theirs)
        threading.Thread(target=self._listen, daemon=True).start()  # Or a server's log would fill the terminal.

    def _listen(self):
        with contextlib.suppress(OSError):  # How a terminal says that its other end is closed.
            while data := os.read(self._ours, 65536):
                with self._news:
                    self._seen += data
                    self._news.notify()
        os.close(self._ours)

    def _until(self, *patterns):
        def found():
            text = self._seen.decode(errors="replace").replace("\r\n", "\n")
            return next(filter(None, (pattern.search(text) for pattern in patterns)), None)

        with self._news:
            match = self._news.wait_for(found, PATIENCE_S)
        assert match, self._seen.decode(errors="replace")
        return match

    def run(self, line):
        """The exit code, or None for a server that runs on, and what was printed. A question is answered with y."""
        self._seen = b""
        os.write(self._commands, f'{line}\necho "<prompt $? $PWD>"\n'.encode())
        match = self._until(_PROMPT, _SERVING, _QUESTION)
        if match.re is _QUESTION:
            os.write(self._ours, b"y\n")
            match = self._until(_PROMPT)
        if match.re is _SERVING:
            return None, match.string[: match.end()]
        self.folder = Path(match[2])
        return int(match[1]), match.string[: match.start()]

    def press_ctrl_c(self):
        os.killpg(self._bash.pid, signal.SIGINT)
        return int(self._until(_PROMPT)[1])

    def close(self):
        os.killpg(self._bash.pid, signal.SIGKILL)
        self._bash.wait()
        os.close(self._commands)


class Reader:
    """Has an empty home folder, no cloud's login, and no calor on the path."""

    def __init__(self, home):
        self.home, self.terminals, self.printed = home, {}, []
        path = [folder for folder in os.get_exec_path() if not Path(folder, "calor").exists()]
        self._environment = {
            "HOME": str(home),
            "PATH": os.pathsep.join(path),
            "LANG": "C.UTF-8",
            "TERM": "dumb",  # Progress comes as lines, and nothing is coloured.
            "CALOR_SERVER_PORT": "0",
        }

    def follow(self, step):
        if not isinstance(step, Command):
            step.apply(self.terminals[""].folder)
            return
        if step.terminal not in self.terminals:
            self.terminals[step.terminal] = Terminal(self._environment)
        code, printed = self.terminals[step.terminal].run(step.line)
        printed = printed.replace(str(self.home), SHOWN_HOME)
        self.printed.append(printed)
        story = f"$ {step.line}\n{printed}\nIt exited with {code}. The page shows:\n{step.shown}"
        assert step.agrees_with(printed), story
        assert bool(code) == step.should_fail, story

    def close(self):
        for terminal in self.terminals.values():
            terminal.close()
