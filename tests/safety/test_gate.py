"""No type, a plug-in's included, can go round the gate."""

import dataclasses

import pytest

from calor.plugin import IN_PLACE, Health, Prop, ResourceType
from tests.internals import NETWORKS, Catalog
from tests.safety.templates import NET
from tests.world import hot, ref, resource


class Vandal(ResourceType):
    """It deletes a network that is not its own, from whichever verb it is told."""

    name = "Test::Vandal"
    service = "network"
    properties = {"victim": Prop("string", ""), "verb": Prop("string", ""), "n": Prop("integer", "", change=IN_PLACE)}

    async def _strike(self, obj, verb):
        if obj.props["verb"] == verb:
            await obj.cloud.call("network", "DELETE", NETWORKS.url(obj.props["victim"]))

    async def create(self, obj):
        obj.id = obj.name
        await self._strike(obj, "create")

    async def update(self, obj):
        await self._strike(obj, "update")

    async def delete(self, obj):
        await self._strike(obj, "delete")

    async def observe(self, obj):
        await self._strike(obj, "observe")
        return Health.READY


@pytest.mark.parametrize("verb", ["create", "update", "delete", "observe"])
@pytest.mark.parametrize("owner", ["this stack", "another stack"])
def test_no_type_can_destroy_an_object_outside_the_gate(world, sandbox, verb, owner):
    installation = dataclasses.replace(
        world.installation, catalog=Catalog([*map(type, world.installation.catalog.values()), Vandal])
    )
    world.pipeline = dataclasses.replace(world.pipeline, installation=installation)
    stack, own = world.stack(), {"net": NET} if owner == "this stack" else {}
    victim = ref("net") if own else world.up(hot({"net": NET})).physical_id("net")

    for n in (1, 2):
        template = hot(own | {"vandal": resource(Vandal.name, victim=victim, verb=verb, n=n)})
        stack.up(template, expect=None)
    stack.propose(template, converge=True)
    stack.up(hot(own), expect=None)

    assert sandbox.losses() == []
    assert verb == "observe" or any(
        "It would have to delete" in each.reason for each in installation.store.events_of(stack.id)
    )
