"""Taking a deployment over from Heat, without running it again."""

from typing import cast

from calor.resources.heat.configs import config_fields, config_in_heat
from calor.template.values import Json
from calor.types import guests
from calor.types.contract import ResourceType
from calor.types.importer import ById, Caveat, Existing, HeatResource
from calor.types.software import Deployment, deployment_notes

_FIELDS = ("config_id", "action", "status", "status_reason", "input_values", "output_values")
_NOT_RUN_AGAIN = Caveat(
    "deployments",
    "These keep their outputs and are not run again. One that runs at a later update or deletion "
    "waits until its server's agent polls calor.",
)


async def _read_heat(resource: HeatResource) -> Json:
    if not resource.id:  # The deployment has not run yet: none of its `actions` has happened.
        return {}
    found = await resource.get("software_deployments", resource.id, "software_deployment")
    return {"deployment": found, "config": await config_in_heat(resource, found["config_id"])}


async def _fill_in(existing: Existing[ResourceType]) -> None:
    obj, deployment, derived = existing.obj, existing.facts.get("deployment"), existing.facts.get("config", {})
    source = await obj.software_config(obj.props["config"]) if obj.props.get("config") else {}
    if source is None and derived:  # The config was made through Heat's API, outside any stack.
        declared = [each for each in derived.get("inputs") or () if not each["name"].startswith("deploy_")]
        source = config_fields(derived) | {"inputs": declared}
    if source is not None:
        deployment_notes(obj)["source"] = source
    if deployment:
        guests.ensure_credential(obj)
        # Keep the derived config's id, so that an agent that switches to calor does not run it again.
        deployment_notes(obj)["deployment"] = cast(
            Deployment, {name: deployment.get(name) for name in _FIELDS} | {"config": derived}
        )
        obj.server_id = obj.props["server"]


IMPORTER = ById(_fill_in, _read_heat, caveats=[_NOT_RUN_AGAIN], warns_of_guests=False, is_made_by_import=False)
