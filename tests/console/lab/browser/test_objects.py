"""What forms and panels read from the real services."""

import json

import pytest
from playwright.sync_api import expect

from tests.console.deployment import log_in
from tests.console.stacks import upload
from tests.server.serving import template
from tests.world import resource

PARAMETERS = {name: {"type": "string"} for name in ("image", "flavor", "network", "key")}
GIVEN = {name: {"get_param": name} for name in PARAMETERS}
SERVER = resource(
    "OS::Nova::Server",
    image=GIVEN["image"],
    flavor=GIVEN["flavor"],
    key_name=GIVEN["key"],
    networks=[{"network": GIVEN["network"]}],
)
FILES = {"server.yaml": json.dumps(template({"server": SERVER}, parameters=PARAMETERS))}


@pytest.fixture
def cloud(site, person):
    """The person's own client. What it makes is deleted after the stacks that use it."""
    client = site.in_cloud(person, site.first)
    yield client
    site.delete_stacks()
    for cleanup in reversed(client.cleanups):
        cleanup()


def test_a_server_is_made_from_the_clouds_choices_and_its_panel_has_its_address(site, person, window, cloud):
    cloud.subnet()
    cloud.nova.make("keypair", name="laptop")
    upload(log_in(window, person), "machine", FILES)

    for label, value in {"image": "cirros", "flavor": "m1.tiny", "network": "contract", "key": "laptop"}.items():
        window.field(f"Choices for {label}").select_option(value)
        expect(window.field(label)).to_have_value(value)
    # Another project has the network `private`, and another user the key `mine`.
    expect(window.field("Choices for network")).not_to_contain_text("private")
    expect(window.field("Choices for key")).not_to_contain_text("mine")
    window.press("Review the plan")
    with site.gateway.breaking("compute", "hangs", at_first_write=True):
        window.press("Apply")
        window.shows("server waits for the cloud to answer, until")
    window.reaches("Create complete")
    window.node("server").click()

    [server] = cloud.nova.get("/servers/detail")["servers"]
    assert (server["image"]["id"], server["key_name"]) == (cloud.image_id(), "laptop")
    address = server["addresses"]["contract"][0]["addr"]
    expect(window.panel.get_by_role("button", name=f"Copy {address}")).to_be_visible()
    for text in (server["name"], "m1.tiny", "It is as the records say"):
        expect(window.panel).to_contain_text(text)


def test_a_form_says_when_a_service_gives_no_choices_and_asks_again(site, person, window):
    with site.gateway.breaking("image", 503):
        upload(log_in(window, person), "machine", FILES)
        window.field("Choices for flavor").select_option("m1.tiny")
        window.shows("The cloud gave no choices")

    window.press("Ask again")

    window.field("Choices for image").select_option("cirros")
