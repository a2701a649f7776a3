"""What an administrator can change about Keystone's fixed users: their roles in each project, and their options."""

from calor.sandbox.accounts import PROJECT_IDS, ROLE_IDS, USERS, with_implied
from calor.sandbox.store import Json, Store
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, array, check_fields, matching, one_of

_KIND = "identity_users"
RULES, RULES_ENABLED = "multi_factor_auth_rules", "multi_factor_auth_enabled"


def _settings(store: Store, user_id: str) -> Json:
    if (account := USERS.get(user_id)) is None:
        raise ApiError(404, f"Could not find user: {user_id}.")
    roles = [role for role in account.roles if role not in with_implied(list(set(account.roles) - {role}))]
    return store.get(_KIND, user_id) or {"id": user_id, "options": {}, "assigned": {account.project_id: roles}}


def roles_of(store: Store, user_id: str, project_id: str) -> list[str]:
    return with_implied(_settings(store, user_id)["assigned"].get(project_id, []))


def projects_of(store: Store, user_id: str) -> list[str]:
    return [project_id for project_id, roles in _settings(store, user_id)["assigned"].items() if roles]


def view(store: Store, user_id: str) -> Json:
    options = _settings(store, user_id)["options"]
    return {"id": user_id, "name": USERS[user_id].username, "domain_id": "default", "enabled": True, "options": options}


def _update_tokens(store: Store, user_id: str, project_id: str) -> None:
    """Keystone looks a token's roles up whenever it validates it, and refuses a token that is left with none."""
    roles = roles_of(store, user_id, project_id)
    for token in store.all("tokens"):
        if (token["user_id"], token["project_id"]) == (user_id, project_id):
            if not roles or (token["sources"] and not set(token["roles"]) <= set(roles)):
                store.delete("tokens", token["id"])
            elif not token["sources"]:
                store.put("tokens", {**token, "roles": roles})


def add_routes(routes: Routes) -> None:
    @routes.on("PATCH", "/v3/users/*")
    def change_options(call: SandboxCall, user_id: str) -> Json:
        call.require_admin("identity:update_user")
        settings, body = _settings(call.store, user_id), check_fields("user", call.envelope("user"), ["options"])
        given = check_fields("options", body.get("options", {}), [RULES, RULES_ENABLED])
        one_of(given.get(RULES_ENABLED), RULES_ENABLED, True, False, None)
        for rule in array(given.get(RULES) or [], RULES):
            array(rule, RULES)
        options = {name: value for name, value in (settings["options"] | given).items() if value is not None}
        call.store.put(_KIND, {**settings, "options": options})
        return {"user": view(call.store, user_id)}

    @routes.on("GET", "/v3/roles")
    def list_roles(call: SandboxCall) -> Json:
        call.require_admin("identity:list_roles")
        roles = [{"id": id_, "name": name, "domain_id": None} for name, id_ in ROLE_IDS.items()]
        return {"roles": matching(call, roles, "name")}

    @routes.on("PUT", "/v3/projects/*/users/*/roles/*")
    @routes.on("DELETE", "/v3/projects/*/users/*/roles/*")
    def assign_or_unassign(call: SandboxCall, project_id: str, user_id: str, role_id: str) -> Answer:
        call.require_admin(f"identity:{'create' if call.method == 'PUT' else 'revoke'}_grant")
        if project_id not in PROJECT_IDS.values():
            raise ApiError(404, f"Could not find project: {project_id}.")
        if (role := next((name for name, id_ in ROLE_IDS.items() if id_ == role_id), None)) is None:
            raise ApiError(404, f"Could not find role: {role_id}.")
        settings = _settings(call.store, user_id)
        held = set(settings["assigned"].get(project_id, []))
        if call.method == "DELETE" and role not in held:
            raise ApiError(404, f"Could not find role assignment with role: {role_id}, user or group: {user_id}.")
        settings["assigned"][project_id] = sorted(held | {role} if call.method == "PUT" else held - {role})
        call.store.put(_KIND, settings)
        _update_tokens(call.store, user_id, project_id)
        return NO_CONTENT
