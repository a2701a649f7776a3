"""The calor command, which kills itself once the cloud has answered a certain request: `victim.py PATTERN ARGS...`"""

import os
import re
import signal
import sys

from calor.cli import main
from calor.cloud.transport import HttpTransport

pattern, send = re.compile(sys.argv[1]), HttpTransport.send


async def send_and_die(self, method, url, headers, body):
    reply = await send(self, method, url, headers, body)
    if reply.status < 400 and pattern.search(f"{method} {url}"):
        os.kill(os.getpid(), signal.SIGKILL)
    return reply


HttpTransport.send = send_and_die
sys.exit(main(sys.argv[2:]))
