"""Running `opa`. Everything here blocks.

Rules see secrets, and a server runs its users' rules. So they get no network and no environment, and limited time and
memory.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Iterator
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

from calor.model import RuleSet
from calor.rego.errors import PolicyError
from calor.template.values import Json, Value

TIMEOUT_S, MOST_FILES, MOST_BYTES = 30, 200, 4 * 1024**2
_MEMORY_BYTES, _OUTPUT_BYTES = 2 * 1024**3, 32 * 1024**2
_WITHHELD = ("http.send", "net.lookup_ip_addr", "opa.runtime")
# The names that conftest reads.
_READ = re.compile(r"(deny|violation|warn)(_\w+)?|exception")


class Rule(NamedTuple):
    package: tuple[str, ...]
    name: str


class Evaluation(NamedTuple):
    values: dict[Rule, Value]  # of the rules that are defined for this input
    files: dict[Rule, list[str]]
    errors: list[PolicyError]  # from built-in functions. OPA takes such a call as undefined, and goes on.


class _Parsed(NamedTuple):
    texts: list[str]  # in the syntax of Rego 1
    files: dict[Rule, list[str]]


def require_compiles(rules: RuleSet) -> None:
    _run(rules, "true", {})


def evaluate(rules: RuleSet, document: Json) -> Evaluation:
    files = _parsed(tuple(rules["modules"].items())).files
    paths = ("".join(f"[{json.dumps(step)}]" for step in (*each.package, each.name)) for each in files)
    reply = _run(rules, f"[{', '.join(f'[x | x := data{path}]' for path in paths)}]", document)
    found = zip(files, reply["result"][0]["expressions"][0]["value"], strict=True)
    errors = [_error("The policy failed", each, list(rules["modules"])) for each in reply.get("errors", ())]
    return Evaluation({rule: values[0] for rule, values in found if values}, files, errors)


def _run(rules: RuleSet, query: str, document: Json) -> Json:
    parsed, names = _parsed(tuple(rules["modules"].items())), list(rules["modules"])
    # The files are numbered, since their names come from a request.
    files = {f"{number}.rego": text for number, text in enumerate(parsed.texts)}
    files["data.json"] = json.dumps(rules["data"])
    flags = ["--stdin-input", "--format=json", "--show-builtin-errors", "--capabilities=capabilities"]
    flags += [f"--timeout={2 * TIMEOUT_S}s", *(f"--data={name}" for name in files)]
    with _folder(files | {"capabilities": _capabilities(_program())}) as folder:
        reply = _json(_opa(folder, "eval", *flags, query, given=json.dumps(document)))
    if "result" not in reply:
        error = next(iter(reply.get("errors", ())), {"message": "it gave no result"})
        stage = "failed" if error.get("code", "").startswith("eval_") else "does not compile"
        raise _error(f"The policy {stage}", error, names)
    return reply


@lru_cache(maxsize=16)
def _parsed(modules: tuple[tuple[str, str], ...]) -> _Parsed:
    if len(modules) > MOST_FILES or sum(len(text) for _, text in modules) > MOST_BYTES:
        raise PolicyError(f"Policies are limited to {MOST_FILES} files and {MOST_BYTES >> 20} MiB")
    parsed = _Parsed([], {})
    for name, given in modules:
        text, tree = _module(name, given)
        parsed.texts.append(text)
        package = tuple(step["value"] for step in tree["package"]["path"][1:])
        heads = (each["head"] for each in tree.get("rules", ()) if not each["head"].get("args"))
        for rule in dict.fromkeys(filter(_READ.fullmatch, (head["ref"][0]["value"] for head in heads))):
            parsed.files.setdefault(Rule(package, rule), []).append(name)
    if all(rule.name == "exception" for rule in parsed.files):
        message = "The policy has no rule that calor reads: name one `deny`, `violation` or `warn`"
        raise PolicyError(message, modules[0][0] if len(modules) == 1 else "")
    return parsed


def _module(name: str, text: str) -> tuple[str, Json]:
    """A file's text and its syntax tree. One in the syntax of OPA 0.x, as many for conftest are, is converted."""
    with _folder({"0.rego": text}) as folder:
        tree = _json(_opa(folder, "parse", "--format=json", "0.rego"))
        if "errors" not in tree:
            return text, tree
        _opa(folder, "fmt", "--v0-v1", "--write", "0.rego")
        if "errors" in (converted := _json(_opa(folder, "parse", "--format=json", "0.rego"))):
            raise _error("The policy does not compile", tree["errors"][0], [name])
        return (folder / "0.rego").read_text(encoding="utf-8"), converted


