"""A calor and a cloud to tell stories in: the sandbox on a virtual clock, or the cloud that CALOR_TEST_CLOUD names."""

import asyncio
import json
import os
import random
import uuid

import pytest

from calor.changes.pipeline import Pipeline
from calor.changes.policy import LOCAL
from calor.changes.request import ChangeRequest, CreateOrUpdate, Deletion, Waivers
from calor.changes.running import carry_out
from calor.cloud.configured import configured_cloud
from calor.engine.control import Control
from calor.engine.installation import Installation
from calor.resources.catalog import installed
from calor.runtime import Runtime
from calor.sandbox import Sandbox
from calor.service import views
from calor.service.reports import REPORTS
from calor.service.reports.subject import Subject
from calor.service.sandboxed import sandbox_cloud
from calor.store.store import Store
from calor.template.bundle import SourceDocument
from tests.virtual_time import VirtualLoop

REAL_CLOUD = os.environ.get("CALOR_TEST_CLOUD")
# The sandbox's profile, for tests that choose none themselves.
PROFILE = os.environ.get("CALOR_TEST_PROFILE") or None
# Asks that a stack which `up` has just made shows no drift. With "updates", any `up` must leave none.
CHECKS_DRIFT = os.environ.get("CALOR_TEST_DRIFT")


def under(*profiles):
    """Run a test once for each profile of the sandbox. On a real cloud, only "default" runs."""
    return pytest.mark.parametrize(
        "world", profiles, indirect=True, ids=lambda each: each if isinstance(each, str) else ""
    )


def hot(resources=None, **sections):
    return {"heat_template_version": "2021-04-16", "resources": resources or {}, **sections}


def resource(type, /, depends_on=None, **properties):
    return {"type": type, "properties": properties, **({"depends_on": depends_on} if depends_on else {})}


def ref(name):
    return {"get_resource": name}


def attr(*path):
    return {"get_attr": list(path)}


class World:
    """`sandbox` is None on a real cloud."""

    def __init__(self, folder, seed=0, account="demo", store=None, profile=PROFILE):
        self.folder, self._owns_store = folder, store is None
        if REAL_CLOUD:
            self.loop, self.sandbox, self.runtime = asyncio.new_event_loop(), None, Runtime()
            self.cloud = configured_cloud(REAL_CLOUD + {"demo": "", "admin": "-admin"}[account], self.runtime)
        else:
            self.loop = VirtualLoop()
            self.runtime = Runtime(self.loop.now, random.Random(seed), threads=False)
            self.sandbox = Sandbox(now=self.loop.now, seed=seed, profile=profile)
            self.cloud = sandbox_cloud(self.sandbox, self.runtime, account)
            self._at_first = self._objects()
        self.installation = Installation(store or Store.in_folder(folder), installed(), self.runtime, fetch=self._fetch)
        self.published = {}  # the text at each URL
        # A stored state of an earlier release has a cloud for the label "test".
        cloud_id = "" if store else next((each.cloud_id for each in self.installation.store.roots()), "")
        self.pipeline = Pipeline(self.installation, self.cloud, "test", cloud_id=cloud_id)
        self._stacks = []
        self.is_meddled_with = False  # Set by a story whose stack is meant to drift; see CHECKS_DRIFT.

    async def _fetch(self, url):
        if url not in self.published:
            raise LookupError(f"Nothing is at {url}")
        return self.published[url]

    def run(self, coroutine):
        return self.loop.run_until_complete(coroutine)

    def preview(self, name, change):
        request = ChangeRequest(name, change)
        preview = self.run(self.pipeline.preview(request, LOCAL))
        preview.request = request  # for `apply`
        return preview

    async def apply(self, preview, control=None, pipeline=None):
        """As `calor up --yes` does once it has shown the plan. Gives the stack as it ended."""
        pipeline = pipeline or self.pipeline
        accepted = await pipeline.submit(preview.request, LOCAL, preview)
        return await carry_out(pipeline.installation, pipeline.cloud, accepted, control or Control())

    def needs(self, *services):
        """Skip the test unless the cloud has these. CALOR_TEST_SERVICES lists those whose absence is a failure."""
        for service in set(services) - self.run(self.cloud.session()).endpoints.keys():
            assert service not in os.environ.get("CALOR_TEST_SERVICES", "").split(), f"the cloud has no {service}"
            pytest.skip(f"needs a cloud with the {service} service")

    def stack(self, name=None):
        """A stack that does not exist yet."""
        name = name or (f"t{uuid.uuid4().hex[:8]}" if REAL_CLOUD else f"stack{len(self._stacks)}")
        self._stacks.append(StackHandle(self, name))
        return self._stacks[-1]

    def up(self, template, parameters=None, **options):
        """A new stack; see StackHandle.up."""
        return self.stack().up(template, parameters, **options)

    def call(self, service, method, path, body=None, version=None, **query):
        return self.run(self.cloud.call(service, method, path, body, query=query, version=version))

    def get(self, collection, id):
        """An object of a `calor.cloud.collection.Collection`, or None."""
        return self.run(collection.get(self.cloud, id))

    def list(self, collection, **query):
        return self.run(collection.list(self.cloud, query))

    def sleep(self, seconds):
        self.run(asyncio.sleep(seconds))

    def _objects(self):
        inventory = self.sandbox.inventory().items()
        return {(kind, each.get("id") or each.get("name")) for kind, objects in inventory for each in objects}

    def added_objects(self):
        """The (kind, id) of all that the sandbox did not start with. Always empty on a real cloud."""
        return sorted(self._objects() - self._at_first) if self.sandbox else []

    def close(self):
        try:
            for stack in reversed(self._stacks if REAL_CLOUD else ()):
                if stack.stored():
                    stack.down()
        finally:
            self.run(self.cloud.close())
            if self._owns_store:
                self.installation.store.close()
            self.loop.close()


