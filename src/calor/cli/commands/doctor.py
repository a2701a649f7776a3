"""`calor doctor`."""

from __future__ import annotations

from argparse import Namespace
from contextlib import closing

from calor.cli.exits import Exit
from calor.cli.terminal import Terminal
from calor.cli.views.doctor import report_lines
from calor.resources.catalog import installed
from calor.service.doctor import examine
from calor.service.home import state_folder
from calor.service.local.connection import Connection


def run(args: Namespace, terminal: Terminal) -> None:
    with closing(Connection(state_folder(), args.os_cloud, args.sandbox)) as connection:
        if args.sandbox_profile:
            connection.set_sandbox_profile(args.sandbox_profile)
        report = connection.runner.run(examine(connection.cloud, installed()))
    terminal.result(report, report_lines(report))
    terminal.exit_code = Exit.DONE if report["usable"] else Exit.UNAVAILABLE
