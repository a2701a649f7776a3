"""Threads, event loops, Ctrl-C and callbacks that raise."""

import asyncio
import contextlib
import json
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

import calor as library
from tests.library.support import is_pausing, pausing, value
from tests.server.serving import PATIENCE_S, until

pytestmark = pytest.mark.slow


class Oops(OSError):
    pass


@contextlib.contextmanager
def busy(place, name):
    """Another thread has begun a create that never ends, until the block does or the client is closed."""
    reached = threading.Event()
    with ThreadPoolExecutor(1) as thread, library.connect(**place) as client:
        call = thread.submit(client.up, name, pausing(-1), progress=lambda event: is_pausing(event) and reached.set())
        assert reached.wait(PATIENCE_S)
        yield client, call


def is_finished_by_the_next_call(client, name):
    lan = client.show(name).resources["lan"].physical_id
    result = client.up(name, pausing(0), allow="interrupting")
    return result.outputs["lan"] == lan and result.stack.resources["last"].status == "CREATE_COMPLETE"


@pytest.mark.parametrize("error", [Oops("from the callback"), KeyboardInterrupt()], ids=["error", "interrupt"])
def test_a_callback_that_raises_stops_the_operation_and_frees_the_stack(client, name, error):
    def progress(event):
        if is_pausing(event):
            raise error

    with pytest.raises(type(error)) as raised:
        client.up(name, pausing(-1), progress=progress, rollback=True)

    assert raised.value is error and "CREATE_FAILED" in error.__notes__[-1]
    assert client.show(name).status == "CREATE_FAILED"
    assert is_finished_by_the_next_call(client, name)


def test_ctrl_c_stops_a_program_and_frees_the_stack(client, place, name):
    program = f"""
import calor
calor.connect(**{place}).up({name!r}, {pausing(-1)}, progress=lambda event: print(event.address, flush=True))
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as child:
        assert b"pause\n" in iter(child.stdout.readline, b"")
        child.send_signal(signal.SIGINT)
        _, errors = child.communicate(timeout=PATIENCE_S)

    assert b"KeyboardInterrupt\nStopped, with stack" in errors and errors.count(b"Traceback") == 1
    assert client.show(name).status == "CREATE_FAILED"
    assert is_finished_by_the_next_call(client, name)


def test_closing_a_client_stops_its_calls(client, place, name):
    with busy(place, name) as (other, call):
        pass

    assert isinstance(call.exception(), library.Stopped)
    with pytest.raises(library.UsageError, match="closed"):
        other.show(name)
    assert is_finished_by_the_next_call(client, name)


@pytest.mark.parametrize("place", ["local", "shared"], indirect=True)
def test_a_second_writer_is_refused_or_waits(client, place, name):
    with ThreadPoolExecutor(1) as thread, library.connect(**place, wait_s=PATIENCE_S) as patient:
        with busy(place, name):
            second = thread.submit(patient.up, name, pausing(0), allow="interrupting")
            with pytest.raises(library.Conflict, match=f"calor up {name}") as raised:
                client.down(name, allow="destroys-data")
            with pytest.raises(library.Conflict):
                library.connect(**place, wait_s=1).up(name, value(1))
            assert raised.value.code == "held" and not second.done()

        assert second.result().stack.status == "UPDATE_COMPLETE"


def test_ctrl_c_ends_the_wait_for_a_stack(calor):
    with busy({"sandbox": True}, "s"):
        interrupt = threading.Timer(0.3, signal.pthread_kill, (threading.get_ident(), signal.SIGINT))
        with pytest.raises(KeyboardInterrupt) as raised:
            interrupt.start()
            library.connect(sandbox=True, wait_s=PATIENCE_S).up("s", value(1), allow="destroys-data")

    assert raised.value.__notes__ == ["Stopped before anything was changed."]


@pytest.mark.parametrize("place", ["server"], indirect=True)
def test_a_deletion_that_a_server_cannot_stop_says_so(client, name):
    template = pausing(0)
    template["resources"]["pause"]["properties"]["action_wait_secs"]["delete"] = 3
    client.up(name, template)

    with pytest.raises(ZeroDivisionError) as raised:
        client.down(name, allow="destroys-data", progress=lambda event: 1 / 0)

    assert "goes on in the server" in raised.value.__notes__[0]


def test_calls_work_inside_a_running_event_loop(client, name, web):
    web.pages["/t"] = 200, {}, json.dumps(value("fetched")).encode()
    threads, handlers = set(), set()

    def progress(event):
        threads.add(threading.current_thread())
        handlers.add(tuple(map(signal.getsignal, signal.valid_signals())))

    async def notebook():
        progress(None)
        result = client.up(name, f"{web.url}/t", progress=progress)
        progress(None)
        with pytest.raises(library.UsageError, match="nothing would await"):
            client.down(name, progress=asyncio.Queue().put)
        return result

    assert asyncio.run(notebook()).outputs["v"] == "fetched"
    assert threads == {threading.current_thread()} and len(handlers) == 1


def test_cancelling_a_task_stops_its_operation(calor):
    async def deploy(reached):
        loop = asyncio.get_running_loop()
        with library.connect(sandbox=True) as client:
            tell = lambda event: is_pausing(event) and loop.call_soon_threadsafe(reached.set)  # noqa: E731
            await asyncio.to_thread(client.up, "s", pausing(-1), progress=tell)

    async def main():
        task = asyncio.create_task(deploy(reached := asyncio.Event()))
        await reached.wait()
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())

    assert is_finished_by_the_next_call(library.connect(sandbox=True), "s")


def test_threads_share_a_client_from_its_first_call(place, name):
    program = f"""
