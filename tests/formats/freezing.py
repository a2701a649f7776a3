"""Stores this release's format: `python -m tests.formats.freezing [FOLDER]`. A released one never changes."""

import asyncio
import json
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from calor import __version__
from calor.changes import saved_plans
from calor.changes.pipeline import Pipeline
from calor.changes.policy import HEAT
from calor.changes.request import ChangeRequest, Restore, TakeSnapshot
from calor.changes.running import carry_out
from calor.cloud.addresses import Addresses, address_of
from calor.engine.control import Control
from calor.model import KnownCloud
from calor.sandbox import Sandbox
from calor.service.sandboxed import sandbox_cloud
from calor.store.clouds import editing
from tests.world import World, attr, hot, ref, resource

HERE = Path(__file__).parent
DATABASES = ("state", "sandbox")

CHILD = hot(
    {"kept": resource("OS::Heat::Value", value={"get_param": "word"}), "disk": resource("OS::Cinder::Volume", size=1)},
    parameters={"word": {"type": "string"}},
    outputs={"word": {"value": attr("kept", "value")}},
)
SETTLED = {
    "template": hot(
        {
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.9.0.0/24"),
            "key": resource("OS::Nova::KeyPair", name={"get_param": "word"}),
            "server": resource(
                "OS::Nova::Server",
                image="cirros",
                flavor="m1.tiny",
                key_name=ref("key"),
                networks=[{"subnet": ref("subnet")}],
            ),
            "child": resource("child.yaml", word={"get_param": "word"}),
            "group": resource(
                "OS::Heat::ResourceGroup", count={"get_param": "count"}, resource_def={"type": "OS::Heat::RandomString"}
            ),
        },
        parameters={"word": {"type": "string", "hidden": True}, "count": {"type": "number", "default": 2}},
        outputs={"word": {"value": attr("child", "word")}, "first": {"value": attr("group", "resource.0.value")}},
    ),
    "parameters": {"word": "sesame"},
    "files": {"child.yaml": CHILD},
}
UNFINISHED = hot({"net": resource("OS::Neutron::Net", name="in-doubt")})

NET = resource("OS::Neutron::Net") | {"metadata": {"calor:protect": True}}
RESTORED = hot(
    {
        "disk": resource("OS::Cinder::Volume", size=1, image="cirros"),
        "server": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=[{"network": "private"}]),
    }
)
SUBNET = resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.8.0.0/24")
# Its file, its secret and its list are each large enough to be stored as a part.
LARGE = {
    "template": hot(
        {
            "file": resource("OS::Heat::Value", value={"get_file": "file.txt"}),
            "both": resource("OS::Heat::Value", value=[{"get_param": "secret"}, {"get_param": "list"}]),
        },
        parameters={"secret": {"type": "string", "hidden": True}, "list": {"type": "json"}},
        outputs={"file": {"value": attr("file", "value")}},
    ),
    "parameters": {"secret": "sesame " * 150, "list": ["an item " * 100] * 11},
    "files": {"file.txt": "A line of a file.\n" * 250},
}


def world_in(folder, seed=0):
    """A world whose sandbox is a file beside its state."""
    world = World(folder, seed)
    world.sandbox.close()
    world.sandbox = Sandbox(folder / "sandbox.db", now=world.loop.now, seed=seed)
    world.cloud = sandbox_cloud(world.sandbox, world.runtime)
    world.pipeline = Pipeline(world.installation, world.cloud, "test", cloud_id=world.pipeline.cloud_id)
    return world


def thaw(stored, folder):
    folder.mkdir()
    shutil.copy(stored / "test-only.key", folder / "state.key")
    for name in DATABASES:
        with closing(sqlite3.connect(folder / f"{name}.db")) as database:
            database.executescript((stored / f"{name}.sql").read_text())


