"""Finding things out about a stack."""

import re

import pytest
from playwright.sync_api import expect

from benchmarks.templates import chain, nested, with_knob
from tests.console.stacks import made, updated
from tests.server.serving import template
from tests.world import attr, resource

WORD = {"type": "string", "default": "word"}
INNER = """\
heat_template_version: 2021-04-16
resources:
  fine: {type: OS::Heat::None}
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: private, cidr: 10.9.0.0/24, gateway_ip: 10.9.0.255}
"""


def test_a_failure_leads_through_the_nesting_to_its_line_and_the_clouds_message(console, user):
    path = user.create("broken", {"outer": resource("inner.yaml")}, files={"inner.yaml": INNER})
    assert user.outcome(path) == "CREATE_FAILED"

    console.follow("broken")
    console.follow("Find the cause")

    cause = console.page.get_by_role("article")
    expect(cause.get_by_role("heading")).to_have_text("outer/subnet")
    for text in (re.compile("gateway", re.IGNORECASE), re.compile(r"inner\.yaml:[456]"), re.compile("req-[0-9a-f]")):
        expect(cause).to_contain_text(text)
    console.follow("outer/subnet")
    expect(console.node("outer/subnet")).to_have_attribute("aria-selected", "true")
    expect(console.panel).to_contain_text("Create failed")


def test_a_secret_reaches_the_browser_only_when_it_is_asked_for(console, user):
    given = {"type": "string", "hidden": True, "default": "hunter2-hunter2"}
    outputs = {"password": {"value": attr("made", "value")}, "given": {"value": {"get_param": "given"}}}
    body = template({"made": resource("OS::Heat::RandomString")}, parameters={"given": given}, outputs=outputs)
    path = user.create("secretive", {}, template=body)
    user.outcome(path)
    secret = user.call("GET", f"{path}/outputs/password").json()["output"]["output_value"]
    replies = []
    console.page.on("requestfinished", lambda request: replies.append(request.response().text()))

    pages = {"details": "given", "history": "Revision 1", "template": "masked", "change": "From the default"}
    for tab, text in (pages | {"graph/made": "Reveal secrets", "outputs": "Reveal"}).items():
        console.visit("stacks", "secretive", tab)
        console.shows(text)
    assert replies
    assert not [text for text in replies if secret in text or "hunter2" in text]

    row = console.page.get_by_role("row", name="password")
    row.get_by_role("button", name="Reveal").click()
    expect(row).to_contain_text(secret)
    row.get_by_role("button", name="Hide").click()
    expect(row).not_to_contain_text(secret)


def boxes(console):
    script = "nodes => nodes.map(node => node.querySelector('.box').getBoundingClientRect().toJSON())"
    return console.page.locator("[role=treeitem]:not([aria-expanded=true])").evaluate_all(script)


def overlap(a, b):
    return a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]


@pytest.mark.parametrize(
    ("name", "body", "at_first", "unfolded", "sought"),
    [("long", chain(1000), 1000, 1000, "r777"), ("crowd", nested(200), 201, 1000, "group/177/d")],
)
def test_a_thousand_resources_are_drawn_apart_and_any_can_be_found(
    console, user, name, body, at_first, unfolded, sought
):
    user.outcome(user.create(name, {}, **with_knob(body)))
    page = console.page
    console.visit("stacks", name)
    expect(page.get_by_role("treeitem")).to_have_count(at_first)

    page.get_by_label("Find a resource").fill(sought)
    expect(console.node(sought)).to_be_in_viewport(ratio=1)
    expect(console.node(sought).locator("text").first).to_be_visible()

    if at_first < unfolded:
        console.press("Unfold all")
    drawn = boxes(console)
    assert len(drawn) == unfolded
    assert not [a for index, a in enumerate(drawn) for b in drawn[:index] if overlap(a, b)]


def test_history_reaches_back_past_its_first_page(console, user):
    body = template({}, parameters={"word": WORD})
    user.outcome(path := user.create("aged", {}, template=body))
    for number in range(21):
        user.call("PATCH", path, {"parameters": {"word": f"word{number}"}})
        user.outcome(path)
    console.visit("stacks", "aged", "history")

    console.press("Show older revisions")

    expect(console.page.locator("article h2")).to_have_text([f"Revision {number}" for number in range(22, 0, -1)])


def test_a_reader_is_offered_no_changes(open_console, user):
    user.outcome(user.create("watched", {"nothing": resource("OS::Heat::None")}))
    console = open_console().log_in("reader")

    console.follow("watched")

    expect(console.node("nothing")).to_be_visible()
    console.node("nothing").click()
    expect(console.panel).to_contain_text("Events")
    expect(console.page.get_by_role("link", name=re.compile("Change|Delete|Replace"))).to_have_count(0)
    expect(console.page.get_by_role("button", name=re.compile("Mark|Suspend"))).to_have_count(0)
    for steps in ("new", "new/plan", *(f"stacks/watched/{each}" for each in ("change", "delete", "replace/nothing"))):
        console.visit(steps)
        console.shows("You cannot change stacks here")
        console.visit()
        console.shows("watched")


def test_a_wrong_address_says_so(console):
    console.visit("stacks", "absent")
    console.shows("There is no stack absent")
    console.visit("stacks", "absent", "constructor")
    console.shows("There is no such page")
    console.visit("stacks", "absent", "delete")
    console.shows("There is no stack absent")
    console.visit("%")
    console.shows("There is no such page")


def test_the_colours_follow_the_system_until_the_user_chooses(open_console):
    console = open_console(color_scheme="dark").log_in()
    body = console.page.locator("body")
    expect(body).to_have_css("background-color", "rgb(18, 18, 20)")

    console.press("Switch between light and dark")
    console.page.reload()

    expect(body).to_have_css("background-color", "rgb(247, 246, 244)")


def test_the_selected_resource_stays_in_view_when_an_update_moves_it(console, user):
    nothing = resource("OS::Heat::None")
    path = made(user, "moving", {"web": nothing})
    console.visit("stacks", "moving", "graph", "web")
    expect(console.panel).to_be_visible()

    updated(user, path, template=template({f"r{number}": nothing for number in range(300)} | {"web": nothing}))

    console.shows("301 complete")
    expect(console.node("web")).to_be_in_viewport(ratio=1)
