"""Keystone: logins, tokens, trusts, application credentials, and the fixed users and projects."""

from http import HTTPStatus

from calor.sandbox import access_rules, ec2, registry, second_factors, users
from calor.sandbox.accounts import ACCOUNTS, PROJECT_IDS, ROLE_IDS, USERS, with_implied
from calor.sandbox.profiles import root_path
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, matching, pick, public, text
from calor.sandbox.world import DAY_S, World, forget, parse_time, timestamp

LOGIN = ("POST", "identity", "v3", "auth", "tokens")
NOBODY: Json = {"user_id": "", "project_id": None, "roles": []}
REGION = "RegionOne"
DOMAIN = {"id": "default", "name": "Default"}
CATALOGUE = {  # For each service type, its name and path.
    "identity": ("keystone", "/identity/v3"),
    "image": ("glance", "/image"),
    "network": ("neutron", "/network"),
    "block-storage": ("cinder", "/volume/v3/%(project_id)s"),
    "compute": ("nova", "/compute/v2.1"),
    "load-balancer": ("octavia", "/load-balancer"),
    "alarming": ("aodh", "/alarming"),
    "object-store": ("swift", "%(account)s%(project_id)s"),
}
_PROJECT_NAMES = {id_: name for name, id_ in PROJECT_IDS.items()}
_MICROSECONDS = ".000000Z"

routes = Routes()
registry.add_routes(routes)
second_factors.add_routes(routes)
users.add_routes(routes)


def serve(call: SandboxCall, segments: list[str]) -> Answer:
    return routes.dispatch(call, segments)


def error_body(error: ApiError) -> Json:
    return {"error": {"code": error.status, "message": error.message, "title": HTTPStatus(error.status).phrase}}


def inventory(call: SandboxCall) -> dict[str, list[Json]]:
    return {kind: [public(each) for each in call.store.all(kind)] for kind in ("trusts", "application_credentials")}


def unauthorized() -> ApiError:
    return ApiError(401, "The request you have made requires authentication.")


def _allow(call: SandboxCall, permitted: bool, action: str) -> None:
    if not (permitted or call.is_admin):
        raise ApiError(403, f"You are not authorized to perform the requested action: identity:{action}.")


def _missing(noun: str, id_: object) -> ApiError:
    return ApiError(404, f"Could not find {noun}: {id_}.")


def _version(call: SandboxCall) -> Json:
    links = [{"rel": "self", "href": f"{call.world.base_url}/identity/v3/"}]
    media = [{"base": "application/json", "type": "application/vnd.openstack.identity-v3+json"}]
    id_ = f"v3.{call.world.profile.identity_version}"
    return {"id": id_, "status": "stable", "updated": "2020-04-07T00:00:00Z", "links": links, "media-types": media}


@routes.on("GET", "/")
def list_versions(call: SandboxCall) -> Answer:
    return Answer(300, {"versions": {"values": [_version(call)]}})


@routes.on("GET", "/v3")
def show_version(call: SandboxCall) -> Json:
    return {"version": _version(call)}


def _collection(call: SandboxCall, name: str, items: list[Json]) -> Json:
    return {name: items, "links": {"self": call.world.base_url + call.path, "next": None, "previous": None}}


# Tokens


def _live(world: World, kind: str, id_: str | None) -> Json | None:
    record = world.store.get(kind, id_)
    return record if record and (record["_expires"] is None or world.time < record["_expires"]) else None


def valid_token(world: World, id_: str | None) -> Json | None:
    token = _live(world, "tokens", id_)
    # A token dies with the trust or the credential that it came from.
    return token if token and all(_live(world, *source) for source in token["sources"].items()) else None


def expire_tokens(world: World) -> None:
    for token in world.store.all("tokens"):
        world.store.delete("tokens", token["id"])


