"""Decoding the bytes of a user's template, environment or settings file."""

import json


def to_text(data: bytes, errors: str = "strict") -> str:
    """Decode UTF-8, UTF-16 or UTF-32, and drop any byte order mark. Raises `UnicodeDecodeError`."""
    return data.decode(json.detect_encoding(data), errors)
