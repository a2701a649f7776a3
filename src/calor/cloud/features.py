"""What a cloud's services offer: their API versions, and Neutron's extensions."""

from __future__ import annotations

import re
from typing import Any, TypeAlias

from calor.classes import dataclass

OLDEST_RELEASE = "Train"
# The newest API version of each service in that release.
OLDEST = {"compute": "2.79", "block-storage": "3.59", "load-balancer": "2.13"}
PROJECTS = {
    "identity": "Keystone",
    "compute": "Nova",
    "network": "Neutron",
    "block-storage": "Cinder",
    "image": "Glance",
    "load-balancer": "Octavia",
    "dns": "Designate",
    "key-manager": "Barbican",
    "alarming": "Aodh",
    "object-store": "Swift",
}
_VERSION = re.compile(r"v?(\d{1,4}\.\d{1,4})")


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


@dataclass(frozen=True, slots=True)
class Offer:
    """What one service says that it has. A field is None if the service does not say, or a gateway hides it."""

    version: str | None = None  # its newest API version
    extensions: frozenset[str] | None = None  # Neutron's extensions, or Swift's middleware


@dataclass(frozen=True, slots=True)
class Microversion:
    """An API version of a service, such as `Microversion("compute", "2.93")`."""

    service: str
    version: str

    def lack(self, offer: Offer) -> str | None:
        """The rest of a sentence that begins "X needs", if the cloud is known to lack this."""
        if offer.version is None or _numbers(offer.version) >= _numbers(self.version):
            return None
        project = PROJECTS.get(self.service, self.service)
        return f"version {self.version} of {project}'s API, and this cloud has {offer.version}"

    def is_in(self, offer: Offer) -> bool:
        """Whether it is safe to use. A service that hides its version is taken to have the oldest supported one."""
        return self.lack(Offer(offer.version or OLDEST.get(self.service, "0.0"))) is None


@dataclass(frozen=True, slots=True)
class Extension:
    """An extension of Neutron, by its alias, such as `Extension("dns-integration")`."""

    alias: str

    @property
    def service(self) -> str:
        return "network"

    def lack(self, offer: Offer) -> str | None:
        return None if self.is_in(offer) else f"Neutron's {self.alias} extension, which this cloud does not have"

    def is_in(self, offer: Offer) -> bool:
        return offer.extensions is None or self.alias in offer.extensions


Feature: TypeAlias = Microversion | Extension


def too_old(service: str, offer: Offer) -> str | None:
    """The message that refuses a service from before the oldest supported release."""
    if service in OLDEST and (lack := Microversion(service, OLDEST[service]).lack(offer)):
        return f"calor supports OpenStack {OLDEST_RELEASE} and later: it needs {lack}"
    return None


def read_offer(service: str, document: Any) -> Offer:
    """From the reply to a request for `endpoints.discovery_url`."""
    if not isinstance(document, dict):
        return Offer()
    if service == "object-store":
        return Offer(extensions=frozenset(document))
    if service == "network":
        listed = document.get("extensions")
        return Offer(extensions=frozenset(str(each.get("alias")) for each in _maps(listed)) if listed else None)
    listed = document.get("versions") or [document.get("version")]
    if isinstance(listed, dict):  # Barbican wraps the list once more.
        listed = listed.get("values")
    # Nova and Cinder give a microversion in `version`. Octavia and Glance list each minor version under its own `id`.
    found = (_VERSION.fullmatch(str(each.get("version") or each.get("id"))) for each in _maps(listed))
    return Offer(max((each[1] for each in found if each), key=_numbers, default=None))


def _maps(listed: object) -> list[dict[str, Any]]:
    return [each for each in listed if isinstance(each, dict)] if isinstance(listed, list) else []