async def _die_after_a_lost_reply(world, proposal):
    world.sandbox.faults.once("POST", "/networks", "lost_reply")
    asyncio.create_task(world.apply(proposal))  # noqa: RUF006
    while not world.sandbox.faults.injected:
        await asyncio.sleep(0)
    while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
        for task in tasks:
            task.cancel()
        await asyncio.wait(tasks)


def _refactored(world):
    """A stack whose one resource is protected, was imported as `net`, and has moved."""
    id = world.call("network", "POST", "/networks", {"network": {}})["network"]["id"]
    stack = world.stack("refactored").up(hot({"net": NET}), imports={"net": id})
    return stack.up(hot({"lan": NET | {"metadata": {"calor:protect": True, "calor:moved_from": "net"}}}))


def _learn_cloud(world):
    session = world.run(world.cloud.session())
    services = {service: [address_of(url)] for service, url in session.endpoints.items()}
    known = KnownCloud(id="known", project_id=session.project_id, region=session.region, label="test")
    known.addresses = Addresses(services["identity"], services, services)
    with editing(world.installation.store) as editor:
        editor.clouds[known.id] = known
    world.pipeline = Pipeline(world.installation, world.cloud, "test", cloud_id=known.id)


def _restored(world):
    def ask(change):
        accepted = world.run(world.pipeline.submit(ChangeRequest("restored", change), HEAT))
        assert world.run(carry_out(world.installation, world.cloud, accepted, Control())).status == "COMPLETE"
        return accepted

    world.stack("restored").up(RESTORED)
    ask(Restore(ask(TakeSnapshot()).snapshot.id))


def _retaining(world):
    """A stack that has left a subnet on its network."""
    net = resource("OS::Neutron::Net", name="retaining")
    stack = world.stack("retaining").up(hot({"net": net, "subnet": SUBNET | {"deletion_policy": "Retain"}}))
    stack.up(hot({"net": net}))


def _importing(world):
    """A stack whose imported subnet has a name server that the template does not state. Gives that template."""
    network = world.call("network", "POST", "/networks", {"network": {}})["network"]["id"]
    body = {"network_id": network, "cidr": "10.7.0.0/24", "ip_version": 4, "dns_nameservers": ["10.7.0.53"]}
    id = world.call("network", "POST", "/subnets", {"subnet": body})["subnet"]["id"]
    template = hot({"subnet": resource("OS::Neutron::Subnet", network=network, cidr=body["cidr"])})
    world.stack("importing").up(template, imports={"subnet": id})
    return template


def _once_hidden(world):
    stack = world.stack("once-hidden")
    for is_hidden in (True, False):
        stack.up(hot(parameters={"word": {"type": "string", "hidden": is_hidden}}), {"word": "open-sesame"})


def freeze(stored):
    stored.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        with closing(world_in(folder)) as world, closing(world.sandbox):
            _learn_cloud(world)
            _restored(world)
            _retaining(world)
            _once_hidden(world)
            world.stack("large").up(**LARGE)
            importing = _importing(world)
            outputs = world.stack("settled").up(**SETTLED).outputs()
            saved = saved_plans.save(_refactored(world).propose(hot({"net": NET})), world.installation.store.sealer)
            world.run(_die_after_a_lost_reply(world, world.stack("unfinished").propose(UNFINISHED)))
            facts = {"request": SETTLED, "outputs": outputs, "now": world.loop.now(), "saved plan": saved}
            facts["importing"] = importing
        dump(folder, facts, stored)


def dump(folder, facts, stored):
    (stored / "facts.json").write_text(json.dumps(facts, indent=1) + "\n")
    shutil.copy(folder / "state.key", stored / "test-only.key")
    for name in DATABASES:
        with closing(sqlite3.connect(folder / f"{name}.db")) as database:
            (stored / f"{name}.sql").write_text("\n".join(database.iterdump()) + "\n")


if __name__ == "__main__":
    freeze(HERE / (sys.argv[1:] or [__version__])[0])
