"""Keystone's EC2 credentials, and the check of a request that one of them signed."""

import base64
import hashlib
import hmac
from collections.abc import Callable
from urllib.parse import quote

from calor.sandbox.accounts import USERS
from calor.sandbox.store import Json
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, public

_KIND = "ec2_credentials"


def _query(params: Json) -> str:
    return "&".join(f"{quote(name, safe='')}={quote(params[name], safe='')}" for name in sorted(params))


def _signature(secret: str, signed: Json) -> str:
    params, verb, path = signed["params"], signed["verb"], signed["path"]
    if params.get("SignatureVersion") == "2":
        text = "\n".join([verb, signed["host"], path, _query(params)])
        return base64.b64encode(hmac.digest(secret.encode(), text.encode(), "sha256")).decode()
    headers = {name.lower(): value.strip() for name, value in signed["headers"].items()}
    listed = headers.get("authorization", "").partition(" ")[2].replace(" ", "").split(",")
    fields = {name.removeprefix("X-Amz-"): value for name, value in params.items()}
    fields |= {name: value for name, _, value in (each.partition("=") for each in listed)}
    scope, names = fields["Credential"].partition("/")[2], fields["SignedHeaders"]
    lines = "".join(f"{name}:{headers[name]}\n" for name in names.split(";") if name in headers)
    request = "\n".join([verb, path, "" if verb == "POST" else _query(params), lines, names, signed["body_hash"]])
    key = f"AWS4{secret}".encode()
    for step in scope.split("/"):
        key = hmac.digest(key, step.encode(), "sha256")
    date = headers.get("x-amz-date") or fields["Date"]
    text = "\n".join(["AWS4-HMAC-SHA256", date, scope, hashlib.sha256(request.encode()).hexdigest()])
    return hmac.digest(key, text.encode(), "sha256").hex()


def add_routes(routes: Routes, issue: Callable[[SandboxCall, Json], Answer]) -> None:
    """`issue` makes a token from the given fields, and returns Keystone's reply."""

    def own(call: SandboxCall, user_id: str) -> None:
        if user_id != call.user_id:
            raise ApiError(403, "You are not authorized to perform the requested action: identity:ec2_credential.")

    @routes.on("POST", "/v3/users/*/credentials/OS-EC2")
    def create(call: SandboxCall, user_id: str) -> Answer:
        own(call, user_id)
        access, secret = call.world.hex_id(), call.world.hex_id()
        owner = {"user_id": user_id, "tenant_id": USERS[user_id].project_id, "trust_id": None}
        credential = call.store.put(_KIND, {"id": access, "access": access, "secret": secret, **owner})
        return Answer(201, {"credential": public(credential)})

    @routes.on("DELETE", "/v3/users/*/credentials/OS-EC2/*")
    def delete(call: SandboxCall, user_id: str, access: str) -> Answer:
        own(call, user_id)
        if (call.store.get(_KIND, access) or {}).get("user_id") != user_id:
            raise ApiError(404, f"Could not find credential: {access}.")
        call.store.delete(_KIND, access)
        return NO_CONTENT

    @routes.on("POST", "/v3/ec2tokens")
    def check(call: SandboxCall) -> Answer:
        signed = call.envelope("credentials")
        credential = call.store.get(_KIND, signed.get("access"))
        try:
            is_genuine = credential and signed["signature"] == _signature(credential["secret"], signed)
        except (KeyError, AttributeError, TypeError):
            raise ApiError(400, "The signed request is incomplete.") from None
        if not (credential and is_genuine):
            raise ApiError(401, "The request you have made requires authentication.")
        account = USERS[credential["user_id"]]
        scope = {"user_id": account.user_id, "project_id": account.project_id, "roles": list(account.roles)}
        issued = issue(call, {**scope, "methods": ["ec2credential"]})
        return Answer(200, issued.body, issued.headers)
