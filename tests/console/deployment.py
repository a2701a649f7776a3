"""calor set up as an operator would: a server with its own account, in front of a cloud with two projects.

The cloud is the sandbox, or the one that CALOR_TEST_CLOUD names. There the projects and users are made for the tests.
"""

import copy
import os
import uuid
from contextlib import ExitStack, closing
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox
from tests.console.accounts import assign
from tests.console.browsing import Console
from tests.console.gateway import Gateway
from tests.contract.client import RealCloud, User
from tests.server import serving

REAL_CLOUD = os.environ.get("CALOR_TEST_CLOUD")
_PASSWORD = ACCOUNTS["demo"].password


class _Cloud(RealCloud):
    """Logs in as the administrator, or as any user to any project."""

    def __init__(self, admin_login):
        super().__init__(REAL_CLOUD)
        self.admin_login = admin_login

    def credentials(self, changes):
        return self.admin_login | changes


class Deployment:
    """`colleague` is a member of both projects. A login that names no project enters `first`."""

    def __init__(self, folder, undo):
        if REAL_CLOUD:
            login, account = RealCloud(REAL_CLOUD).credentials("admin"), "heat"
        else:
            sandbox, account = undo.enter_context(closing(ServedSandbox())), "service"
            login = {"auth_url": f"{sandbox.url}/identity/v3", **vars(ACCOUNTS["admin"])}
        self._folder, self._cloud, self.auth_url = folder, _Cloud(login), login["auth_url"]
        self.admin = User(self._cloud, {})
        self.first, self.second = self._project("alt_demo", undo), self._project("demo", undo)
        self.colleague = self.user("demo", undo, [(self.first, "member"), (self.second, "member")])
        self.gateway = undo.enter_context(closing(Gateway(self.admin.endpoints)))
        self._variables = {
            "CALOR_KEYSTONE_AUTH_URL": self.auth_url,
            "CALOR_KEYSTONE_USERNAME": account,
            "CALOR_KEYSTONE_PASSWORD": login["password"],
            "CALOR_KEYSTONE_TOKEN_CACHE_S": "1",  # Or each revocation would take a minute to show.
            "http_proxy": self.gateway.url,
            "no_proxy": "",
            "NO_PROXY": "",
        }
        self.start(port=0)
        undo.callback(lambda: self.server.stop())

    def start(self, port=None):
        """Without a port, it takes that of the server that was stopped."""
        port = urlsplit(self.server.url).port if port is None else port
        self.server = serving.Server(self._folder, f"--port={port}", **self._variables)

    def _made(self, kind, name, undo, **fields):
        name = f"console-{name}-{uuid.uuid4().hex[:8]}"
        id = self.admin.keystone.post(f"/{kind}s", {kind: {"name": name, **fields}})[kind]["id"]
        undo.callback(self.admin.keystone.discard, f"/{kind}s/{id}")
        return SimpleNamespace(id=id, name=name)

    def _project(self, name, undo):
        if not REAL_CLOUD:
            return SimpleNamespace(id=ACCOUNTS[name].project_id, name=name)
        project = self._made("project", name, undo)
        undo.callback(self._require_empty, project)
        return project

    def _require_empty(self, project):
        neutron, own = self.admin.neutron, f"?project_id={project.id}"
        for group in neutron.get(f"/security-groups{own}&name=default")["security_groups"]:  # Neutron makes it unasked.
            neutron.discard(f"/security-groups/{group['id']}")
        assert neutron.get(f"/networks{own}")["networks"] == []
        assert self.admin.nova.get(f"/servers{own}&all_tenants=1")["servers"] == []

    def user(self, name, undo, roles):
        """The sandbox cannot make users, so there `name` is one of its own."""
        if REAL_CLOUD:
            user = self._made("user", name, undo, password=_PASSWORD)
        else:
            user = SimpleNamespace(id=ACCOUNTS[name].user_id, name=name)
        user.password = _PASSWORD
        for project, role in roles:
            assign(self.admin, user.id, project.id, role)
        return user

    def in_cloud(self, user, project):
        return User(self._cloud, {"username": user.name, "password": user.password, "project_name": project.name})

    def in_calor(self, user, project):
        return serving.User(self.server.url, self.auth_url, user.name, user.password, project.name)

    def is_valid(self, token):
        return self.admin.keystone.get("/auth/tokens", headers={"X-Subject-Token": token}).status == 200

    def revoke_sessions(self):
        for token in self.gateway.issued:
            self.admin.keystone.delete("/auth/tokens", headers={"X-Subject-Token": token})

    def delete_stacks(self):
        for project in (self.first, self.second):
            client = self.in_calor(self.colleague, project)
            for stack in client.call("GET", "/stacks").json()["stacks"]:
                client.call("DELETE", path := f"/stacks/{stack['stack_name']}/{stack['id']}")
                assert client.outcome(path) == "DELETE_COMPLETE"


# A sandbox is new for each test, since the tests change its fixed users.
@pytest.fixture(scope="session" if REAL_CLOUD else "function")
def site(tmp_path_factory):
    with ExitStack() as undo:
        yield Deployment(tmp_path_factory.mktemp("deployment"), undo)


@pytest.fixture
def person(site):
    """A member of the first project, and a reader of the second."""
    with ExitStack() as undo:
        site.gateway.issued.clear()
        user = site.user("reader", undo, [(site.first, "member"), (site.second, "reader")])
        undo.callback(site.delete_stacks)
        yield user


@pytest.fixture
def window(browser, site, person):
    """The person's browser, at the login."""
    console = Console(browser, site.server.url)
    with closing(console.context):
        console.visit()
        yield console
    assert not console.troubles, console.troubles


def new_tab(console, url):
    tab = copy.copy(console)
    tab.page = console.context.new_page()
    tab.page.on("pageerror", lambda error: tab.troubles.append(error.stack or error.message))
    tab.page.goto(url)
    return tab


def log_in(console, user, project=None):
    """Logs in where the browser stands. Then it must be in `project`."""
    console.type_login(user.name, user.password)
    expect(console.page.get_by_role("banner")).to_contain_text(f"Project {project.name}" if project else user.name)
    return console
