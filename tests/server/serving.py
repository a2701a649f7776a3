"""A real `calor serve` in a process of its own, and small web servers for it to call. All are on loopback."""

import json
import os
import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import requests
import yaml

# The clients' tests run in an environment that has no calor.
CALOR = [os.environ["CALOR_TEST_COMMAND"]] if "CALOR_TEST_COMMAND" in os.environ else [sys.executable, "-m", "calor"]
PATIENCE_S = 120  # Only so that a broken test ends.


def until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return result


def template(resources, **sections):
    return {"heat_template_version": "2021-04-16", "resources": resources, **sections}


class Server:
    def __init__(self, folder, *flags, **variables):
        self.clouds_file, self.state, self._log = folder / "clouds.yaml", folder / "state", folder / "server.log"
        flags = flags or ("--sandbox", "--write-clouds", self.clouds_file)
        command = [*CALOR, "serve", "--format=json", "--port=0", "--state-dir", self.state, *flags]
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("OS_", "CALOR_"))}
        with self._log.open("a") as log:
            self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log, env=inherited | variables)
        announced = b""
        while not announced.endswith(b"}\n") and (line := self.process.stdout.readline()):
            announced += line
        assert b'"url"' in announced, (announced, self.log)
        self.url = json.loads(announced)["url"]

    @property
    def log(self):
        return self._log.read_text()

    def user(self, cloud="calor"):
        auth = yaml.safe_load(self.clouds_file.read_text())["clouds"][cloud]["auth"]
        return User(self.url, auth["auth_url"], auth["username"], auth["password"], auth["project_name"])

    def stop(self):
        self.process.terminate()
        self.process.stdout.close()
        return self.process.wait(PATIENCE_S)


class User:
    def __init__(self, url, auth_url, name, password, project):
        domain, self.url, self.auth_url, self.http = {"name": "Default"}, url, auth_url, requests.Session()
        self.http.trust_env = False
        identity = {
            "methods": ["password"],
            "password": {"user": {"name": name, "password": password, "domain": domain}},
        }
        auth = {"identity": identity, "scope": {"project": {"name": project, "domain": domain}}}
        reply = self.http.post(f"{auth_url}/auth/tokens", json={"auth": auth})
        self.token = self.http.headers["X-Auth-Token"] = reply.headers["X-Subject-Token"]
        self.id, self.project_id = (reply.json()["token"][key]["id"] for key in ("user", "project"))

    def call(self, method, path, body=None, **options):
        return self.http.request(method, f"{self.url}/v1/{self.project_id}{path}", json=body, **options)

    def create(self, name, resources, **more):
        reply = self.call("POST", "/stacks", {"stack_name": name, "template": template(resources), **more})
        assert reply.status_code == 201, reply.text
        return f"/stacks/{name}/{reply.json()['stack']['id']}"

    def outcome(self, path):
        def ended():
            status = self.call("GET", path).json()["stack"]["stack_status"]
            return not status.endswith("IN_PROGRESS") and status

        return until(ended)

    def trusts(self):
        return self.http.get(f"{self.auth_url}/OS-TRUST/trusts", params={"trustor_user_id": self.id}).json()["trusts"]


class _Handler(BaseHTTPRequestHandler):
    def answer(self):
        body = self.rfile.read(int(self.headers.get("Content-Length") or 0))
        self.server.seen.append((self.path, body))
        self.server.last_headers = self.headers
        page = self.server.pages.get(self.path.partition("?")[0], (404, {}, b""))
        status, headers, content = page() if callable(page) else page
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    do_GET = do_POST = answer

    def log_message(self, *message):
        pass


class Web(ThreadingHTTPServer):
    """`pages` has (status, headers, body), or a function that gives that, by path."""

    def __init__(self, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.url, self.pages, self.seen = f"http://{host}:{self.server_port}", {}, []
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        pass  # Several tests hang up on purpose.

    def close(self):
        self.shutdown()
        self.server_close()
