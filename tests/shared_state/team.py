"""A team with a shared state. Its cloud is a sandbox on loopback, and each command has a new, empty home folder."""

import asyncio
import itertools
import json
import os
import uuid
from contextlib import ExitStack

import pytest
import yaml

from calor.cloud.configured import configured_cloud
from calor.runtime import Runtime
from calor.service.local.shared_state import object_store
from calor.store.shared.address import StateUrl
from tests.cli.served import ServedSandbox
from tests.cli.test_clouds import auth

PASSPHRASE = "correct horse battery staple"
DATABASE, S3 = os.environ.get("CALOR_TEST_DATABASE"), json.loads(os.environ.get("CALOR_TEST_S3", "null"))
REAL_SWIFT = os.environ.get("CALOR_TEST_SWIFT")  # an entry of the file that OS_CLIENT_CONFIG_FILE names
_CLOUDS_FILE = os.environ.get("OS_CLIENT_CONFIG_FILE")


def _needs(kind, setting, variable):
    return pytest.param(kind, marks=[pytest.mark.slow, pytest.mark.skipif(not setting, reason=f"needs {variable}")])


REAL_STORES = [
    _needs("s3", S3, "CALOR_TEST_S3"),
    _needs("postgresql", DATABASE, "CALOR_TEST_DATABASE"),
    _needs("real_swift", REAL_SWIFT, "CALOR_TEST_SWIFT"),
]
# `swift` and `rgw` are the sandbox's.
STORES = [pytest.param(each, marks=pytest.mark.slow) for each in ("swift", "rgw")] + REAL_STORES
on_every_store = pytest.mark.parametrize("team", STORES, indirect=True)


class Team:
    def __init__(self, shell, monkeypatch, kind):
        self.shell, self._monkeypatch, self.kind = shell, monkeypatch, kind
        self._opened, self._homes, self._clouds = ExitStack(), itertools.count(), {}
        self.server = self.add_cloud("prod", profile="rgw" if kind == "rgw" else None)
        self.sandbox, self.url = self.server.sandbox, self.new_store()
        variables = {"OS_CLOUD": "prod", "CALOR_STATE": self.url, "CALOR_STATE_KEY": PASSPHRASE}
        for name, value in variables.items():
            monkeypatch.setenv(name, value)

    def add_cloud(self, name, **options):
        server = ServedSandbox(**options)
        self._opened.callback(server.close)
        self.name_cloud(name, {"auth": auth(server.url, "demo"), "region_name": "RegionOne"})
        return server

    def name_cloud(self, name, entry):
        self._clouds[name] = entry
        self.shell.write("clouds.yaml", {"clouds": self._clouds})

    def new_store(self):
        name = f"t{uuid.uuid4().hex[:12]}"
        if self.kind == "s3":
            self._monkeypatch.setenv("AWS_ACCESS_KEY_ID", S3["accessKey"])
            self._monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", S3["secretKey"])
            self._monkeypatch.setenv("AWS_ENDPOINT_URL", S3["endpoint"])
            return f"s3://{S3['bucket']}/{name}"
        if self.kind == "postgresql":
            import psycopg

            with psycopg.connect(DATABASE, autocommit=True) as connection:
                connection.execute(f"CREATE SCHEMA {name}")
            return f"{DATABASE}?options=-csearch_path%3D{name}"
        if self.kind == "real_swift":
            with open(_CLOUDS_FILE) as file:
                self.name_cloud("real", yaml.safe_load(file)["clouds"][REAL_SWIFT])
            return f"swift://{name}?cloud=real"
        return f"swift://{name}"

    def new_home(self):
        home = self.shell.folder / f"home{next(self._homes)}"
        self._monkeypatch.setenv("CALOR_HOME", str(home))
        return home

    def __call__(self, line, *more, expect=0):
        self.new_home()
        return self.shell(line, *more, expect=expect)

    def start(self, line, **options):
        self.new_home()
        return self.shell.start(line, **options)

    def up(self, template, name="s", flags="", expect=0):
        self.shell.write("t.yaml", template)
        return self(f"up {name} -t t.yaml --yes {flags}", expect=expect)

    def raw(self, method, *arguments):
        """Call the object store directly."""
        url = StateUrl.parse(self.url)

        async def call():
            cloud = configured_cloud(url.options.get("cloud"), Runtime()) if url.kind == "swift" else None
            store = object_store(url, cloud)
            try:
                return await getattr(store, method)(*arguments)
            finally:
                await store.close()

        return asyncio.run(call())

    def names(self, kind):
        return sorted(each["name"] for each in self.sandbox.inventory()[kind] if each["name"] not in _BUILT_IN)

    def close(self):
        self._opened.close()


_BUILT_IN = {"public", "private", "public-subnet", "private-subnet", "router1", "default"}