from concurrent.futures import ThreadPoolExecutor
import calor

client = calor.connect(**{place})

def cycle(number):
    name = f"{name}-{{number}}"
    made = client.up(name, {pausing(0)}).outputs["lan"]
    assert client.outputs(name)["lan"] == made
    client.down(name, allow="destroys-data")
    return made

print(len(set(ThreadPoolExecutor(5).map(cycle, range(5)))))
"""
    done = subprocess.run(
        [sys.executable, "-W", "error::ResourceWarning", "-c", program], capture_output=True, text=True
    )

    assert (done.stdout, done.stderr) == ("5\n", "")


def test_a_call_leaves_no_thread_behind(client, name):
    before = set(threading.enumerate())

    client.up(name, value(1))

    assert until(lambda: set(threading.enumerate()) <= before)


def test_a_second_ctrl_c_does_not_wait_for_the_cloud(team):
    asked, answer, caller = threading.Event(), threading.Event(), threading.get_ident()

    def stall(path, body):
        if path.endswith("/networks") and b'"network":' in body and not asked.is_set():
            asked.set()
            while not answer.wait(0.3):
                signal.pthread_kill(caller, signal.SIGINT)
        return body

    team.server.rewrite = stall
    with pytest.raises(KeyboardInterrupt) as raised:
        try:
            library.connect().up("s", pausing(-1))
        finally:
            answer.set()

    assert isinstance(raised.value.__context__, KeyboardInterrupt)
    result = library.connect(wait_s=PATIENCE_S).up("s", pausing(0), allow="interrupting")
    assert result.stack.status == "UPDATE_COMPLETE" and len(team.names("networks")) == 2


def test_threads_do_not_mix_up_each_others_expressions(calor):
    def sums(first):
        expressions = {f"o{n}": " + ".join([str(n)] * 60) for n in range(first, first + 30)}
        outputs = {name: {"value": {"yaql": {"expression": text, "data": 0}}} for name, text in expressions.items()}
        result = library.connect(sandbox=True).up(f"s{first}", {**value(1), "outputs": outputs})
        return list(result.outputs.values())

    with ThreadPoolExecutor(4) as threads:
        found = [total for each in threads.map(sums, range(0, 120, 30)) for total in each]

    assert found == [60 * n for n in range(120)]
