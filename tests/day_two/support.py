"""Parts of templates, and what the tests ask of the cloud."""

import re
from types import SimpleNamespace

from calor.cloud.collection import SERVERS
from tests.world import attr, hot, ref, resource

DELETE_FIRST = {"metadata": {"calor:delete_first": True}}


def ignoring(*names):
    return {"metadata": {"calor:ignore": list(names)}}


def attachment(server="web", volume="data"):
    return resource("OS::Cinder::VolumeAttachment", instance_uuid=ref(server), volume_id=ref(volume))


def value(given, **more):
    return resource("OS::Heat::TestResource", value=given, **more)


def reading(name):
    return value(attr(name, "output"))


def group(member, count=2, **more):
    return resource("OS::Heat::ResourceGroup", count=count, resource_def=member) | more


def nested(resources, parameters=None, **outputs):
    declared = {name: {"type": "string"} for name in parameters or ()}
    return hot(resources, parameters=declared, outputs={name: {"value": each} for name, each in outputs.items()})


def ids(stack):
    return {address: each["physical_id"] for address, each in stack.resources().items()}


def renewed(stack, before):
    return sorted(address for address, id in ids(stack).items() if before.get(address) != id)


def values(stack, name="value"):
    found = stack.resources().items()
    return {address: each["properties"][name] for address, each in found if name in each["properties"]}


def servers(world):
    return sorted(each["id"] for each in world.list(SERVERS))


def boots(world):
    """How many servers the sandbox has ever had."""
    lost = [each for each in world.sandbox.losses() if each.kind == "servers" and each.how == "deleted"]
    return len(lost) + len(servers(world))


def refuse_once(world, monkeypatch, method, pattern):
    """Have the cloud answer the next such request with HTTP 400."""
    send, refused = world.cloud.transport.send, []

    async def refusing(sent, url, headers, body):
        if sent == method and re.search(pattern, url) and not refused:
            refused.append(url)
            body = b"not JSON"
        return await send(sent, url, headers, body)

    monkeypatch.setattr(world.cloud, "transport", SimpleNamespace(send=refusing, close=world.cloud.transport.close))
