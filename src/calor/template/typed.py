"""Parameters' values as a person types them into a form."""

import json

from calor.template.diagnostics import Invalid
from calor.template.loading import parse_json
from calor.template.values import Value


def from_typed(type: str, text: str) -> Value:
    """The value to give a parameter of this type, which then converts it like any other. Raises `Invalid`."""
    if type != "comma_delimited_list" or not _is_json_list(text):
        return text
    try:
        return parse_json(text)
    except Invalid as error:
        hint = 'a list that begins with `[` is read as JSON; write ["a", "b"] or a,b'
        raise Invalid(error.code, error.message, hint=hint) from None


def as_typed(type: str, value: Value) -> str:
    """The text to type for a converted value."""
    if type == "json":
        return json.dumps(value, indent=2, ensure_ascii=False)
    if type == "comma_delimited_list":
        text = ",".join(value)
        is_plain = (text.split(",") if text else []) == value and text.isprintable() and not _is_json_list(text)
        return text if is_plain else json.dumps(value, ensure_ascii=False)
    return str(value).lower() if type == "boolean" else str(value)


def _is_json_list(text: str) -> bool:
    return text.lstrip().startswith("[")
