"""A worker process. Its arguments are the file descriptor of its channel, and the front's version of calor."""

import asyncio
import ctypes
import gc
import logging
import os
import signal
import socket
import sys
from contextlib import suppress
from pathlib import Path

from calor import __version__
from calor.server import logs

_PR_SET_PDEATHSIG = 1


def _follow_front() -> None:
    # The front stops its workers itself, once their operations have reached a wait. A handler is used, since the
    # processes that this one starts would inherit an ignored signal.
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: None)
    if sys.platform == "linux":
        # A worker also ends when its channel closes, but a busy one is slow to notice that.
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, ctypes.c_ulong(signal.SIGKILL))
        with suppress(OSError):  # If the machine runs out of memory, the kernel should kill a worker, not the front.
            Path("/proc/self/oom_score_adj").write_text("500")


async def _serve(descriptor: int) -> None:
    from calor.server.collector import collect_when_quiet
    from calor.server.installing import SWITCH_INTERVAL_S
    from calor.server.workers.channel import Channel
    from calor.server.workers.jobs import Jobs

    sys.setswitchinterval(SWITCH_INTERVAL_S)  # Or a commit would keep the database locked while it waits for the GIL.
    os.set_inheritable(descriptor, False)
    front = await Channel.over(socket.socket(fileno=descriptor))
    collector = asyncio.create_task(collect_when_quiet())
    gc.enable()
    try:
        await front.serve(Jobs(front))
    finally:
        collector.cancel()
        os._exit(0)  # Wait for no thread: nothing may be written once the front has gone.


def main(descriptor: int, version: str) -> None:
    _follow_front()
    gc.disable()  # Importing makes no garbage.
    logs.configure("error")
    if version != __version__:  # It might migrate the database under the running server.
        logging.getLogger("calor.workers").error("Another version of calor has been installed; restart the server")
        sys.exit(1)
    asyncio.run(_serve(descriptor))


if __name__ == "__main__":
    main(int(sys.argv[1]), sys.argv[2])
