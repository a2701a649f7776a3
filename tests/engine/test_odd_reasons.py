"""Whatever a cloud's error says, the failure is stored and the stack can be deleted."""

import json

import pytest

from calor.cloud.transport import Received
from tests.world import hot, resource


@pytest.mark.parametrize("odd", ["\udcff", "\0", "é" * 100_000], ids=["half a character", "NUL", "very long"])
def test_a_failure_is_stored_whatever_its_message_holds(world, sandbox, monkeypatch, odd):
    send = type(world.cloud.transport).send

    async def refusing(transport, method, url, headers, body):
        if method == "POST" and url.endswith("/networks"):
            return Received(400, {}, json.dumps({"NeutronError": {"message": f"Bad näme {odd}"}}).encode())
        return await send(transport, method, url, headers, body)

    monkeypatch.setattr(type(world.cloud.transport), "send", refusing)
    child = hot({"net": resource("OS::Neutron::Net")})

    stack = world.up(hot({"child": resource("child.yaml")}), files={"child.yaml": child}, expect="CREATE_FAILED")

    assert "Bad näme" in stack.reason
    assert len(stack.reason) < 5000
    assert ("child/net", "CREATE_FAILED") in stack.events()
    stack.down()
