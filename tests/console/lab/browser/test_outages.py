"""Applying, repairing and deleting while Neutron fails or hangs."""

import re
from types import SimpleNamespace

import pytest
from playwright.sync_api import expect

from tests.console.deployment import log_in
from tests.console.stacks import id_of, made
from tests.server.serving import PATIENCE_S
from tests.world import resource

LABEL = {"get_param": "label"}
RESOURCES = {"net": resource("OS::Neutron::Net", name=LABEL), "later": resource("OS::Heat::Value", "net", value=LABEL)}
WAITS = {503: "the cloud to answer again: Out of order", "hangs": "the cloud to answer"}
# What each job leaves: the page's words, and the network's name.
ENDS = {
    "apply": ("Update complete", "renamed"),
    "repair": ("Update complete", "declared"),
    "delete": ("Stack shop has been deleted", None),
}


@pytest.fixture
def network(site, person, window):
    """That of the stack `shop`, which the window shows."""
    user, neutron = site.in_calor(person, site.first), site.in_cloud(person, site.first).neutron
    stack = made(user, "shop", RESOURCES, parameters={"label": {"type": "string", "default": "declared"}})
    id = id_of(user, stack, "net")
    log_in(window, person).follow("shop")
    return SimpleNamespace(
        id=id,
        name=lambda: neutron.get(f"/networks/{id}").body.get("network", {}).get("name"),
        rename=lambda name: neutron.change("network", {"id": id}, name=name)["network"],
    )


def plan(window, network, job):
    """Gives the name of the button that applies the plan."""
    if job == "apply":
        window.follow("Change")
        window.field("label").fill("renamed")
        window.press("Review the plan")
    elif job == "repair":
        network.rename("by-hand")
        window.follow("Drift")
        window.follow("Plan a repair")
    else:
        window.follow("Delete")
    return "Delete the stack" if job == "delete" else "Apply"


def says_what_waits(window, how):
    expect(window.page.locator(".notice.busy")).to_contain_text(re.compile(rf"net waits for {WAITS[how]}, until \d"))


def ends_well(window, network, job):
    words, name = ENDS[job]
    expect(window.page.locator(".state .status, .empty h1")).to_have_text(words)
    assert network.name() == name


@pytest.mark.parametrize("how", WAITS)
@pytest.mark.parametrize("job", ENDS)
def test_work_says_what_it_waits_for_and_ends_once_the_service_is_back(site, window, network, job, how):
    with site.gateway.breaking("network", how, at_first_write=True):
        window.press(plan(window, network, job))
        says_what_waits(window, how)

        window.node("net").click()
        for stored in (network.id, "declared", "Create complete", f"It waits for {WAITS[how]}"):
            expect(window.panel).to_contain_text(stored)
        if job == "apply":
            expect(window.panel).to_contain_text("The cloud did not answer within")
            expect(window.panel).not_to_contain_text(re.compile("as the records say|gone|no longer exists"))

    ends_well(window, network, job)


@pytest.mark.parametrize("how", WAITS)
def test_an_update_is_stopped_during_an_outage_and_finished_after_it(site, window, network, how):
    with site.gateway.breaking("network", how, at_first_write=True):
        window.press(plan(window, network, "apply"))
        says_what_waits(window, how)
        window.press("Stop…")
        window.press("Stop")
        window.shows("Stopping. The steps that had begun are finishing")
        says_what_waits(window, how)
        if how != "hangs":  # A request that is under way is never abandoned.
            window.reaches("Update stopped")

    window.shows("2 complete", "More")
    window.reaches("Update stopped")
    window.follow("Change")
    window.press("Review the plan")
    expect(window.page.locator("article h2, article h3")).to_have_text(["later"])
    window.press("Apply")
    ends_well(window, network, "apply")


def test_a_deletion_that_is_planned_during_an_outage_says_what_it_could_not_check(site, window, network):
    with site.gateway.breaking("network", "hangs up"):
        button = plan(window, network, "delete")
        window.shows("Still planning")
        expect(window.page.get_by_role("button", name=button)).to_be_visible(timeout=PATIENCE_S * 1000)
        expect(window.page.get_by_text("Could not tell who else uses net: No reply from")).to_have_count(1)

    window.press(button)
    ends_well(window, network, "delete")


def test_an_error_that_lasts_fails_the_work_with_its_cause_and_a_second_try_ends_it(site, window, network):
    # calor does not repeat a request after HTTP 501. After 500 it would, for most of a minute.
    with site.gateway.breaking("network", 501, only="PUT"):
        window.press(plan(window, network, "repair"))
        window.reaches("Update failed")
        window.follow("Find the cause")
        expect(window.card("net")).to_contain_text("Out of order")

    window.follow("Drift")
    window.follow("Plan a repair")
    window.press("Apply")

    ends_well(window, network, "repair")
