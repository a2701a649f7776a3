"""Every task can be done without a mouse."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.stacks import WAITING, renamed_by_hand
from tests.server.serving import template
from tests.world import resource

WORD = {"word": {"type": "string", "default": "word"}}


class Typist:
    def __init__(self, console):
        self.page, self.keyboard = console.page, console.page.keyboard

    def reach(self, control):
        expect(control).to_be_attached()
        for _ in range(90):
            if control.evaluate("control => control.matches(':focus')"):
                return
            self.keyboard.press("Tab")
        raise AssertionError(f"Tab does not reach {control}")

    def tab_to(self, role, name):
        self.reach(self.page.get_by_role(role, name=name, exact=True))

    def use(self, role, name):
        self.tab_to(role, name)
        self.keyboard.press("Enter")


@pytest.fixture
def typist(console):
    return Typist(console)


def test_from_login_to_deletion(open_console, user):
    member = template({"value": resource("OS::Heat::Value", value={"get_param": "word"})}, parameters=WORD)
    group = resource(
        "OS::Heat::ResourceGroup", count=2, resource_def=resource("member.yaml", word={"get_param": "word"})
    )
    body = template({"group": group, "lone": resource("OS::Heat::None")}, parameters=WORD)
    user.outcome(user.create("typed", {}, template=body, files={"member.yaml": json.dumps(member)}))
    console = open_console()
    page, keyboard, typist = console.page, console.page.keyboard, Typist(console)

    def selects(keys, address):
        for key in keys.split():
            keyboard.press(key)
        expect(console.panel.get_by_role("heading", level=2)).to_have_text(address)
        id = console.node(address).get_attribute("id")
        expect(page.get_by_role("tree")).to_have_attribute("aria-activedescendant", id)

    page.goto(console.url)
    expect(console.field("User name")).to_be_focused()
    keyboard.type("demo")
    keyboard.press("Tab")
    keyboard.type("sandbox-password\n")
    console.shows("typed")
    keyboard.press("/")
    keyboard.type("typed")
    typist.use("link", "typed")

    typist.tab_to("tree", "Resources")
    selects("ArrowDown ArrowRight ArrowRight", "group/0/value")
    selects("ArrowLeft ArrowLeft ArrowLeft ArrowLeft", "group")
    expect(page.get_by_role("treeitem")).to_have_count(2)
    selects("ArrowDown", "lone")
    keyboard.press("/")
    keyboard.type("1/val")
    selects("ArrowDown", "group/1/value")
    typist.use("link", "Replace…")
    typist.use("button", "Apply")
    console.reaches("Update complete")

    for tab in ("Details", "Events", "Timeline", "Outputs", "Template", "History", "Drift", "Why"):
        typist.use("link", tab)
        expect(page.locator("[aria-current=page]:focus")).to_have_text(tab)
    typist.use("link", "Change")
    typist.tab_to("textbox", "word")
    keyboard.type("s\n")
    typist.use("button", "Apply")
    console.reaches("Update complete")
    typist.use("link", "History")
    typist.use("link", "Roll back to revision 1")
    typist.use("button", "Apply")
    console.reaches("Update complete")
    typist.use("link", "Delete")
    typist.use("button", "Delete the stack")
    console.shows("typed has been deleted")
    typist.use("button", "Log out")
    expect(console.field("User name")).to_be_focused()


def test_writing_a_template_and_choosing_a_file(console, typist, tmp_path):
    (environment := tmp_path / "live.yaml").write_text("parameters: {word: chosen}")
    typist.use("link", "New stack")
    typist.tab_to("textbox", "Stack name")
    typist.keyboard.type("written")
    typist.use("button", "Write or paste a template")
    expect(console.field("Text of template.yaml")).to_be_focused()
    typist.keyboard.insert_text(json.dumps(template({}, parameters=WORD)))
    typist.reach(console.field("Choose files"))
    with console.page.expect_file_chooser() as chooser:
        typist.keyboard.press("Space")
    chooser.value.set_files(environment)
    expect(console.field("word")).to_have_value("chosen")

    typist.use("button", "Review the plan")
    typist.use("button", "Apply")

    console.reaches("Create complete")


def test_clearing_a_hook_and_stopping(console, typist, user):
    hooked = {"resource_registry": {"resources": {"handle": {"hooks": "pre-create"}}}}
    user.create("steered", WAITING, environment=hooked)
    console.visit("stacks", "steered")

    typist.use("button", "Clear the hook")
    console.shows("ready waits")
    typist.use("button", "Stop…")
    typist.keyboard.press("Escape")
    expect(console.page.get_by_role("button", name="Stop…")).to_be_focused()
    typist.keyboard.press("Enter")
    typist.use("button", "Stop")

    console.reaches("Create stopped")


def test_repairing_and_suspending(console, typist, user):
    renamed_by_hand(user, "mended")
    console.visit("stacks", "mended", "drift")

    typist.use("link", "Plan a repair")
    typist.use("button", "Apply")
    console.reaches("Update complete")
    typist.reach(console.page.get_by_text("More", exact=True))
    typist.keyboard.press("Enter")
    typist.use("button", "Suspend…")
    typist.use("button", "Suspend")

    console.reaches("Suspend complete")
