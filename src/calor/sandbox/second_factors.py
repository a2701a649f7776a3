"""Keystone's multi-factor logins: TOTP credentials, users' rules, and the receipts of logins that are half done."""

import base64
from contextlib import suppress

from calor.sandbox import users
from calor.sandbox.accounts import USERS
from calor.sandbox.web import NO_CONTENT, Answer, ApiError, Routes, SandboxCall, check_fields, forbidden, one_of, text
from calor.sandbox.world import World, forget, timestamp

_HEADER = "openstack-auth-receipt"
# Those of a default Keystone, and totp. It leaves any other method out of a rule.
_ENABLED = {"external", "password", "token", "oauth1", "mapped", "application_credential", "ec2credential", "totp"}
_PASSCODE_S, _RECEIPT_S = 30, 300


def is_passcode(world: World, user_id: str, passcode: object) -> bool:
    """Keystone also takes the passcode before the current one."""
    from cryptography.hazmat.primitives.hashes import SHA1
    from cryptography.hazmat.primitives.twofactor.totp import TOTP

    for secret in (each["blob"] for each in world.store.all("credentials") if each["user_id"] == user_id):
        with suppress(ValueError):  # A secret that is not Base32, or is too short, matches nothing.
            totp = TOTP(base64.b32decode(secret + "=" * (-len(secret) % 8)), 6, SHA1(), _PASSCODE_S)
            if passcode in [totp.generate(world.time - age_s).decode() for age_s in (0, _PASSCODE_S)]:
                return True
    return False


def methods_of_receipt(call: SandboxCall, user_id: str) -> list[str]:
    """The methods that the user passed earlier, if the request has a receipt for them."""
    if not (id_ := call.headers.get(_HEADER)):
        return []
    receipt = call.store.get("receipts", id_)
    if receipt is None or receipt["user_id"] != user_id:
        raise ApiError(401, f"Could not find auth receipt: {id_}.")
    return list(receipt["methods"])


def receipt_if_lacking(call: SandboxCall, user_id: str, methods: list[str]) -> Answer | None:
    """The reply to a login whose methods meet none of the user's rules."""
    world, options = call.world, users.view(call.store, user_id)["options"]
    rules = [rule for listed in options.get(users.RULES, []) if (rule := _ENABLED.intersection(listed))]
    if not (rules and options.get(users.RULES_ENABLED, True)) or any(rule.issubset(methods) for rule in rules):
        return None
    id_ = call.store.put("receipts", {"id": f"sandbox-{world.hex_id()}", "user_id": user_id, "methods": methods})["id"]
    world.later(forget, "receipts", id_, after_s=_RECEIPT_S)
    receipt = {
        "methods": methods,
        "user": {"id": user_id, "name": USERS[user_id].username, "domain": {"id": "default", "name": "Default"}},
        "issued_at": timestamp(world.time, ".000000Z"),
        "expires_at": timestamp(world.time + _RECEIPT_S, ".000000Z"),
    }
    begun = [sorted(rule) for rule in rules if rule.intersection(methods)]
    return Answer(401, {"receipt": receipt, "required_auth_methods": begun}, {_HEADER: id_})


def add_routes(routes: Routes) -> None:
    def allow(call: SandboxCall, user_id: str, action: str) -> None:
        if call.token["sources"] or not (call.is_admin or user_id == call.user_id):
            raise forbidden(f"identity:{action}_credential")

    @routes.on("POST", "/v3/credentials")
    def create(call: SandboxCall) -> Answer:
        fields = ("type", "user_id", "blob")
        body = check_fields("credential", call.envelope("credential"), fields, required=fields)
        allow(call, body["user_id"], "create")
        one_of(body["type"], "type", "totp")
        text(body["blob"], "blob")
        credential = {**body, "id": call.world.hex_id(), "project_id": None}
        return Answer(201, {"credential": call.store.put("credentials", credential)})

    @routes.on("DELETE", "/v3/credentials/*")
    def delete(call: SandboxCall, id_: str) -> Answer:
        if (credential := call.store.get("credentials", id_)) is None:
            raise ApiError(404, f"Could not find credential: {id_}.")
        allow(call, credential["user_id"], "delete")
        call.store.delete("credentials", id_)
        return NO_CONTENT
