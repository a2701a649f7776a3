"""A running `calor serve --sandbox`, and a plain HTTP client for it or for any other Heat API."""

import subprocess
import sys
import time
import uuid
from contextlib import contextmanager

import openstack
import requests


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return result


@contextmanager
def serving(folder):
    """Gives the path of the server's clouds.yaml."""
    clouds, log = folder / "clouds.yaml", folder / "server.log"
    options = ["--sandbox", "--port", "0", "--state-dir", folder / "state", "--write-clouds", clouds]
    with log.open("w") as output:
        server = subprocess.Popen([sys.executable, "-m", "calor", "serve", *options], stdout=output, stderr=output)
    try:
        until(lambda: clouds.exists() or server.poll() is not None)
        assert clouds.exists(), log.read_text()
        yield clouds
    finally:
        server.terminate()
        server.wait()


class Api:
    def __init__(self, cloud, clouds_file=None):
        files = {"config_files": [str(clouds_file)], "load_envvars": False} if clouds_file else {}
        self.sdk = openstack.connection.Connection(config=openstack.config.OpenStackConfig(**files).get_one(cloud))
        self.url = self.sdk.session.get_endpoint(service_type="orchestration")
        self.root, self.project = self.url.split("/v1/")
        self.http = requests.Session()
        self.http.headers.update({"X-Auth-Token": self.sdk.auth_token, "Accept": "application/json"})

    def send(self, method, path, body=None, *, raw=None, **query):
        return self.http.request(method, self.url + path, json=body, data=raw, params=query, allow_redirects=False)

    def call(self, method, path, body=None, **query):
        reply = self.send(method, path, body, **query)
        assert reply.status_code < 300, reply.text
        return reply.json() if reply.content else None

    def get(self, path, **query):
        return self.call("GET", path, **query)

    def refusal(self, method, path, body=None, **more):
        """The status and the message."""
        reply = self.send(method, path, body, **more)
        assert reply.status_code >= 400, reply.text
        return reply.status_code, reply.json()["error"]["message"]

    def start(self, template, **more):
        """The new stack's path."""
        body = {"stack_name": f"t{uuid.uuid4().hex[:10]}", "template": template, **more}
        return f"/stacks/{body['stack_name']}/{self.call('POST', '/stacks', body)['stack']['id']}"

    def create(self, template, **more):
        return self.wait(self.start(template, **more), "CREATE_COMPLETE")

    def update(self, path, method="PUT", **body):
        self.call(method, path, body)
        return self.wait(path, "UPDATE_COMPLETE")

    def delete(self, path):
        self.call("DELETE", path)
        self.wait(path, "DELETE_COMPLETE")

    def wait(self, path, status):
        def has_ended():
            state = self.show(path)["stack_status"]
            return state.startswith(status.split("_")[0]) and not state.endswith("PROGRESS")

        until(has_ended)
        assert self.show(path)["stack_status"] == status, self.show(path)["stack_status_reason"]
        return path

    def show(self, path):
        return self.get(path)["stack"]

    def outputs(self, path):
        return {each["output_key"]: each["output_value"] for each in self.show(path)["outputs"]}

    def resources(self, path, **query):
        return {each["resource_name"]: each for each in self.get(f"{path}/resources", **query)["resources"]}

    def nested(self, path, name):
        (href,) = (link["href"] for link in self.resources(path)[name]["links"] if link["rel"] == "nested")
        return href.removeprefix(self.url)