def _error(what: str, error: Json, names: list[str]) -> PolicyError:
    at, message = error.get("location") or {}, error["message"]
    if any(name in message for name in _WITHHELD):
        message += "; a policy cannot reach the network or the environment"
    number = re.fullmatch(r"(\d+)\.rego", at.get("file", ""))
    if number:
        return PolicyError(f"{what}: {message}", names[int(number[1])], (at["row"], at["col"]))
    return PolicyError(f"{what}: {message}")


@contextlib.contextmanager
def _folder(files: dict[str, str]) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="calor-policy-") as folder:
        for name, text in files.items():
            Path(folder, name).write_text(text, encoding="utf-8", errors="replace")
        yield Path(folder)


def _program() -> str:
    folders = os.pathsep.join([*os.get_exec_path(), sysconfig.get_path("scripts")])
    if found := shutil.which("opa", path=folders):
        return os.path.abspath(found)
    raise PolicyError(
        "Policies need `opa`, the program of Open Policy Agent 1.0 or newer, on the PATH. "
        "Get it from openpolicyagent.org, or as the package `opa` of conda-forge or Homebrew"
    )


@cache
def _capabilities(program: str) -> str:
    with _folder({}) as folder:
        offered = _json(_opa(folder, "capabilities", "--current"))
    if "rego_v1" not in offered.get("features", ()):
        raise PolicyError(f"{program} is too old; policies need Open Policy Agent 1.0 or newer")
    builtins = [each for each in offered["builtins"] if each["name"] not in _WITHHELD]
    # An empty `allow_net` also keeps a JSON schema's `$ref` from being fetched.
    return json.dumps(offered | {"builtins": builtins, "allow_net": []})


def _opa(folder: Path, *arguments: str, given: str = "") -> bytes:
    """What `opa` prints. `opa parse` prints its errors as JSON too, but to the other stream."""
    with tempfile.TemporaryFile() as output:
        errors = output if arguments[0] == "parse" else subprocess.DEVNULL
        try:
            # In a session of its own, it does not get the Ctrl-C that asks an operation to stop in good order.
            process = subprocess.Popen(
                [_program(), *arguments],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=errors,
                cwd=folder,
                env={name: os.environ[name] for name in ("SYSTEMROOT",) if name in os.environ},
                start_new_session=True,
            )
        except OSError as error:
            raise PolicyError(f"Cannot run `opa`: {error.strerror}") from None
        with process:
            try:
                _limit(process.pid)
                process.communicate(given.encode(), TIMEOUT_S)
            except subprocess.TimeoutExpired:
                raise PolicyError(f"The policy took more than {TIMEOUT_S} s") from None
            finally:
                process.kill()
        output.seek(0)
        return output.read(_OUTPUT_BYTES)


def _limit(pid: int) -> None:
    if sys.platform == "linux":
        import resource

        for kind, most in ((resource.RLIMIT_DATA, _MEMORY_BYTES), (resource.RLIMIT_FSIZE, _OUTPUT_BYTES)):
            # It may have ended already, or have inherited a lower limit.
            with contextlib.suppress(ProcessLookupError, PermissionError):
                resource.prlimit(pid, kind, (most, most))


def _json(output: bytes) -> Json:
    with contextlib.suppress(ValueError, RecursionError):
        if isinstance(found := json.loads(output), dict):
            return found
    limits = f"{_MEMORY_BYTES >> 30} GiB of memory or {_OUTPUT_BYTES >> 20} MiB of output"
    raise PolicyError(f"`opa` ended without an answer. The policy may need more than {limits}")
