"""Server groups."""

from calor.sandbox.compute.common import routes
from calor.sandbox.compute.quotas import check_quota
from calor.sandbox.store import Json
from calor.sandbox.web import (
    NO_CONTENT,
    Answer,
    ApiError,
    SandboxCall,
    array,
    check_fields,
    invalid,
    one_of,
    pick,
    text,
    whole,
)

_ONE_POLICY_SINCE = 64


def get_group(call: SandboxCall, id_: str, status: int = 404) -> Json:
    return call.owned("server_groups", id_, f"Instance group {id_} could not be found.", status)


def view(call: SandboxCall, group: Json) -> Json:
    shown = pick(group, "id", "name", *(["project_id", "user_id"] if call.version >= 13 else []))
    shown["members"] = [server["id"] for server in call.store.find("servers", "group_id", group["id"])]
    if call.version >= _ONE_POLICY_SINCE:
        return shown | pick(group, "policy", "rules")
    return shown | {"policies": [group["policy"]], "metadata": {}}


@routes.on("POST", "/os-server-groups")
def create_group(call: SandboxCall) -> Json:
    body = call.envelope("server_group")
    if call.version >= _ONE_POLICY_SINCE:
        policy = check_fields("server_group", body, ["name", "policy", "rules"], ["name", "policy"])["policy"]
    else:
        check_fields("server_group", body, ["name", "policies"], ["name", "policies"])
        if len(array(body["policies"], "policies")) != 1:
            raise invalid("policies", body["policies"], "It must hold one policy")
        policy = body["policies"][0]
    soft = ["soft-affinity", "soft-anti-affinity"] if call.version >= 15 else []
    one_of(policy, "policy", "affinity", "anti-affinity", *soft)
    rules = check_fields("rules", body.get("rules", {}), ["max_server_per_host"])
    if rules and policy != "anti-affinity":
        raise ApiError(400, "Only anti-affinity policy supports rules.")
    check_quota(call, call.project_id, server_groups=1)
    group = {
        "id": call.world.uuid(),
        "name": text(body["name"], "name", shortest=1),
        "policy": policy,
        "rules": {name: whole(value, name, least=1) for name, value in rules.items()},
        "project_id": call.project_id,
        "user_id": call.user_id,
    }
    return {"server_group": view(call, call.store.put("server_groups", group))}


@routes.on("GET", "/os-server-groups")
def list_groups(call: SandboxCall) -> Json:
    everyones = call.is_admin and "all_projects" in call.query
    found = (
        call.store.all("server_groups")
        if everyones
        else call.store.find("server_groups", "project_id", call.project_id)
    )
    found = found[whole(call.param("offset") or 0, "offset") :][: whole(call.param("limit") or 0, "limit") or None]
    return {"server_groups": [view(call, group) for group in found]}


@routes.on("GET", "/os-server-groups/*")
def show_group(call: SandboxCall, id_: str) -> Json:
    return {"server_group": view(call, get_group(call, id_))}


@routes.on("DELETE", "/os-server-groups/*")
def delete_group(call: SandboxCall, id_: str) -> Answer:
    call.store.delete("server_groups", get_group(call, id_)["id"])
    return NO_CONTENT