def _named(reference: Json, ids_by_name: dict[str, str]) -> str:
    """The id of the user or project that a login gives by id, or by name and domain."""
    if "id" in reference:
        found = reference["id"] if reference["id"] in ids_by_name.values() else None
    elif not (domain := reference.get("domain")):
        raise ApiError(400, "Expecting to find domain beside the name.")
    else:
        is_default = str(domain.get("id") or domain.get("name")).lower() == "default"
        found = ids_by_name.get(reference.get("name", "")) if is_default else None
    if found is None:
        raise unauthorized()
    return str(found)


def _user_id(reference: Json) -> str:
    return _named(reference, {name: account.user_id for name, account in ACCOUNTS.items()})


def _prove(call: SandboxCall, method: str, proof: Json) -> Json:
    """Check one login method's credentials, and return the token fields that they prove."""
    if method == "password":
        account = USERS[_user_id(proof.get("user", {}))]
        if proof["user"].get("password") == account.password:
            return {"user_id": account.user_id}
    elif method == "totp":
        user_id = _user_id(proof.get("user", {}))
        if second_factors.is_passcode(call.world, user_id, proof["user"].get("passcode")):
            return {"user_id": user_id}
    elif method == "token":
        if (parent := valid_token(call.world, proof.get("id"))) is None:
            raise ApiError(404, "Failed to validate token")
        if parent["sources"]:
            raise ApiError(403, "A token from a trust or an application credential cannot be exchanged.")
        return {**pick(parent, "user_id", "_expires", "methods"), "root": parent.get("root", parent["id"])}
    elif method == "application_credential":
        id_ = proof.get("id")
        if id_ is None:
            owned = call.store.find("application_credentials", "user_id", _user_id(proof.get("user", {})))
            id_ = next((each["id"] for each in owned if each["name"] == proof.get("name")), None)
        if call.store.get("application_credentials", id_) is None:
            raise _missing("Application Credential", id_)
        credential = _live(call.world, "application_credentials", id_)
        if credential and credential["_secret"] == proof.get("secret"):
            return {**pick(credential, "user_id", "access_rules"), **_delegated("application_credentials", credential)}
    raise unauthorized()


def _delegated(kind: str, grant: Json) -> Json:
    roles = [role["name"] for role in grant["roles"]]
    return {"project_id": grant["project_id"], "roles": roles, "sources": {kind: grant["id"]}}


def _scope(call: SandboxCall, user_id: str, scope: Json) -> Json:
    if "OS-TRUST:trust" in scope:
        trust = _live(call.world, "trusts", scope["OS-TRUST:trust"].get("id"))
        if trust is None:
            raise unauthorized()
        if trust["trustee_user_id"] != user_id:
            raise ApiError(403, "User is not a trustee.")
        acting_as = trust["trustor_user_id"] if trust["impersonation"] else user_id
        return {"user_id": acting_as, **_delegated("trusts", trust)}
    project_id = _named(scope["project"], PROJECT_IDS) if "project" in scope else ""
    if not (roles := users.roles_of(call.store, user_id, project_id)):
        raise unauthorized()
    return {"project_id": project_id, "roles": roles}


@routes.on("POST", "/v3/auth/tokens")
def log_in(call: SandboxCall) -> Answer:
    world, auth = call.world, call.envelope("auth")
    methods = auth.get("identity", {}).get("methods")
    if not methods or not all(isinstance(auth["identity"].get(method), dict) for method in methods):
        raise ApiError(400, "Expecting to find a method and its details in identity.")
    token = {**NOBODY, "sources": {}, "issued": world.time, "_expires": world.time + DAY_S}
    passed = list(methods)
    for method in methods:
        proven = _prove(call, method, auth["identity"][method])
        if token["user_id"] not in ("", proven["user_id"]):
            raise unauthorized()
        passed += proven.get("methods", [])
        token |= proven
    token["methods"] = list(dict.fromkeys([*passed, *second_factors.methods_of_receipt(call, token["user_id"])]))
    if receipt := second_factors.receipt_if_lacking(call, token["user_id"], token["methods"]):
        return receipt
    if isinstance(scope := auth.get("scope"), dict):
        if token["sources"]:
            raise ApiError(401, "Application credentials cannot request a scope.")
        token |= _scope(call, token["user_id"], scope)
    return issue(call, token)


