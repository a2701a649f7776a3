"""One session in several projects."""

import asyncio

import pytest

from calor.sandbox import ACCOUNTS
from tests.console.accounts import assign, unassign
from tests.console.nodes import ADMIN, ALT, DEMO, Node, browser, refusal, site

__all__ = ["browser", "site"]

PROJECT_IDS = [DEMO.project_id, ALT.project_id, ADMIN.project_id, ACCOUNTS["service"].project_id]


@pytest.fixture(autouse=True)
def roles(site):
    for project_id in PROJECT_IDS[1:]:
        assign(site.admin, DEMO.user_id, project_id, "reader")


def kind(reply):
    return reply.status, reply.body["error"]["type"]


def test_each_project_is_entered_once_and_keeps_its_own_roles(browser):
    def shown(query=""):
        reply = browser.send("GET", f"/session{query}")
        return reply["project"]["name"], reply["may_change"]

    browser.log_in(project="demo")
    assert shown(f"?project_id={ALT.project_id}") == ("demo", True)
    assert kind(browser.stacks(ALT.project_id)) == (409, "ProjectNotEntered")

    browser.enter(ALT.project_id)
    assert browser.stacks(ALT.project_id).status == browser.stacks().status == 200
    assert (shown(), shown(f"?project_id={DEMO.project_id}")) == (("alt_demo", False), ("demo", True))

    browser.enter(DEMO.project_id)
    assert shown() == ("demo", True)
    assert len(browser.node.site.issued) == 3


def test_two_tabs_enter_projects_at_the_same_moment(site, browser):
    async def both():
        await asyncio.gather(*(browser.fetch("PUT", "/session", {"project_id": id}) for id in PROJECT_IDS[1:3]))

    browser.log_in(project="demo")
    site.run(both())

    assert [browser.stacks(id).status for id in PROJECT_IDS[:3]] == [200] * 3


def test_the_least_recent_project_makes_room_and_its_token_is_revoked(site, browser):
    site.padding = "~" * 600  # about the length of a JWS token
    browser.log_in(project="demo")
    for project_id in (ALT.project_id, DEMO.project_id, *PROJECT_IDS[2:]):
        browser.enter(project_id)
    site.pause(1)

    assert [browser.stacks(id).status for id in PROJECT_IDS] == [200, 409, 200, 200]
    assert set(site.issued) - set(site.live_tokens()) == {site.issued[2]}


@pytest.mark.parametrize("length", [800, 801, 8000])
def test_tokens_of_any_length_serve_two_projects_on_every_node_within_a_proxys_limits(site, browser, length):
    site.padding = "~" * (length - len(site.admin.token))
    browser.log_in(project="demo")
    assert len(browser.cookie_header) < 3000
    for project_id in PROJECT_IDS[1:]:
        browser.enter(project_id)
        assert len(browser.cookie_header) <= 5000

    browser.node = Node(site)
    assert [browser.stacks(id).status for id in PROJECT_IDS[2:]] == [200, 200]
    assert (browser.log_out(), browser.cookies, site.live_tokens()) == (True, {}, [])


def test_a_revoked_project_token_is_renewed_even_by_a_node_that_still_trusts_it(site, browser):
    browser.log_in(project="demo")
    site.revoke(site.issued[1])

    assert kind(browser.copy(Node(site)).stacks()) == (409, "ProjectNotEntered")
    assert browser.enter(DEMO.project_id).status == 200
    assert browser.copy(Node(site)).stacks().status == 200


def test_a_reload_renews_a_revoked_project_token(site, browser):
    browser.log_in(project="demo")
    site.revoke(site.issued[1])
    site.pause(61)

    assert browser.send("GET", "/session")["project"]["name"] == "demo"
    assert browser.stacks().status == 200


def test_losing_one_projects_roles_leaves_the_others(site, browser):
    browser.log_in(project="demo")
    browser.enter(ALT.project_id)
    unassign(site.admin, DEMO.user_id, ALT.project_id, "reader")
    site.pause(61)

    assert browser.stacks(ALT.project_id).status == 409
    assert refusal(browser.enter(ALT.project_id)) == (403, "Keystone does not let you into that project.")
    assert browser.send("GET", f"/session?project_id={ALT.project_id}")["project"]["name"] == "demo"


def test_a_session_outlasts_the_one_project_that_it_entered_but_not_the_users_last(site, browser):
    assign(site.admin, ALT.user_id, DEMO.project_id, "reader")
    browser.log_in("alt_demo", project="alt_demo")
    unassign(site.admin, ALT.user_id, ALT.project_id, "member")
    site.pause(61)

    assert browser.send("GET", f"/session?project_id={ALT.project_id}")["project"]["name"] == "demo"
    assert browser.stacks().status == 200

    unassign(site.admin, ALT.user_id, DEMO.project_id, "reader")
    site.pause(61)
    assert browser.send("GET", "/session").status == 401


def test_without_its_unscoped_token_a_session_has_ended(site, browser):
    browser.log_in(project="demo")
    site.revoke(site.issued[0])
    site.pause(61)

    replies = [browser.stacks(), browser.send("GET", "/session"), *map(browser.enter, PROJECT_IDS[:2])]

    assert {refusal(reply) for reply in replies} == {(401, "Your session has ended. Log in again.")}


def test_a_projects_cookie_serves_no_other_session_or_project(browser):
    browser.log_in(project="demo")
    [(name, earlier)] = [each for each in browser.cookies.items() if each[0] != "calor_session"]
    browser.log_in("alt_demo")
    [own] = set(browser.cookies) - {"calor_session"}

    for value in (earlier, browser.cookies[own]):
        browser.cookies[name] = value
        assert browser.stacks().status == 409


@pytest.mark.parametrize("outage", ["refuses", "hangs"])
def test_while_keystone_is_away_a_reload_works_at_first_and_never_ends_the_session(site, browser, outage):
    entered = browser.log_in(project="demo").body
    site.outage = outage

    assert browser.send("GET", "/session").body == browser.enter(DEMO.project_id).body == entered
    assert browser.stacks().status == 200
    site.pause(61)
    assert {browser.send("GET", "/session").status, browser.stacks().status, browser.enter(ALT.project_id).status} == {
        503
    }
    site.outage = None
    assert browser.send("GET", "/session").body == entered
