"""What the command line is told while it follows an operation on a server."""

from tests.following.native import step
from tests.world import hot


def test_a_node_that_does_not_drive_a_stack_reports_its_waits(calor, monkeypatch):
    hooks = {"resource_registry": {"resources": {"held": {"hooks": "pre-create"}}}}
    calor.begin(hot({"held": step(), "slow": step(seconds=60)}), environment=hooks)

    with monkeypatch.context() as patch:
        patch.setattr(calor.orchestrator.drivers, "controls", {})
        waiting = calor.call("GET", f"/stacks/s/{calor.root().id}/progress")["waiting"]

    assert waiting == {"held": "its pre-create hook to be cleared", "slow": "its wait_secs"}
