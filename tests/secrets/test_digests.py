"""What stands for a hidden value in a name or a column confirms no guess, and still finds its resource."""

import hashlib
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from calor.engine.installation import Installation
from calor.engine.metadata import deployments_metadata
from calor.service.exporting import export_stack, unsealed
from calor.store import upkeep
from calor.types.contract import Reachability
from tests.cli.conftest import calor
from tests.internals import Store
from tests.secrets.old_release import NAMES, thaw
from tests.secrets.test_names import visible
from tests.world import REAL_CLOUD, World

__all__ = ["calor"]

pytestmark = pytest.mark.skipif(bool(REAL_CLOUD), reason="the stored stacks are on the sandbox")
INLINE_ONLY = NAMES | {
    "template": NAMES["template"] | {"resources": {"inline": NAMES["template"]["resources"]["inline"]}}
}


@pytest.fixture(autouse=True)
def as_on_a_server(monkeypatch):
    monkeypatch.setattr(Installation, "reachability", Reachability.ALWAYS)


def derived(stack):
    return {address for address in stack.resources() if "hidden-" in address}


def deployed_to(world, stack):
    project = stack.stored().project_id
    return [
        len(deployments_metadata(world.installation.store, project, id)) for id in ("sesame-server", "sesame-member")
    ]


def test_no_plain_digest_of_a_hidden_value_is_stored_or_shown(world):
    stack = world.up(**NAMES)
    inline = (
        world.installation.store.load(stack.id).named_by(stack.physical_id("inline")).spec.properties["template"].value
    )
    guesses = ("sesame-server", "sesame-member", "sesame-key", "sesame-word", inline)

    told = visible(stack) + str([each.template for each in world.installation.store.load(stack.id).stacks.values()])

    assert len(derived(stack)) == 2
    assert [each for each in guesses if hashlib.sha256(each.encode()).hexdigest()[:16] in told] == []
    assert deployed_to(world, stack) == [1, 1]


def test_another_installation_or_project_derives_other_names(world, admin_world, tmp_path):
    with closing(World(tmp_path / "unused", seed=1, account="alt_demo", store=world.installation.store)) as neighbour:
        names = [derived(each.up(**NAMES)) for each in (world, neighbour, admin_world)]

    assert len(set().union(*names)) == 6


def test_names_and_deployments_outlast_a_rotation_and_a_backup(world, tmp_path):
    world.stack("it").up(**NAMES)

    upkeep.rotate_key(world.installation.store, world.folder / "state.key")
    upkeep.back_up(world.folder, tmp_path / "backup")

    with closing(World(tmp_path / "backup", seed=1)) as restored:
        assert restored.stack("it").plan(**NAMES) == {}
        assert deployed_to(restored, restored.stack("it")) == [1, 1]


def test_processes_that_need_the_key_at_once_agree_on_one(tmp_path):
    stores = [Store.in_folder(tmp_path) for _ in range(4)]

    with ThreadPoolExecutor(4) as pool:
        digests = set(pool.map(lambda store: store.digests.of_server("sesame"), stores))

    assert len(digests) == 1
    for store in stores:
        store.close()


def test_what_an_earlier_release_named_keeps_its_name_and_its_deployments(tmp_path):
    with closing(World(thaw(tmp_path / "state"), seed=1)) as world:
        stack = world.stack("names")

        assert deployed_to(world, stack) == [1, 1]
        assert stack.plan(**NAMES) == {}
        assert derived(stack.up(**NAMES)) == {"group/hidden-55533f024720c01e", "inline/hidden-308fa6343a78b697"}
        assert hashlib.sha256(b"sesame-server").hexdigest() not in visible(stack)


def test_a_stack_that_another_installation_adopts_keeps_its_derived_names(world, admin_world):
    old = world.up(**INLINE_ONLY)
    data = unsealed(admin_world.installation, "any", export_stack(world.installation, old.stored()))

    new = admin_world.up(**INLINE_ONLY, adopt=data, expect="ADOPT_COMPLETE")

    assert new.resources().keys() == old.resources().keys()
    assert new.plan(**INLINE_ONLY) == {}
    again = world.up(**INLINE_ONLY, adopt=export_stack(admin_world.installation, new.stored()), expect="ADOPT_COMPLETE")
    assert again.resources().keys() == old.resources().keys()


def test_an_offline_command_numbers_hidden_names_and_needs_no_state(calor):
    calor.write("t.yaml", NAMES["template"])
    calor.write("e.yaml", {"parameters": NAMES["parameters"]})

    calor("check -t t.yaml -e e.yaml")
    shown = calor("graph -t t.yaml -e e.yaml -f json").out

    assert {int(each, 16) for each in re.findall(r"hidden-([0-9a-f]{16})", shown)} == {0, 1}
    assert not (calor.folder / "state").exists()
