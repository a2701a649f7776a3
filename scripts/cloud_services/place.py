"""What a service's module is given to set itself up with.

Beside this file, each service has `NAME.in`, its pins in `NAME.txt`, and `NAME.py` with:

    TYPE, PATH   its type in the catalogue, and what follows the port in its endpoint
    PORT         the first of the ten ports that are its own, counted from the base
    prepare      takes a `Place`, writes settings, fills databases, and gives the commands to keep running, by name
"""

import subprocess
from dataclasses import dataclass
from pathlib import Path

from openstack.connection import Connection

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Place:
    name: str
    venv: Path
    folder: Path  # empty at each start
    port: int
    admin: Connection
    account: dict[str, str]  # keystoneauth's options for the service's own user
    environment: dict[str, str]  # of its processes; `prepare` may add to it

    @property
    def url(self) -> str:
        return f"http://127.0.0.1:{self.port}"

    @property
    def credentials(self) -> str:
        """The account, as the lines of a section such as `[keystone_authtoken]`."""
        return "\n".join(f"{key} = {value}" for key, value in self.account.items())

    def write(self, name: str, text: str) -> Path:
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        return path

    def script(self, name: str, *arguments: object) -> list[str]:
        """The command that runs one of the service's programs."""
        launch = self.venv / "bin/python", "-P", HERE / "launch.py"
        return [str(word) for word in (*launch, self.venv / "bin" / name, *arguments)]

    def run(self, command: list[str]) -> None:
        done = subprocess.run(command, env=self.environment, cwd=self.folder, capture_output=True, text=True)
        if done.returncode:
            raise SystemExit(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr)[-4000:]}")
