"""Writing a template from the objects that a project has. Each type's `importer` says what its objects are."""

from __future__ import annotations

from dataclasses import dataclass

from calor.cloud.client import Cloud
from calor.service.generating.holders import Holders
from calor.service.generating.inventory import take_inventory
from calor.service.generating.template import TemplateBuilder
from calor.service.generating.yaml_text import yaml_text
from calor.template.values import Json
from calor.types.catalog import Catalog


@dataclass(frozen=True)
class Generated:
    text: str
    imports: dict[str, str]  # each resource's object, by the resource's name
    secrets: Json  # the values of the hidden parameters, which the text and the report lack
    report: Json


async def _refuse_to_write() -> None:
    raise RuntimeError("Listing a project's objects must not change them")


async def generate(cloud: Cloud, catalog: Catalog, holders: Holders) -> Generated:
    with cloud.guarded(_refuse_to_write):
        inventory = await take_inventory(cloud, catalog, holders)
    builder = TemplateBuilder(inventory)
    template = builder.build()
    resources = [
        {"name": each.name, "type": each.type.name, "id": each.about.id, "remarks": each.about.remarks}
        for each in builder.entries
    ]
    return Generated(
        yaml_text(template, {each.name: each.about.remarks for each in builder.entries}),
        {each.name: each.about.id for each in builder.entries},
        builder.secrets,
        {"resources": resources, "parameters": template["parameters"], "left_out": inventory.left_out},
    )
