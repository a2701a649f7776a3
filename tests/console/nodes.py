"""Servers with a console on the virtual clock, which share a database, and a browser's cookie jar."""

import asyncio
import json
from contextlib import closing
from dataclasses import replace
from http.cookies import SimpleCookie

import pytest

from calor.api.app import create_app
from calor.api.fetching import Fetcher
from calor.api.identity import Identity
from calor.cloud.errors import NoReply
from calor.console.app import Console
from calor.sandbox import ACCOUNTS
from calor.server.sandboxing import ServedSandbox
from calor.server.trusts import Trusts
from calor.service.orchestrator import Orchestrator
from tests.cloud.front import answer
from tests.contract.client import Imitation, Response, User
from tests.world import World

DEMO, ALT, ADMIN = (ACCOUNTS[name] for name in ("demo", "alt_demo", "admin"))


class Site(Imitation):
    """The cloud, and the ways in which its Keystone may differ or fail."""

    def __init__(self, folder):
        self.world = World(folder, profile=None)
        self.sandbox = self.world.sandbox
        self.profile, self.store, self.run = self.sandbox.profile, self.world.installation.store, self.world.run
        self.outage, self.forbids_rescoping, self.padding = None, False, ""
        self.issued = []  # the tokens that calor has got for users
        self.admin = User(self, "admin")

    def now(self):
        return self.world.loop.now()

    def pause(self, seconds=0.3):
        self.run(asyncio.sleep(seconds))

    def validate(self, token):
        headers = {"X-Subject-Token": token, "OpenStack-Identity-Access-Rules": "1"}
        return self.admin.keystone.get("/auth/tokens", headers=headers)

    def revoke(self, token):
        assert self.admin.keystone.delete("/auth/tokens", headers={"X-Subject-Token": token}).status == 204

    def live_tokens(self):
        return [token for token in self.issued if self.validate(token).status == 200]

    def close(self):
        for task in (tasks := asyncio.all_tasks(self.world.loop)):
            task.cancel()
        if tasks:
            self.run(asyncio.wait(tasks))
        self.store.close()
        self.world.loop.close()


@pytest.fixture
def site(tmp_path):
    with closing(Site(tmp_path / "state")) as site:
        yield site


@pytest.fixture
def browser(site):
    return Browser(Node(site))


class Node:
    def __init__(self, site):
        self.site, installation = site, site.world.installation
        account = ServedSandbox(site.sandbox).service_account()
        self._transport = account.transport
        identity = Identity(replace(account, transport=self), installation.runtime)
        orchestrator = Orchestrator(installation, Trusts(installation, identity))
        self.app = Console(
            create_app(orchestrator, identity, Fetcher([])), identity, site.store, "http://calor.invalid"
        )
        site.run(orchestrator.start())
        self._rounds = site.world.loop.create_task(self.app.endings.run())

    def stop(self):
        self._rounds.cancel()
        self.site.pause(0)

    async def send(self, method, url, headers, body):
        site = self.site
        if site.outage:
            await asyncio.sleep({"refuses": 0, "hangs": 120}[site.outage])
            raise NoReply("No reply from Keystone")
        # `padding` makes the tokens that calor sees longer than the sandbox's own.
        headers = {name: value.rstrip("~") for name, value in headers.items()}
        body, is_for_user = body.replace(b"~", b""), url.endswith("/auth/tokens?nocatalog")
        parent = is_for_user and json.loads(body)["auth"]["identity"].get("token")
        if parent and site.forbids_rescoping and "project" in site.validate(parent["id"]).body.get("token", ()):
            return answer(403, {"error": {"message": "You are not authorized to rescope a scoped token."}})
        reply = await self._transport.send(method, url, headers, body)
        if is_for_user and (token := reply.headers.get("x-subject-token")):
            site.issued.append(token)
            reply.headers["x-subject-token"] += site.padding
        return reply


class Browser:
    def __init__(self, node, cookies=()):
        self.node, self.cookies = node, dict(cookies)

    def copy(self, node=None):
        return Browser(node or self.node, self.cookies)

    @property
    def cookie_header(self):
        return "; ".join(f"{name}={value}" for name, value in self.cookies.items())

    async def fetch(self, method, path, body=None):
        (path, _, query), sent = f"/console{path}".partition("?"), []
        headers = [(b"host", b"calor.invalid"), (b"x-calor-console", b"1"), (b"cookie", self.cookie_header.encode())]
        scope = {"type": "http", "scheme": "http", "method": method, "path": path, "raw_path": path.encode()}

        async def receive():
            return {"type": "http.request", "body": b"" if body is None else json.dumps(body).encode()}

        async def send(message):
            sent.append(message)

        await self.node.app(scope | {"query_string": query.encode(), "headers": headers}, receive, send)
        for line in (value.decode() for name, value in sent[0]["headers"] if name == b"set-cookie"):
            assert path == "/console/session" and len(line) <= 4096
            [(name, cookie)] = SimpleCookie(line).items()
            self.cookies[name] = cookie.value
            if cookie["max-age"] == "0":
                del self.cookies[name]
        return Response(sent[0]["status"], dict(sent[0]["headers"]), json.loads(sent[1]["body"]))

    def send(self, method, path, body=None):
        return self.node.site.run(self.fetch(method, path, body))

    def post(self, **body):
        return self.send("POST", "/session", body)

    def log_in(self, user="demo", **more):
        return self.post(user=user, password=DEMO.password, domain="Default", **more)

    def log_out(self):
        return self.send("DELETE", "/session")["revoked"]

    def enter(self, project_id):
        return self.send("PUT", "/session", {"project_id": project_id})

    def stacks(self, project_id=DEMO.project_id):
        return self.send("GET", f"/api/{project_id}/stacks")


def refusal(reply):
    return reply.status, reply.body["error"]["message"]
