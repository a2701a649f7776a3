"""Logging in with a second factor, a token or an application credential."""

import pytest

from tests.console.accounts import application_credential, assign, passcode, require_second_factor
from tests.console.nodes import ADMIN, ALT, DEMO, Browser, Node, browser, refusal, site
from tests.contract.client import User
from tests.contract.test_identity_and_images import trust_for

__all__ = ["browser", "site"]

START_AGAIN = (401, "The time to enter a passcode is over. Start again with your password.")


def token_of(login):
    return login.headers["x-subject-token"]


def project_names(reply):
    return [each["name"] for each in reply["projects"]]


@pytest.fixture
def demo(site):
    """A member of two projects."""
    assign(site.admin, DEMO.user_id, ALT.project_id, "member")
    return User(site, "demo")


def test_a_passcode_completes_a_password_on_any_node_and_may_be_tried_again(site, browser, demo):
    require_second_factor(site.admin, DEMO.user_id)

    asked = browser.log_in()
    factor = asked.body["second_factor"]
    assert (asked.status, factor["user_id"], browser.cookies) == (401, DEMO.user_id, {})

    browser.node = Node(site)
    wrong = browser.post(method="totp", **factor, passcode=passcode(site.now() - 600))
    assert (refusal(wrong), wrong.body["second_factor"]) == ((401, "The passcode is wrong. Try again."), factor)

    code = passcode(site.now())
    entered = browser.post(method="totp", **factor, passcode=f"{code[:3]} {code[3:]}", project="demo")
    assert entered["project"]["name"] == "demo"
    assert browser.enter(ALT.project_id).status == browser.stacks(ALT.project_id).status == 200


@pytest.mark.parametrize("age_s", [0, 600], ids=["right", "wrong"])
def test_a_late_passcode_is_told_to_start_again(site, browser, age_s):
    require_second_factor(site.admin, DEMO.user_id)
    factor = browser.log_in().body["second_factor"]
    site.pause(301)

    late = browser.post(method="totp", **factor, passcode=passcode(site.now() - age_s))

    assert (refusal(late), "second_factor" in late.body) == (START_AGAIN, False)


def test_a_receipt_that_is_made_up_or_another_users_logs_nobody_in(site, browser):
    for account in (DEMO, ALT):
        require_second_factor(site.admin, account.user_id)

    for receipt in (browser.log_in().body["second_factor"]["receipt"], "made up é"):
        reply = browser.post(method="totp", receipt=receipt, user_id=ALT.user_id, passcode=passcode(site.now()))
        assert (refusal(reply), "second_factor" in reply.body) == (START_AGAIN, False)
    assert site.issued == []


def test_a_rule_that_needs_another_method_points_to_the_token_login(site, browser):
    require_second_factor(site.admin, DEMO.user_id, [["password", "mapped"], ["password", "totp", "external"]])

    reply = browser.log_in()

    assert (reply.status, "second_factor" in reply.body) == (401, False)
    assert "with mapped, or external and totp," in reply.body["error"]["message"]
    assert "openstack token issue" in reply.body["error"]["message"]


@pytest.mark.parametrize(("is_scoped", "first"), [(True, "demo"), (False, "alt_demo")])
def test_a_pasted_token_enters_every_project_and_outlives_the_session(site, browser, demo, is_scoped, first):
    token = demo.token if is_scoped else token_of(demo.log_in(demo.password()))

    entered = browser.post(method="token", token=f" {token}\r\n")
    assert (entered["project"]["name"], project_names(entered)) == (first, ["alt_demo", "demo"])
    assert [browser.enter(each.project_id).status for each in (DEMO, ALT)] == [200, 200]

    assert browser.log_out() is True
    assert (len(site.issued), site.live_tokens(), site.validate(token).status) == (3, [], 200)


def test_where_rescoping_is_forbidden_a_password_and_an_unscoped_token_enter_every_project(site, browser, demo):
    site.forbids_rescoping = True

    for log_in in (browser.log_in, lambda: browser.post(method="token", token=token_of(demo.log_in(demo.password())))):
        assert log_in().status == 200
        assert [browser.enter(each.project_id).status for each in (DEMO, ALT)] == [200, 200]


