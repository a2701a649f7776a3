"""A bare HTTP client that works the same on the sandbox and on a real cloud."""

import json
import os
import time
import urllib.error
import urllib.request
from dataclasses import dataclass

import pytest

from calor.sandbox import ACCOUNTS, Profile, Sandbox

# The sandbox's profile, which the tests of this folder run under.
PROFILE = os.environ.get("CALOR_TEST_PROFILE") or None
PREFIXES = {"identity": "", "compute": "", "network": "/v2.0", "block-storage": "", "image": "/v2"}
NOWHERE = "00000000-0000-4000-8000-000000000000"


class Imitation:
    """The sandbox, on a clock that moves only when a test waits."""

    def __init__(self, path=None, **options):
        self.time = 1_800_000_000.0
        self.sandbox = Sandbox(path, now=self.now, **options)
        self.profile = self.sandbox.profile

    def now(self):
        return self.time

    def pause(self, seconds=0.3):
        self.time += seconds * self.sandbox.profile.slowness

    def credentials(self, name):
        return {"auth_url": f"{self.sandbox.base_url}/identity/v3", **vars(ACCOUNTS[name])}

    def send(self, method, url, headers, body):
        reply = self.sandbox.handle(method, url, headers, body)
        return reply.status, reply.headers, reply.body


class RealCloud:
    profile = Profile()

    def __init__(self, name):
        self.name = name
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def now(self):
        return time.time()

    def pause(self, seconds=0.3):
        time.sleep(seconds)

    def credentials(self, name):
        from openstack.config import OpenStackConfig

        suffix = {"demo": "", "alt_demo": "-alt", "admin": "-admin"}[name]
        return OpenStackConfig().get_one(self.name + suffix).config["auth"]

    def send(self, method, url, headers, body):
        request = urllib.request.Request(url, body or None, headers, method=method)
        try:
            response = self.opener.open(request, timeout=120)
        except urllib.error.HTTPError as error:
            response = error
        with response:
            return response.status, {name.lower(): value for name, value in response.headers.items()}, response.read()


@dataclass
class Response:
    status: int
    headers: dict
    body: object

    def __getitem__(self, name):
        assert self.status < 400, self
        return self.body[name]

    @property
    def error(self):
        """The status, with the name that Neutron, Nova or Cinder gives the error."""
        assert self.status >= 400, self
        [(name, details)] = self.body.items()
        return self.status, details["type"] if name == "NeutronError" else name

    @property
    def message(self):
        return next(iter(self.body.values()))["message"]


def send(cloud, method, url, body=None, headers=()):
    headers = {"Content-Type": "application/json", "Accept": "application/json", **dict(headers)}
    payload = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body).encode()
    for _ in range(200):
        status, answered, content = cloud.send(method, url, headers, payload)
        # These tests are about the services, so they get past a gateway, and wait for an operator's live migration.
        if status == 301:
            url = answered["location"]
        elif (
            answered.get("server") == "nginx" and status in (404, 502, 503) and "x-openstack-request-id" not in answered
        ):
            cloud.pause()
        elif status == 409 and b"task_state migrating" in content:
            cloud.pause(2)
        else:
            break
    is_json = content[:1] in (b"{", b"[", b'"') and not isinstance(body, bytes)
    return Response(status, answered, json.loads(content) if is_json else content)


class Api:
    def __init__(self, user, kind, url):
        self.user, self.kind, self.url = user, kind, url

    def request(self, method, path, body=None, version=None, headers=()):
        headers = {"X-Auth-Token": self.user.token, **dict(headers)}
        if version := version or {"compute": "2.79"}.get(self.kind):
            headers["OpenStack-API-Version"] = f"{'compute' if self.kind == 'compute' else 'volume'} {version}"
        return send(self.user.cloud, method, path if "://" in path else self.url + path, body, headers)

    def get(self, path, **options):
        return self.request("GET", path, **options)

    def post(self, path, body, **options):
        return self.request("POST", path, body, **options)

    def put(self, path, body=None, **options):
        return self.request("PUT", path, body, **options)

    def delete(self, path, **options):
        return self.request("DELETE", path, **options)

    def attempt(self, kind, version=None, **fields):
        """Ask for an object. If one is made, it is deleted when the test ends."""
        path = {"keypair": "/os-keypairs", "server_group": "/os-server-groups"}.get(kind, f"/{kind.replace('_', '-')}s")
        response = self.post(path, {kind: fields}, version=version)
        if response.status < 300:
            self.discard_later(f"{path}/{response[kind]['name' if kind == 'keypair' else 'id']}")
        return response

    def make(self, kind, **fields):
        return self.attempt(kind, **fields)[kind]

    def show(self, kind, item, **options):
        return self.get(f"/{kind.replace('_', '-')}s/{item['id']}", **options)[kind]

    def change(self, kind, item, **fields):
        return self.put(f"/{kind.replace('_', '-')}s/{item['id']}", {kind: fields})

    def settle(self, kind, item, status):
        def arrived():
            shown = self.show(kind, item)
            assert shown["status"].lower() != "error" or status.lower() == "error", shown
            return shown["status"] == status and not shown.get("OS-EXT-STS:task_state") and shown

        return self.user.until(arrived)

    def discard(self, path):
        self.user.until(lambda: self.delete(path).status in (202, 204, 404))
        if self.kind in ("compute", "block-storage"):
            self.user.until(lambda: self.get(path).status == 404)

    def discard_later(self, path):
        self.user.cleanups.append(lambda: self.discard(path))


