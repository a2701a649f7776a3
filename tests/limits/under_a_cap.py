"""A server with 1 GB of address space refuses what is past its limits, and keeps answering. `-s` prints the times."""

import resource
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.limits.inputs import OVER, holding, looping, value
from tests.server.serving import Server, until

CAP = 1_000_000_000


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    # Or glibc reserves 64 MB for each thread, which counts as address space though it is never used.
    server = Server(tmp_path_factory.mktemp("capped"), MALLOC_ARENA_MAX="1")
    resource.prlimit(server.process.pid, resource.RLIMIT_AS, (CAP, CAP))
    yield server
    assert server.stop() == 0
    assert "internal error" not in server.log


def refusal(user, fields):
    reply = user.call("POST", "/stacks", {"stack_name": "over", **fields})
    assert reply.status_code == 400, reply.text[:2000]
    return reply.json()["error"]


@pytest.mark.parametrize("case", OVER)
def test_each_input_past_a_limit_is_refused_by_name_while_others_are_answered(server, case):
    (limit, build), over = OVER[case], threading.Event()
    user, other, fields, waits = server.user(), server.user("calor-alt"), build(), []

    def keep_asking():
        while not (waits and over.wait(0.1)):
            began = time.monotonic()
            assert other.call("GET", "/stacks").status_code == 200
            waits.append(time.monotonic() - began)

    with ThreadPoolExecutor() as pool:
        asking, began = pool.submit(keep_asking), time.monotonic()
        try:
            error = refusal(user, fields)
        finally:
            took = time.monotonic() - began
            over.set()
        asking.result()

    print(f"\n{case}: refused in {took:.2f} s; another project waited at most {max(waits):.2f} s", end=" ")
    assert error["type"] == "RequestLimitExceeded", error["message"][:500]
    assert f"`{limit}`" in error["message"], error["message"][:500]


def test_a_project_makes_a_stack_while_another_has_more_heavy_requests_than_the_server_has_threads(server):
    users, other = [server.user() for _ in range(40)], server.user("calor-alt")
    answered = server.log.count('"status": 400')

    with ThreadPoolExecutor(len(users)) as pool:
        heavy = [pool.submit(refusal, user, holding(looping(9000))) for user in users]
        until(lambda: server.log.count('"status": 400') > answered)
        outcome = other.outcome(other.create("light", {"it": value(looping(2))}))
        waiting = sum(not each.done() for each in heavy)

    assert outcome == "CREATE_COMPLETE"
    assert waiting > len(users) / 2
    assert all("`expression_s`" in each.result()["message"] for each in heavy)
