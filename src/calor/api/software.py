"""Software configs and deployments."""

from calor.api.access import visible_project
from calor.api.call import Call
from calor.service.software import Library, deployments_metadata
from calor.template.values import Json


def _library(call: Call) -> Library:
    return Library(call.site, call.caller.project_id, sees_all=visible_project(call.caller) is None)


def list_configs(call: Call) -> Json:
    call.refuse_global_index()
    return {"software_configs": _library(call).configs(call.count("limit"), call.query.get("marker"))}


def create_config(call: Call) -> Json:
    return {"software_config": _library(call).create_config(call.body)}


def show_config(call: Call) -> Json:
    return {"software_config": _library(call).config(call.path["config_id"])}


def delete_config(call: Call) -> None:
    _library(call).delete_config(call.path["config_id"])


def list_deployments(call: Call) -> Json:
    return {"software_deployments": _library(call).deployments(call.query.get("server_id"))}


def create_deployment(call: Call) -> Json:
    return {"software_deployment": _library(call).create_deployment(call.body)}


def show_deployment(call: Call) -> Json:
    return {"software_deployment": _library(call).deployment(call.path["deployment_id"])}


def update_deployment(call: Call) -> Json:
    return {"software_deployment": _library(call).update_deployment(call.path["deployment_id"], call.body)}


def delete_deployment(call: Call) -> None:
    _library(call).delete_deployment(call.path["deployment_id"])


def server_metadata(call: Call) -> Json:
    return {"metadata": deployments_metadata(call.store, call.caller.project_id, call.path["server_id"])}
