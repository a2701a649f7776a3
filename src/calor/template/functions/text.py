"""Functions that build or take apart text."""

import hashlib
import json
from urllib.parse import quote, urlencode, urlunsplit

from calor.template.diagnostics import Invalid, one_of
from calor.template.expressions import Context, FunctionCall
from calor.template.functions.signature import (
    ANY,
    LIST,
    MAP,
    NULL,
    TEXT,
    Named,
    Positional,
    Single,
    expect,
    misuse,
    pure,
    within_text_limit,
)
from calor.template.values import Json, Value, first_unknown, is_known, kind_of, quoted


def _as_text(value: Value, call: FunctionCall, *path: str | int) -> str:
    if not isinstance(value, dict | list):
        return "" if value is None else str(value)
    if not call.version.since("2015-10-15"):
        hint = "from version 2015-10-15 on, lists and maps are written as JSON"
        raise Invalid("wrong-type", f'"{call.name}" needs a string here, not {kind_of(value)}', *path, hint=hint)
    return json.dumps(value, sort_keys=True)


@pure("list_join", "Fn::Join", takes=Positional([TEXT, ANY], rest=ANY), usage="[DELIMITER, LIST]")
def list_join(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """The items of lists, joined by a delimiter."""
    delimiter, *lists = arguments
    if len(lists) > 1 and not call.version.since("2015-10-15"):
        raise misuse(call, "[DELIMITER, LIST]")
    parts = []
    for position, items in enumerate(lists, 1):
        expect(call, items or [], LIST, position)
        for index, item in enumerate(items or ()):
            if isinstance(item, int | float):
                message = f"Items to join must be strings, maps or lists, not {kind_of(item)}"
                raise Invalid("wrong-type", message, position, index, hint="quote it, or use str_replace")
            parts.append(_as_text(item, call, position, index))
    within_text_limit(sum(map(len, parts)) + len(delimiter) * len(parts), call, context)
    return delimiter.join(parts)


def _substitute(template: str, values: Json, call: FunctionCall, context: Context) -> Value:
    if "" in values:
        raise Invalid("bad-arguments", f'"{call.name}" cannot replace an empty placeholder')
    # `pieces` alternates text and placeholders. Longer placeholders go first, and inserted values are not searched.
    pieces, unused = [template], []
    for placeholder in sorted(values, key=lambda key: (-len(key), key)):
        cut: list[str] = []
        for index, piece in enumerate(pieces):
            for part in [piece] if index % 2 else piece.split(placeholder):
                cut += [part] if len(cut) % 2 == index % 2 else [placeholder, part]
        if len(cut) == len(pieces):
            unused.append(placeholder)
        pieces = cut
    if unused and call.name.endswith("strict"):
        raise Invalid("unused-placeholder", f"The following params were not found in the template: {','.join(unused)}")
    texts = {key: _as_text(value, call, "params", key) for key, value in values.items() if is_known(value)}
    if call.name == "str_replace_vstrict":
        for key in texts:
            if values[key] in (None, "", [], {}):
                raise Invalid("empty-value", f"{call.name} has an undefined or empty value for param {key}", "params")
    if any(placeholder not in texts for placeholder in pieces[1::2]):
        return None
    pieces[1::2] = [texts[placeholder] for placeholder in pieces[1::2]]
    within_text_limit(sum(map(len, pieces)), call, context)
    return "".join(pieces)


@pure(
    "str_replace",
    "str_replace_strict",
    "str_replace_vstrict",
    takes=Named({"template": TEXT, "params": MAP}, {}, others_allowed=True),
    usage="{template: TEXT, params: {PLACEHOLDER: VALUE}}",
    sees_unknowns=True,
)
def str_replace(arguments: Json, call: FunctionCall, context: Context) -> Value:
    """A text with placeholders replaced."""
    template, values = arguments["template"], arguments["params"]
    known = isinstance(template, str) and isinstance(values, dict)
    return _substitute(template, values, call, context) if known else None


@pure("Fn::Replace", takes=Positional([MAP, TEXT]), usage="[{PLACEHOLDER: VALUE}, TEXT]")
def replace(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """A text with placeholders replaced."""
    return _substitute(arguments[1], arguments[0], call, context)


@pure(
    "str_split",
    "Fn::Split",
    takes=Positional([TEXT + NULL, TEXT + NULL], [(*TEXT, int)]),
    usage="[DELIMITER, TEXT]",
    sees_unknowns=True,
)
def str_split(arguments: list[Value], call: FunctionCall, context: Context) -> Value:
    """The parts of a text between delimiters, or one of them."""
    delimiter, text, *index = arguments
    if delimiter == "":
        raise Invalid("empty-delimiter", f"{call.name} needs a delimiter", 0)
    if index and call.name == "Fn::Split":
        raise misuse(call, "[DELIMITER, TEXT]")
    if text is None or first_unknown(arguments):
        return None
    parts = text.split(delimiter)  # As in Heat, a null delimiter stands for any run of white space.
    try:
        return parts[int(index[0])] if index else parts
    except (IndexError, ValueError):
        hint = f"parts count from 0, and the last one here is {len(parts) - 1}"
        raise Invalid("index-out-of-range", f"str_split has no part {index[0]}", 2, hint=hint) from None


@pure("digest", takes=Positional([TEXT, TEXT]), usage="[ALGORITHM, TEXT]")
def digest(arguments: list[str], call: FunctionCall, context: Context) -> Value:
    """The hash of a text, in hexadecimal."""
    algorithm, text = arguments[0].lower(), arguments[1]
    algorithms = {name for name in hashlib.algorithms_available if not name.startswith("shake")}
    if algorithm not in algorithms:
        raise Invalid("bad-value", f"There is no algorithm {quoted(algorithm)}", 0, hint=one_of(algorithm, algorithms))
    # Use Latin-1 where possible, so that digests match Heat's. Heat fails on other text, so UTF-8 is safe for that.
    encoding = "latin-1" if max(text, default="") <= "\xff" else "utf-8"
    return hashlib.new(algorithm, text.encode(encoding, "replace")).hexdigest()


@pure("Fn::Base64", takes=Single(TEXT), usage="TEXT")
def base64(text: str, call: FunctionCall, context: Context) -> Value:
    """Return the text unchanged. `Fn::Base64` is meant for user data, which calor encodes when it sends it to Nova."""
    return text


_URL_TEXTS = dict.fromkeys(("scheme", "username", "password", "host", "path", "fragment"), TEXT)


@pure("make_url", takes=Named({}, {**_URL_TEXTS, "port": (*TEXT, int), "query": MAP}), usage="{scheme: ..., host: ...}")
def make_url(arguments: Json, call: FunctionCall, context: Context) -> Value:
    """A URL, built from its parts with each one escaped."""
    scheme, user, password, host, path, fragment = (arguments.get(key, "") for key in _URL_TEXTS)
    if ":" in scheme:
        raise Invalid("bad-value", "A URL's scheme should not contain ':'", "scheme")
    host = quote(host[1:-1] if host.startswith("[") and host.endswith("]") else host, safe=":")
    location = f"[{host}]" if ":" in host else host
    if "port" in arguments:
        port = str(arguments["port"]).strip()
        if not (port.isdecimal() and len(port) < 10 and 0 < int(port) < 65536):
            raise Invalid("bad-value", f"Invalid URL port {quoted(port)}, must be in range 1-65535", "port")
        location += f":{port}"
    if user or password:
        location = quote(user, safe="") + (f":{quote(password, safe='')}" if password else "") + f"@{location}"
    query = urlencode(arguments.get("query", {}), safe="/")
    return urlunsplit((scheme, location, quote(path), query, quote(fragment)))