class User:
    def __init__(self, cloud, name):
        self.cloud, self.cleanups, self.credentials = cloud, [], cloud.credentials(name)
        project = {"name": self.credentials["project_name"], "domain": {"name": "Default"}}
        response = self.log_in(self.password(), {"project": project})
        self.token, self.details = response.headers["x-subject-token"], response["token"]
        self.id, self.project_id = self.details["user"]["id"], self.details["project"]["id"]
        self.endpoints = {
            service["type"]: each["url"]
            for service in self.details["catalog"]
            for each in service["endpoints"]
            if each["interface"] == "public"
        }
        self.keystone, self.nova, self.neutron, self.cinder, self.glance = (
            Api(self, kind, self.endpoints[kind] + prefix) for kind, prefix in PREFIXES.items()
        )

    def service(self, kind, prefix):
        """One that a cloud may lack. CALOR_TEST_SERVICES lists those whose absence is a failure."""
        if kind not in self.endpoints:
            assert kind not in os.environ.get("CALOR_TEST_SERVICES", "").split(), f"the cloud has no {kind}"
            pytest.skip(f"needs a cloud with the {kind} service")
        return Api(self, kind, self.endpoints[kind] + prefix)

    def has(self, extension):
        return extension not in self.cloud.profile.missing_extensions

    def needs(self, extension=None, nova=1):
        """Skip the rest of the test under a profile that lacks an extension of Neutron, or a microversion."""
        if not self.has(extension) or self.cloud.profile.compute_version < nova:
            pytest.skip(f"needs {extension or f'Nova 2.{nova}'}")

    def ports_on(self, network_id):
        """A network's ports, apart from the one with which the cloud serves DHCP or metadata."""
        ports = self.neutron.get(f"/ports?network_id={network_id}")["ports"]
        return [each for each in ports if each["device_owner"] not in ("network:dhcp", "network:distributed")]

    def password(self, **changes):
        user = {"name": self.credentials["username"], "password": self.credentials["password"]}
        return {"password": {"user": {**user, "domain": {"name": "Default"}, **changes}}}

    def log_in(self, proof, scope=None):
        auth = {"identity": {"methods": list(proof), **proof}, **({"scope": scope} if scope else {})}
        return send(self.cloud, "POST", f"{self.credentials['auth_url']}/auth/tokens", {"auth": auth})

    def until(self, condition, timeout_s=90):
        deadline = self.cloud.now() + timeout_s * self.cloud.profile.slowness
        while not (result := condition()):
            assert self.cloud.now() < deadline, "timed out"
            self.cloud.pause()
        return result

    def image_id(self, name="cirros"):
        return self.glance.get(f"/images?name={name}")["images"][0]["id"]

    def public_id(self):
        return self.neutron.get("/networks?name=public&router:external=true")["networks"][0]["id"]

    def subnet(self, cidr="10.77.0.0/24", **fields):
        """A subnet on a network of its own."""
        network = self.neutron.make("network", name="contract")
        version = 6 if ":" in cidr else 4
        return self.neutron.make("subnet", network_id=network["id"], cidr=cidr, ip_version=version, **fields)

    def join(self, router, **interface):
        path = f"/routers/{router['id']}"
        self.cleanups.append(lambda: self.neutron.put(f"{path}/remove_router_interface", interface))
        return self.neutron.put(f"{path}/add_router_interface", interface)

    def attempt_server(self, **fields):
        defaults = {"name": "contract", "flavorRef": "1", "imageRef": self.image_id(), "networks": "none"}
        return self.nova.attempt("server", **defaults | fields)

    def server(self, **fields):
        return self.nova.settle("server", self.attempt_server(**fields)["server"], "ACTIVE")

    def act(self, server, action, body=None, **options):
        return self.nova.post(f"/servers/{server['id']}/action", {action: body}, **options)

    def volume(self, **fields):
        return self.cinder.settle("volume", self.cinder.make("volume", **{"size": 1} | fields), "available")