class StackHandle:
    """Resources are named by address: "web", or "group/0/server"."""

    def __init__(self, world, name):
        self.world, self.name, self.id, self.last_plan = world, name, None, None

    def stored(self):
        return self.world.run(self.world.pipeline.find(self.name))

    def propose(self, template, parameters=None, *, files=None, environments=(), ignore=(), **options):
        """Templates, files and environments are texts or maps. Options are those of `CreateOrUpdate`."""
        layers = [SourceDocument(f"env{index}.yaml", each) for index, each in enumerate(environments)]
        layers.append(SourceDocument("--parameter", parameters or {}, "values"))
        texts = {name: each if isinstance(each, str) else json.dumps(each) for name, each in (files or {}).items()}
        options.setdefault("waivers", Waivers(ignore))
        return self.world.preview(
            self.name, CreateOrUpdate(template and SourceDocument("main.yaml", template), texts, layers, **options)
        )

    def propose_deletion(self, ignore=(), unprotect=(), **options):
        return self.world.preview(self.name, Deletion(waivers=Waivers(ignore, unprotect), **options))

    def plan(self, template, parameters=None, **options):
        """{address: change as JSON} of all that is not kept; see `Change.to_json`."""
        plan = self.propose(template, parameters, **options).plan
        assert not plan.errors, [str(error) for error in plan.errors]
        return {change["address"]: change for change in reversed(plan.to_json()["changes"])}

    def actions(self, template, parameters=None, **options):
        """{address: "create", "update", "replace" or "delete"}."""
        return {address: change["action"] for address, change in self.plan(template, parameters, **options).items()}

    def errors(self, template, parameters=None, **options):
        """The errors of a plan, as texts."""
        return [str(error) for error in self.propose(template, parameters, **options).plan.errors]

    def up(self, template, parameters=None, *, expect=("CREATE_COMPLETE", "UPDATE_COMPLETE"), control=None, **options):
        """Create or update, e.g. `up(template, rollback=True, expect="ROLLBACK_COMPLETE")`."""
        return self._apply(self.propose(template, parameters, **options), expect, control)

    def down(self, expect="DELETE_COMPLETE", control=None, **options):
        return self._apply(self.propose_deletion(**options), expect, control)

    def _apply(self, proposal, expect, control):
        self.id, self.last_plan = proposal.stack.id, proposal.plan
        stack = self.world.run(self.world.apply(proposal, control))
        assert expect is None or stack.state in expect, f"{stack.state}: {stack.reason}"
        is_updated = stack.state == "UPDATE_COMPLETE" and CHECKS_DRIFT == "updates"
        if CHECKS_DRIFT and not self.world.is_meddled_with and (stack.state == "CREATE_COMPLETE" or is_updated):
            assert (found := self.drift()["resources"]) == [], f"DRIFT after {stack.state}: {json.dumps(found)}"
        return self

    def drift(self):
        """The report of `calor drift`."""

        async def login():
            return self.world.cloud

        return self.world.run(REPORTS["drift"](Subject(self.world.installation, self.stored(), login)))

    def show(self):
        return views.stack_details(self.world.installation.store.load(self.id))

    @property
    def status(self):
        return self.show()["status"]

    @property
    def reason(self):
        return self.show()["reason"]

    def resources(self):
        return {each["address"]: each for each in self.show()["resources"] if each["current"]}

    def physical_id(self, address):
        return self.resources()[address]["physical_id"]

    def outputs(self):
        return {
            name: each["value"]
            for name, each in views.outputs(self.world.installation.store.load(self.id).root).items()
        }

    def events(self):
        """(address, status) of each resource's events, oldest first."""
        return [
            (each.address, each.state)
            for each in self.world.installation.store.events_of(self.id)
            if not each.is_of_stack
        ]
