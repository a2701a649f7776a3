"""`calor serve`."""

from __future__ import annotations

import shlex
from argparse import Namespace
from pathlib import Path

from calor.cli.arguments import UsageError
from calor.cli.server_settings import read_config
from calor.cli.terminal import Terminal
from calor.console.app import PREFIX as CONSOLE_PREFIX
from calor.resources.catalog import installed
from calor.sandbox import ACCOUNTS
from calor.server import running
from calor.server.assembly import Assembly
from calor.server.state_folder import state_dir


def run(args: Namespace, terminal: Terminal) -> None:
    if args.write_clouds and not args.sandbox:
        raise UsageError("--write-clouds needs --sandbox; a real cloud's users keep the clouds.yaml that they have")
    if args.os_cloud:
        raise UsageError("A server takes its cloud from the keystone section of its settings, not from --os-cloud")
    config = read_config(args)
    installed().load_all()  # So that no request waits for an import, or gets a newer release's files after an upgrade.

    def announce(url: str, assembly: Assembly) -> None:
        found = {"url": url, "console": f"{url}{CONSOLE_PREFIX}/" if config.server.console else None}
        console = [f"The console is at {found['console']}"] if found["console"] else []
        if not assembly.sandbox:
            terminal.result(found, [[line] for line in (f"calor is serving at {url}", *console)])
            return
        clouds = Path(args.write_clouds or state_dir(config, True) / "clouds.yaml").absolute()
        assembly.sandbox.write_clouds(clouds)
        lines = [
            f"calor is serving at {url}, with an imitation cloud. In another terminal:",
            "",
            f"  export OS_CLIENT_CONFIG_FILE={shlex.quote(str(clouds))} OS_CLOUD=calor",
            "  openstack stack create --wait -t TEMPLATE NAME",
            "",
        ]
        if console:
            demo = ACCOUNTS["demo"]
            lines += [*console, f"Log in as {demo.username}, with the password {demo.password}", ""]
        terminal.result({**found, "clouds": str(clouds)}, [[line] for line in lines])

    running.serve(config, args.sandbox, announce, args.sandbox_profile)
