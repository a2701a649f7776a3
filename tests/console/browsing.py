"""Debian's Chromium, driven by Playwright. The tests, the benchmark and the manual's pictures share this."""

import os
import shutil
from contextlib import contextmanager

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

    def log_in(self, user="demo"):
        self.page.goto(self.url)
        self.page.get_by_label("User name").fill(user)
        self.page.get_by_label("Password").fill(ACCOUNTS[user].password)
        self.press("Log in")
        expect(self.page.get_by_role("heading", name="Stacks", exact=True)).to_be_visible()
        return self

    def visit(self, *steps):
        self.page.goto(f"{self.url}#/{'/'.join(steps)}")

    def press(self, name):
        self.page.get_by_role("button", name=name, exact=True).click()

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).click()

    def node(self, address):
        return self.page.locator(f'[role=treeitem][aria-label^="{address}, "]')

    def shows(self, *texts):
        for text in texts:
            expect(self.page.locator("main")).to_contain_text(text, use_inner_text=True)

    def reaches(self, status):
        """Waits for the status in a stack's heading."""
        expect(self.page.locator(".state")).to_contain_text(status)
