"""Swift as a test sees it, and guests that use its temporary URLs while calor works."""

import io
import json
import threading
import uuid
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest
import requests

from calor.resources.swift import storage
from calor.template.values import reveal
from tests.api.guests.fake_guests import inputs_of

_in_sandbox = []  # The world of the test that is running, if its cloud is the sandbox.


def at(method, url, **more):
    """A request without a token, as a guest makes it."""
    if _in_sandbox:
        request, response = requests.Request(method, url, **more).prepare(), requests.Response()
        body = request.body.encode() if isinstance(request.body, str) else request.body or b""
        reply = _in_sandbox[0].sandbox.handle(method, request.url, request.headers, body)
        response.status_code, response.raw = reply.status, io.BytesIO(reply.body)
        response.headers.update(reply.headers)
        return response
    assert urlsplit(url).hostname == "127.0.0.1"
    return requests.request(method, url, timeout=30, **more)


class Swift:
    def __init__(self, world):
        self.world, self._named = world, []

    def name(self):
        """For a container that is deleted after the test."""
        self._named.append(f"test-{uuid.uuid4().hex[:8]}")
        return self._named[-1]

    def head(self, *names):
        return self.world.run(storage.head(self.world.cloud, *names))

    def put(self, *names, body=b"", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        self.world.run(storage.put(self.world.cloud, *names, headers=headers, body=body))

    def objects(self, container):
        return [each["name"] for each in self.world.run(storage.listing(self.world.cloud, container, 1000))]

    def containers(self, stack):
        """Those that are named for a stack, or that its resources keep for temporary URLs."""
        names = [each["name"] for each in self.world.call(storage.SERVICE, "GET", "", format="json") or ()]
        owners = {name: (self.head(name) or {}).get("x-container-meta-calor-resource", name) for name in names}
        return [name for name in names if owners[name].startswith(stack.name)]

    def purge(self, container):
        while self.world.run(storage.purge(self.world.cloud, container)):
            self.world.sleep(0.1)

    def close(self):
        for name in self._named:
            self.purge(name)


@pytest.fixture
def swift(world):
    world.needs(storage.SERVICE)
    swift = Swift(world)
    _in_sandbox[:] = [world] if world.sandbox else []
    yield swift
    _in_sandbox.clear()
    swift.close()


def attributes(stack, name):
    """Of each of a resource's records, as they are stored."""
    store = stack.world.installation.store
    records = store.where(store.records, root_id=stack.id, name=name) if stack.id else []
    return [reveal(each.observed.attributes) for each in records if each.observed.attributes]


def polled_urls(stack, name="server"):
    sections = (each["os_collect_config"] for each in attributes(stack, name))
    return [url for each in sections if (url := (each.get("request") or {}).get("metadata_url"))]


@contextmanager
def meanwhile(act):
    """Calls `act` over and over."""
    stop, errors = threading.Event(), []

    def repeat():
        try:
            while not stop.wait(0.1):
                act()
        except Exception as error:
            errors.append(error)

    def repeat_in_virtual_time():
        try:
            if not stop.is_set():
                act()
                _in_sandbox[0].loop.call_later(0.3, repeat_in_virtual_time)
        except Exception as error:
            errors.append(error)

    thread = threading.Thread(target=None if _in_sandbox else repeat)
    thread.start()
    if _in_sandbox:
        repeat_in_virtual_time()
    try:
        yield
    finally:
        stop.set()
        thread.join()
    assert not errors


class Signaller:
    """Sends the same signals, once, to each URL that a stack's `handle` has."""

    def __init__(self, stack, *signals):
        self.stack, self.signals, self.urls = stack, signals, []

    def __call__(self):
        for each in attributes(self.stack, "handle"):
            if (url := each["endpoint"] or json.loads(each["signal"])["alarm_url"]) not in self.urls:
                self.urls.append(url)
                for signal in self.signals:
                    at("PUT", url, data=signal if isinstance(signal, bytes) else json.dumps(signal)).raise_for_status()


class Agent:
    """Polls the objects of a stack's `server`, and answers each config once. `ran` has their inputs."""

    def __init__(self, stack, report=None):
        self.stack, self.report, self.ran = stack, report, {}

    def __call__(self):
        replies = [at("GET", url) for url in polled_urls(self.stack)]
        for config in (config for reply in replies if reply.ok for config in reply.json()["deployments"]):
            inputs = inputs_of(config)
            if config["id"] not in self.ran and "deploy_signal_id" in inputs:
                self.ran[config["id"]] = inputs
                report = self.report or json.dumps({"deploy_status_code": 0, "deploy_stdout": inputs.get("word")})
                at(inputs["deploy_signal_verb"], inputs["deploy_signal_id"], data=report).raise_for_status()
