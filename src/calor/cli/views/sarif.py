"""Diagnostics as a SARIF 2.1.0 log, with all that GitHub's code scanning requires of one."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from urllib.parse import quote, unquote, urlsplit

from calor import __version__
from calor.cli.views.diagnostics import nearby
from calor.cli.views.sarif_rules import meaning
from calor.template.values import Json

_SCHEMA = "https://docs.oasis-open.org/sarif/sarif/v2.1.0/errata01/os/schemas/sarif-schema-2.1.0.json"
_ROOT = "SRCROOT"
# The YAML token to highlight: a quoted string, or the text up to the end of a key, an item or the line.
_TOKEN = re.compile(r""""(?:[^"\\]|\\.)*"|'(?:[^']|'')*'|.+?(?=\s*(?::(?:\s|$)|[,\]}]|\s#|$))""")


def sarif(diagnostics: Sequence[Json], template: str | None = None) -> Json:
    """Build the log. GitHub needs a location for every result, so a diagnostic in no file points at `template`."""
    root, codes = _source_root(), sorted({each["code"] for each in diagnostics})
    anchor = template and _artifact(template if "://" in template else os.path.abspath(template), root)
    seen: Counter[str] = Counter()
    results = []
    for each in diagnostics:
        artifact = _artifact(each["file"] or "", root)
        result = {
            "ruleId": each["code"],
            "ruleIndex": codes.index(each["code"]),
            "level": each["severity"],
            "message": {"text": _message(each, says_where=artifact is None)},
        }
        if artifact or anchor:
            region = _region(each if artifact else {})
            location: Json = {"physicalLocation": {"artifactLocation": artifact or anchor, "region": region}}
            if each["path"]:
                location["logicalLocations"] = [{"fullyQualifiedName": each["path"]}]
            result["locations"] = [location]
        # The fingerprint omits the line number, so that an alert survives edits above it.
        identity = json.dumps([artifact, each["code"], each["path"] or each["text"]])
        seen[identity] += 1
        fingerprint = f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}:{seen[identity]}"
        results.append({**result, "partialFingerprints": {"primaryLocationLineHash": fingerprint}})
    run = {
        "tool": {"driver": {"name": "calor", "version": __version__, "rules": [_rule(code) for code in codes]}},
        "originalUriBaseIds": {_ROOT: {"uri": root.as_uri().removesuffix("/") + "/"}},
        "columnKind": "unicodeCodePoints",
        "results": results,
    }
    return {"$schema": _SCHEMA, "version": "2.1.0", "runs": [run]}


def _source_root() -> Path:
    """The top of the git repository, or else the working folder. Code scanning needs paths relative to that."""
    here = Path.cwd()
    return next((folder for folder in (here, *here.parents) if os.path.exists(folder / ".git")), here)


def _artifact(name: str, root: Path) -> Json | None:
    """The SARIF location of a file.

    None if `name` is a flag, an inline template or a URL: GitHub refuses a whole log that has such a location.
    """
    name = unquote(urlsplit(name).path) if name.startswith("file:///") else name
    if not os.path.isabs(name):
        return None
    path = Path(os.path.realpath(name))  # Code scanning cannot show a result in a symbolic link.
    if not path.is_relative_to(root):
        return {"uri": path.as_uri()}
    return {"uri": quote(os.fsencode(path.relative_to(root).as_posix())), "uriBaseId": _ROOT}


def _region(diagnostic: Json) -> Json:
    line, column = diagnostic.get("line") or 1, diagnostic.get("column") or 1
    token = _TOKEN.match(diagnostic.get("text") or "", column - 1)
    return {
        "startLine": line,
        "startColumn": column,
        "endLine": line,
        "endColumn": column + len(token[0] if token else ""),
    }


def _message(diagnostic: Json, says_where: bool) -> str:
    lines = [nearby(diagnostic["message"])]
    if says_where and diagnostic["file"]:
        place = (diagnostic["file"], diagnostic["line"], diagnostic["column"])
        lines.append("in " + ":".join(str(part) for part in place if part))
    if diagnostic["hint"]:
        lines.append(f"hint: {diagnostic['hint']}")
    # In a message, `{0}` would be a placeholder and `[text](target)` a link.
    return "\n".join(lines).replace("{", "{{").replace("}", "}}").replace("](", "] (")


def _rule(code: str) -> Json:
    text = meaning(code)
    advice = "`calor check -t FILE` shows the line and a hint. An error stops `calor up`, and a warning does not."
    return {
        "id": code,
        "name": code.title().replace("-", ""),
        "shortDescription": {"text": f"{text}."},
        "fullDescription": {"text": f"{text}. calor reports this as `{code}`."},
        "help": {"text": f"{text}. {advice}"},
    }
