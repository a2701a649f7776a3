"""The notes of the types whose objects lived in Heat alone."""

from __future__ import annotations

from calor.engine.adoption.taken import Recovery, Taken
from calor.resources import guests
from calor.resources.heat.configs import Config
from calor.resources.heat.timed import Delay, TestResource
from calor.resources.heat.values import RandomString
from calor.resources.software.conditions import WaitCondition
from calor.resources.software.deployed_server import DeployedServer
from calor.resources.software.deployments import SoftwareDeployment
from calor.resources.software.handles import Handle
from calor.resources.software.users import AccessKey, User
from calor.types.contract import Failure

_CONFIG_FIELDS = ("name", "group", "config", "options", "inputs", "outputs")
_DEPLOYMENT_FIELDS = ("config_id", "action", "status", "status_reason", "input_values", "output_values")


async def as_if_new(taken: Taken) -> None:
    """Such an object is no more than its properties and its id."""
    id = taken.obj.id
    await taken.type.create(taken.obj)
    taken.obj.id = id


async def _with_new_id(taken: Taken) -> None:
    """The id is part of a credential."""
    await taken.type.create(taken.obj)


async def _already_waited(taken: Taken) -> None:
    pass


async def _random_string(taken: Taken) -> None:
    if not (value := taken.facts.get("value")):
        raise Failure("Heat did not show its value")
    taken.obj.data["value"] = value


async def _config(taken: Taken) -> None:
    if config := taken.facts.get("config"):  # calor would word a cloud-config or a MIME message differently.
        taken.obj.data["config"] = {name: config.get(name) for name in _CONFIG_FIELDS}
    else:
        await as_if_new(taken)


async def _deployed_server(taken: Taken) -> None:
    guests.equip(taken.obj, taken.obj.props["software_config_transport"], taken.facts.get("temp_url"))


async def _handle(taken: Taken) -> None:
    """One that uses Swift gets no container of calor's, since that would have to be made."""
    guests.mint(taken.obj)
    if endpoint := taken.facts.get("endpoint"):
        taken.obj.data["endpoint"] = endpoint
    fields = taken.type.fields
    for id, entry in taken.facts.get("metadata", {}).items():
        if isinstance(entry, dict) and fields.status in entry:
            taken.type.receive(taken.obj.data, {**entry, fields.id: id})


async def _deployment(taken: Taken) -> None:
    obj, deployment, derived = taken.obj, taken.facts.get("deployment"), taken.facts.get("config", {})
    source = await obj.software_config(obj.props["config"]) if obj.props.get("config") else {}
    if source is None and derived:  # It was made through Heat's API, outside any stack.
        declared = [each for each in derived.get("inputs") or () if not each["name"].startswith("deploy_")]
        source = {name: derived.get(name) for name in _CONFIG_FIELDS} | {"inputs": declared}
    if source is not None:
        obj.data["source"] = source
    if deployment:
        guests.mint(obj)
        # The derived config keeps its id, so an agent that comes over to calor does not run it again.
        obj.data["deployment"] = {name: deployment.get(name) for name in _DEPLOYMENT_FIELDS} | {"config": derived}
        obj.server_id = obj.props["server"]


RECOVERIES: dict[type, Recovery] = {
    User: _with_new_id,
    AccessKey: _with_new_id,
    Delay: _already_waited,
    TestResource: _already_waited,
    WaitCondition: _already_waited,
    RandomString: _random_string,
    Config: _config,
    DeployedServer: _deployed_server,
    Handle: _handle,
    SoftwareDeployment: _deployment,
}