def issue(call: SandboxCall, fields: Json) -> Answer:
    world = call.world
    token = {"sources": {}, "issued": world.time, "_expires": world.time + DAY_S, **fields}
    token |= {"id": f"sandbox-{world.hex_id()}", "audit_id": world.hex_id()[:22]}
    call.store.put("tokens", token)
    world.later(forget, "tokens", token["id"], after_s=DAY_S)
    return Answer(201, _token_view(call, token), {"x-subject-token": token["id"]})


ec2.add_routes(routes, issue)


def _catalogue(world: World, project_id: str) -> list[Json]:
    services = {
        kind: (name, world.base_url + path.replace("%(account)s", root_path(world.profile)))
        for kind, (name, path) in CATALOGUE.items()
        if kind not in world.profile.missing_services
    } | world.advertised
    return [
        {
            "id": f"{number:032x}",
            "type": kind,
            "name": name,
            "endpoints": [
                {
                    "id": f"{number:016x}{index:016x}",
                    "interface": interface,
                    "region": REGION,
                    "region_id": REGION,
                    "url": url.replace("%(project_id)s", project_id),
                }
                for index, interface in enumerate(("public", "internal", "admin"))
            ],
        }
        for number, (kind, (name, url)) in enumerate(services.items(), 1)
    ]


def _roles(names: list[str]) -> list[Json]:
    return [{"id": ROLE_IDS[name], "name": name} for name in names]


def _token_view(call: SandboxCall, token: Json) -> Json:
    name = USERS[token["user_id"]].username
    view = {
        "methods": token["methods"],
        "user": {"id": token["user_id"], "name": name, "domain": DOMAIN, "password_expires_at": None},
        "audit_ids": [token["audit_id"]],
        "issued_at": timestamp(token["issued"], _MICROSECONDS),
        "expires_at": timestamp(token["_expires"], _MICROSECONDS),
    }
    if project_id := token["project_id"]:
        project = {"id": project_id, "name": _PROJECT_NAMES[project_id], "domain": DOMAIN}
        view |= {"project": project, "is_domain": False, "roles": _roles(token["roles"])}
        if "nocatalog" not in call.query:
            view["catalog"] = _catalogue(call.world, project_id)
    if trust := call.store.get("trusts", token["sources"].get("trusts")):
        parties = {party: {"id": trust[f"{party}_id"]} for party in ("trustor_user", "trustee_user")}
        view["OS-TRUST:trust"] = pick(trust, "id", "impersonation") | parties
    if credential := call.store.get("application_credentials", token["sources"].get("application_credentials")):
        view["application_credential"] = pick(credential, "id", "name") | {"restricted": not credential["unrestricted"]}
        view["application_credential"] |= pick(credential, "access_rules")
    return {"token": view}


def _subject(call: SandboxCall, action: str) -> Json:
    token = valid_token(call.world, call.headers.get("x-subject-token"))
    # Keystone shows a token with access rules only to a service that promises to enforce them, and never revokes one.
    enforces_rules = call.method != "DELETE" and "openstack-identity-access-rules" in call.headers
    if token is None or ("access_rules" in token and not enforces_rules):
        raise ApiError(404, "Failed to validate token")
    _allow(call, token["user_id"] == call.user_id, action)
    return token


@routes.on("GET", "/v3/auth/tokens")
def validate_token(call: SandboxCall) -> Answer:
    token = _subject(call, "validate_token")
    return Answer(200, _token_view(call, token), {"x-subject-token": token["id"]})


