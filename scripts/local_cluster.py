"""PostgreSQL, Temporal's development server and three nodes behind a load balancer, on loopback, with the sandbox.

  up [PART...]      start what is not running, and print how to reach it
  down [PART...]    stop it; the state stays in the folder
  run COMMAND...    run a command against a new cluster, and then remove that

The parts are postgres, temporal, node1, node2, node3 and balancer.
"""

import argparse
import contextlib
import fcntl
import json
import os
import pwd
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

NODES = ("node1", "node2", "node3")
# Each stage needs those before it.
STAGES = (("postgres", "temporal"), NODES, ("balancer",))
PARTS = [part for stage in STAGES for part in stage]
PACKAGES = {"initdb": "postgresql", "temporal": "temporalio-cli", "weed": "seaweedfs"}
PATIENCE_S = 120
# Not under the home folder, since PostgreSQL refuses to run as root, and must be able to reach its files.
HOME = Path(tempfile.gettempdir(), f"calor-cluster-{os.getuid()}")


def own_folder(path):
    path.mkdir(exist_ok=True)
    if path.lstat().st_uid != os.getuid():
        sys.exit(f"{path} belongs to another user.")
    path.chmod(0o711)
    return path


def program(name):
    """Find a program on the path or in Debian's PostgreSQL, or else install it from conda-forge."""
    prefix = HOME / PACKAGES[name]
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)
    if found := shutil.which(name, path=os.pathsep.join(map(str, [os.environ.get("PATH", ""), *debian]))):
        return Path(found).resolve()
    own_folder(HOME)
    if not (prefix / "installed").exists():
        if not shutil.which("micromamba"):
            sys.exit(f"{name} is not on the path. Install it, or micromamba, which fetches it from conda-forge.")
        print(f"Installing {PACKAGES[name]} into {prefix} ...", file=sys.stderr)
        shutil.rmtree(prefix, ignore_errors=True)
        command = ["micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", PACKAGES[name]]
        subprocess.run(command, check=True, stdout=sys.stderr, umask=0o022)
        (prefix / "installed").touch()
    return prefix / "bin" / name


def free_ports():
    with contextlib.ExitStack() as held:
        return {part: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for part in PARTS}


def write_private(path, text):
    path.touch(0o600)
    path.write_text(text)


