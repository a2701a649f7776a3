"""The cloud that a consumer works on, as its tests see it."""

import os
import subprocess

import requests
import yaml

# For each kind of object, its service and its collection.
_LISTS = {
    "stacks": ("orchestration", "/stacks"),
    "servers": ("compute", "/servers/detail"),
    "server_groups": ("compute", "/os-server-groups"),
    "volumes": ("block-storage", "/volumes/detail"),
    "backups": ("block-storage", "/backups"),
    "networks": ("network", "/v2.0/networks"),
    "subnets": ("network", "/v2.0/subnets"),
    "ports": ("network", "/v2.0/ports"),
    "routers": ("network", "/v2.0/routers"),
    "floatingips": ("network", "/v2.0/floatingips"),
    "security_groups": ("network", "/v2.0/security-groups"),
    "loadbalancers": ("load-balancer", "/v2/lbaas/loadbalancers"),
    "images": ("image", "/v2/images"),
}


def log_in(http, auth_url, user, scope):
    """Give `http` a token, and return the token's details."""
    identity = {"methods": ["password"], "password": {"user": user}}
    reply = http.post(f"{auth_url}/auth/tokens", json={"auth": {"identity": identity, "scope": scope}})
    assert reply.status_code == 201, reply.text
    http.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]
    return reply.json()["token"]


def endpoint(token, service):
    [entry] = [each for each in token["catalog"] if each["type"] == service]
    return next(each["url"] for each in entry["endpoints"] if each["interface"] == "public")


def session():
    http = requests.Session()
    http.trust_env = False
    return http


class Cloud:
    def __init__(self, clouds_file, entry="calor"):
        self.auth, self.http = yaml.safe_load(clouds_file.read_text())["clouds"][entry]["auth"], session()
        domain = {"name": "Default"}
        user = {"name": self.auth["username"], "password": self.auth["password"], "domain": domain}
        project = {"name": self.auth["project_name"], "domain": domain}
        self.token = log_in(self.http, self.auth["auth_url"], user, {"project": project})

    def call(self, method, service, path, **options):
        reply = self.http.request(method, endpoint(self.token, service) + path, **options)
        assert reply.ok, reply.text
        return reply

    def get(self, service, path, **options):
        return self.call("GET", service, path, **options).json()

    def list(self, kind):
        return self.get(*_LISTS[kind])[kind]

    def inventory(self):
        return {kind: sorted(each["id"] for each in self.list(kind)) for kind in _LISTS}


def run(*command, folder, status=0, **variables):
    """Run a program that inherits no login, proxy or settings file. Returns what it did."""
    environment = {"PATH": os.defpath, "HOME": folder, **variables}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=1200)
    assert done.returncode == status, done.stdout[-4000:] + done.stderr[-8000:]
    return done