@routes.on("DELETE", "/v3/auth/tokens")
def revoke_token(call: SandboxCall) -> Answer:
    id_ = _subject(call, "revoke_token")["id"]
    # A token that came straight from a login takes along all that were made from it. Any other goes alone.
    for token in call.store.all("tokens"):
        if id_ in (token["id"], token.get("root")):
            call.store.delete("tokens", token["id"])
    return NO_CONTENT


@routes.on("GET", "/v3/auth/catalog")
def show_catalogue(call: SandboxCall) -> Json:
    return _collection(call, "catalog", _catalogue(call.world, call.project_id))


# Trusts and application credentials


def _grant(call: SandboxCall, body: Json, asked: list[Json], status: int) -> Json:
    """What a trust and an application credential share: an id, roles that the caller holds, and an expiry."""
    held = users.roles_of(call.store, call.user_id, call.project_id)
    names = []
    for role in asked:
        name = next((name for name, id_ in ROLE_IDS.items() if name == role.get("name") or id_ == role.get("id")), None)
        if name is None or name not in held:
            raise ApiError(status, f"Could not find role: {role.get('id') or role.get('name')}.")
        names.append(name)
    expires = parse_time(body["expires_at"]) if body.get("expires_at") else None
    if expires is not None and expires <= call.world.time:
        raise ApiError(400, "The 'expires_at' must not be before now.")
    return {
        "id": call.world.hex_id(),
        "roles": _roles(with_implied(names)),
        "expires_at": None if expires is None else timestamp(expires, _MICROSECONDS),
        "_expires": expires,
    }


def _refuse_application_credentials(call: SandboxCall) -> None:
    if "application_credentials" in call.token["sources"]:
        raise ApiError(403, "Using method 'application_credential' is not allowed for managing trusts.")


@routes.on("POST", "/v3/OS-TRUST/trusts")
def create_trust(call: SandboxCall) -> Answer:
    body = call.envelope("trust")
    for name in ("trustor_user_id", "trustee_user_id", "impersonation"):
        if name not in body:
            raise ApiError(400, f"Invalid input for field/attribute trust. '{name}' is a required property")
    _refuse_application_credentials(call)
    if body["trustor_user_id"] != call.user_id or call.token["sources"]:
        raise ApiError(403, "You are not authorized to perform the requested action: identity:create_trust.")
    if body["trustee_user_id"] not in USERS:
        raise _missing("user", body["trustee_user_id"])
    if body.get("project_id") != call.project_id or not body.get("roles"):
        raise ApiError(403, "A trust needs the trustor's project and at least one role.")
    trust = public(body)  # Keystone keeps fields that it does not know.
    trust |= {"remaining_uses": None, "redelegation_count": 0, **_grant(call, body, body["roles"], 404)}
    return Answer(201, {"trust": public(call.store.put("trusts", trust))})


def _trust(call: SandboxCall, id_: str, action: str, *parties: str) -> Json:
    if (trust := _live(call.world, "trusts", id_)) is None:
        raise _missing("trust", id_)
    _allow(call, any(trust[party] == call.user_id for party in parties), action)
    return trust


@routes.on("GET", "/v3/OS-TRUST/trusts")
def list_trusts(call: SandboxCall) -> Json:
    parties = ("trustor_user_id", "trustee_user_id")
    _allow(call, call.user_id in map(call.param, parties), "list_trusts")
    return _collection(call, "trusts", [public(each) for each in matching(call, call.store.all("trusts"), *parties)])


@routes.on("GET", "/v3/OS-TRUST/trusts/*")
def show_trust(call: SandboxCall, id_: str) -> Json:
    return {"trust": public(_trust(call, id_, "get_trust", "trustor_user_id", "trustee_user_id"))}


@routes.on("DELETE", "/v3/OS-TRUST/trusts/*")
def delete_trust(call: SandboxCall, id_: str) -> Answer:
    _refuse_application_credentials(call)
    call.store.delete("trusts", _trust(call, id_, "delete_trust", "trustor_user_id")["id"])
    return NO_CONTENT


