"""Recognising a value that may be a secret, such as a password in a server's metadata."""

import re

from calor.template.values import Value

_WORDS = (
    r"password|passwd|passphrase|(?<!by)pass(?![a-z])|pwd|secret|token|credential|authorization"
    r"|(?<![a-z])(?:pw|psk)(?![a-z])"
    r"|(?:api|access|private|auth|license|encryption|signing|master|shared|temp.url)[-_. ]?key"
)
_KEY = re.compile(_WORDS, re.IGNORECASE)
_TEXT = re.compile(rf"(?:{_WORDS})\w*['\"]? ?[:=] ?\S|://[^/\s:@]*:[^/\s@]+@|PRIVATE KEY-----", re.IGNORECASE)
_SETTINGS = ("", "true", "false", "yes", "no", "on", "off", "0", "1")


def may_be_secret(key: str, value: Value) -> bool:
    if isinstance(value, dict):
        return any(may_be_secret(*each) for each in value.items())
    if isinstance(value, list):
        return any(may_be_secret(key, each) for each in value)
    return isinstance(value, str) and value.lower() not in _SETTINGS and bool(_KEY.search(key) or _TEXT.search(value))
