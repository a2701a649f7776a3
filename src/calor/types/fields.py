"""Helpers that read optional properties and convert them to request fields."""

import json
from collections.abc import Iterable

from calor.template.values import Json, Unknown, Value

# The metadata key for the token that finds a new object again if the create reply is lost.
TOKEN_KEY = "calor_token"


def without_empty(fields: Json) -> Json:
    """Drop empty values, which templates pass to mean "not set"."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def surely_given(props: Json, names: Iterable[str]) -> list[str]:
    """The `names` whose properties are certain to be set.

    While planning, a value that is not known yet may turn out empty, so it counts only if it is a new object's id.
    """
    given = without_empty(props)
    return [name for name in names if name in given and (not isinstance(given[name], Unknown) or given[name].is_new)]


def as_strings(metadata: dict[Value, Value]) -> dict[str, str]:
    return {str(key): value if isinstance(value, str) else json.dumps(value) for key, value in metadata.items()}