@routes.on("POST", "/v3/users/*/application_credentials")
def create_application_credential(call: SandboxCall, user_id: str) -> Answer:
    body = call.envelope("application_credential")
    parent = call.store.get("application_credentials", call.token["sources"].get("application_credentials"))
    is_delegated = "trusts" in call.token["sources"] or (parent and not parent["unrestricted"])
    if user_id != call.user_id or is_delegated or not call.project_id:
        raise ApiError(403, "This token cannot create an application credential for that user.")
    name = text(body.get("name"), "name", shortest=1)
    if any(each["name"] == name for each in call.store.find("application_credentials", "user_id", user_id)):
        raise ApiError(409, f"Duplicate entry found with name {name}.")
    credential = {
        **_grant(call, body, body.get("roles") or _roles(call.token["roles"]), 400),
        "name": name,
        "description": body.get("description"),
        "user_id": user_id,
        "project_id": call.project_id,
        "unrestricted": bool(body.get("unrestricted")),
        **access_rules.of_request(call, body),
        "_secret": body.get("secret") or call.world.hex_id(),
    }
    call.store.put("application_credentials", credential)
    return Answer(201, {"application_credential": public(credential) | {"secret": credential["_secret"]}})


@routes.on("GET", "/v3/users/*/application_credentials")
def list_application_credentials(call: SandboxCall, user_id: str) -> Json:
    _allow(call, user_id == call.user_id, "list_application_credentials")
    found = matching(call, call.store.find("application_credentials", "user_id", user_id), "name")
    return _collection(call, "application_credentials", [public(each) for each in found])


@routes.on("GET", "/v3/users/*/application_credentials/*")
@routes.on("DELETE", "/v3/users/*/application_credentials/*")
def show_or_delete_application_credential(call: SandboxCall, user_id: str, id_: str) -> Answer:
    _allow(call, user_id == call.user_id, "get_application_credential")
    credential = call.store.get("application_credentials", id_)
    if credential is None or credential["user_id"] != user_id:
        raise _missing("Application Credential", id_)
    if call.method != "DELETE":
        return Answer(200, {"application_credential": public(credential)})
    call.store.delete("application_credentials", id_)
    return NO_CONTENT


# Users and projects


def _project(id_: str) -> Json:
    place = {"domain_id": "default", "parent_id": "default", "is_domain": False}
    return {"id": id_, "name": _PROJECT_NAMES[id_], "description": "", "enabled": True, "tags": [], **place}


@routes.on("GET", "/v3/users")
def list_users(call: SandboxCall) -> Json:
    _allow(call, False, "list_users")
    return _collection(
        call, "users", matching(call, [users.view(call.store, id_) for id_ in USERS], "name", "domain_id")
    )


@routes.on("GET", "/v3/users/*")
def show_user(call: SandboxCall, id_: str) -> Json:
    _allow(call, id_ == call.user_id, "get_user")
    return {"user": users.view(call.store, id_)}


@routes.on("GET", "/v3/projects")
def list_projects(call: SandboxCall) -> Json:
    _allow(call, False, "list_projects")
    return _collection(call, "projects", matching(call, [_project(id_) for id_ in _PROJECT_NAMES], "name", "domain_id"))


@routes.on("GET", "/v3/projects/*")
def show_project(call: SandboxCall, id_: str) -> Json:
    _allow(call, id_ == call.project_id, "get_project")
    if id_ not in _PROJECT_NAMES:
        raise _missing("project", id_)
    return {"project": _project(id_)}


@routes.on("GET", "/v3/auth/projects", "/v3/users/*/projects")
def list_own_projects(call: SandboxCall, user_id: str = "") -> Json:
    user_id = user_id or call.user_id
    _allow(call, user_id == call.user_id, "list_user_projects")
    projects = [_project(id_) for id_ in users.projects_of(call.store, user_id)]
    return _collection(call, "projects", matching(call, projects, "name"))
