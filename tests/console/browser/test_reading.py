"""Pages can be read: on a phone, in the dark, with long names, and by a screen reader."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.console import tour
from tests.console.stacks import FAILING, WAITING, made, updated
from tests.server.serving import Server, template
from tests.world import resource

NOTHING = resource("OS::Heat::None")
# The elements that reach past the window's edge, or whose own text is cut off.
_CUT_OFF = """() => [...document.querySelectorAll("body *")].filter((each) => {
    if (each.closest("svg, pre, .unseen, .skip, option") || !each.checkVisibility()) return false;
    const isClipped = each.matches(".scroll, label, a, button") && each.scrollWidth > each.clientWidth + 1;
    return each.getBoundingClientRect().right > innerWidth + 1 || isClipped;
}).map((each) => each.outerHTML.slice(0, 120)).slice(0, 3)"""


@pytest.fixture(scope="module")
def furnished(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("furnished"))
    tour.furnish(server.user())
    yield server
    server.stop()


@pytest.mark.parametrize("look", tour.LOOKS)
def test_no_page_has_an_accessibility_violation_or_anything_cut_off(open_console, furnished, look):
    console = open_console(furnished.url, **tour.LOOKS[look])

    found = {name: console.violations() + console.page.evaluate(_CUT_OFF) for name in tour.every_page(console)}

    assert len(found) > 20
    assert [f"{name}: {fault}" for name, faults in found.items() for fault in faults] == []


def test_a_short_value_is_not_broken_beside_long_ones(console, user):
    parameters = {"flavor": "m1.small", "a_parameter_with_a_long_name_" * 2: "word " * 40}
    made(
        user,
        "unbroken",
        {},
        parameters={name: {"type": "string", "default": text} for name, text in parameters.items()},
    )

    console.visit("stacks", "unbroken", "details")

    assert console.page.get_by_text("m1.small").evaluate("value => value.getClientRects().length") == 1


def test_selected_text_and_the_scrolling_stay_through_an_update(console, user):
    parameters = {f"p{number}": {"type": "string", "default": f"value{number}"} for number in range(60)}
    path = made(user, "steady", {"nothing": NOTHING}, parameters=parameters)
    console.visit("stacks", "steady", "details")
    console.page.get_by_text("value50", exact=True).dblclick()
    view = "[getSelection().toString().trim(), getSelection().getRangeAt(0).getBoundingClientRect().top]"
    before = console.page.evaluate(view)

    updated(user, path, parameters={"p49": "changed"})

    console.shows("changed")
    assert console.page.evaluate(view) == ["value50", pytest.approx(before[1], abs=1)]


def test_a_step_that_was_aborted_does_not_look_like_the_one_that_failed(console, user):
    doomed = FAILING | {"depends_on": "handle"}
    doomed["properties"] = {"fail": True, "wait_secs": 0.3}
    user.outcome(user.create("aborted", {**WAITING, "doomed": doomed}))

    console.visit("stacks", "aborted")
    console.shows("1 failed", "1 stopped")
    for tab in ("Timeline", "Details"):
        console.follow(tab)
        expect(console.page.locator("tbody tr:has(.status.failed) a")).to_have_text(["doomed"])
        expect(console.page.locator("tbody tr:has(.status.warned) a")).to_have_text(["ready"])


def test_events_say_what_happened_and_name_a_nested_stack_once(console, user):
    files = {"inner.yaml": json.dumps(template({"leaf": NOTHING}))}
    user.outcome(user.create("eventful", {"outer": resource("inner.yaml")}, files=files))

    console.visit("stacks", "eventful", "events")

    expect(console.page.locator("tbody a")).to_have_text(["outer", "outer/leaf", "outer/leaf", "outer"])
    console.shows("Began to create it", re.compile("Done in"))
    console.lacks("state changed")


def test_six_unfolded_members_fill_the_canvas_and_can_be_read(console, user):
    member = template(
        {"port": NOTHING, "server": resource("OS::Heat::None", "port"), "address": resource("OS::Heat::None", "port")}
    )
    group = resource("OS::Heat::ResourceGroup", count=6, resource_def=resource("member.yaml"))
    user.outcome(user.create("unfolded", {"web": group}, files={"member.yaml": json.dumps(member)}))
    console.visit("stacks", "unfolded")

    console.press("Unfold all")

    expect(console.node("web/5/server")).to_be_in_viewport(ratio=1)
    assert console.node("web/5/server").locator("text").first.bounding_box()["height"] >= 11
