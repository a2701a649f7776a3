"""Creating the services' databases."""

import base64
import os
import shutil

from scripts.openstack_lab.layout import LOGS, PASSWORD, REGION, STATE, url
from scripts.openstack_lab.processes import launcher, mariadb_options, spawn
from scripts.openstack_lab.steps import LabError


def setup_step(name, command):
    if spawn(f"{name}-setup", command).wait():
        raise LabError(f"setting up {name} failed; see {LOGS}/{name}-setup.log")


def manage(project, *args):
    tool = "neutron-db-manage" if project == "neutron" else f"{project}-manage"
    setup_step(project, [*launcher(project, "script", tool), *args])


def create_data_directory():
    shutil.rmtree(STATE / "mariadb", ignore_errors=True)
    setup_step("mariadb", ["mariadb-install-db", *mariadb_options(), "--skip-test-db"])


def create_schema(project):
    if project == "keystone":
        for repository in ("fernet", "credential"):
            folder = STATE / "keystone" / repository
            folder.mkdir(mode=0o700, exist_ok=True)
            for key in "01":
                (folder / key).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))
        manage(project, "db_sync")
        endpoint = url("keystone") + "/v3"
        urls = [f"--bootstrap-{kind}-url={endpoint}" for kind in ("public", "internal", "admin")]
        account = [f"--bootstrap-password={PASSWORD}", f"--bootstrap-region-id={REGION}"]
        manage(project, "bootstrap", *account, *urls)
    elif project == "nova":
        manage(project, "api_db", "sync")
        manage(project, "cell_v2", "map_cell0")
        manage(project, "db", "sync")
        manage(project, "cell_v2", "create_cell", "--name=cell1")
    elif project == "neutron":
        manage(project, "upgrade", "heads")
    elif project == "heat":
        manage(project, "db_sync")
    else:
        manage(project, "db", "sync")
