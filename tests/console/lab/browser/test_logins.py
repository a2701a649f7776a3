"""The sandbox's tests of logins and projects, on a real Keystone."""

from tests.console.browser.test_logins import *  # noqa: F403
