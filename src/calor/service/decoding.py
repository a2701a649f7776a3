"""The one place where a user's template, environment or settings file becomes text."""

import json


def to_text(data: bytes, errors: str = "strict") -> str:
    """UTF-8, UTF-16 or UTF-32, as YAML and JSON allow, without any byte order mark. Raises UnicodeDecodeError."""
    return data.decode(json.detect_encoding(data), errors)
