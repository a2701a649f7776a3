"""What only Heat knows of a resource, and the cloud cannot tell."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from urllib.parse import quote

from calor.resources.heat.configs import Config
from calor.resources.heat.groups import ResourceGroup
from calor.resources.heat.scaling import AutoScalingGroup
from calor.resources.heat.values import RandomString
from calor.resources.nova.key_pair import KeyPair
from calor.resources.nova.server.lifecycle import Server
from calor.resources.software.deployed_server import DeployedServer
from calor.resources.software.deployments import SoftwareDeployment
from calor.resources.software.handles import Handle, SwiftSignalHandle
from calor.service.takeover.source import Heat, Holder, Resource
from calor.template.values import MASK, Json
from calor.types.contract import ResourceType

_ACTIONS = ("alarm_actions", "ok_actions", "insufficient_data_actions")


async def _attributes(heat: Heat, resource: Resource, *names: str) -> Json:
    shown = (await heat.get(resource.path, "resource", with_attr=names)).get("attributes") or {}
    return {name: shown[name] for name in names if shown.get(name) not in (None, MASK)}


async def _random_string(heat: Heat, resource: Resource) -> Json:
    return await _attributes(heat, resource, "value")


async def _key_pair(heat: Heat, resource: Resource) -> Json:
    return await _attributes(heat, resource, "public_key", "private_key")


async def _resource_group(heat: Heat, resource: Resource) -> Json:
    return await _attributes(heat, resource, "removed_rsrc_list")


async def _scaling_group(heat: Heat, resource: Resource) -> Json:
    """Heat orders members by a finer time than it shows, and templates read them by position."""
    shown = await _attributes(heat, resource, "refs", "refs_map")
    places = {str(id): place for place, id in enumerate(shown.get("refs", ()))}
    if resource.nested:
        ids = shown.get("refs_map", {})
        resource.nested.resources.sort(key=lambda each: places.get(str(ids.get(each.address[-1])), len(places)))
    return {}


async def _config_of(heat: Heat, id: str) -> Json:
    found: Json = await heat.get(f"/software_configs/{quote(id, safe='')}", "software_config")
    return found


async def _config(heat: Heat, resource: Resource) -> Json:
    config = await _config_of(heat, resource.id) if resource.id else {}
    return {} if MASK in json.dumps(config) else {"config": config}


async def _deployment(heat: Heat, resource: Resource) -> Json:
    if not resource.id:  # None of its actions has come yet.
        return {}
    found = await heat.get(f"/software_deployments/{quote(resource.id, safe='')}", "software_deployment")
    return {"deployment": found, "config": await _config_of(heat, found["config_id"])}


async def _handle(heat: Heat, resource: Resource) -> Json:
    return {"metadata": await heat.get(f"{resource.path}/metadata", "metadata") or {}}


async def _server(heat: Heat, resource: Resource) -> Json:
    metadata = await heat.get(f"{resource.path}/metadata", "metadata") or {}
    if not isinstance(agent := metadata.get("os-collect-config"), dict):
        return {}
    return {"polls": True, "temp_url": (agent.get("request") or {}).get("metadata_url")}


async def _swift_handle(heat: Heat, resource: Resource) -> Json:
    return await _attributes(heat, resource, "endpoint")


async def _alarm(heat: Heat, resource: Resource) -> Json:
    shown = await _attributes(heat, resource, *_ACTIONS)
    stale = {name: urls for name, urls in shown.items() if any("/signal" in url for url in urls)}
    return {"stale": stale} if stale else {}


_READERS: dict[type, Callable[[Heat, Resource], Awaitable[Json]]] = {
    RandomString: _random_string,
    KeyPair: _key_pair,
    ResourceGroup: _resource_group,
    AutoScalingGroup: _scaling_group,
    Config: _config,
    SoftwareDeployment: _deployment,
    Handle: _handle,
    SwiftSignalHandle: _swift_handle,
    Server: _server,
    DeployedServer: _server,
}


async def gather_facts(heat: Heat, root: Holder, catalog: Mapping[str, ResourceType]) -> None:
    async def gather(resource: Resource) -> None:
        found = catalog.get(resource.implementation)
        reader = next((_READERS[each] for each in type(found).__mro__ if each in _READERS), None)
        if reader := _alarm if found and found.service == "alarming" else reader:
            resource.facts = await reader(heat, resource)

    await asyncio.gather(*map(gather, list(root)))
