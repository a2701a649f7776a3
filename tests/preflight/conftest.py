import contextlib
import json
from functools import partial

import pytest

from calor.resources.catalog import installed
from tests.contract.quota_project import ThrowAway, limit_sandbox
from tests.server.conftest import calor, start
from tests.world import REAL_CLOUD, World

__all__ = ["calor", "start"]


@pytest.fixture
def limited(tmp_path, monkeypatch):
    """A world in which `leave(NAME=NUMBER)` sets quotas so that just so much is free."""
    with contextlib.ExitStack() as undo:
        if REAL_CLOUD:
            project = undo.enter_context(ThrowAway(REAL_CLOUD).opened())
            (tmp_path / "clouds.yaml").write_text(
                json.dumps({"clouds": {REAL_CLOUD: {"auth": project.credentials("")}}})
            )
            monkeypatch.setenv("OS_CLIENT_CONFIG_FILE", str(tmp_path / "clouds.yaml"))
        world = undo.enter_context(contextlib.closing(World(tmp_path / "limited")))
        limit = project.limit if REAL_CLOUD else partial(limit_sandbox, world.sandbox)

        def leave(**free):
            limit(**dict.fromkeys(free, 10**6))
            project_id, found = world.run(world.cloud.session()).project_id, {}
            for limits in installed().limits.values():
                found |= world.run(limits.read(world.cloud, project_id, free))
            limit(**{name: found[name].used + amount for name, amount in free.items()})

        world.leave = leave
        yield world
