"""Turning a catalogue's URL into the URL of the API that calor speaks."""

import re
from functools import lru_cache

from calor.cloud.errors import Unavailable
from calor.cloud.login import Session

# Catalogues may list these services with or without their version.
_VERSION_PATHS = {
    "network": "v2.0",
    "image": "v2",
    "identity": "v3",
    "compute": "v2.1",
    "block-storage": "v3",
    "load-balancer": "v2",
    "dns": "v2",
    "key-manager": "v1",
    "alarming": "v2",
}
# Long-lived catalogues still list these older APIs, each of which is served beside the current one. Nova's answers like
# the current one, but ignores microversions.
_SUPERSEDED = {"compute": ("v2", "v2.0"), "block-storage": ("v1", "v2"), "identity": ("v2.0",), "image": ("v1",)}
_VERSIONED = re.compile(r"(.*://[^/]*(?:/.*)?)/(v\d+(?:\.\d+)?)(/.*)?")
# These describe their versions below the version's path. The others do so only at their root.
_DESCRIBED_WITHIN = ("compute", "block-storage", "identity")
# A list that any user of the service may read.
OPEN_LISTS = {
    "compute": "/servers",
    "network": "/networks",
    "block-storage": "/volumes",
    "image": "/images",
    "load-balancer": "/lbaas/loadbalancers",
    "dns": "/zones",
    "key-manager": "/secrets",
    "alarming": "/alarms",
    "object-store": "",
}


def endpoint_of(session: Session, service: str) -> str:
    if service not in session.endpoints:
        raise Unavailable(f"The cloud has no {service} service")
    return _current(service, session.endpoints[service].rstrip("/"), session.project_id)


@lru_cache(maxsize=1024)
def _current(service: str, url: str, project_id: str) -> str:
    if service not in _VERSION_PATHS:
        return url
    if not (parts := _VERSIONED.fullmatch(url)):
        return f"{url}/{_VERSION_PATHS[service]}"
    root, version, rest = parts.groups("")
    # With anything else after it, the "version" is part of a gateway's prefix.
    if version in _SUPERSEDED.get(service, ()) and rest in ("", f"/{project_id}"):
        return f"{root}/{_VERSION_PATHS[service]}{rest}"
    return url


def discovery_url(service: str, endpoint: str) -> str:
    """Where a service says what it offers."""
    if service == "network":
        return f"{endpoint}/extensions"
    if not (parts := _VERSIONED.fullmatch(endpoint)):
        return f"{endpoint}/"
    if service == "object-store":
        return f"{parts[1]}/info"
    return f"{parts[1]}/{parts[2]}/" if service in _DESCRIBED_WITHIN else f"{parts[1]}/"
