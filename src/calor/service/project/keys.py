"""The keys of a project file: where each may stand, and what its value must be."""

from __future__ import annotations

import os.path
import re
from collections.abc import Callable

from calor.service.local.state_choice import LOCAL
from calor.service.variables import is_variable_name
from calor.store.shared.address import StateUrl
from calor.template.bundle import locate
from calor.template.diagnostics import Invalid, Place
from calor.template.values import Value

Check = Callable[[Value, Place], Value]


def _text(value: Value, at: Place) -> str:
    if isinstance(value, str) and value.strip() and "\0" not in value:
        return value
    hint = "put quotes around it" if isinstance(value, int | float) else ""
    raise Invalid("wrong-type", "This must be a text that is not empty", hint=hint)


def _path(value: Value, at: Place) -> str:
    return locate(_text(value, at), at.source.name)


def _matching(pattern: str, rule: str) -> Check:
    def check(value: Value, at: Place) -> str:
        if not re.fullmatch(pattern, text := _text(value, at), re.ASCII):
            raise Invalid("bad-value", rule)
        return text

    return check


def _flag(value: Value, at: Place) -> bool:
    if not isinstance(value, bool):
        raise Invalid("wrong-type", "This must be true or false")
    return value


def _true(value: Value, at: Place) -> bool:
    if not _flag(value, at):
        raise Invalid("bad-value", "This can only be true", hint="to use no server, name a `state` instead")
    return True


def _minutes(value: Value, at: Place) -> int:
    if type(value) is not int or not 0 <= value < 10**7:
        raise Invalid("bad-value", "This must be a whole number of minutes from 0 to 9999999")
    return value


def _state(value: Value, at: Place) -> str:
    at.hide()  # It may hold a password.
    try:
        if (url := _text(value, at).strip()) != LOCAL:
            StateUrl.parse(url)
    except ValueError as error:
        raise Invalid("bad-value", str(error), hint=f"`{LOCAL}` means the folder on each user's machine") from None
    return url


def _key_source(value: Value, at: Place) -> str:
    kind, _, source = value.partition(":") if isinstance(value, str) else ("", "", "")
    if kind not in ("env", "file", "barbican") or not source:
        at.hide()  # It may be the passphrase itself.
        raise Invalid("bad-value", "The state's key comes from env:VARIABLE, file:PATH or barbican:SECRET")
    return f"file:{_path(os.path.expanduser(source), at)}" if kind == "file" else str(value)


def _value(value: Value, at: Place) -> Value:
    at.hide()  # A template may declare the parameter hidden.
    return value


def _variable(value: Value, at: Place) -> str:
    if not (isinstance(value, str) and is_variable_name(value)):
        at.hide()
        raise Invalid("bad-value", "This must be the name of a variable", hint="write it without a `$`")
    return value


def _output(value: Value, at: Place) -> tuple[str, str]:
    key, _, output = _text(value, at).partition(".")
    if not (key and output):
        raise Invalid("bad-value", "This must be STACK.OUTPUT")
    return key, output


check_key = _matching(r"[A-Za-z][\w-]{0,99}", "This name must be a letter, then at most 99 letters, digits, _ and -")
_name = _matching(r"[A-Za-z][\w.-]{0,254}", "A stack's name must be a letter, then at most 254 letters, digits and _.-")

SINGLES: dict[str, Check] = {
    "cloud": _text,
    "state": _state,
    "state_key_from": _key_source,
    "server": _matching(r"https?://\S+", "This must be a URL that begins with http:// or https://"),
    "remote": _true,
    "sandbox_seed": _path,
    "name": _name,
    "template": _path,
    "enabled": _flag,
    "timeout": _minutes,
    "rollback": _flag,
}
LISTS: dict[str, Check] = {
    "environments": _path,
    "policies": _path,
    "tags": _matching(r"[^,]{1,80}", "A tag has at most 80 characters, and no comma"),
    "parameters_from": _text,
    "after": _text,
}
MAPS: dict[str, Check] = {
    "parameters": _value,
    "parameter_files": _path,
    "parameter_env": _variable,
    "parameter_outputs": _output,
}

# The ways to say where stacks are kept. They exclude each other.
KEEPERS = ("state", "server", "remote")
_PLACE = ("cloud", *KEEPERS, "state_key_from")
_SHARED = ("environments", "parameters", "parameter_files", "parameter_env", "policies", "tags", "timeout", "rollback")
_OWN = ("template", "parameter_outputs", "parameters_from", "after", "enabled")

AT_TOP = (*_PLACE, *_SHARED, "sandbox_seed", "stacks", "stages")
IN_STACK = (*_SHARED, *_OWN)
IN_STAGE = (*_PLACE, *_SHARED, "stacks")
IN_STAGES_STACK = (*_PLACE, *_SHARED, *_OWN, "name")
