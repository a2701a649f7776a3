"""A fresh `calor serve`, with its default settings and a new state folder."""

import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import openstack
import requests
from requests.adapters import HTTPAdapter, Retry

from tests.api.served import Api


class CloudApi(Api):
    """A real cloud's user, calling the Heat in its catalogue, or else the server at `root`."""

    def __init__(self, cloud: str, root: str | None = None) -> None:
        self.sdk = openstack.connect(cloud=cloud)
        self.project = self.sdk.current_project_id
        self.url = f"{root}/v1/{self.project}" if root else self.sdk.session.get_endpoint(service_type="orchestration")
        self.root = self.url.partition("/v1/")[0]
        self.http = requests.Session()
        self.http.headers.update({"X-Auth-Token": self.sdk.auth_token, "Accept": "application/json"})
        # A server may close an idle connection just as a slow poll uses it again.
        self.http.mount(self.root, HTTPAdapter(max_retries=Retry(1, allowed_methods=["GET"])))


@dataclass(frozen=True)
class Calor:
    pid: int
    url: str
    folder: Path
    cloud: str | None

    def api(self, sandbox_entry: str = "calor") -> Api:
        if self.cloud is None:
            return Api(sandbox_entry, self.folder / "clouds.yaml")
        return CloudApi(self.cloud, self.url)

    def errors_logged(self) -> int:
        return (self.folder / "server.log").read_text().count('"level": "error"')


@contextmanager
def serving(cloud: str | None = None, config: Path | None = None) -> Iterator[Calor]:
    """Run a server on the sandbox, or on the named cloud without changing its catalogue."""
    with tempfile.TemporaryDirectory(prefix="calor-benchmark-") as name:
        folder = Path(name)
        flags = ["--host", "127.0.0.1", "--port", "0", "--format", "json", "--state-dir", folder / "state"]
        if cloud is None:
            flags += ["--sandbox", "--write-clouds", folder / "clouds.yaml"]
        elif config:
            flags += ["--config", config]
        command, log = [sys.executable, "-m", "calor", "serve", *flags], folder / "server.log"
        with log.open("w") as errors, subprocess.Popen(command, stdout=subprocess.PIPE, stderr=errors) as server:
            try:
                announced = b""
                while not announced.endswith(b"\n}\n") and (line := server.stdout.readline()):
                    announced += line
                if b'"url"' not in announced:
                    raise RuntimeError(f"calor serve did not start: {announced.decode()}{log.read_text()}")
                yield Calor(server.pid, json.loads(announced)["url"], folder, cloud)
            finally:
                server.terminate()
