import re
import subprocess
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from playwright.sync_api import expect

from tests.console.browsing import Console, chromium
from tests.manual.pages import Command, steps
from tests.manual.reader import ROOT


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def site(tmp_path):
    subprocess.run([ROOT / "scripts/manual", "--site-dir", tmp_path], check=True)
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.usefixtures("installed_demo")
def test_the_tutorials_steps_in_the_console_work(reader, browser):
    before, after = (ROOT / "docs/tutorial.md").read_text().split("## Open the console")
    alone, served = before.split("## Start a server")
    preparing = [step for step in steps(alone) if not (isinstance(step, Command) and step.shown)]
    for step in (*preparing, *steps(served)):
        reader.follow(step)
    [url] = re.findall(r"The console is at (.*)/console/", "".join(reader.printed))

    console = Console(browser, url).log_in()
    console.follow("blog")
    expect(console.node("posts")).to_be_visible()
    console.follow("Change")
    console.field("flavor").fill("m1.small")
    console.press("Review the plan")
    console.shows("1 to update", "resize")
    console.press("Apply")
    console.reaches("Update complete")
    console.follow("Timeline")
    console.shows("server")
    console.follow("History")
    console.shows("m1.small")

    assert console.troubles == []
    for step in steps(after):
        reader.follow(step)


def test_the_site_is_read_and_searched_without_another_host(browser, site, tmp_path):
    page, elsewhere = browser.new_page(), []

    def stop(route):
        elsewhere.append(route.request.url)
        route.abort()

    page.context.route(lambda url: not url.startswith(site), stop)
    for path in (*tmp_path.glob("*.html"), tmp_path / "reference/commands.html"):
        page.goto(f"{site}/{path.relative_to(tmp_path)}")
    page.get_by_role("textbox", name="Search").press_sequentially("unprotect")

    expect(page.locator(".md-search-result__list")).to_contain_text("Tutorial")
    assert elsewhere == []
