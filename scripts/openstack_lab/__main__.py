"""A private OpenStack on loopback: real APIs, fake hypervisor, network and storage.

  install               install the packages (idempotent)
  up [identity] [heat]  start the cloud; "identity": Keystone only; "heat": add Heat
  down                  stop everything
  reset                 stop everything and erase all data (keeps the packages)
  status                list the processes; fails if a started one has died
  env                   print shell exports: eval "$(scripts/lab env)"
  logs NAME [LINES]     print the end of a process's log
  pid NAME              print a process's id, which is also its process group's
  stop NAME             stop one process
  restart NAME          stop one process if it runs, start it, wait until ready

LAB_DIR holds all state (default: ~/.cache/openstack-lab).
LAB_PORT_BASE moves the block of 100 ports (default: 28000) of a new or reset lab.
"""

import inspect
import shlex
import shutil
import subprocess
import sys

from scripts.openstack_lab.configuration import configure, configure_clients
from scripts.openstack_lab.databases import create_data_directory, create_schema
from scripts.openstack_lab.layout import APIS, CLOUD, COMPONENT_OF, COMPONENTS, LAB, LOGS, PORT_OFFSETS, STATE, port
from scripts.openstack_lab.packages import install_python_packages, install_system_packages
from scripts.openstack_lab.processes import members, memory_mib, recorded_pid, running, start, stop, stop_all
from scripts.openstack_lab.seeding import (
    seed_glance,
    seed_keystone,
    seed_neutron,
    seed_nova,
    update_catalog,
    wait_for_cinder,
)
from scripts.openstack_lab.steps import LabError, in_parallel, locked, once, say


def cmd_install():
    with locked():
        install_system_packages()
        install_python_packages()


def cmd_up(*modes):
    if set(modes) - {"identity", "heat"}:
        raise LabError("usage: up [identity] [heat]")
    wanted = ([] if "identity" in modes else CLOUD) + (["heat"] if "heat" in modes else [])
    cmd_install()
    with locked():
        configure()
        configure_clients()
        once("create-mariadb", create_data_directory)
        start("mariadb", "memcached", *(["epmd"] if wanted else []))
        start(*(["rabbitmq"] if wanted else []))
        in_parallel(lambda name: once(f"create-{name}", create_schema, name), ["keystone", *wanted])
        start("keystone")
        once("seed-keystone", seed_keystone)
        update_catalog({*wanted, *(COMPONENT_OF[name] for name in APIS if running(name))})
        # Nova's services check Placement and the conductor as they start.
        names = [name for component in wanted for name in COMPONENTS[component]]
        late = [name for name in names if name in ("nova-scheduler", "nova-compute")]
        start(*(name for name in names if name == "placement"))
        start(*(name for name in names if name not in late))
        start(*late)
        for name, seed in (("glance", seed_glance), ("neutron", seed_neutron), ("nova", seed_nova)):
            if name in wanted:
                once(f"seed-{name}", seed)
        if "cinder" in wanted:
            wait_for_cinder()
    say('ready; next: eval "$(scripts/lab env)"')


def cmd_down():
    with locked():
        stop_all()


def cmd_reset():
    with locked():
        stop_all()
        if (STATE / "port-base").exists():
            shutil.rmtree(STATE)


def cmd_status():
    states, total = set(), 0
    for name in COMPONENT_OF:
        state = "up" if running(name) else "dead" if recorded_pid(name) else "down"
        memory = memory_mib(members(name))
        address = f"127.0.0.1:{port(name)}" if name in PORT_OFFSETS else ""
        details = f"pid {recorded_pid(name):<8}{memory:>5} MiB  {address}" if state == "up" else ""
        print(f"{name:<18}{state:<6}{details}".rstrip())
        states.add(state)
        total += memory
    print(f"{'total':<36}{total:>5} MiB")
    return int("dead" in states or "up" not in states)


def cmd_env():
    print(f"export OS_CLIENT_CONFIG_FILE={shlex.quote(str(LAB / 'clouds.yaml'))}")
    print("export OS_CLOUD=lab")
    print(f'export PATH={shlex.quote(str(LAB / "bin"))}:"$PATH"')


def known(name):
    if name not in COMPONENT_OF:
        raise LabError(f"no process {name!r}; choose from: {' '.join(COMPONENT_OF)}")
    return name


def cmd_logs(name, lines="100"):
    return subprocess.call(["tail", "-n", lines, LOGS / f"{known(name)}.log"])


def cmd_pid(name):
    if not running(known(name)):
        raise LabError(f"{name} is not running")
    print(recorded_pid(name))


def cmd_stop(name):
    with locked():
        stop(known(name))


def cmd_restart(name):
    if not (LOGS / f"{known(name)}.log").exists():
        raise LabError(f"{name} has never been started; use `up`")
    with locked():
        configure()
        stop(name)
        start(name)


def main(argv):
    try:
        command = globals()[f"cmd_{argv[0]}"]
        inspect.signature(command).bind(*argv[1:])
    except (IndexError, KeyError, TypeError):
        print(__doc__, end="")
        return 0 if argv in (["-h"], ["--help"]) else 2
    try:
        return command(*argv[1:])
    except (LabError, OSError, subprocess.CalledProcessError) as error:
        say(error)
        return 1


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
