"""Writing the settings of the services and of their clients."""

import json
import shlex
import shutil
import string

from scripts.openstack_lab.layout import (
    CLOUDS,
    DONE,
    ETC,
    FILES,
    LAB,
    LOGS,
    PASSWORD,
    PIDS,
    PORT_OFFSETS,
    PROJECTS,
    REGION,
    STATE,
    VENV,
    port,
    url,
)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def login(user, project):
    return {
        "auth_url": url("keystone") + "/v3",
        "username": user,
        "password": PASSWORD,
        "user_domain_name": "Default",
        "project_name": project,
        "project_domain_name": "Default",
    }


def configure():
    for folder in (LOGS, PIDS, DONE, STATE / "tmp", *(STATE / name for name in PROJECTS)):
        folder.mkdir(parents=True, exist_ok=True)
    write(STATE / "port-base", str(port("heat-api-cfn")))
    values = {"lab": LAB, "state": STATE, "etc": ETC, "venv": VENV, "password": PASSWORD}
    values["mysql"] = f"mysql+pymysql://lab:{PASSWORD}@127.0.0.1:{port('mariadb')}"
    for name in PORT_OFFSETS:
        key = name.replace("-", "_")
        values.update({f"port_{key}": port(name), f"url_{key}": url(name)})

    def render(name, **extra):
        return string.Template((FILES / name).read_text()).substitute(values, **extra)

    for name in ("mariadb.cnf", "rabbitmq.conf"):
        write(ETC / name, render(name))
    for project in PROJECTS:
        account = {"auth_type": "password", "region_name": REGION, **login(project, "service")}
        credentials = "\n".join(f"{key} = {value}" for key, value in account.items())
        override = LAB / "overrides" / f"{project}.conf"
        parts = [render(name, project=project, credentials=credentials) for name in ("common.conf", f"{project}.conf")]
        parts.append(override.read_text() if override.exists() else "")
        write(ETC / f"{project}.conf", "\n".join(parts))
    shutil.copy(ETC / "glance.conf", ETC / "glance-api.conf")

    databases = [*PROJECTS, "nova_api", "nova_cell0"]
    statements = [f"CREATE DATABASE IF NOT EXISTS {name};" for name in databases] + [
        f"CREATE USER IF NOT EXISTS lab@'127.0.0.1' IDENTIFIED BY '{PASSWORD}';",
        "GRANT ALL ON *.* TO lab@'127.0.0.1';",
    ]
    write(ETC / "mariadb-init.sql", "\n".join(statements) + "\n")

    # Heat's stock global environment refers to templates under /etc.
    stock = (VENV / "etc/heat/environment.d/default.yaml").read_text()
    relocated = stock.replace("file:///etc/heat", (VENV / "etc/heat").as_uri())
    write(ETC / "heat-environment.d/default.yaml", relocated)

    # Neutron finds drivers through entry points only.
    plugin = ETC / "python/lab_neutron-1.dist-info"
    write(plugin / "METADATA", "Metadata-Version: 2.1\nName: lab-neutron\nVersion: 1\n")
    entry_point = "[neutron.ml2.mechanism_drivers]\nlab = lab_neutron:BindEverything\n"
    write(plugin / "entry_points.txt", entry_point)
    for module in FILES.glob("*.py"):
        write(ETC / "python" / module.name, module.read_text())


def configure_clients():
    """Write clouds.yaml, and a folder with only the clients, so PATH keeps its own python."""
    clouds = {
        cloud: {"auth": login(*account), "region_name": REGION, "identity_api_version": "3"}
        for cloud, account in CLOUDS.items()
    }
    write(LAB / "clouds.yaml", json.dumps({"clouds": clouds}, indent=2) + "\n")
    # The heat client cannot read clouds.yaml; hand it the account that OS_CLOUD names.
    cases = ""
    for cloud, account in CLOUDS.items():
        pairs = " ".join(f"OS_{key.upper()}={value}" for key, value in login(*account).items())
        cases += f"  {cloud}) export {pairs} ;;\n"
    for client, prelude in (("openstack", ""), ("heat", f'case "$OS_CLOUD" in\n{cases}esac\n')):
        program = shlex.quote(str(VENV / "bin" / client))
        write(LAB / "bin" / client, f'#!/bin/sh\n{prelude}exec {program} "$@"\n')
        (LAB / "bin" / client).chmod(0o755)
