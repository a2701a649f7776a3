"""Putting calor in Keystone's catalogue."""

from typing import NamedTuple

from calor.changes.errors import Refused
from calor.cloud.client import Cloud
from calor.cloud.collection import Collection, Document

SERVICES = Collection("identity", "/services", "service", "services")
ENDPOINTS = Collection("identity", "/endpoints", "endpoint", "endpoints")
INTERFACES = ("public", "internal", "admin")


class Entry(NamedTuple):
    type: str
    name: str
    url: str


def catalogue_entries(base_url: str) -> list[Entry]:
    return [
        Entry("orchestration", "calor", f"{base_url}/v1/%(project_id)s"),
        Entry("cloudformation", "calor-cfn", f"{base_url}/cfn/v1"),
    ]


async def register(cloud: Cloud, base_url: str, region: str, *, replace: bool = False) -> list[str]:
    """Make the region's endpoints point at `base_url`. Returns a line for each, saying what was done."""
    found: list[tuple[Entry, Document | None, list[Document]]] = []
    for entry in catalogue_entries(base_url):
        services = [each for each in await SERVICES.list(cloud, {"type": entry.type}) if each.get("enabled", True)]
        endpoints = [
            endpoint
            for service in services
            for endpoint in await ENDPOINTS.list(cloud, {"service_id": service["id"]})
            if (endpoint.get("region_id") or "") == region
        ]
        if not replace and (other := next((each for each in endpoints if each["url"] != entry.url), None)):
            raise Refused(
                f"The {other['interface']} {entry.type} endpoint is {other['url']}. Nothing was changed. "
                "Add --replace to point it at calor; stacks made by another service do not come along."
            )
        found.append((entry, next(iter(services), None), endpoints))
    report = []
    for entry, service, endpoints in found:
        service = service or await SERVICES.create(cloud, {"type": entry.type, "name": entry.name})
        for interface in INTERFACES:
            existing = [each for each in endpoints if each["interface"] == interface]
            wrong = [each for each in existing if each["url"] != entry.url or not each.get("enabled", True)]
            for each in wrong:
                change = {"endpoint": {"url": entry.url, "enabled": True}}
                await cloud.call("identity", "PATCH", ENDPOINTS.url(each["id"]), change)
            if not existing:
                place = {"service_id": service["id"], "interface": interface, "region_id": region or None}
                await ENDPOINTS.create(cloud, {**place, "url": entry.url})
            outcome = f"was {wrong[0]['url']}" if wrong else "unchanged" if existing else "added"
            report.append(f"{entry.type} {interface}: {entry.url} ({outcome})")
    return report