@pytest.mark.parametrize("source", ["rescoping is forbidden", "application credential", "trust"])
def test_a_token_that_cannot_be_exchanged_serves_its_own_project_and_is_never_revoked(site, browser, demo, source):
    site.forbids_rescoping, token = source == "rescoping is forbidden", demo.token
    if source == "application credential":
        token = token_of(demo.log_in({"application_credential": application_credential(demo)}))
    elif source == "trust":
        trust = demo.keystone.post("/OS-TRUST/trusts", trust_for(demo, site.admin))["trust"]
        token = token_of(site.admin.log_in(site.admin.password(), {"OS-TRUST:trust": {"id": trust["id"]}}))

    elsewhere = browser.post(method="token", token=token, project="alt_demo")
    assert refusal(elsewhere) == (403, "This login is only for the project demo, and not for alt_demo.")
    entered = browser.post(method="token", token=token, project="alt_demo", or_any=True)
    assert (entered["user"], project_names(entered), browser.stacks().status) == ("demo", ["demo"], 200)
    assert browser.enter(ALT.project_id).status == 403
    assert browser.enter(DEMO.project_id).status == 200

    copy = browser.copy(Node(site))
    assert browser.log_out() is True
    assert (copy.stacks().status, site.validate(token).status) == (401, 200)


def test_a_token_that_was_just_revoked_is_refused(site, browser, demo):
    site.forbids_rescoping = True
    assert browser.post(method="token", token=demo.token).status == 200
    site.revoke(demo.token)

    assert browser.post(method="token", token=demo.token).status == 401


def test_an_application_credential_logs_in_to_its_project_and_its_token_is_revoked(site, browser, demo):
    credential = application_credential(demo, roles=[{"name": "reader"}])

    for slip in ({"secret": "wrong"}, {"id": "unknown"}):
        assert refusal(browser.post(method="application_credential", **credential | slip)) == (
            401,
            "The application credential's id or secret is wrong, or it has expired.",
        )
    entered = browser.post(method="application_credential", **credential)
    assert (project_names(entered), entered["may_change"], browser.stacks().status) == (["demo"], False, 200)
    assert (browser.log_out(), len(site.issued), site.live_tokens()) == (True, 1, [])


def with_rules(user, *rules):
    listed = [{"service": "orchestration", "method": method, "path": path} for method, path in rules]
    return application_credential(user, access_rules=listed)


@pytest.mark.parametrize("path", ["/v1/**", "/calor/v1/*/stacks"])
def test_access_rules_that_keep_the_console_from_working_are_refused_by_name(browser, demo, path):
    credential = with_rules(demo, ("GET", path))
    token = token_of(demo.log_in({"application_credential": credential}))

    for body in ({"method": "application_credential", **credential}, {"method": "token", "token": token}):
        status, said = refusal(browser.post(**body))
        assert (status, "access rules" in said, "/calor/v1/**" in said, browser.cookies) == (403, True, True, {})


def test_access_rules_that_allow_only_reading_give_a_session_that_a_refusal_does_not_end(site, browser, demo):
    entered = browser.post(method="application_credential", **with_rules(demo, ("GET", "/calor/v1/**")))

    assert entered["may_change"] is False
    assert refusal(browser.send("POST", f"/api/{DEMO.project_id}/plans", {})) == (
        403,
        "No access rule of this application credential allows the request.",
    )
    assert browser.stacks().status == 200
    assert browser.log_out() is False  # Keystone revokes no token that has access rules.
    site.sandbox.requests.clear()
    site.pause(60)
    assert site.sandbox.requests.writes == 0


def test_a_project_without_a_role_is_refused_and_leaves_no_token_unless_any_will_do(site, browser, demo):
    assert refusal(browser.log_in(project="admin")) == (403, "You have no role in the project admin.")
    site.pause(1)
    assert (len(site.issued), site.live_tokens()) == (1, [])

    assert browser.log_in(project=ADMIN.project_id, or_any=True)["project"]["name"] == "alt_demo"
    assert browser.log_in(project=DEMO.project_id, or_any=True)["project"]["name"] == "demo"


def test_the_draft_key_is_the_users_own_at_every_login_and_on_every_node(site, browser):
    key = browser.log_in()["draft_key"]

    assert len(bytes.fromhex(key)) == 32
    assert Browser(Node(site)).post(method="token", token=User(site, "demo").token)["draft_key"] == key
    assert browser.log_in("reader")["draft_key"] != key
