"""Suspending, resuming and saving, by running the types' verbs on the objects of a stack."""

from calor.engine.contexts import ReadContext
from calor.types.contract import Health
from tests.internals import IMAGES, SERVERS, VOLUMES
from tests.world import hot, resource

NO_NETWORK = [{"allocate_network": "none"}]


class Trusting(ReadContext):
    """Makes things without storing an intent first."""

    async def make(self, key, creation):
        return await creation(self.runtime.new_id()).send()


class Only:
    """The one object of a stack."""

    def __init__(self, stack):
        self.world = stack.world
        [self.record] = self.world.installation.store.load(stack.id).records.values()
        self.type = self.world.installation.catalog[self.record.implementation]

    def instance(self):
        return Trusting(self.record, self.world)

    def finish(self, verb, *arguments):
        for _ in range(240):
            if self.world.run(verb(*arguments)) is None:
                return
            self.world.sleep(0.5)
        raise TimeoutError

    def do(self, verb):
        self.record.notes.scratch = {}
        self.finish(getattr(self.type, verb), self.instance())
        return self.record.notes.scratch


def test_a_server_is_suspended_and_resumed_and_asking_twice_does_no_harm(world):
    stack = world.up(hot({"web": resource("OS::Nova::Server", image="cirros", flavor="m1.tiny", networks=NO_NETWORK)}))
    web, seen = Only(stack), []

    for verb in ("suspend", "suspend", "resume", "resume"):
        web.do(verb)
        seen.append(
            (world.get(SERVERS, stack.physical_id("web"))["status"], world.run(web.type.observe(web.instance())))
        )

    assert seen == [("SUSPENDED", Health.BUSY)] * 2 + [("ACTIVE", Health.READY)] * 2


def test_a_server_is_restored_from_its_snapshot_by_a_rebuild(world, sandbox):
    properties = {"image": "cirros", "flavor": "m1.tiny", "networks": NO_NETWORK}
    stack = world.up(hot({"web": resource("OS::Nova::Server", **properties)}))
    web = Only(stack)

    snapshot = web.do("snapshot")["snapshot"]
    stack.up(hot({"web": resource("OS::Nova::Server", **web.type.restore(properties, snapshot))}))

    assert world.get(SERVERS, web.record.physical_id)["image"]["id"] == snapshot["image"]
    web.finish(web.type.delete_snapshot, world.cloud, snapshot)
    assert world.get(IMAGES, snapshot["image"]) is None


def test_a_volume_that_has_grown_since_its_snapshot_is_restored_at_its_old_size(world, sandbox):
    stack = world.up(hot({"disk": resource("OS::Cinder::Volume", size=1)}))
    disk = Only(stack)
    snapshot = disk.do("snapshot")["snapshot"]
    stack.up(hot({"disk": resource("OS::Cinder::Volume", size=2)}))

    stack.up(hot({"disk": resource("OS::Cinder::Volume", **disk.type.restore({"size": 1}, snapshot))}))

    assert world.get(VOLUMES, stack.physical_id("disk"))["size"] == 1
    disk.finish(disk.type.delete_snapshot, world.cloud, snapshot)
    assert world.added_objects() == [("volumes", stack.physical_id("disk"))]
