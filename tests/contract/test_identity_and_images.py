from tests.contract.client import NOWHERE, send


def test_a_member_logs_in_with_implied_roles_and_a_catalogue(demo):
    assert {role["name"] for role in demo.details["roles"]} == {"member", "reader"}
    assert demo.endpoints["compute"].endswith("/v2.1")
    assert demo.endpoints["block-storage"].endswith(f"/v3/{demo.project_id}")
    for service in demo.details["catalog"]:
        assert {each["interface"] for each in service["endpoints"]} == {"public", "internal", "admin"}


def test_a_wrong_password_project_or_token_is_unauthorized(demo, stranger):
    assert demo.log_in(demo.password(password="wrong")).status == 401
    assert demo.log_in(demo.password(), {"project": {"id": stranger.project_id}}).status == 401
    demo.token = "wrong"
    assert demo.neutron.get("/networks").error == (401, "error")
    assert demo.nova.get("/servers").error == (401, "error")


def test_an_unscoped_token_can_be_exchanged_for_a_scoped_one(demo):
    unscoped = demo.log_in(demo.password())
    assert "project" not in unscoped["token"]
    scoped = demo.log_in({"token": {"id": unscoped.headers["x-subject-token"]}}, {"project": {"id": demo.project_id}})
    assert scoped["token"]["project"]["id"] == demo.project_id


def test_only_its_owner_or_an_administrator_validates_a_token(demo, stranger, admin):
    def validate(user, token):
        return user.keystone.get("/auth/tokens", headers={"X-Subject-Token": token})

    assert validate(admin, demo.token)["token"]["user"]["id"] == demo.id
    assert validate(demo, demo.token).status == 200
    assert validate(stranger, demo.token).status == 403
    assert validate(admin, "wrong").status == 404


def test_a_member_sees_only_their_own_user_and_project(demo, stranger, admin):
    assert demo.keystone.get(f"/users/{demo.id}").status == 200
    assert demo.keystone.get(f"/projects/{demo.project_id}").status == 200
    for path in ("/users", "/projects", f"/users/{stranger.id}", f"/projects/{stranger.project_id}"):
        assert demo.keystone.get(path).status == 403
        assert admin.keystone.get(path).status == 200


def trust_for(trustor, trustee):
    parties = {"trustor_user_id": trustor.id, "trustee_user_id": trustee.id, "project_id": trustor.project_id}
    return {"trust": {**parties, "impersonation": True, "roles": [{"name": "member"}]}}


def test_a_trustee_acts_as_the_trustor_until_the_trust_is_deleted(stranger, admin):
    trust = stranger.keystone.post("/OS-TRUST/trusts", trust_for(stranger, admin))["trust"]
    stranger.keystone.discard_later(f"/OS-TRUST/trusts/{trust['id']}")
    scope = {"OS-TRUST:trust": {"id": trust["id"]}}
    token = admin.log_in(admin.password(), scope)["token"]
    assert (token["user"]["id"], token["project"]["id"]) == (stranger.id, stranger.project_id)
    assert stranger.log_in(stranger.password(), scope).status == 403
    assert stranger.keystone.delete(f"/OS-TRUST/trusts/{trust['id']}").status == 204
    assert admin.log_in(admin.password(), scope).status == 401


def test_an_application_credential_logs_in_but_cannot_make_a_trust(stranger, admin, unique):
    path = f"/users/{stranger.id}/application_credentials"
    made = stranger.keystone.post(path, {"application_credential": {"name": unique}})["application_credential"]
    stranger.keystone.discard_later(f"{path}/{made['id']}")
    proof = {"application_credential": {"id": made["id"], "secret": made["secret"]}}
    login = stranger.log_in(proof)
    assert login["token"]["project"]["id"] == stranger.project_id
    assert stranger.log_in(proof, {"project": {"id": stranger.project_id}}).status == 401
    headers = {"X-Auth-Token": login.headers["x-subject-token"]}
    assert stranger.keystone.post("/OS-TRUST/trusts", trust_for(stranger, admin), headers=headers).status == 403


def test_versions_are_discovered_without_a_token(demo):
    def root(kind, suffix=""):
        return send(demo.cloud, "GET", demo.endpoints[kind].removesuffix(suffix) + "/")

    assert root("identity", "/v3").body["versions"]["values"][0]["status"] == "stable"
    assert root("compute", "/v2.1")["versions"][-1]["min_version"] == "2.1"
    assert root("block-storage", f"/v3/{demo.project_id}")["versions"][0]["min_version"] == "3.0"
    assert root("network")["versions"][0]["id"] == "v2.0"
    assert root("image").status == 300


def test_public_images_are_found_by_name_but_not_fetched_by_it_or_deleted(demo):
    response = demo.glance.get(f"/images/{demo.image_id()}")
    assert (response["name"], response["status"]) == ("cirros", "active")
    assert response.headers["x-openstack-request-id"].startswith("req-")
    assert demo.glance.get("/images/cirros").status == 404
    assert demo.glance.delete(f"/images/{NOWHERE}").status == 404
    assert demo.glance.get("/images?limit=1")["next"].startswith("/v2/images?")
