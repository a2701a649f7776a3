"""Starting, finding and stopping the lab's processes."""

import contextlib
import getpass
import os
import signal
import socket
import subprocess
import urllib.error
import urllib.request
from pathlib import Path

from scripts.openstack_lab.layout import (
    APIS,
    APT_PACKAGES,
    COMPONENT_OF,
    COMPONENTS,
    ETC,
    LOGS,
    PIDS,
    PORT_OFFSETS,
    PROJECTS,
    READY_LINES,
    STATE,
    SYSTEM_PATH,
    VENV,
    port,
    url,
)
from scripts.openstack_lab.steps import LabError, say, wait_for

OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def environment():
    """The services inherit nothing: no proxy, no OS_* credentials, no home folder."""
    return {
        "PATH": f"{VENV}/bin:{SYSTEM_PATH}",
        "HOME": str(STATE),
        "TMPDIR": str(STATE / "tmp"),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "OS_GLANCE_CONFIG_DIR": str(ETC),
        "OS_KEYSTONE_CONFIG_DIR": str(ETC),
        "OS_PLACEMENT_CONFIG_DIR": str(ETC),
        "OS_NEUTRON_CONFIG_FILES": str(ETC / "neutron.conf"),
        "OS_NOVA_CONFIG_FILES": f"{VENV}/etc/nova/api-paste.ini;{ETC}/nova.conf",
        "ERL_EPMD_ADDRESS": "127.0.0.1",
        "ERL_EPMD_PORT": str(port("epmd")),
        "ERL_AFLAGS": "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}",
        "RABBITMQ_NODENAME": "lab@localhost",
        "RABBITMQ_DIST_PORT": str(port("erlang")),
        "RABBITMQ_CONFIG_FILE": str(ETC / "rabbitmq.conf"),
        "RABBITMQ_CONF_ENV_FILE": str(ETC / "rabbitmq-env.conf"),
        "RABBITMQ_ADVANCED_CONFIG_FILE": str(ETC / "rabbitmq-advanced.config"),
        "RABBITMQ_ENABLED_PLUGINS_FILE": str(ETC / "rabbitmq-plugins"),
        "RABBITMQ_MNESIA_BASE": str(STATE / "rabbitmq"),
        "RABBITMQ_LOG_BASE": str(LOGS),
        "RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS": "+sbwt none +sbwtdcpu none +sbwtdio none",
    }


def launcher(project, *words):
    config = ETC / f"{project}.conf"
    return [VENV / "bin/python", ETC / "python/launch.py", *words, "--config-file", config]


def mariadb_options():
    return [f"--defaults-file={ETC}/mariadb.cnf", f"--user={getpass.getuser()}"]


def command_of(name):
    if name == "mariadb":
        return ["mariadbd", *mariadb_options(), f"--init-file={ETC}/mariadb-init.sql"]
    if name == "memcached":
        return ["memcached", "-l127.0.0.1", f"-p{port(name)}", "-U0", "-u", getpass.getuser()]
    if name == "epmd":
        return ["epmd"]
    if name == "rabbitmq":
        return [APT_PACKAGES["rabbitmq-server"]]
    if name in APIS:
        module, workers = APIS[name][:2]
        return launcher(COMPONENT_OF[name], "wsgi", module, port(name), workers)
    return launcher(COMPONENT_OF[name], "script", name)


def spawn(name, command):
    with open(LOGS / f"{name}.log", "ab") as log:
        return subprocess.Popen(
            [str(word) for word in command],
            env=environment(),
            cwd=STATE,
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=name in COMPONENT_OF,
        )


def recorded_pid(name):
    path = PIDS / name
    return int(path.read_text()) if path.exists() else None


def members(name):
    """The live processes in the group that was started under this name.

    They must also work inside the lab's folder, in case the id has been reused.
    """
    group, found = recorded_pid(name), []
    for entry in Path("/proc").glob("[0-9]*") if group else ():
        with contextlib.suppress(OSError):
            pid = int(entry.name)
            if os.getpgid(pid) == group and (entry / "cwd").readlink().is_relative_to(STATE):
                found.append(pid)
    return found


def running(name):
    return recorded_pid(name) in members(name)


def listening(name):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port(name))) == 0


def start(*names):
    """Start those that are not running, then wait until they are ready."""
    offsets = {}
    for name in names:
        if running(name):
            continue
        stop(name)  # workers can outlive a killed parent
        if name in PORT_OFFSETS and listening(name):
            raise LabError(f"port {port(name)} for {name} is taken; see LAB_PORT_BASE")
        log = LOGS / f"{name}.log"
        offsets[name] = log.stat().st_size if log.exists() else 0
        (PIDS / name).write_text(str(spawn(name, command_of(name)).pid))
    for name, offset in offsets.items():
        wait_for(name, lambda name=name, offset=offset: ready(name, offset))
        say(f"started {name}")


def ready(name, log_offset):
    log = LOGS / f"{name}.log"
    if not running(name):
        raise LabError(f"{name} exited; see {log}")
    if name in READY_LINES:
        return READY_LINES[name].encode() in log.read_bytes()[log_offset:]
    if name not in APIS:
        return listening(name)
    try:
        OPENER.open(url(name), timeout=5).close()
    except urllib.error.HTTPError as error:
        return error.code < 500
    except OSError:
        return False
    return True


def stop(*names):
    for number, seconds in ((signal.SIGTERM, 10), (signal.SIGKILL, 30)):
        for name in filter(members, names):
            with contextlib.suppress(ProcessLookupError):
                os.killpg(recorded_pid(name), number)
        with contextlib.suppress(LabError):
            wait_for("exit", lambda: not any(map(members, names)), seconds)
    for name in names:
        if members(name):
            raise LabError(f"{name} does not stop")
        (PIDS / name).unlink(missing_ok=True)


def stop_all():
    stop(*(name for project in PROJECTS for name in COMPONENTS[project]))
    stop(*COMPONENTS["base"])


def memory_mib(pids):
    """Proportional set size, so that pages shared between workers count once."""
    total = 0
    for pid in pids:
        with contextlib.suppress(OSError, IndexError):
            total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0])
    return total // 1024
