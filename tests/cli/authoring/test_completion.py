import os
import pty
import re
import select
import subprocess

import pytest

from calor.cli.commands import COMMANDS
from tests.cli.shell import PATIENCE_S

# Ctrl-T shows the line as it stands, and empties it.
_SETUP = r"""
PS1=
bind -x '"\C-t": echo "<<$READLINE_LINE>>"; READLINE_LINE='
"""


@pytest.fixture
def typed(calor):
    """What a line becomes in an interactive bash. Escape and `*` insert every completion."""
    calor.write(".bashrc", calor("completion bash").out + _SETUP)
    ours, theirs = pty.openpty()
    environment = {**os.environ, "HOME": str(calor.folder), "INPUTRC": os.devnull, "TERM": "dumb", "HISTFILE": ""}
    command = ["bash", "--noprofile", "--rcfile", ".bashrc", "-i"]
    bash = subprocess.Popen(
        command, stdin=theirs, stdout=theirs, stderr=theirs, env=environment, start_new_session=True
    )
    os.close(theirs)

    def typed(keys):
        os.write(ours, f"{keys}\x14".encode())
        seen = b""
        while not (line := re.search(rb"<<(.*)>>", seen)):
            assert select.select([ours], [], [], PATIENCE_S)[0], seen
            seen += os.read(ours, 65536)
        return line[1].decode().strip()

    yield typed
    bash.kill()
    bash.wait()
    os.close(ours)


def test_bash_completes_every_command_and_flags_and_choices(typed):
    assert set(typed("calor \x1b*").split()[1:]) == set(COMMANDS)
    assert typed("calor up shop --enable-r\t") == "calor up shop --enable-rollback"
    assert typed("calor check --format sa\t") == "calor check --format sarif"
    assert typed("calor admin rot\t--keep\t") == "calor admin rotate-key --keep-old"


def test_bash_completes_files_and_folders(typed, calor):
    calor.write("templates/my shop.yaml", "")
    calor.write("tempting.txt", "")

    assert typed("calor up shop -t templ\t\t") == r"calor up shop -t templates/my\ shop.yaml"
    assert typed("calor up shop --parameter-file key=tempt\t") == "calor up shop --parameter-file key=tempting.txt"
    assert typed("calor serve --state-dir temp\t") == "calor serve --state-dir templates/"


def test_bash_completes_the_names_of_live_local_stacks(typed, calor):
    calor.write("inner.yaml", {"heat_template_version": "wallaby"})
    calor.write("t.yaml", {"heat_template_version": "wallaby", "resources": {"inner": {"type": "inner.yaml"}}})
    for name in ("shop", "shed", "old"):
        calor(f"up {name} --sandbox -t t.yaml")
    calor("down old --sandbox --yes")
    files = sorted(os.listdir("state"))

    assert typed("calor show \x1b*") == "calor show shed shop"
    assert typed("calor --sandbox down --yes sho\t") == "calor --sandbox down --yes shop"
    assert typed("calor --remote show sho\t") == "calor --remote show sho"
    assert typed("calor adopt sho\t") == "calor adopt sho"
    assert sorted(os.listdir("state")) == files


def test_completing_makes_no_state_and_is_silent_about_one_that_cannot_be_read(typed, calor):
    assert typed("calor show sho\t") == "calor show sho"
    assert not (calor.folder / "state").exists()

    calor.write("state/state.db", "not a database")
    assert typed("calor show sho\t") == "calor show sho"


def test_the_script_for_zsh_has_every_command_and_other_shells_are_refused(calor):
    script = calor("completion zsh").out

    assert script.startswith("#compdef calor\n")
    assert [name for name in COMMANDS if f"{name}) " not in script] == []
    assert "invalid choice: 'fish'" in calor("completion fish", expect=2).err
