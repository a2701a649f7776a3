"""An nginx in front of the services, which answers some requests itself."""

import random
from http import HTTPStatus

from calor.sandbox.web import Answer

# The services have moved here, and the catalogue still has their old addresses.
NEW_PLACE = "/openstack"
# Guests call these with `curl`, which follows no redirect unless it is told to.
_NOT_MOVED = ("identity", "object-store")
# nginx's defaults for large_client_header_buffers and client_max_body_size.
_LONGEST_URL, _LARGEST_BODY = 8 * 1024, 1024 * 1024
# The share of requests that find it without a route, or without a back end that is up.
_MISHAP_RATE = 0.01


def page(status: int, **headers: str) -> Answer:
    title = f"{status} {HTTPStatus(status).phrase}"
    body = f"<html>\r\n<head><title>{title}</title></head>\r\n<body>\r\n<center><h1>{title}</h1></center>\r\n"
    body += "<hr><center>nginx</center>\r\n</body>\r\n</html>\r\n"
    return Answer(status, body.encode(), {"content-type": "text/html", "server": "nginx", **headers})


def own_answer(base_url: str, path: str, query: str, body: bytes, chance: random.Random) -> Answer | None:
    """The gateway's answer to a request that it does not pass on."""
    service = path.strip("/").partition("/")[0]
    if len(path) + len(query) > _LONGEST_URL:
        return page(414)
    if len(body) > _LARGEST_BODY and service != "object-store":
        return page(413)
    if not path.startswith(f"{NEW_PLACE}/") and service not in _NOT_MOVED:
        return page(301, location=f"{base_url}{NEW_PLACE}{path}{'?' * bool(query)}{query}")
    return page(chance.choice((404, 502, 503))) if chance.random() < _MISHAP_RATE else None


def passed_headers(headers: dict[str, str]) -> dict[str, str]:
    """nginx drops a header whose name has an underscore."""
    return {name: value for name, value in headers.items() if "_" not in name}
