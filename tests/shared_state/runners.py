"""Runners in processes of their own. They are forked from one that has imported calor, which saves most of the time."""

import contextlib
import io
import itertools
import multiprocessing
import os
import shlex
import signal
from contextlib import closing

from calor.changes.request import CreateOrUpdate
from calor.cli import main
from calor.cloud.transport import HttpTransport
from calor.service.home import state_folder
from calor.service.local.backend import LocalBackend
from calor.service.local.connection import Connection
from calor.service.local.locks import Held
from calor.service.local.state_choice import StateChoice
from calor.store.shared.objects import Objects
from calor.template.bundle import SourceDocument

processes = multiprocessing.get_context("forkserver")
_HEAVY = [
    "openstack.config",
    "aiohttp",
    "botocore.session",
    "calor.cli.commands.changes",
    "calor.store.shared.postgres",
]
processes.set_forkserver_preload([__name__, *_HEAVY])
PATIENCE_S = 300  # Only so that a broken test ends.


def _become(variables):
    os.environ.clear()
    os.environ.update(variables)


def run_command(line, variables, fuse, reports):
    """Run a command. With a `fuse`, kill -9 it just before or after that many requests to the store or the cloud."""
    _become(variables)
    moments = itertools.count()

    def may_die():
        if next(moments) == fuse:
            os.kill(os.getpid(), signal.SIGKILL)

    def mortal(send, counts):
        async def sending(self, *arguments):
            if counts(*arguments):
                may_die()
            reply = await send(self, *arguments)
            if counts(*arguments):
                may_die()
            return reply

        return sending

    Objects.put, Objects.create = (mortal(each, lambda *_: True) for each in (Objects.put, Objects.create))
    HttpTransport.send = mortal(HttpTransport.send, lambda method, url, *_: method != "GET" and "AUTH_" not in url)
    with contextlib.redirect_stdout(said := io.StringIO()), contextlib.redirect_stderr(said):
        reports.put((main(shlex.split(line)), said.getvalue()))


class _Quiet:
    def event(self, event):
        pass

    def waiting(self, address, why):
        pass


def race(number, variables, rounds, start, decided, reports):
    """In each round, try to update stack `s`. A winner holds it until every racer has been answered."""
    _become(variables)
    connection = Connection(state_folder(), choice=StateChoice.of())
    with closing(LocalBackend(connection)) as backend:
        for round in range(rounds):
            template = {
                "heat_template_version": "2021-04-16",
                "resources": {"last": {"type": "OS::Heat::Value", "properties": {"value": f"{round} {number}"}}},
                "outputs": {"last": {"value": {"get_attr": ["last", "value"]}}},
            }
            start.wait(PATIENCE_S)
            try:
                with backend.change("s", CreateOrUpdate(SourceDocument("t.yaml", template), {})) as change:
                    decided.wait(PATIENCE_S)
                    before = [each["old"] for found in change.plan["changes"] for each in found["properties"]]
                    reports.put((round, number, change.apply(_Quiet(), at_once=True)["status"], before))
            except Held:
                decided.wait(PATIENCE_S)
