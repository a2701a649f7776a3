"""A `calor serve --sandbox` that can be killed and started again at the same address."""

import subprocess
import sys

from tests.api.served import Api, until


class Served:
    def __init__(self, folder, *options):
        self.folder, self._options, self._port = folder, options, "0"
        self.clouds, self.log = folder / "clouds.yaml", folder / "server.log"

    def start(self):
        self.clouds.unlink(missing_ok=True)
        places = ["--port", self._port, "--state-dir", self.folder / "state", "--write-clouds", self.clouds]
        with self.log.open("a") as output:
            command = [sys.executable, "-m", "calor", "serve", "--sandbox", *places, *self._options]
            self._process = subprocess.Popen(command, stdout=output, stderr=output)
        until(lambda: self.clouds.exists() or self._process.poll() is not None)
        assert self.clouds.exists(), self.log.read_text()
        self.api = Api("calor", self.clouds)
        self._port = self.api.root.rpartition(":")[2]

    def kill(self):
        self._process.kill()
        self._process.wait()

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *error):
        self.kill()


def status(api, stack, resource):
    return api.resources(stack)[resource]["resource_status"]


def metadata(api, stack, resource):
    return api.get(f"{stack}/resources/{resource}/metadata")["metadata"]
