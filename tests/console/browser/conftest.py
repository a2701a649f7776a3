import pytest

from tests.console.browsing import Console, chromium


@pytest.fixture(scope="session")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_console(browser, server):
    """Opens browser windows, and fails the test if a script fails in one, or it asks another server for anything."""
    opened = []

    def open_console(url=server.url, **options):
        opened.append(Console(browser, url, **options))
        return opened[-1]

    yield open_console
    for console in opened:
        console.context.close()
    assert [trouble for console in opened for trouble in console.troubles] == []


@pytest.fixture
def console(open_console):
    return open_console().log_in()


@pytest.fixture
def user(server):
    """The same person, through the Heat API."""
    return server.user()
