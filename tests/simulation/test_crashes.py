"""The real engine and store under random faults and crashes. A failing test's name has its seed; see `seeds`."""

import logging

import pytest

from calor.engine import drive, gate
from calor.engine.journal import Journal
from calor.model import Intent, Permission
from tests.internals import Store
from tests.simulation.seeds import seeds
from tests.simulation.story import Story


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    store = Store.in_folder(tmp_path_factory.mktemp("simulation"))
    yield store
    store.close()


@pytest.fixture(autouse=True)
def _expected_errors_are_not_logged(caplog):
    caplog.set_level(logging.CRITICAL, "calor.drivers")


@pytest.mark.parametrize("seed", seeds(20, quick=5))
def test_a_disturbed_stack_ends_where_an_undisturbed_one_would(store, seed):
    events = Story(store, seed).tell()

    assert events[-1][1] == "DELETE_COMPLETE"


@pytest.mark.parametrize(
    "seed",
    [
        pytest.param(2293, id="an address is held by a port whose creation is in doubt"),
        pytest.param(2822, id="a boot volume is held by a frozen owner's late server"),
        pytest.param(4624, id="a change that a creation sent lands late"),
    ],
)
def test_a_rare_story_ends_well(store, seed):
    assert Story(store, seed).tell()[-1][1] == "DELETE_COMPLETE"


def test_a_seed_replays_exactly(store):
    assert Story(store, 3).tell() == Story(store, 3).tell()


def without_intents(monkeypatch):
    save = Journal.save
    monkeypatch.setattr(Journal, "save", lambda self, item: None if isinstance(item, Intent) else save(self, item))


def without_the_epoch_check(monkeypatch):
    write = Store.write

    def as_the_newest_owner(self, root_id, epoch, batch):
        with self.transaction() as connection:
            epoch = connection.scalar("SELECT epoch FROM stacks WHERE id = :id", {"id": root_id})
        return write(self, root_id, epoch, batch)

    monkeypatch.setattr(Store, "write", as_the_newest_owner)


def without_the_plan_check(monkeypatch):
    """Disable both checks against the approved plan: the one before the steps, and the gate."""
    monkeypatch.setattr(drive, "_require_consent", lambda run: None)
    monkeypatch.setattr(gate, "permission_for", lambda record, context: Permission.DESTROY)


@pytest.mark.slow
@pytest.mark.parametrize("sabotage", [without_intents, without_the_epoch_check, without_the_plan_check])
def test_the_simulation_notices_a_missing_safeguard(store, monkeypatch, sabotage):
    sabotage(monkeypatch)

    with pytest.raises(AssertionError):
        for seed in range(100):
            Story(store, seed).tell()
