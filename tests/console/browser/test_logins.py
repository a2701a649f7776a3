"""The ways in, two projects, and sessions that end. tests/console/lab runs these on a real Keystone too."""

# ruff: noqa: F401, F811 (it takes imported fixtures for unused names)

import time
from datetime import UTC, datetime

import pytest
from playwright.sync_api import expect

from tests.console.accounts import application_credential, assign, passcode, require_second_factor, unassign
from tests.console.deployment import log_in, new_tab, person, site, window
from tests.console.stacks import made
from tests.server.serving import until
from tests.world import resource

ECHO = {"echo": resource("OS::Heat::Value", value={"get_param": "word"})}
PARAMETERS = {"word": {"type": "string", "default": "plain"}, "key": {"type": "string", "default": "k", "hidden": True}}


@pytest.fixture
def shops(site, person):
    """Each project has a stack `shop`, with one resource that tells them apart."""
    for project, name in ((site.first, "in_first"), (site.second, "in_second")):
        made(site.in_calor(site.colleague, project), "shop", {name: ECHO["echo"]}, parameters=PARAMETERS)


def bar(console):
    return console.page.get_by_role("banner")


def switch(console, project):
    bar(console).locator("summary").click()
    console.follow(project.name)
    expect(bar(console).locator("summary")).to_contain_text(project.name)


def address(console, project, steps):
    return f"{console.url}#/{steps}?project={project.id}"


def type_credential(console, id, secret):
    console.field("Log in with").select_option("Application credential")
    console.field("Credential id").fill(id)
    console.field("Secret").fill(secret)
    console.press("Log in")


def log_out(console):
    console.press("Log out")
    console.shows("User name")


def wait_until_invalid(site, console):
    """Waits until Keystone accepts none of the tokens that calor got for the session."""
    assert site.gateway.issued
    until(lambda: console.page.wait_for_timeout(200) or not any(map(site.is_valid, site.gateway.issued)))


def credential_of(site, person, **fields):
    return application_credential(site.in_cloud(person, site.first), roles=[{"name": "member"}], **fields)


def test_a_pasted_token_opens_both_projects_and_a_logout_leaves_it_valid(site, person, window):
    token = site.in_cloud(person, site.second).token
    window.field("Log in with").select_option("Token")
    window.field("Token").fill(token[:-8])
    window.press("Log in")
    window.shows("The token is wrong, has expired or was revoked.")

    window.field("Token").fill(f" {token} ")
    window.press("Log in")
    expect(bar(window)).to_contain_text(f"Project {site.second.name}")
    switch(window, site.first)
    window.shows("New stack")
    log_out(window)

    wait_until_invalid(site, window)
    assert site.is_valid(token)


def test_an_application_credential_changes_a_stack_in_its_one_project(site, person, window, shops):
    credential = credential_of(site, person)
    type_credential(window, credential["id"], "wrong")
    window.shows("The application credential's id or secret is wrong")

    type_credential(window, **credential)
    window.follow("shop")
    window.follow("Change")
    window.field("word").fill("new")
    window.apply("Update complete")
    window.page.goto(address(window, site.second, "stacks/shop"))
    window.shows("This login is for one project only")
    log_out(window)

    wait_until_invalid(site, window)


def test_a_second_factor_is_asked_for_and_a_wrong_code_may_be_put_right(site, person, window):
    require_second_factor(site.admin, person.id)
    window.type_login(person.name, person.password)

    window.field("Code").fill(passcode(time.time() - 600))
    window.press("Log in")
    window.shows("The passcode is wrong")
    assert window.context.cookies() == []
    window.field("Code").fill(passcode(time.time()))
    window.press("Log in")

    window.shows("New stack")
    switch(window, site.second)
    window.shows("This project has no stacks yet")


def test_two_tabs_show_two_projects_with_the_role_that_each_gives(site, person, window, shops):
    log_in(window, person, site.first).follow("shop")
    window.follow("Change")
    window.field("word").fill("new")

    other = new_tab(window, window.url)
    switch(other, site.second)
    other.follow("shop")
    expect(other.node("in_second")).to_be_visible()
    expect(bar(other)).to_contain_text("read only")
    other.lacks("Change", "Delete")
    window.apply("Update complete")
    for tab in (window, other):
        tab.page.reload()

    expect(window.node("in_first")).to_be_visible()
    expect(bar(window)).not_to_contain_text("read only")
    other.reaches("Create complete")
    other.page.goto(address(other, site.second, "stacks/shop/change"))
    other.shows(f"That needs the member role in the project {site.second.name}")


