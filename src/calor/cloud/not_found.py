"""Telling what a 404 means.

Only a service can say that one of its objects is gone. A gateway that has lost its route answers 404 too, for objects
that are alive, and so does a service for a URL that it does not have. Each service is known by how it words the reply.
"""

import json
import re
from collections.abc import Awaitable, Callable
from typing import Any
from urllib.parse import unquote

from calor.cloud.errors import CloudError, Misrouted, NotFound, UnknownUrl
from calor.cloud.transport import Received

Body = dict[str, Any]
Verdict = type[NotFound] | type[UnknownUrl] | None

# What WebOb, on which most services are built, replies when no route matches.
_NO_ROUTE = re.compile(r"The resource could not be found\.?")


def _request_id(reply: Received) -> str:
    return reply.headers.get("x-openstack-request-id") or reply.headers.get("x-compute-request-id") or ""


def _within(body: Body, key: str) -> Body:
    return inner if isinstance(inner := body.get(key), dict) else {}


def _nova_or_cinder(body: Body, reply: Received) -> Verdict:
    return NotFound if "itemNotFound" in body else None


def _neutron(body: Body, reply: Received) -> Verdict:
    if "NeutronError" not in body:
        return None
    return UnknownUrl if _within(body, "NeutronError").get("type") == "HTTPNotFound" else NotFound


def _glance(body: Body, reply: Received) -> Verdict:
    return NotFound if _request_id(reply) and body.get("message") and body.get("title") else None


def _keystone(body: Body, reply: Received) -> Verdict:
    error = _within(body, "error")
    is_its_own = _request_id(reply) or str(error.get("message")).startswith("Could not find ")
    return NotFound if is_its_own and error.get("title") else None


def _barbican(body: Body, reply: Received) -> Verdict:
    return NotFound if _request_id(reply) and body.get("description") else None


def _octavia(body: Body, reply: Received) -> Verdict:
    # If the object's parent is missing, such as a member's pool, Octavia's error body looks like Barbican's instead.
    return NotFound if body.get("faultstring") else _barbican(body, reply)


def _aodh(body: Body, reply: Received) -> Verdict:
    if "error_message" not in body:
        return None
    return NotFound if _within(body, "error_message").get("faultstring") else UnknownUrl


def _designate(body: Body, reply: Received) -> Verdict:
    is_its_own = _request_id(reply) or str(body.get("request_id")).startswith("req-")
    return NotFound if is_its_own and str(body.get("type")).endswith("_not_found") else None


def _heat(body: Body, reply: Received) -> Verdict:
    kind = _within(body, "error").get("type")
    if not kind or "explanation" not in body:
        return None
    return UnknownUrl if kind == "HTTPNotFound" else NotFound


def _swift(body: Body, reply: Received) -> Verdict:
    # Swift answers in HTML, as a gateway does. It and Ceph's RGW give every reply a transaction id.
    return NotFound if "x-trans-id" in reply.headers else None


_RULES: dict[str, Callable[[Body, Received], Verdict]] = {
    "compute": _nova_or_cinder,
    "block-storage": _nova_or_cinder,
    "network": _neutron,
    "image": _glance,
    "identity": _keystone,
    "key-manager": _barbican,
    "load-balancer": _octavia,
    "alarming": _aodh,
    "dns": _designate,
    "object-store": _swift,
    **dict.fromkeys(("orchestration", "heat", "calor"), _heat),
}


def _rule(service: str) -> Callable[[Body, Received], Verdict] | None:
    # Another region's service is named like "orchestration in RegionTwo".
    return _RULES.get(service.partition(" ")[0])


def _verdict(service: str, reply: Received, message: str) -> Verdict:
    """The error class for a 404; None if the reply is not known to come from the service."""
    rule = _rule(service)
    if rule is None:
        return NotFound if _request_id(reply) else None
    try:
        body = json.loads(reply.body)
    except ValueError:
        body = None
    verdict = rule(body if isinstance(body, dict) else {}, reply)
    if verdict is not None:
        return UnknownUrl if _NO_ROUTE.fullmatch(message.partition("<")[0].strip()) else verdict
    if not _request_id(reply) or rule in (_neutron, _swift):
        return None
    # The reply to a HEAD request has no body, but Keystone's for a missing object has a JSON content type.
    return NotFound if not reply.body and "json" in reply.headers.get("content-type", "") else UnknownUrl


def _is_web_page(reply: Received) -> bool:
    """Whether a reply is a web page. A gateway may send unrouted requests to a site, which would look like success."""
    is_page = "html" in reply.headers.get("content-type", "") and reply.body.lstrip().startswith(b"<")
    return is_page and reply.status < 400 and not (_request_id(reply) or "x-trans-id" in reply.headers)


def is_failure(service: str, reply: Received) -> bool:
    return reply.status >= 400 or (_is_web_page(reply) and _rule(service) is not None)


def is_misrouted(service: str, reply: Received) -> bool:
    """Whether something else answered in the place of one of the services that calor knows."""
    return _verdict(service, reply, "") is None if reply.status == 404 else _is_web_page(reply)


async def error_for(
    service: str, endpoint: str, path: str, reply: Received, get: Callable[[str], Awaitable[Received]]
) -> CloudError:
    """The error that a failed reply stands for. `get` reads another URL of the same service."""
    error = CloudError.from_reply(reply.status, reply.body, _request_id(reply))
    if reply.status >= 400 and reply.status != 404:
        return error
    verdict = _verdict(service, reply, error.message) if reply.status == 404 else None
    if verdict is None and _rule(service) is None and await _is_confirmed(endpoint, path, get):
        verdict = NotFound
    if verdict is NotFound:
        return NotFound(404, error.message, error.kind, error.request_id)
    # The rest of the path is left out, because a name in it may be a secret.
    name, start = service.partition(" ")[0], path.strip("/").partition("/")[0]
    if verdict is UnknownUrl:
        message = f"The {name} service has no such URL under /{start}, and may lack an extension"
        return UnknownUrl(404, f"{message}: {error.message}", error.kind, error.request_id)
    message = f"Something other than the {name} service answered; check its endpoint, and any gateway in front of it"
    return Misrouted(reply.status, f"{message}. The reply was: {error.message[:200]}", request_id=error.request_id)


async def _is_confirmed(endpoint: str, path: str, get: Callable[[str], Awaitable[Received]]) -> bool:
    """Whether a 404 really means that the object is gone, for a service whose error format calor does not know.

    This reads ever shorter parent URLs, such as `/widgets` for `/widgets/1`. The first reply that is not a 404 must
    look like the service's, and must not list the object.
    """
    parent = path.rstrip("/")
    while parent:
        parent, _, name = parent.rpartition("/")
        reply = await get(endpoint + parent)
        if reply.status != 404:
            is_listed = re.search(
                rf'"(id|uuid)"\s*:\s*"{re.escape(unquote(name))}"', reply.body.decode(errors="replace")
            )
            return reply.status < 500 and not is_listed and not _is_web_page(reply)
    return False
