"""Types that use only what `calor.plugin` has always had, and one that says how it differs."""

from dataclasses import replace

import pytest

from calor.plugin import IN_PLACE, SELF, Collection, Creation, Health, Prop, ResourceType, RestType, Search
from tests.engine.drift.manual_changes import found, repair
from tests.internals import NETWORKS, Catalog, Pipeline
from tests.preflight.plans import Look
from tests.world import hot, resource


class Declared(RestType):
    name, service = "Test::Declared", "network"
    api = Collection("network", "/networks", "network", "networks")
    properties = {"label": Prop("string", "", change=IN_PLACE, sent_as="name"), "description": Prop("string", "")}


class Blind(ResourceType):
    name, service = "Test::Blind", "network"
    properties = {"label": Prop("string", "", change=IN_PLACE)}

    async def create(self, obj):
        def creation(token):
            async def send():
                return (await NETWORKS.create(obj.cloud, {"name": obj.props["label"], "description": token}))["id"]

            return Creation(send, Search(NETWORKS, {"description": token}, {"description": token}))

        await obj.make(SELF, creation)

    async def update(self, obj):
        await NETWORKS.update(obj.cloud, obj.id, {"name": obj.props["label"]})

    async def delete(self, obj):
        await NETWORKS.delete(obj.cloud, obj.id)


class Observant(Blind):
    name = "Test::Observant"

    async def observe(self, obj):
        return Health.READY if await NETWORKS.get(obj.cloud, obj.id) else Health.GONE


class Comparing(Observant):
    name = "Test::Comparing"

    async def drift(self, obj):
        real = await NETWORKS.get(obj.cloud, obj.id)
        return {"label": real["name"]} if real and real["name"] != obj.props["label"] else {}


class Meddling(Blind):
    name = "Test::Meddling"

    async def observe(self, obj):
        await self.update(obj)
        return Health.READY


@pytest.fixture
def renamed(world):
    """Makes a stack with a resource of each class, and renames their networks by hand."""

    def renamed(*types):
        world.installation = replace(world.installation, catalog=Catalog(types))
        world.pipeline = Pipeline(world.installation, world.cloud, "test")
        stack = world.up(hot({each.__name__: resource(each.name, label="lan") for each in types}))
        for each in types:
            world.run(NETWORKS.update(world.cloud, stack.physical_id(each.__name__), {"name": "odd"}))
        return stack

    return renamed


def test_a_type_is_compared_as_far_as_it_says_how(renamed):
    stack = renamed(Declared, Blind, Observant, Comparing)

    report = stack.drift()

    assert found(stack) == {name: {"label": ("lan", "odd")} for name in ("Declared", "Comparing")}
    assert (report["existence_only"], report["not_compared"]) == (["Observant"], ["Blind"])
    assert repair(stack) == set()


def test_a_type_that_would_write_to_find_out_is_stopped_and_can_still_be_updated(world, renamed):
    stack = renamed(Meddling)

    assert found(stack) == {"Meddling": "unknown"}
    look = Look(stack, hot({"Meddling": resource(Meddling.name, label="wan")}))
    assert world.get(NETWORKS, stack.physical_id("Meddling"))["name"] == "odd"
    assert look.apply().state == "UPDATE_COMPLETE"
