"""Builds the console's pages into src/calor/console/static. Run this file, or let a build of the package do it.

Deno, which comes from PyPI as a requirement of the build, fetches the libraries in deno.lock and bundles them.
"""

import json
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from hatchling.builders.hooks.plugin.interface import BuildHookInterface

HERE = Path(__file__).resolve().parent
STATIC = HERE.parent / "src/calor/console/static"
_STYLES = ("base", "widgets", "pages", "graph", "plan", "form")  # Later ones win.
# Trust the system's certificates too, as pip does, for a registry behind a company's proxy.
_ENVIRONMENT = {"DENO_TLS_CA_STORE": "mozilla,system", "DENO_NO_UPDATE_CHECK": "1"}


def deno(*arguments: str) -> bytes:
    # pip puts a build's requirements first on the path, where the package's own `find_deno_bin` does not look.
    program = shutil.which("deno", path=sysconfig.get_path("scripts")) or "deno"
    command, environment = [program, *arguments], _ENVIRONMENT | os.environ
    return subprocess.run(command, cwd=HERE, env=environment, stdout=subprocess.PIPE, check=True, timeout=300).stdout


def _licences() -> bytes:
    packages = json.loads(deno("info", "--quiet", "--frozen", "--json", "src/main.tsx"))["npmPackages"].values()
    return b"\n\n".join(
        f"{each['name']} {each['version']}\n\n".encode() + path.read_bytes()
        for each in packages
        for path in sorted(Path(each["localPath"]).glob("[Ll][Ii][Cc][Ee][Nn]*"))
    )


def build() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        made = Path(shutil.copytree(HERE / "public", Path(scratch, "static")))
        flags = "--quiet", "--frozen", "--platform=browser", "--minify", "--code-splitting", f"--outdir={made}"
        deno("bundle", *flags, "src/main.tsx")
        (made / "licences.txt").write_bytes(_licences())
        styles = (HERE / f"src/styles/{name}.css" for name in _STYLES)
        (made / "console.css").write_bytes(b"\n".join(path.read_bytes() for path in styles))
        shutil.rmtree(STATIC, ignore_errors=True)
        shutil.move(made, STATIC)


class ConsoleHook(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        if (HERE.parent / "PKG-INFO").exists() and STATIC.exists():
            return  # A source distribution has the pages already.
        try:
            build()
        except (OSError, subprocess.SubprocessError) as error:
            # Most installations are only for the command line. A server says so if it lacks the pages.
            shutil.rmtree(STATIC, ignore_errors=True)
            self.app.display_warning(f"calor is built without its console: {error}")


if __name__ == "__main__":
    build()
