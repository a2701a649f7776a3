"""The `calor_sandbox` fixture. Every pytest run loads this module, so it imports the rest only when a test asks."""

from __future__ import annotations

from collections.abc import Iterator

import pytest

import calor

__tracebackhide__ = True


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.addini("calor_seed", "seed files to load into each test's calor_sandbox", type="paths", default=[])


@pytest.fixture
def calor_sandbox(pytestconfig: pytest.Config) -> Iterator[calor.SandboxClient]:
    """A calor client with a new sandbox and a new state, for bringing templates up without a cloud."""
    with calor.SandboxClient(seed=pytestconfig.getini("calor_seed")) as client:
        yield client
