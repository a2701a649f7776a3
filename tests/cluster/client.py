"""Using a cluster through any node, and seeing what its database, its cloud and its logs hold."""

import asyncio
import contextlib
import json
import os
import signal
import sqlite3
import time
from collections import Counter
from datetime import datetime

from temporalio.client import Client

from calor.sandbox import ACCOUNTS, Sandbox
from calor.store.store import Store
from scripts.local_cluster import NODES
from tests.server.serving import User
from tests.world import ref, resource

PATIENCE_S = 240  # Only so that a broken test ends.


def until(condition, every_s=0.2):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(every_s)
    return result


def gate(name, after=None):
    """A wait condition, which a signal to `NAME handle` opens."""
    condition = resource("OS::Heat::WaitCondition", after, handle=ref(f"{name}_handle"), timeout=3000)
    return {f"{name}_handle": resource("OS::Heat::WaitConditionHandle"), name: condition}


def open_gate(user, path, name):
    reply = user.call("POST", f"{path}/resources/{name}_handle/signal", {"status": "SUCCESS"})
    assert reply.status_code == 200, reply.text


def id_of(path):
    return path.rpartition("/")[2]


class Onlooker:
    def __init__(self, cluster):
        self.cluster = cluster
        self.store = Store.in_postgres(cluster.database, cluster.state / "state.key")
        self.sandbox = Sandbox(cluster.state / "sandbox.db")
        self._at_first = self._objects()

    def close(self):
        self.store.close()
        self.sandbox.close()

    def user(self, node):
        url, account = self.cluster.url(node), ACCOUNTS["demo"]
        return User(url, f"{url}/sandbox/identity/v3", account.username, account.password, account.project_name)

    def _objects(self):
        inventory = self.sandbox.inventory()
        return {(kind, each.get("id") or each["name"]) for kind, objects in inventory.items() for each in objects}

    def added(self):
        return self._objects() - self._at_first

    def added_kinds(self):
        return Counter(kind for kind, _ in self.added())

    def states(self, paths):
        return Counter(self.store.get(self.store.stacks, id_of(path)).state for path in paths)

    def ended(self, paths):
        until(lambda: not set(self.store.unfinished()) & set(map(id_of, paths)))
        return self.states(paths)

    def await_resource(self, paths, name, state):
        def reached():
            found = self.store.where(self.store.records, name=name)
            return {each.root_id for each in found if each.state == state} >= set(map(id_of, paths))

        until(reached)

    def takeovers(self):
        """(time, node, stack id), oldest first."""
        lines = ((node, line) for node in NODES for line in self.cluster.log(node).splitlines())
        entries = ((node, json.loads(line)) for node, line in lines if '"driving"' in line and line.endswith("}"))
        return sorted(
            (datetime.fromisoformat(each["time"]).timestamp(), node, each["stack_id"]) for node, each in entries
        )

    def owners(self):
        return {id: node for _, node, id in self.takeovers()}

    def bystander(self, path):
        """A user of a node that is not driving the stack."""
        owner = self.owners()[id_of(path)]
        return self.user(next(node for node in NODES if node != owner))

    def kill(self, part):
        self.cluster.signal(part, signal.SIGKILL)
        until(lambda: not self.cluster.pid(part))

    def freeze(self, node):
        # A node that froze with the lock on the sandbox's file would freeze the imitation cloud too.
        with contextlib.closing(sqlite3.connect(self.cluster.state / "sandbox.db", 60, isolation_level=None)) as file:
            file.execute("BEGIN IMMEDIATE")
            self.cluster.signal(node, signal.SIGSTOP)
            os.waitpid(self.cluster.pid(node), os.WUNTRACED)

    def temporal(self, work):
        async def connected():
            return await work(await Client.connect(self.cluster.temporal))

        return asyncio.run(connected())
