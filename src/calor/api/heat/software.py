"""Software configs and deployments."""

from collections.abc import Callable
from typing import TypeVar

from msgspec import structs

from calor.api.access import visible_project
from calor.api.call import ApiCall
from calor.service.software import ProjectSoftware
from calor.template.values import Json

T = TypeVar("T")


def _library(call: ApiCall) -> ProjectSoftware:
    return ProjectSoftware(call.installation, call.caller.project_id, sees_all=visible_project(call.caller) is None)


async def _deploying(call: ApiCall, change: Callable[[ProjectSoftware], T]) -> T:
    """Change a software deployment, and wake the stacks that are affected.

    A server may poll a Swift object for its deployments. Waking its stack makes the engine rewrite that object.
    """
    roots: list[str] = []
    result = await call.blocking(lambda: change(structs.replace(_library(call), wake=roots.append)))
    for root_id in roots:
        call.orchestrator.drivers.wake(root_id)
    return result


def list_configs(call: ApiCall) -> Json:
    call.refuse_global_index()
    return {"software_configs": _library(call).configs(call.count("limit"), call.query.get("marker"))}


def create_config(call: ApiCall) -> Json:
    return {"software_config": _library(call).create_config(call.body)}


def show_config(call: ApiCall) -> Json:
    return {"software_config": _library(call).config(call.path["config_id"])}


def delete_config(call: ApiCall) -> None:
    _library(call).delete_config(call.path["config_id"])


def list_deployments(call: ApiCall) -> Json:
    return {"software_deployments": _library(call).deployments(call.query.get("server_id"))}


async def create_deployment(call: ApiCall) -> Json:
    return {"software_deployment": await _deploying(call, lambda library: library.create_deployment(call.body))}


def show_deployment(call: ApiCall) -> Json:
    return {"software_deployment": _library(call).deployment(call.path["deployment_id"])}


async def update_deployment(call: ApiCall) -> Json:
    id = call.path["deployment_id"]
    return {"software_deployment": await _deploying(call, lambda library: library.update_deployment(id, call.body))}


async def delete_deployment(call: ApiCall) -> None:
    await _deploying(call, lambda library: library.delete_deployment(call.path["deployment_id"]))


def server_metadata(call: ApiCall) -> Json:
    return {"metadata": _library(call).server_metadata(call.path["server_id"])}
