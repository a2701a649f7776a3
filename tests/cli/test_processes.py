"""Signals, locks, pipes and terminals, which need a process of its own."""

import os
import signal

import pytest

from tests.cli.shell import EXAMPLES
from tests.world import hot, resource

HELLO = f"-t {EXAMPLES}/hello.yaml"


def stuck_up(calor, **options):
    """An `up` that never ends unless its parameter is changed."""
    slow = resource("OS::Heat::TestResource", depends_on="first", action_wait_secs={"create": {"get_param": "wait"}})
    resources = {"first": resource("OS::Neutron::Net"), "slow": slow, "[b]last": resource("OS::Heat::None", "slow")}
    calor.write("t.yaml", hot(resources, parameters={"wait": {"type": "number", "default": 0}}))
    return calor.start("up s --sandbox -t t.yaml --parameter wait=-1", **options)


def statuses(calor):
    return [event["status"] for event in calor("events s -f json").json if event["address"] == "first"]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.slow
def test_a_signal_stops_an_up_cleanly_and_the_next_one_carries_on(calor, number):
    process = stuck_up(calor).until("slow     CREATE_IN_PROGRESS")
    process.child.send_signal(number)
    assert process.finish() == 130
    assert "`calor up` again to carry on" in process.seen
    assert calor("show s -f json").json["status"] == "CREATE_FAILED"
    calor("up s --sandbox -t t.yaml")
    assert statuses(calor) == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]


@pytest.mark.slow
def test_a_stack_is_held_while_its_command_lives_and_interrupted_once_that_is_killed(calor):
    process = stuck_up(calor).until("slow     CREATE_IN_PROGRESS")
    assert f"(pid {process.child.pid})" in calor("up s --sandbox -t t.yaml", expect=4).err
    assert calor("down s --sandbox -y -f json", expect=4).json["holder"]["command"] == "calor up s"
    assert "CREATE_IN_PROGRESS  " in calor("list").out
    assert "Held by" in calor("show s").out
    calor(f"up other --sandbox {HELLO}")

    process.child.kill()
    process.finish()
    assert "CREATE_IN_PROGRESS (interrupted)" in calor("list").out
    assert calor("show s -f json").json["interrupted"]
    calor("up s --sandbox -t t.yaml")
    assert statuses(calor) == ["CREATE_IN_PROGRESS", "CREATE_COMPLETE"]


@pytest.mark.slow
def test_a_killed_down_must_be_run_again(calor):
    calor.write("t.yaml", hot({"slow": resource("OS::Heat::TestResource", action_wait_secs={"delete": -1})}))
    calor("up s --sandbox -t t.yaml")
    process = calor.start("down s --sandbox").until("DELETE_IN_PROGRESS")
    assert "is held by `calor down s`" in calor("plan s --sandbox --existing", expect=4).err
    process.child.kill()
    process.finish()
    assert "Run `calor down s` again" in calor("up s --sandbox --existing", expect=4).err


@pytest.mark.slow
def test_a_terminal_is_asked_before_harm_is_done(calor):
    calor.write("t.yaml", hot({"disk": resource("OS::Cinder::Volume", size=1)}))
    calor("up s --sandbox -t t.yaml")
    declined = calor.start("down s --sandbox", terminal=True).until("destroy data in sandbox. Go ahead? [y/N]")
    declined.type("\n")
    assert declined.finish() == 4
    interrupted = calor.start("down s --sandbox", terminal=True).until("[y/N]")
    interrupted.child.send_signal(signal.SIGINT)
    assert interrupted.finish() == 130
    assert calor("show s -f json").json["status"] == "CREATE_COMPLETE"

    approved = calor.start("down s --sandbox", terminal=True).until("[y/N]")
    approved.type("y\n")
    assert approved.finish() == 0
    assert calor("list -f json").json == []


@pytest.mark.slow
def test_the_live_tree_shows_what_each_resource_waits_for(calor):
    process = stuck_up(calor, terminal=True).until("; waiting: ").until("waits for slow")
    process.child.send_signal(signal.SIGINT)
    assert process.finish() == 130
    assert "stopped while creating" in process.seen
    assert " [b]last " in process.seen.rpartition("created in")[2]
    assert process.seen.rindex("\x1b[?25h") > process.seen.rindex("\x1b[?25l")


@pytest.mark.slow
def test_an_operation_that_ends_at_once_still_shows_its_tree(calor):
    calor.write("t.yaml", hot({"quick": resource("OS::Heat::Value", value=1)}))
    process = calor.start("up s --sandbox -t t.yaml", terminal=True)
    assert process.finish() == 0
    assert "quick" in process.seen.rpartition("└─")[2].partition("created in")[0]
    assert "created in" in process.seen


@pytest.mark.slow
def test_an_up_finishes_though_nobody_reads_its_output(calor):
    reader, writer = os.pipe()
    os.close(reader)
    process = calor.start(f"up s --sandbox {HELLO}", stdout=writer)
    os.close(writer)
    assert (process.finish(), process.seen) == (0, "")
    assert calor("show s -f json").json["status"] == "CREATE_COMPLETE"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
@pytest.mark.slow
def test_output_that_is_lost_to_a_full_disk_is_an_error(calor):
    with open("/dev/full", "w") as full:
        process = calor.start(f"check {HELLO}", stdout=full)
    assert process.finish() == 5
    assert "No space left" in process.seen
