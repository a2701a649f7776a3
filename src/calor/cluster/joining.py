"""Joining a cluster: opening PostgreSQL in place of SQLite, and Temporal in place of the in-process drivers."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from calor.changes.errors import Conflict
from calor.changes.pipeline import Access
from calor.cluster.settings import Cluster
from calor.engine.installation import Installation
from calor.service.drivers import Dispatch, OnEvent
from calor.store.copying import copy_state
from calor.store.sealing import StoreError
from calor.store.store import Store


def _open(settings: Cluster, folder: Path) -> Store:
    key_file = Path(settings.key_file).expanduser() if settings.key_file else folder / "state.key"
    if not key_file.exists():
        raise StoreError(
            f"The key file {key_file} is missing. Copy another node's, or for a new cluster make one: "
            f"(umask 077; openssl rand -hex 32 > {key_file})"
        )
    return Store.in_postgres(settings.database, key_file)


def shared_store(settings: Cluster, folder: Path) -> Store:
    if (folder / "state.db").exists():
        raise Conflict(f"{folder} holds stacks in SQLite, which a cluster would not see. Run `calor admin move` first.")
    return _open(settings, folder)


async def through_temporal(settings: Cluster) -> Callable[[Installation, Access, OnEvent | None], Dispatch]:
    # Imported here, since a single server need not have Temporal's package installed.
    from calor.cluster.node import Node
    from calor.cluster.temporal import connect

    return partial(Node, await connect(settings), settings.temporal_task_queue)


def move_in(settings: Cluster, folder: Path) -> dict[str, int]:
    """Copy a stopped server's state into PostgreSQL, and rename its SQLite file so that no server uses it again."""
    with closing(Store.in_folder(folder)) as source, closing(_open(settings, folder)) as target:
        counts = copy_state(source, target)
    for suffix in ("-wal", "-shm", ""):
        if (path := folder / f"state.db{suffix}").exists():
            path.rename(folder / f"moved.db{suffix}")
    return counts
