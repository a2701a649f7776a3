"""Starts further OpenStack services on loopback, and puts them in a test cloud's catalogue.

up     install, start with no data, and register
down   stop, and unregister
pin    rewrite the pins from each service's .in file
"""

import argparse
import contextlib
import importlib
import os
import secrets
import shutil
import socket
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from types import ModuleType

import openstack
import platformdirs
import psutil
from openstack.connection import Connection

from scripts.cloud_services.place import HERE, Place

HOME = Path(os.environ.get("CALOR_SERVICES_DIR") or platformdirs.user_cache_dir("calor-services"))
FIRST_PORT = int(os.environ.get("CALOR_SERVICES_PORT", "28200"))
NAMES = sorted(each.stem for each in HERE.glob("*.in"))
UV, _START_S = HOME / "uv/bin/uv", 240
# Keystone has been seen to refuse an administrator, now and then, while it served other requests.
_KEYSTONE = threading.Lock()


def run(*command: object) -> None:
    subprocess.run([str(word) for word in command], check=True, cwd=HERE)


def install_uv() -> None:
    if not UV.exists():
        run(sys.executable, "-m", "venv", HOME / "uv")
        run(HOME / "uv/bin/pip", "install", "-q", "uv")


def install(name: str) -> Path:
    venv, pins = HOME / name / "venv", HERE / f"{name}.txt"
    if not (venv / pins.name).exists() or (venv / pins.name).read_text() != pins.read_text():
        run(UV, "venv", "-q", "--clear", "--python", sys.executable, venv)
        run(UV, "pip", "install", "-q", "--python", venv, "-r", pins)
        shutil.copy(pins, venv)
    return venv


def account(admin: Connection, name: str) -> dict[str, str]:
    identity, password = admin.identity, secrets.token_hex(16)
    project = identity.find_project("service", ignore_missing=False)
    user = identity.create_user(name=f"calor-{name}", password=password, domain_id="default")
    for role in ("admin", "service"):
        identity.assign_project_role_to_user(project, user, identity.find_role(role, ignore_missing=False))
    login = {"auth_url": admin.auth["auth_url"], "username": user.name, "password": password}
    scope = {"project_name": project.name, "user_domain_id": "default", "project_domain_id": project.domain_id}
    return {"auth_type": "password", **login, **scope, "region_name": admin.config.get_region_name()}


def is_listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def start(service: ModuleType, place: Place) -> None:
    if is_listening(place.port):
        raise SystemExit(f"Port {place.port} is taken; see CALOR_SERVICES_PORT")
    started = {}
    for name, command in service.prepare(place).items():
        with (place.folder / f"{name}.log").open("ab") as log:
            streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            process = started[name] = subprocess.Popen(
                command, env=place.environment, cwd=place.folder, start_new_session=True, **streams
            )
        # With its start time, so that a later process with the same id is never taken for it.
        place.write(f"{name}.pid", f"{process.pid} {psutil.Process(process.pid).create_time()}")
    deadline = time.monotonic() + _START_S
    while not is_listening(place.port):
        dead = [name for name, process in started.items() if process.poll() is not None]
        if dead or time.monotonic() > deadline:
            raise SystemExit(f"{', '.join(dead or started)} did not start; the logs are in {place.folder}")
        time.sleep(0.2)


def up(admin: Connection, name: str) -> None:
    with _KEYSTONE:
        down(admin, name)
    service, venv, folder = importlib.import_module(f"{__package__}.{name}"), install(name), HOME / name / "state"
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(mode=0o700)
    # They inherit nothing, so no proxy and no credentials.
    environment = {"PATH": f"{venv}/bin:{os.defpath}", "HOME": str(folder), "LANG": "C.UTF-8", "PYTHONUNBUFFERED": "1"}
    with _KEYSTONE:
        place = Place(name, venv, folder, FIRST_PORT + service.PORT, admin, account(admin, name), environment)
    start(service, place)
    with _KEYSTONE:
        entry = admin.identity.create_service(name=f"calor-{name}", type=service.TYPE)
        where = {"service_id": entry.id, "url": place.url + service.PATH, "region_id": place.account["region_name"]}
        for interface in ("public", "internal"):
            admin.identity.create_endpoint(interface=interface, **where)
    print(f"{name} is at {place.url}")


def stop(name: str) -> None:
    for file in (HOME / name / "state").glob("*.pid"):
        pid, began = file.read_text().split()
        with contextlib.suppress(psutil.NoSuchProcess):
            if abs((process := psutil.Process(int(pid))).create_time() - float(began)) < 2:
                family = [process, *process.children(recursive=True)]
                for each in family:
                    with contextlib.suppress(psutil.NoSuchProcess):
                        each.kill()
                psutil.wait_procs(family, timeout=5)
        file.unlink()


def down(admin: Connection, name: str) -> None:
    stop(name)
    for entry in admin.identity.services():
        if entry.name == f"calor-{name}":
            admin.identity.delete_service(entry)
    for user in admin.identity.users(name=f"calor-{name}"):
        admin.identity.delete_user(user)


def main() -> None:
    parser = argparse.ArgumentParser(
        "scripts/services", description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("action", choices=("up", "down", "pin"))
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"some of {', '.join(NAMES)}; all by default")
    parser.add_argument("--cloud", default="lab-admin", help="an administrator's entry in clouds.yaml (lab-admin)")
    given = parser.parse_args()
    if unknown := set(given.names) - set(NAMES):
        parser.error(f"no such service: {', '.join(sorted(unknown))}")
    names = given.names or NAMES
    install_uv()
    if given.action == "pin":
        for name in names:
            run(UV, "pip", "compile", "-q", "--no-header", "--no-annotate", f"{name}.in", "-o", f"{name}.txt")
        return
    action = up if given.action == "up" else down
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda name: action(openstack.connect(cloud=given.cloud), name), names))


main()
