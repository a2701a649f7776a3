"""What a cloud offers to a login, and what will not work on it. This only reads the cloud."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeVar

from calor.cloud.addresses import address_of
from calor.cloud.client import Cloud
from calor.cloud.endpoints import OPEN_LISTS
from calor.cloud.errors import CloudError, NoReply, Unavailable
from calor.cloud.features import OLDEST, OLDEST_RELEASE, PROJECTS, Feature, Offer, too_old
from calor.cloud.login import Session, bar_to_trusts
from calor.template.values import Json
from calor.types.catalog import Catalog
from calor.types.contract import ResourceType
from calor.types.features import declared

T = TypeVar("T")
_PATIENCE_S = 30
# If one of these is listed and does not work, few templates can.
_CORE = ("compute", "network", "block-storage", "image")


@dataclass(frozen=True)
class _Service:
    type: str
    state: Literal["ok", "missing", "too-old", "forbidden", "unreachable"]
    reason: str = ""  # why it cannot be used
    offer: Offer = field(default_factory=Offer)


async def examine(cloud: Cloud, catalog: Catalog) -> Json:
    """Raises `CloudError` or `Unavailable` only if the login fails."""
    session = await cloud.session()
    token = await _token(cloud, session)
    names = dict.fromkeys([*PROJECTS, *sorted({each.service for each in catalog.values() if each.service})])
    services = {each.type: each for each in await asyncio.gather(*(_service(cloud, session, name) for name in names))}
    roles = sorted(role["name"] for role in token.get("roles", ())) if token else None
    extensions = services["network"].offer.extensions
    kinds = [catalog[name] for name in sorted(catalog) if catalog[name].status != "HIDDEN"]
    reasons = {kind.name: _why_unavailable(kind, services) for kind in kinds}
    problems = list(_problems(services, roles))
    return {
        "usable": not problems,
        "problems": problems,
        "oldest_release": OLDEST_RELEASE,
        "login": {
            "user": session.user_name,
            "project_id": session.project_id,
            "region": session.region,
            "roles": roles,
        },
        "services": [_described(each, session) for each in services.values()],
        "extensions": None if extensions is None else sorted(extensions),
        "trusts": await _trusts(cloud, session, token),
        "temporary_urls": _temporary_urls(services["object-store"]),
        "unavailable_types": [{"type": name, "reason": reason} for name, reason in reasons.items() if reason],
        "unavailable_properties": [
            {"type": kind.name, "property": name, "reason": f"needs {lack}"}
            for kind in kinds
            if not reasons[kind.name]
            for name, feature in declared(kind.properties)
            if (lack := _lack(feature, services))
        ],
    }


async def _soon(work: Awaitable[T]) -> T:
    try:
        return await asyncio.wait_for(work, _PATIENCE_S)
    except TimeoutError:
        raise NoReply(f"No reply in {_PATIENCE_S} seconds") from None


async def _token(cloud: Cloud, session: Session) -> Json | None:
    """Keystone's description of the login, or None if it does not give one."""
    headers = {"X-Subject-Token": session.token, "OpenStack-Identity-Access-Rules": "1"}
    try:
        reply = await _soon(cloud.call("identity", "GET", "/auth/tokens", headers=headers))
    except (CloudError, Unavailable):
        return None
    return reply.get("token") if isinstance(reply, dict) else None


async def _service(cloud: Cloud, session: Session, name: str) -> _Service:
    project, offer = PROJECTS.get(name, name), Offer()
    if name not in session.endpoints:
        return _Service(name, "missing", f"the cloud has no {name} service")
    if name not in PROJECTS:  # A plug-in's service, whose API calor does not know.
        return _Service(name, "ok")
    try:
        offer = await _soon(cloud.offer(name))
        if refusal := too_old(name, offer):
            return _Service(name, "too-old", refusal, offer)
        if name in OPEN_LISTS:
            await _soon(cloud.call(name, "GET", OPEN_LISTS[name], query={"limit": 1}))
    except (CloudError, Unavailable) as error:
        if isinstance(error, CloudError) and error.status in (401, 403):
            return _Service(name, "forbidden", f"{project} refuses this login: {error}", offer)
        return _Service(name, "unreachable", f"{project} does not work: {error}", offer)
    return _Service(name, "ok", offer=offer)


def _described(service: _Service, session: Session) -> Json:
    url = session.endpoints.get(service.type)
    return {
        "type": service.type,
        "name": PROJECTS.get(service.type, service.type),
        "address": url and address_of(url),
        "version": service.offer.version,
        "oldest_version": OLDEST.get(service.type),
        "state": service.state,
        "reason": service.reason or None,
    }


def _problems(services: Mapping[str, _Service], roles: list[str] | None) -> Iterator[str]:
    for each in services.values():
        if each.state == "too-old" or (each.type in _CORE and each.state not in ("ok", "missing")):
            yield each.reason
    if all(services[name].state == "missing" for name in _CORE):
        yield "The catalogue has none of Nova, Neutron, Cinder and Glance; check the login's region and interface"
    if roles and {role.lower() for role in roles} == {"reader"}:
        yield "This login has only the reader role, so it can change nothing"


def _lack(feature: Feature, services: Mapping[str, _Service]) -> str | None:
    return feature.lack(services[feature.service].offer) if feature.service in services else None


def _why_unavailable(kind: ResourceType, services: Mapping[str, _Service]) -> str | None:
    if kind.service and services[kind.service].reason:
        return services[kind.service].reason
    lack = kind.needs_feature and _lack(kind.needs_feature, services)
    return f"needs {lack}" if lack else None


def _verdict(works: bool | None, reason: str | None = None) -> Json:
    return {"works": works, "reason": reason}


async def _trusts(cloud: Cloud, session: Session, token: Json | None) -> Json:
    if token is None:
        return _verdict(None, "Keystone does not describe this login")
    if source := bar_to_trusts(token):
        return _verdict(False, f"this kind of login ({source}) cannot make one")
    try:
        await _soon(cloud.call("identity", "GET", "/OS-TRUST/trusts", query={"trustor_user_id": session.user_id}))
    except (CloudError, Unavailable) as error:
        is_final = isinstance(error, CloudError) and not error.outcome_is_unknown
        return _verdict(False if is_final else None, f"Keystone does not list this login's trusts: {error}")
    if "OS-FEDERATION" in token["user"]:
        return _verdict(None, "Keystone refuses to delegate roles that a federated user has only through a mapping")
    return _verdict(True)


def _temporary_urls(swift: _Service) -> Json:
    if swift.reason:
        return _verdict(False, swift.reason)
    if swift.offer.extensions is None:
        return _verdict(None, "the object store does not list what it offers")
    return _verdict(True) if "tempurl" in swift.offer.extensions else _verdict(False, "the object store has them off")
