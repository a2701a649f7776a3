"""Second factors, tokens that are made from tokens, role assignments and access rules."""

from types import SimpleNamespace

import pytest

from calor.sandbox import ACCOUNTS
from tests.console.accounts import application_credential, assign, passcode, require_second_factor, unassign
from tests.contract.client import RealCloud, send

RECEIPT = "openstack-auth-receipt"


@pytest.fixture
def spare(admin, demo, unique):
    """A reader of demo's project whose settings may be changed. The sandbox cannot make users, but is new each time."""
    if not isinstance(admin.cloud, RealCloud):
        id, password = ACCOUNTS["reader"].user_id, ACCOUNTS["reader"].password
    else:
        password = f"Pw-1-{unique}"
        id = admin.keystone.post("/users", {"user": {"name": unique, "password": password}})["user"]["id"]
        admin.keystone.discard_later(f"/users/{id}")
        assign(admin, id, demo.project_id, "reader")
    return SimpleNamespace(id=id, password={"password": {"user": {"id": id, "password": password}}})


@pytest.fixture
def with_totp(admin, spare):
    admin.keystone.discard_later(f"/credentials/{require_second_factor(admin, spare.id)}")
    # Keystone leaves a method that is not enabled out of every rule.
    if admin.log_in(spare.password).status == 201:
        assert isinstance(admin.cloud, RealCloud)
        pytest.skip("needs totp among Keystone's [auth] methods")
    return spare


def token_of(login):
    assert login.status == 201, login
    return login.headers["x-subject-token"]


def validate(admin, token, **headers):
    return admin.keystone.get("/auth/tokens", headers={"X-Subject-Token": token, **headers})


def revoke(user, token):
    return user.keystone.delete("/auth/tokens", headers={"X-Auth-Token": token, "X-Subject-Token": token}).status


def totp(user, user_id, age_s=0):
    return {"totp": {"user": {"id": user_id, "passcode": passcode(user.cloud.now() - age_s)}}}


def test_a_password_gets_a_receipt_that_a_passcode_completes(demo, with_totp):
    def complete(receipt, age_s=0):
        auth = {"identity": {"methods": ["totp"], **totp(demo, with_totp.id, age_s)}, "scope": "unscoped"}
        url = f"{demo.credentials['auth_url']}/auth/tokens"
        return send(demo.cloud, "POST", url, {"auth": auth}, {RECEIPT: receipt})

    first = demo.log_in(with_totp.password, "unscoped")
    receipt = first.body["receipt"]
    assert (first.status, receipt["methods"], receipt["user"]["id"]) == (401, ["password"], with_totp.id)
    assert receipt["expires_at"] > receipt["issued_at"]
    assert [sorted(rule) for rule in first.body["required_auth_methods"]] == [["password", "totp"]]

    wrong, unknown = complete(first.headers[RECEIPT], age_s=600), complete("unknown")
    assert (wrong.status, unknown.status, RECEIPT in wrong.headers) == (401, 401, False)
    assert (
        wrong.message == complete("unknown", age_s=600).message == "The request you have made requires authentication."
    )
    assert unknown.message.startswith("Could not find auth receipt")

    unscoped = token_of(complete(first.headers[RECEIPT]))
    scoped = demo.log_in({"token": {"id": unscoped}}, {"project": {"id": demo.project_id}})
    assert sorted(scoped["token"]["methods"]) == ["password", "token", "totp"]


def test_both_factors_may_come_in_one_request(demo, with_totp):
    assert demo.log_in(with_totp.password | totp(demo, with_totp.id)).status == 201
    assert demo.log_in(with_totp.password | totp(demo, with_totp.id, age_s=600)).status == 401


def test_revoking_a_token_leaves_the_one_that_it_was_made_from(demo, admin):
    parent = token_of(demo.log_in(demo.password(), "unscoped"))
    child = token_of(demo.log_in({"token": {"id": parent}}, "unscoped"))
    scope = {"project": {"id": demo.project_id}}
    grandchild = token_of(demo.log_in({"token": {"id": child}}, scope))

    assert revoke(demo, child) == 204

    assert [validate(admin, each).status for each in (parent, child, grandchild)] == [200, 404, 200]
    assert (revoke(demo, child), demo.log_in({"token": {"id": child}}, scope).status) == (401, 404)


def test_a_role_opens_a_project_and_its_token_lasts_only_as_long(demo, stranger, admin, spare):
    unscoped, scope = token_of(demo.log_in(spare.password, "unscoped")), {"project": {"id": stranger.project_id}}
    assign(admin, spare.id, stranger.project_id, "member")

    listed = demo.keystone.get("/auth/projects", headers={"X-Auth-Token": unscoped})["projects"]
    assert {each["id"] for each in listed} == {demo.project_id, stranger.project_id}
    scoped = token_of(demo.log_in({"token": {"id": unscoped}}, scope))
    assert {role["name"] for role in validate(admin, scoped)["token"]["roles"]} == {"member", "reader"}

    unassign(admin, spare.id, stranger.project_id, "member")
    assert (validate(admin, scoped).status, demo.log_in({"token": {"id": unscoped}}, scope).status) == (404, 401)


def test_a_token_with_access_rules_does_only_what_they_allow_and_cannot_revoke_itself(stranger, admin, unique):
    rule = {"service": "identity", "method": "GET", "path": "/v3/users/*"}
    credential = application_credential(stranger, unique, access_rules=[rule])
    stranger.keystone.discard_later(f"/users/{stranger.id}/application_credentials/{credential['id']}")
    token = token_of(stranger.log_in({"application_credential": credential}))

    paths = (f"/users/{stranger.id}", "/auth/projects")
    assert [stranger.keystone.get(path, headers={"X-Auth-Token": token}).status for path in paths] == [200, 401]
    assert (revoke(stranger, token), validate(admin, token).status) == (401, 404)
    described = validate(admin, token, **{"OpenStack-Identity-Access-Rules": "1"})["token"]["application_credential"]
    assert [{key: each[key] for key in rule} for each in described["access_rules"]] == [rule]