class Cluster:
    """A part runs for as long as it holds the lock on its `.pid` file, so a stale id is never signalled."""

    def __init__(self, folder):
        self.folder = own_folder(Path(folder).absolute())
        self.state, self.clouds_file = self.folder / "state", self.folder / "clouds.yaml"
        if not (chosen := self.folder / "cluster.json").exists():
            self.state.mkdir(mode=0o700, exist_ok=True)
            write_private(self.state / "state.key", secrets.token_hex(32) + "\n")
            write_private(chosen, json.dumps([free_ports(), secrets.token_hex(16)]))
        self.ports, self._password = json.loads(chosen.read_text())
        self.database = f"postgresql://calor:{self._password}@127.0.0.1:{self.ports['postgres']}/postgres"
        self.temporal = f"127.0.0.1:{self.ports['temporal']}"
        self._children = {}

    def url(self, part="balancer"):
        return f"http://127.0.0.1:{self.ports[part]}"

    def log(self, part):
        return (self.folder / f"{part}.log").read_text()

    def pid(self, part):
        """None unless it is running."""
        if child := self._children.get(part):
            child.poll()
        with (self.folder / f"{part}.pid").open("a+") as file:
            try:
                fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except BlockingIOError:
                file.seek(0)
                return int(file.read())
        return None

    def up(self, *parts):
        for stage in STAGES:
            wanted = [part for part in stage if part in (parts or PARTS)]
            for part in wanted:
                if not self.pid(part):
                    self._start(part)
            for part in wanted:
                self._await(part)

    def down(self, *parts):
        for stage in reversed(STAGES):
            running = [part for part in stage if part in (parts or PARTS)]
            for part in running:
                self.signal(part, signal.SIGINT)
                self.signal(part, signal.SIGCONT)
            deadline = time.monotonic() + 40
            for part in running:
                while self.pid(part):
                    time.sleep(0.05)
                    if time.monotonic() > deadline:
                        self.signal(part, signal.SIGKILL)

    def signal(self, part, number):
        if pid := self.pid(part):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, number)

    def variables(self):
        return {"OS_CLIENT_CONFIG_FILE": str(self.clouds_file), "OS_CLOUD": "calor"}

    def _start(self, part):
        options = {"env": {name: value for name, value in os.environ.items() if not name.startswith("CALOR_")}}
        if part == "postgres":
            command, options = self._postgres()
        elif part == "temporal":
            command = [program("temporal"), "server", "start-dev", "--headless", "--ip", "127.0.0.1"]
            command += ["--port", self.ports[part], "--db-filename", self.state / "temporal.db"]
            command += ["--sqlite-pragma", "journal_mode=WAL", "--disable-config-file", "--disable-config-env"]
            command += ["--dynamic-config-value", "frontend.enableServerVersionCheck=false"]
            options["env"]["TEMPORAL_VERSION_CHECK_DISABLED"] = "1"
        elif part == "balancer":
            command = [sys.executable, Path(__file__).with_name("balancer.py"), *map(self.ports.get, (part, *NODES))]
        else:
            write_private(
                settings := self.folder / f"{part}.toml",
                f'[server]\nport = {self.ports[part]}\npublic_url = "{self.url()}"\n'
                f"state_dir = {json.dumps(str(self.state))}\n"
                f'[cluster]\ndatabase = "{self.database}"\ntemporal_address = "{self.temporal}"\n',
            )
            command = [sys.executable, "-m", "calor", "serve", "--sandbox", "--config", settings]
            command += ["--write-clouds", self.clouds_file]
        (self.folder / f"{part}.log").touch(0o600)
        with (self.folder / f"{part}.pid").open("w") as pid_file, (self.folder / f"{part}.log").open("a") as log:
            fcntl.flock(pid_file, fcntl.LOCK_EX)
            child = self._children[part] = subprocess.Popen(
                list(map(str, command)),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[pid_file.fileno()],
                start_new_session=True,
                **options,
            )
            pid_file.write(str(child.pid))

    def _postgres(self):
        initdb, home, options = program("initdb"), self.folder / "postgres", {"cwd": "/"}
        home.mkdir(mode=0o700, exist_ok=True)
        if os.getuid() == 0:
            nobody = pwd.getpwnam("nobody")
            os.chown(home, nobody.pw_uid, nobody.pw_gid)
            options |= {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
        if not (home / "data").exists():
            (home / "password").write_text(self._password)
            (home / "password").chmod(0o644)
            flags = ["-U", "calor", "-A", "scram-sha-256", "--pwfile", home / "password", "-E", "UTF8", "--locale=C"]
            made = subprocess.run([initdb, "-D", home / "data", "--no-sync", *flags], capture_output=True, **options)
            if made.returncode:
                sys.exit(made.stderr.decode())
        listening = ["-h", "127.0.0.1", "-p", self.ports["postgres"], "-k", "", "-c", "max_connections=200"]
        return [initdb.with_name("postgres"), "-D", home / "data", *listening], options

    def _await(self, part):
        deadline = time.monotonic() + PATIENCE_S
        while not self._answers(part):
            if not self.pid(part) or time.monotonic() > deadline:
                sys.exit(f"{part} did not start:\n{self.log(part)[-3000:]}")
            time.sleep(0.1)

    def _answers(self, part):
        if part == "postgres":
            probe = [program("initdb").with_name("pg_isready"), "-h", "127.0.0.1", "-p", str(self.ports[part])]
        elif part == "temporal":
            probe = [program("temporal"), "operator", "namespace", "describe", "-n", "default"]
            probe += ["--address", self.temporal, "--disable-config-file", "--disable-config-env"]
        else:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", self.ports[part]), 5) as peer:
                peer.sendall(b"GET /healthz HTTP/1.0\r\n\r\n")
                return b" 200 " in peer.recv(100)
            return False
        return subprocess.run(probe, capture_output=True).returncode == 0


@contextlib.contextmanager
def temporary_cluster(*parts):
    with tempfile.TemporaryDirectory(prefix="calor-cluster-") as folder:
        cluster = Cluster(folder)
        try:
            cluster.up(*parts)
            yield cluster
        finally:
            # The parts have sessions of their own, so they would outlive a stop that is interrupted.
            blocked = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT, signal.SIGTERM})
            cluster.down()
            signal.pthread_sigmask(signal.SIG_SETMASK, blocked)


def run(command):
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with temporary_cluster() as cluster:
        variables = {**os.environ, **cluster.variables(), "CALOR_TEST_DATABASE": cluster.database}
        status = subprocess.call(command, env=variables)
        errors = [line for node in NODES for line in cluster.log(node).splitlines() if '"level": "error"' in line]
    if errors:
        print("The nodes logged errors:", *errors[:20], sep="\n", file=sys.stderr)
    return status or bool(errors)


def main():
    parser = argparse.ArgumentParser(
        "scripts/cluster", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("--folder", help=f"where the state and the logs are kept (at first, {HOME / 'default'})")
    parser.add_argument("task", choices=("up", "down", "run"))
    parser.add_argument("rest", nargs=argparse.REMAINDER, metavar="...")
    args = parser.parse_args()
    if args.task == "run":
        return run(args.rest) if args.rest and not args.folder else parser.error("run takes a command, and no --folder")
    if unknown := [part for part in args.rest if part not in PARTS]:
        parser.error(f"{unknown[0]} is not a part; choose from {', '.join(PARTS)}")
    cluster = Cluster(args.folder or own_folder(HOME) / "default")
    if args.task == "down":
        return cluster.down(*args.rest)
    cluster.up(*args.rest)
    print(f"# {cluster.url()} leads to {', '.join(map(cluster.url, NODES))}. Logs are in {cluster.folder}.")
    print("export", *(f"{name}={shlex.quote(value)}" for name, value in cluster.variables().items()))
    return 0


if __name__ == "__main__":
    sys.exit(main())
