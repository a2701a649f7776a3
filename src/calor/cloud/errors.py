"""What can go wrong between calor and a cloud."""

import json
import re
from typing import Any


def _unwrapped(body: dict[str, Any]) -> dict[str, Any]:
    """Nova, Cinder, Neutron, Keystone and Aodh wrap the details in one key of their choosing."""
    return next((inner for key, inner in body.items() if isinstance(inner, dict) and key != "errors"), body)


def _explained(body: dict[str, Any]) -> str:
    details = _unwrapped(body)
    # Octavia and Aodh say `faultstring`, and Barbican `description`. Aodh passes other texts on as `error_message`.
    for key in ("message", "faultstring", "description", "error_message"):
        if details.get(key):
            return str(details[key])
    # Designate lists what is wrong with each field, or gives only the kind of error.
    listed = details["errors"].get("errors") if isinstance(details.get("errors"), dict) else None
    listed = listed if isinstance(listed, list) else []
    faults = [str(each["message"]) for each in listed if isinstance(each, dict) and each.get("message")]
    return "; ".join(faults) or str(details.get("type") or "").replace("_", " ")


class CloudError(Exception):
    """A service answered with an error. `kind` is the service's own name for it, if it has one."""

    def __init__(self, status: int, message: str, kind: str = "", request_id: str = "") -> None:
        super().__init__(message)
        self.status, self.message, self.kind, self.request_id = status, message, kind, request_id
        # Set for a write with no reply or a 504: the service may still carry it out later.
        self.may_apply_later = False

    def __str__(self) -> str:
        details = ", ".join(filter(None, (f"HTTP {self.status}" if self.status else "", self.request_id)))
        return f"{self.message} ({details})" if details else self.message

    @property
    def outcome_is_unknown(self) -> bool:
        """Whether the request may have taken effect despite the error."""
        # 501 is a refusal, such as Octavia's of an option that the load balancer's provider lacks.
        return self.status == 0 or (self.status >= 500 and self.status != 501)

    @classmethod
    def from_reply(cls, status: int, body: bytes, request_id: str) -> "CloudError":
        message, kind = re.sub(r"\s*(<[^>]*>\s*)+|\s+", " ", body[:2000].decode(errors="replace")).strip(), ""
        try:
            details = json.loads(body)
        except ValueError:
            details = None
        if isinstance(details, dict):
            message, kind = _explained(details) or message, str(_unwrapped(details).get("type") or "")
        return cls(status, message or "No reason was given", kind, request_id)


class NotFound(CloudError):
    """The service itself says that the object does not exist. Other 404s are `UnknownUrl` or `Misrouted`."""


class UnknownUrl(CloudError):
    """The service answers, but has no such URL, as when it lacks an extension. This says nothing about an object."""


class Misrouted(CloudError):
    """Something else answered in the service's place, such as a gateway that has lost its route."""

    @property
    def outcome_is_unknown(self) -> bool:
        # Like a 503, this is often temporary, and a gateway may have forwarded the request and replaced the reply.
        return True


class NoReply(CloudError):
    """The connection failed or timed out."""

    def __init__(self, message: str) -> None:
        super().__init__(0, message)


class Unavailable(Exception):
    """There is no cloud, no valid login, or no such service in it. Trying again will not help."""


class LoginRefused(Unavailable):
    """Keystone itself has refused a login. It may lock the account if that happens several times in a row."""
