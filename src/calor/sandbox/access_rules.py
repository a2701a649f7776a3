"""The access rules of application credentials, which limit their tokens to certain requests."""

import re

from calor.sandbox.store import Json
from calor.sandbox.web import SandboxCall, array, check_fields

_FIELDS = ("service", "method", "path")
# In a rule's path, `**` stands for any text, and `*` or `{name}` for part of one segment.
_PART = re.compile(r"(\*\*)|(\*|\{[^}]*\})|.")


def of_request(call: SandboxCall, body: Json) -> Json:
    """The field of a new credential that has its rules, if it is given any."""
    given = array(body.get("access_rules") or [], "access_rules")
    rules = [{**check_fields("access_rules", each, _FIELDS, _FIELDS), "id": call.world.hex_id()} for each in given]
    return {"access_rules": rules} if rules else {}


def allow(token: Json, service: str, method: str, path: str) -> bool:
    """`path` begins with the sandbox's prefix for the service, which a rule may leave out."""
    if "access_rules" not in token or (method, path) == ("GET", "/identity/v3/auth/tokens"):
        return True
    return any(
        (rule["service"], rule["method"]) == (service, method)
        and re.fullmatch(f"(/[^/]+)?{_regex(rule['path'])}", path)
        for rule in token["access_rules"]
    )


def _regex(pattern: str) -> str:
    return _PART.sub(lambda part: ".*" if part[1] else "[^/]+" if part[2] else re.escape(part[0]), pattern)
