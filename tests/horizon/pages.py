"""What a user does in Horizon."""

import os
import re
from pathlib import Path

import yaml
from playwright.sync_api import expect


class Horizon:
    def __init__(self, page):
        self.page = page
        self.dialog = page.locator(".modal:visible").last

    def log_in(self, name, password):
        # The usual first page asks Nova for usage, which the sandbox does not keep.
        self.page.goto("/auth/login/?next=/project/stacks/")
        self.page.get_by_label("User Name").fill(name)
        self.page.locator("#id_password").fill(password)
        self.page.get_by_role("button", name="Sign In").click()
        self.page.wait_for_url("/project/stacks/")

    def row(self, name):
        return self.page.locator("tbody tr:visible").filter(has=self.page.get_by_text(name, exact=True))

    def column(self, number):
        return self.page.locator(f"tbody tr:visible td:nth-child({number})")

    def follow(self, link):
        with self.page.expect_navigation():
            self.page.get_by_role("link", name=link, exact=True).first.click()

    def tab(self, name):
        self.page.locator(".nav-tabs").get_by_role("link", name=name).click()
        return self.page.locator(".tab-pane.active")

    def fact(self, name):
        return self.page.locator("dt:visible", has_text=re.compile(f"^{name}$")).locator("+ dd")

    def act(self, stack, action):
        row = self.row(stack)
        if not (control := row.get_by_text(action)).is_visible():
            row.locator(".dropdown-toggle").click()
        control.click()

    def give_template(self, template, environment=None):
        for label, content in {"Template File": template, "Environment File": environment}.items():
            if content:
                text = content if isinstance(content, str) else yaml.safe_dump(content)
                upload = {"name": "given.yaml", "mimeType": "text/yaml", "buffer": text.encode()}
                self.dialog.get_by_label(label).set_input_files(upload)
        self.press("Next")

    def fill(self, fields):
        for label, value in fields.items():
            field = self.dialog.get_by_label(re.compile(rf"^\s*{label}"))
            if isinstance(value, bool):
                self.dialog.locator("label", has_text=label).click()
                expect(field).to_be_checked(checked=value)
            elif field.evaluate("field => field.tagName") == "SELECT":
                field.select_option(field.locator("option", has_text=value).first.get_attribute("value"))
            else:
                field.fill(value)

    def press(self, button):
        self.dialog.locator(".modal-footer").get_by_text(button).click()

    def screenshot(self, name):
        if folder := os.environ.get("CALOR_TEST_SCREENSHOTS"):
            self.page.screenshot(path=Path(folder, f"{name}.png"), full_page=True, animations="disabled")
