from contextlib import closing

import pytest

from calor.cloud.transport import HttpTransport
from calor.sandbox import Sandbox
from tests.cli.conftest import calor
from tests.cli.served import ServedSandbox
from tests.generating.projects import Project, Served
from tests.server.conftest import start
from tests.world import PROFILE

__all__ = ["calor", "start"]


@pytest.fixture
def served(request):
    """A test may choose the sandbox's profile, as an indirect parameter."""
    with closing(ServedSandbox()) as served:
        served.sandbox = Sandbox(base_url=served.url, pace=0, seed=1, profile=getattr(request, "param", PROFILE))
        yield served


@pytest.fixture
def log_in(calor, served):
    return lambda account: Project(Served(f"{served.url}/identity/v3"), account, account, calor)


@pytest.fixture
def project(log_in):
    """An empty project of the sandbox."""
    return log_in("alt_demo")


@pytest.fixture
def writes(monkeypatch):
    """The requests that this process's commands have sent to change something, apart from logins and calor's API."""
    sent, send = [], HttpTransport.send

    async def noted(self, method, url, headers, body):
        if method not in ("GET", "HEAD") and "/auth/tokens" not in url and "/calor/v1/" not in url:
            sent.append(f"{method} {url}")
        return await send(self, method, url, headers, body)

    monkeypatch.setattr(HttpTransport, "send", noted)
    return sent
