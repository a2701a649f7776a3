"""Installing the system packages and the OpenStack packages."""

import contextlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

from scripts.openstack_lab.layout import APT_PACKAGES, FILES, LAB, VENV
from scripts.openstack_lab.steps import say


def run(*command, **options):
    subprocess.run([str(word) for word in command], check=True, stdout=sys.stderr, **options)


def install_system_packages():
    missing = [name for name, path in APT_PACKAGES.items() if not Path(path).exists()]
    if not missing:
        return
    say(f"installing {' '.join(missing)}")
    root = ["sudo"] if os.geteuid() else []
    apt = [*root, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
    policy = Path("/usr/sbin/policy-rc.d")
    with contextlib.ExitStack() as cleanup:
        if not policy.exists():  # keep the packages from starting system-wide daemons
            run(*root, "install", "-m755", "/dev/stdin", policy, input=b"#!/bin/sh\nexit 101\n")
            cleanup.callback(run, *root, "rm", policy)
        run(*apt, "update")
        run(*apt, "-oDPkg::Lock::Timeout=300", "install", "-y", "--no-install-recommends", *missing)


def install_python_packages():
    requirements, installed = FILES / "requirements.txt", VENV / "requirements.txt"
    if installed.exists() and installed.read_text() == requirements.read_text():
        return
    say("installing the OpenStack packages")
    uv = shutil.which("uv")
    if not uv:
        run(sys.executable, "-m", "venv", LAB / "uv")
        run(LAB / "uv/bin/pip", "install", "-q", "uv")
        uv = LAB / "uv/bin/uv"
    run(uv, "venv", "-q", "--allow-existing", "--python", sys.executable, VENV, cwd=LAB)
    run(uv, "pip", "install", "-q", "--python", VENV, "-r", requirements, cwd=LAB)
    installed.write_text(requirements.read_text())
