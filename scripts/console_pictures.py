"""Pictures of the console, with the shop example on the sandbox. They look best with the font Inter installed."""

import argparse
import io
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import expect

from tests.console.browsing import Console, chromium
from tests.server.serving import Server

ROOT = Path(__file__).parent.parent
FAILING = """\
heat_template_version: 2021-04-16
resources:
  network: {type: OS::Neutron::Net}
  workers: {type: workers.yaml, properties: {network: {get_resource: network}}}
"""
WORKERS = """\
heat_template_version: 2021-04-16
parameters:
  network: {type: string}
resources:
  subnet:
    type: OS::Neutron::Subnet
    properties: {network: {get_param: network}, cidr: 10.1.0.0/24}
  port:
    type: OS::Neutron::Port
    properties:
      network: {get_param: network}
      fixed_ips: [{subnet: {get_resource: subnet}, ip_address: 10.2.0.5}]
"""


def save_small(page, path):
    picture = Image.open(io.BytesIO(page.screenshot(animations="disabled"))).convert("RGB")
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE).save(path, optimize=True)


def bring_up_shop(console, shoot):
    page = console.page
    console.follow("New stack")
    page.get_by_label("Name", exact=False).first.fill("shop")
    page.get_by_label("Choose a folder").set_input_files(ROOT / "examples/shop")
    page.get_by_label("Tags").fill("production")
    shoot("new", "shop/web.yaml")
    console.press("Review the plan")
    shoot("plan-create", "to create")
    console.press("Apply")
    shoot("graph-live", "in progress")
    console.reaches("Create complete")


def change_shop(console, shoot):
    console.visit("stacks", "shop", "change")
    console.page.get_by_label("Value of flavor").fill("m1.small")
    console.page.get_by_label("Value of web_count").fill("1")
    console.page.get_by_label("Value of data_gb").fill("2")
    shoot("change", "Parameters")
    console.press("Review the plan")
    shoot("plan-update", "to update")
    console.page.get_by_label("I accept that data will be destroyed").check()
    console.press("Apply")
    console.reaches("Update complete")


def rename_a_network(user):
    listed = user.call("GET", "/stacks/shop/resources").json()["resources"]
    id = next(each["physical_resource_id"] for each in listed if each["resource_name"] == "network")
    user.http.put(f"{user.url}/sandbox/network/v2.0/networks/{id}", json={"network": {"name": "renamed-by-hand"}})


def tour(console, user, shoot):
    body = {"stack_name": "batch", "template": FAILING, "files": {"workers.yaml": WORKERS}, "tags": "staging"}
    user.call("POST", "/stacks", body)
    console.visit("stacks", "shop", "timeline")
    shoot("timeline", "critical path:")
    change_shop(console, shoot)
    rename_a_network(user)
    for name, steps, text in (
        ("stacks", "", "Create failed"),
        ("details", "stacks/shop/details", "Parameters"),
        ("events", "stacks/shop/events", "Reason"),
        ("outputs", "stacks/shop/outputs", "urls"),
        ("history", "stacks/shop/history", "Revision 2"),
        ("drift", "stacks/shop/drift", "drifted"),
        ("plan-repair", "stacks/shop/repair", "to update"),
        ("plan-rollback", "stacks/shop/rollback/1", "to update"),
        ("plan-delete", "stacks/shop/delete", "to delete"),
        ("graph-failed", "stacks/batch/graph/workers%2Fport", "Find the cause"),
        ("why", "stacks/batch/why", "Written at"),
    ):
        console.visit(steps)
        shoot(name, text)
    console.visit("stacks", "shop")
    console.page.emulate_media(color_scheme="dark")
    shoot("graph-dark", "complete")
    console.visit("stacks", "shop", "delete")
    shoot("plan-dark", "to delete")


def main():
    parser = argparse.ArgumentParser("scripts/console-pictures", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for a picture of every page")
    folder = parser.parse_args().folder
    with tempfile.TemporaryDirectory() as state, chromium() as browser:
        server = Server(Path(state))
        try:
            console = Console(browser, server.url, device_scale_factor=1.5)
            page = console.page

            def shoot(name, awaited):
                if folder:
                    console.shows(awaited)
                    page.screenshot(path=folder / f"{name}.png", animations="disabled")

            page.goto(console.url)
            shoot("login", "User name")
            console.log_in()
            shoot("stacks-empty", "no stacks yet")
            bring_up_shop(console, shoot)
            console.node("database").click()
            page.mouse.move(0, 0)
            expect(page.get_by_role("complementary")).to_contain_text("OS::Nova::Server")
            shoot("graph", "Needs")
            page.get_by_role("button", name="Close").click()
            page.mouse.move(0, 0)
            page.set_viewport_size({"width": 1280, "height": 680})
            page.wait_for_timeout(200)
            save_small(page, ROOT / "docs/figures/console.png")
            page.set_viewport_size({"width": 1280, "height": 800})
            if folder:
                tour(console, server.user(), shoot)
            if console.troubles:
                raise SystemExit("\n".join(console.troubles))
        finally:
            server.stop()


if __name__ == "__main__":
    main()
