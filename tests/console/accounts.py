"""Setting users up through Keystone's API. `admin` and `user` are `tests.contract.client.User`s."""

import base64

from cryptography.hazmat.primitives.hashes import SHA1
from cryptography.hazmat.primitives.twofactor.totp import TOTP

_SECRET = b"twenty bytes of test"


def passcode(at):
    return TOTP(_SECRET, 6, SHA1(), 30).generate(at).decode()


def require_second_factor(admin, user_id, rules=(("password", "totp"),)):
    """Returns the id of the user's new TOTP credential."""
    credential = {"type": "totp", "user_id": user_id, "blob": base64.b32encode(_SECRET).decode()}
    made = admin.keystone.post("/credentials", {"credential": credential})["credential"]
    options = {"multi_factor_auth_enabled": True, "multi_factor_auth_rules": rules}
    assert admin.keystone.request("PATCH", f"/users/{user_id}", {"user": {"options": options}}).status == 200
    return made["id"]


def assign(admin, user_id, project_id, role, method="PUT"):
    [found] = admin.keystone.get(f"/roles?name={role}")["roles"]
    assert admin.keystone.request(method, f"/projects/{project_id}/users/{user_id}/roles/{found['id']}").status == 204


def unassign(admin, user_id, project_id, role):
    assign(admin, user_id, project_id, role, "DELETE")


def application_credential(user, name="console", **fields):
    """Its `id` and `secret`."""
    body = {"application_credential": {"name": name, **fields}}
    made = user.keystone.post(f"/users/{user.id}/application_credentials", body)["application_credential"]
    return {key: made[key] for key in ("id", "secret")}