def test_a_shared_address_opens_its_own_project_or_says_that_it_is_closed(site, person, window, shops):
    log_in(window, person, site.first)

    window.page.goto(address(window, site.second, "stacks/shop"))
    expect(window.node("in_second")).to_be_visible()
    window.page.goto(f"{window.url}#/stacks/shop?project={site.admin.project_id}")
    window.shows("This address is in a project that you cannot open")

    log_out(window)
    window.field("Project").fill("admin")
    window.type_login(person.name, person.password)
    window.shows("You have no role in the project admin.")


def test_a_login_after_the_session_has_ended_returns_to_the_same_project(site, person, window, shops):
    switch(log_in(window, person, site.first), site.second)
    window.follow("shop")
    expect(window.node("in_second")).to_be_visible()

    site.revoke_sessions()

    window.shows("Your session has ended")
    log_in(window, person, site.second)
    expect(window.node("in_second")).to_be_visible()


@pytest.mark.parametrize("ending", ["expires", "is revoked"])
def test_a_token_that_ends_takes_nothing_from_an_open_page_or_form(site, person, window, shops, ending):
    soon = datetime.fromtimestamp(int(time.time()) + 25, UTC).strftime("%Y-%m-%dT%H:%M:%S")
    lifetime = {"expires_at": soon} if ending == "expires" else {}
    type_credential(window, **credential_of(site, person, **lifetime))
    window.follow("shop")
    watcher = new_tab(window, address(window, site.first, "stacks/shop/history"))
    window.follow("Change")
    typed = {"word": "half a thought", "key": "a secret", "Tags": "a, b"}
    for label, text in typed.items():
        window.field(label).fill(text)
    watcher.shows("Revision 1")

    if ending == "is revoked":
        site.revoke_sessions()
    wait_until_invalid(site, window)

    for tab in (window, watcher):
        tab.shows("Your session has ended")
    log_in(watcher, person).shows("Revision 1")
    for label, text in typed.items():
        expect(window.field(label)).to_have_value(text)
    window.apply("Update complete")
    watcher.shows("Revision 2", "half a thought")


def test_a_member_who_becomes_a_reader_cannot_apply_the_plan_that_is_open(site, person, window, shops):
    log_in(window, person).visit("stacks", "shop", "delete")
    window.shows("1 to delete")
    member = site.in_calor(person, site.first)

    assign(site.admin, person.id, site.first.id, "reader")
    unassign(site.admin, person.id, site.first.id, "member")
    window.page.wait_for_timeout(1100)  # calor trusts Keystone's last answer for a second.
    window.press("Delete the stack")

    window.shows("You cannot change stacks here")
    expect(bar(window)).to_contain_text("read only")
    assert member.outcome("/stacks/shop") == "CREATE_COMPLETE"


def test_losing_a_project_closes_its_open_page_and_leaves_the_other(site, person, window, shops):
    log_in(window, person).follow("shop")
    expect(window.node("in_first")).to_be_visible()

    unassign(site.admin, person.id, site.first.id, "member")

    window.shows("This address is in a project that you cannot open")
    window.lacks("Trying again")
    window.page.reload()
    window.shows("This address is in a project that you cannot open")
    window.follow(f"See the stacks of {site.second.name}")
    window.follow("shop")
    expect(window.node("in_second")).to_be_visible()


def test_a_logout_while_keystone_is_away_outlasts_a_restart(site, person, window):
    log_in(window, person).shows("New stack")
    cookies = window.context.cookies()

    with site.gateway.breaking("identity", "hangs up"):
        log_out(window)
        window.shows("You are logged out. Keystone has not revoked your tokens yet.")
        assert [site.is_valid(each) for each in site.gateway.issued] == [True, True]
        site.server.stop()
    # Keystone now checks tokens but revokes none, so only calor's memory can keep the old cookies out.
    with site.gateway.breaking("identity", 503, only="DELETE"):
        site.start()
        window.context.add_cookies(cookies)
        window.page.reload()
        window.shows("User name")
        assert [site.is_valid(each) for each in site.gateway.issued] == [True, True]

    wait_until_invalid(site, window)
