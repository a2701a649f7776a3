"""Runners that are killed, and runners that race. CALOR_TEST_KILLS and CALOR_TEST_ROUNDS say how many times."""

import os
import random
import shutil
import signal
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.shared_state import runners
from tests.shared_state.runners import PATIENCE_S, processes
from tests.shared_state.team import REAL_STORES
from tests.world import hot, ref, resource

KILLS, ROUNDS = (int(os.environ.get(f"CALOR_TEST_{name}", count)) for name, count in (("KILLS", 5), ("ROUNDS", 5)))
RACERS, KILLS_OF_A_STACK = 6, 5
_KINDS = ("networks", "subnets", "ports", "security_groups", "servers", "volumes")
pytestmark = pytest.mark.parametrize("team", [pytest.param("rgw", marks=pytest.mark.slow), *REAL_STORES], indirect=True)


def machine(generation):
    server = {"image": "cirros", "flavor": "m1.tiny", "networks": [{"port": ref("port")}], "user_data": str(generation)}
    return hot(
        {
            "net": resource("OS::Neutron::Net"),
            "subnet": resource("OS::Neutron::Subnet", network=ref("net"), cidr="10.90.0.0/24"),
            "guard": resource("OS::Neutron::SecurityGroup"),
            "port": resource("OS::Neutron::Port", network=ref("net"), security_groups=[ref("guard")]),
            "disk": resource("OS::Cinder::Volume", size=1),
            "server": resource("OS::Nova::Server", **server),
            "plug": resource("OS::Cinder::VolumeAttachment", instance_uuid=ref("server"), volume_id=ref("disk")),
        }
    )


def test_runners_that_are_killed_and_erased_leave_no_duplicate_and_no_orphan(team, monkeypatch):
    monkeypatch.setenv("CALOR_STATE_LEASE", "4")
    for kind in _KINDS:
        team.sandbox.set_quota("demo", kind, -1)
    for kind in ("cores", "ram", "security_group_rules"):
        team.sandbox.set_quota("demo", kind, -1)
    for generation in range(2):
        team.shell.write(f"{generation}.yaml", machine(generation))
    folder, stacks = team.shell.folder, [f"s{number}" for number in range(KILLS // KILLS_OF_A_STACK)]

    def objects():
        return Counter({kind: len(found) for kind, found in team.sandbox.inventory().items() if kind in _KINDS})

    def is_killed(name, line, fuse):
        home, reports = folder / f"home of {name}", processes.Queue()
        variables = {**os.environ, "CALOR_HOME": str(home)}
        runner = processes.Process(
            target=runners.run_command, args=(f"{line} --yes --wait 200", variables, fuse, reports)
        )
        runner.start()
        runner.join(PATIENCE_S)
        shutil.rmtree(home, ignore_errors=True)
        if runner.exitcode != -signal.SIGKILL:
            code, said = reports.get(timeout=1)
            # A runner may have been killed after it deleted the stack.
            assert code == 0 or (line.startswith("down") and "There is no stack" in said), said
        return runner.exitcode == -signal.SIGKILL

    def finish(name, line, kills):
        chance, longest = random.Random(f"{name} {line.split()[0]} {kills}"), 60
        while kills:
            if is_killed(name, line, chance.randrange(longest)):
                kills -= 1
            else:
                longest = 8  # The work is done, and a command that has none to do sends few requests.
        assert not is_killed(name, line, None)

    def on_every_stack(line, kills):
        with ThreadPoolExecutor(len(stacks)) as pool:
            list(pool.map(lambda name: finish(name, line.format(name), kills), stacks))

    at_first = objects()
    for generation in range(2):
        on_every_stack(f"up {{}} -t {folder}/{generation}.yaml", kills=2)
        assert objects() - at_first == dict.fromkeys(_KINDS, len(stacks))
    on_every_stack("down {}", kills=1)

    assert objects() == at_first
    assert team("list -f json").json == []


def test_exactly_one_of_six_racing_writers_wins_each_round(team):
    """The first round also races to set the state up, and to note the cloud in it."""
    start, decided, reports = processes.Barrier(RACERS), processes.Barrier(RACERS), processes.Queue()
    racers = [
        processes.Process(target=runners.race, args=(number, dict(os.environ), ROUNDS, start, decided, reports))
        for number in range(RACERS)
    ]
    for racer in racers:
        racer.start()
    try:
        wins = [reports.get(timeout=PATIENCE_S) for _ in range(ROUNDS)]
        for racer in racers:
            racer.join(PATIENCE_S)
    finally:
        for racer in racers:
            racer.kill()

    assert reports.empty() and [racer.exitcode for racer in racers] == [0] * RACERS
    assert [round for round, *_ in wins] == list(range(ROUNDS))
    assert [status for _, _, status, _ in wins] == ["CREATE_COMPLETE"] + ["UPDATE_COMPLETE"] * (ROUNDS - 1)
    # Each winner planned on what the one before had stored.
    assert [before for *_, before in wins[1:]] == [[f"{round} {number}"] for round, number, *_ in wins[:-1]]
