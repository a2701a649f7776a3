"""Live migrations, with which an operator empties a host. Nova refuses nearly every change to a server during one."""

from calor.sandbox.compute.common import finish_task, save
from calor.sandbox.store import Json
from calor.sandbox.world import World, step

_PAUSE_S = (20, 600)
_DURATION_S = (30, 180)


def can_migrate(server: Json) -> bool:
    return server["vm_state"] in ("active", "paused") and not server["task_state"]


def migrate(world: World, server: Json, seconds: float) -> None:
    save(world, server, task_state="migrating")
    world.later(finish_task, server["id"], "migrating", {}, after_s=seconds)


def schedule(world: World, id_: str, count: int) -> None:
    if count:
        world.later(migrate_in_turn, id_, count, after_s=world.random.uniform(*_PAUSE_S))


@step
def migrate_in_turn(world: World, id_: str, count: int) -> None:
    if server := world.store.get("servers", id_):
        if can_migrate(server):
            migrate(world, server, world.random.uniform(*_DURATION_S))
        schedule(world, id_, count - 1)
