"""A store whose commits lag behind the steps."""

import pytest

from tests.world import hot, resource


@pytest.mark.parametrize(
    "declared",
    [resource("OS::Cinder::Volume", size=1), resource("OS::Neutron::SecurityGroup", description="mine")],
    ids=["volume", "security group"],
)
def test_an_objects_id_is_stored_before_its_token_is_removed(world, sandbox, monkeypatch, declared):
    monkeypatch.setattr(world.installation.store, "gather_s", 10_000)
    store, send, stored_ids = world.installation.store, world.cloud.transport.send, []

    class Watching:
        async def send(self, method, url, headers, body):
            if method in ("PUT", "DELETE"):
                stored_ids.extend(each.physical_id for each in store.where(store.records))
            return await send(method, url, headers, body)

        async def close(self):
            pass

    monkeypatch.setattr(world.cloud, "transport", Watching())

    stack = world.up(hot({"it": declared}))

    assert set(stored_ids) == {stack.physical_id("it")}
