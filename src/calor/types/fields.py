"""Reading optional properties, and spelling them as services want."""

import json
from collections.abc import Iterable

from calor.template.values import Json, Unknown, Value

# Carries a creation's token, where an object has metadata.
TOKEN_KEY = "calor_token"


def filled(fields: Json) -> Json:
    """Without the empty values, which templates pass for what they do not want."""
    return {name: value for name, value in fields.items() if value not in (None, "", [], {})}


def surely_given(props: Json, names: Iterable[str]) -> list[str]:
    """Those that have a value, however the unknowns turn out."""
    given = filled(props)
    return [name for name in names if name in given and (not isinstance(given[name], Unknown) or given[name].is_new)]


def as_strings(metadata: dict[Value, Value]) -> dict[str, str]:
    return {str(key): value if isinstance(value, str) else json.dumps(value) for key, value in metadata.items()}
