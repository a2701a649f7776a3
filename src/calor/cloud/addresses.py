"""Identifying a cloud by the addresses of its services.

Project ids and region names are not enough: a clone of a cloud, such as a staging copy, has the same ones.
"""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from urllib.parse import urlsplit

from calor.classes import dataclass

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
# What follows a service's root: its version, or a project's id, and whatever comes after those.
_AFTER_ROOT = re.compile(r"/(v\d+(\.\d+)?|(AUTH_)?[0-9a-f]{32})(/.*)?$")


def address_of(url: str) -> str:
    """A service's root URL, normalised, and without any password that the URL holds."""
    try:
        parts = urlsplit(url.strip())
    except ValueError:
        return ""
    host = parts.netloc.rpartition("@")[2].lower().removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    path = _AFTER_ROOT.sub("", re.sub("/+", "/", parts.path)).rstrip("/")
    return f"{parts.scheme}://{host}{path}"


@dataclass(frozen=True)
class Addresses:
    """The addresses of a cloud's services, as seen by one login or collected from several.

    The dictionaries are keyed by official service type, such as "compute".
    """

    auth: list[str]  # where Keystone was asked for a token
    # What identifies each service: its public address, and any that the login uses in place of the catalogue's.
    primary: dict[str, list[str]]
    listed: dict[str, list[str]]  # `primary`, plus the addresses of every other interface

    def lead_to(self, known: Addresses, services: Iterable[str] | None = None) -> bool:
        """Whether these addresses belong to the cloud `known`. Only services that both have are compared."""
        if set(self.auth) <= set(known.auth):
            return not self.moved_since(known, services)
        # This login used a Keystone address that no earlier login did. It might reach a clone of the known cloud, which
        # may share its public addresses or its internal ones. So compare the addresses of every interface.
        return set(self.auth) <= set(known.listed.get("identity", ())) and not _new(self.listed, known, services)

    def moved_since(self, known: Addresses, services: Iterable[str] | None = None) -> dict[str, list[str]]:
        """By service, this login's identifying addresses that the known cloud does not have."""
        return _new(self.primary, known, services)

    def differences(self, known: Addresses) -> list[tuple[str, str, str]]:
        """For a message: each service that is somewhere else, with its known address and this login's."""
        moved = self.moved_since(known) or _new(self.listed, known, None)
        found = {service: (known.listed[service][0], addresses[0]) for service, addresses in moved.items()}
        if not set(self.auth) <= {*known.auth, *known.listed.get("identity", ())}:
            found["identity"] = known.auth[0], self.auth[0]
        order = sorted(found, key=lambda service: (service != "identity", service))
        return [(service, *found[service]) for service in order]

    def joined(self, other: Addresses) -> Addresses:
        def both(ours: Mapping[str, list[str]], theirs: Mapping[str, list[str]]) -> dict[str, list[str]]:
            return {key: _once([*ours.get(key, ()), *theirs.get(key, ())]) for key in {**ours, **theirs}}

        auth = _once([*self.auth, *other.auth])
        return Addresses(auth, both(self.primary, other.primary), both(self.listed, other.listed))

    def replacing(self, old: Addresses) -> Addresses:
        """The addresses to store for a known cloud, once the user has confirmed that this login reaches it.

        If the catalogue is unchanged, this login's addresses are added. Otherwise the cloud has moved, and its old
        addresses are dropped, since another cloud may get them.
        """
        shared = self.primary.keys() & old.primary.keys()
        has_moved = any(set(self.primary[service]).isdisjoint(old.primary[service]) for service in shared)
        return self if has_moved else self.joined(old)


def _new(addresses: Mapping[str, list[str]], known: Addresses, services: Iterable[str] | None) -> dict[str, list[str]]:
    shared = [each for each in services or addresses if each in addresses and each in known.listed]
    new = {each: [address for address in addresses[each] if address not in known.listed[each]] for each in shared}
    return {service: found for service, found in new.items() if found}


def _once(addresses: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(addresses))
