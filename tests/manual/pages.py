"""What a page tells its reader to do, read from its fenced blocks.

| Block                | The reader                                                        |
| `sh`                 | types each line                                                   |
| `console`            | types what follows each `$`, and sees the rest; `...` skips lines |
| `yaml title="FILE"`  | saves the file                                                    |
| `diff title="FILE"`  | edits the file                                                    |

The title of a block of commands names the terminal that they are typed in.
"""

import re
from dataclasses import dataclass

_BLOCK = re.compile(r'^```(\w+)(?: title="(.*?)")?\n(.*?)^```$', re.MULTILINE | re.DOTALL)
_VARYING = {
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}": "<id>",
    r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ": "<time>",
    r"127\.0\.0\.1:\d+": "127.0.0.1:<port>",
}


def _steady(text):
    for pattern, name in _VARYING.items():
        text = re.sub(pattern, name, text)
    return text.rstrip("\n") + "\n"


@dataclass
class Command:
    terminal: str
    line: str
    shown: str | None  # None where the page does not show what it prints

    @property
    def should_fail(self):
        return bool(re.search(r"(?m)^error\b", self.shown or ""))

    def agrees_with(self, printed):
        if self.shown is None:
            return True
        lines = _steady(self.shown).splitlines(keepends=True)
        pattern = "".join(r"(?:.*\n)+?" if line == "...\n" else re.escape(line) for line in lines)
        return bool(re.fullmatch(pattern, _steady(printed)))


@dataclass
class Save:
    file: str
    text: str

    def apply(self, folder):
        (folder / self.file).write_text(self.text)


@dataclass
class Edit:
    file: str
    diff: str

    def apply(self, folder):
        lines, text = self.diff.splitlines(keepends=True), "\n" + (folder / self.file).read_text()
        old, new = ("\n" + "".join(line[1:] for line in lines if line[0] != other) for other in "+-")
        assert text.count(old) == 1, f"This does not fit exactly one place in {self.file}:\n{self.diff}"
        (folder / self.file).write_text(text.replace(old, new)[1:])


def steps(text):
    blocks = _BLOCK.findall(text)
    assert len(re.findall("```|~~~", text)) == 2 * len(blocks), "A block is in a form that would not be run"
    for kind, title, body in blocks:
        if kind == "sh":
            yield from (Command(title, line, None) for line in body.splitlines())
        elif kind == "console":
            before, *commands = re.split(r"(?m)^\$ ", body)
            assert not before, f"No command prints this:\n{before}"
            yield from (Command(title, *each.split("\n", 1)) for each in commands)
        else:
            assert title, f"This block is neither commands nor a named file:\n{body}"
            yield Edit(title, body) if kind == "diff" else Save(title, body)
