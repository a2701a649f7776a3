"""Several stacks in one project, through every front door. A failing test's name has its seed; see `seeds`."""

from collections import Counter
from dataclasses import replace

import pytest

from calor.engine.gate import StepGate
from tests.internals import Store
from tests.simulation.project.doors import CFN, HEAT, LOCAL, NATIVE
from tests.simulation.project.failure_report import in_words
from tests.simulation.project.story import Story
from tests.simulation.seeds import seeds
from tests.world import PROFILE


@pytest.fixture(scope="module")
def tell(tmp_path_factory):
    folder = tmp_path_factory.mktemp("project")
    store = Store.in_folder(folder)
    yield lambda seed: Story(store, folder, seed, PROFILE).tell()
    store.close()


@pytest.mark.parametrize("seed", seeds(8, quick=3))
def test_nothing_goes_that_was_not_given_up(tell, seed):
    story = tell(seed)

    assert not story.faults, in_words(story.transcript, story.faults)


@pytest.mark.slow
def test_a_seed_replays_exactly(tell):
    first, second = tell(3), tell(3)

    assert in_words(first.transcript, []) == in_words(second.transcript, [])


@pytest.mark.slow
def test_the_stories_reach_every_door_and_operation(tell):
    tally = sum((tell(seed).tally for seed in range(60)), Counter())

    assert {name for kind, name in tally if kind == "door"} == {HEAT, CFN, NATIVE, LOCAL}
    assert {name for kind, name in tally if kind == "accepted"} >= {
        *("create", "update", "--existing", "refresh", "move", "import", "forget", "saved plan", "manual rollback"),
        *("delete", "abandon", "adopt", "snapshot", "restore", "signal", "health mark", "cancel", "suspend"),
    }
    assert {name for kind, name in tally if kind == "happened"} >= {"races", "crashes", "kills", "cloud faults"}


async def allow(*_):
    pass


def without_the_gate(monkeypatch):
    monkeypatch.setattr(StepGate, "__call__", allow)


def without_counting_what_goes_along(monkeypatch):
    monkeypatch.setattr(StepGate, "_clear_dependents", allow)


def without_the_compare_and_swap(monkeypatch):
    submit = Store.submit

    def on_whatever_stands(self, root, operation, event, base, *rest):
        base = base and replace(base, operation_id=self.get(self.stacks, root.id).operation_id, is_running=False)
        submit(self, root, operation, event, base, *rest)

    monkeypatch.setattr(Store, "submit", on_whatever_stands)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("sabotage", "signs"),
    [
        (without_the_gate, ("not the stack's", "another stack's", "retained", "protected")),
        (without_counting_what_goes_along, ("not the stack's", "another stack's", "retained", "protected")),
        (without_the_compare_and_swap, ("lost request", "stale approval")),
    ],
)
def test_the_simulation_notices_a_missing_safeguard(tell, monkeypatch, sabotage, signs):
    sabotage(monkeypatch)

    assert any(fault.startswith(signs) for seed in range(300) for fault in tell(seed).faults)
