"""Debian's Chromium, driven by Playwright. The tests, the benchmark and the manual's pictures share this."""

import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from deno import find_deno_bin
from playwright.sync_api import expect, sync_playwright

from calor.sandbox import ACCOUNTS

PATIENCE_MS = 20_000  # Only so that a broken test ends.
_QUIET = "--disable-background-networking --disable-component-update --disable-sync --no-first-run --disable-quic"


@contextmanager
def chromium():
    """The one that CALOR_TEST_CHROMIUM names, or else the one on the path."""
    path = os.environ.get("CALOR_TEST_CHROMIUM") or shutil.which("chromium") or shutil.which("chromium-browser")
    if not path:
        raise RuntimeError("There is no chromium on the path. Install it, or name it in CALOR_TEST_CHROMIUM.")
    expect.set_options(timeout=PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=_QUIET.split())
        try:
            yield browser
        finally:
            browser.close()


@cache
def _axe():
    """The text of axe-core, in the version that deno.lock pins."""
    command = [find_deno_bin(), "info", "--quiet", "--frozen", "--json", "axe-core"]
    environment = {"DENO_TLS_CA_STORE": "mozilla,system", "DENO_NO_UPDATE_CHECK": "1", **os.environ}
    found = subprocess.run(command, cwd=Path(__file__).parent, env=environment, capture_output=True, check=True)
    [package] = json.loads(found.stdout)["npmPackages"].values()
    return Path(package["localPath"], "axe.min.js").read_text()


class Console:
    """One person's browser. `troubles` has scripts' errors, breaches of the policy, and requests to other servers."""

    def __init__(self, browser, url, **options):
        self.url, self.troubles = f"{url}/console/", []
        usual = {"viewport": {"width": 1280, "height": 800}, "locale": "en-GB", "timezone_id": "UTC"}
        self.context = browser.new_context(**usual | options)
        self.context.set_default_timeout(PATIENCE_MS)
        self.page = self.context.new_page()
        self.page.on("pageerror", lambda error: self.troubles.append(error.stack or error.message))
        self.page.on("console", self._note)
        self.page.on("request", lambda request: request.url.startswith(url) or self.troubles.append(request.url))

    def _note(self, message):
        # Chromium also logs each refusal of the server's, which the pages expect and show.
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self.troubles.append(message.text)

    def type_login(self, user="demo", password=None):
        self.field("User name").fill(user)
        self.field("Password").fill(password or ACCOUNTS[user].password)
        self.press("Log in")

    def log_in(self, user="demo", password=None):
        self.page.goto(self.url)
        self.type_login(user, password)
        expect(self.page.get_by_role("heading", name="Stacks", exact=True)).to_be_visible()
        return self

    def visit(self, *steps):
        self.page.goto(f"{self.url}#/{'/'.join(steps)}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def field(self, label):
        return self.page.get_by_label(label, exact=True)

    def choose(self, files):
        """Chooses files, given as {name: text or bytes}, as if from the disk."""
        as_bytes = {name: each if isinstance(each, bytes) else each.encode() for name, each in files.items()}
        chosen = [{"name": name, "mimeType": "", "buffer": content} for name, content in as_bytes.items()]
        self.field("Choose files").set_input_files(chosen)

    def open_document(self, name):
        """Opens the template, environment or file whose name ends so, and gives its editor."""
        ending = re.compile(re.escape(name).replace("/", r"\/") + "$")
        self.page.get_by_role("navigation", name="Template and files").get_by_text(ending).click()
        return self.page.get_by_role("textbox", name=ending)

    def apply(self, outcome):
        """Plans the form, applies the plan, and waits for the stack's status."""
        self.press("Review the plan")
        self.shows("Applying does no more")
        self.press("Apply")
        self.reaches(outcome)

    def card(self, heading):
        return self.page.get_by_role("article").filter(has=self.page.get_by_role("heading", name=heading, exact=True))

    @property
    def panel(self):
        return self.page.get_by_role("complementary")

    def violations(self):
        """What axe-core finds on the page."""
        self.page.evaluate(_axe())
        found = self.page.evaluate("axe.run({preload: false, resultTypes: ['violations']})")["violations"]
        return [(each["impact"], each["id"], each["nodes"][0]["html"][:200]) for each in found]

    def node(self, address):
        return self.page.locator(f'[role=treeitem][data-address="{address}"]')

    def shows(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text, use_inner_text=True)

    def lacks(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).not_to_contain_text(text, use_inner_text=True)

    def reaches(self, status):
        """Waits for the status in a stack's heading."""
        expect(self.page.locator(".state .status")).to_have_text(status)
