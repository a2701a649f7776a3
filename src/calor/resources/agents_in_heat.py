"""Taking over from Heat a server whose agent polls for deployments."""

from dataclasses import replace

from calor.resources.swift.temp_urls import LEFT_IN_SWIFT
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import ResourceType
from calor.types.importer import GUESTS, Existing, HeatResource

CAVEATS = (replace(GUESTS, if_fact="polls"), replace(LEFT_IN_SWIFT, if_fact="temp_url"))


async def read_agent(resource: HeatResource) -> Json:
    if not isinstance(agent := (await resource.metadata()).get("os-collect-config"), dict):
        return {}
    return {"polls": True, "temp_url": (agent.get("request") or {}).get("metadata_url")}


async def equip_agent(existing: Existing[ResourceType]) -> None:
    guests.store_agent_settings(
        existing.obj, existing.obj.props["software_config_transport"], existing.facts.get("temp_url")
    )
