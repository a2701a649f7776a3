"""What the lab consists of: its folders, processes, ports and accounts."""

import os
from pathlib import Path

FILES = Path(__file__).resolve().with_name("files")
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
LAB = Path(os.environ.get("LAB_DIR") or CACHE / "openstack-lab").resolve()
VENV, STATE = LAB / "venv", LAB / "state"
ETC, LOGS, PIDS, DONE = (STATE / name for name in ("etc", "logs", "pids", "done"))

PASSWORD = "lab-password"  # of every account; the lab is reachable on loopback only
REGION = "RegionOne"
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
APT_PACKAGES = {  # package: a file that it provides
    "mariadb-server": "/usr/sbin/mariadbd",
    "rabbitmq-server": "/usr/lib/rabbitmq/bin/rabbitmq-server",
    "memcached": "/usr/bin/memcached",
}
PORT_OFFSETS = {
    "heat-api-cfn": 0, "heat-api": 4, "mariadb": 6, "memcached": 11, "keystone": 50,
    "epmd": 69, "rabbitmq": 72, "erlang": 73, "nova-api": 74, "cinder-api": 76,
    "placement": 78, "glance": 92, "neutron": 96,
}  # fmt: skip
COMPONENTS = {  # component: its processes, in starting order
    "base": ["mariadb", "memcached", "epmd", "rabbitmq"],
    "keystone": ["keystone"],
    "glance": ["glance"],
    "placement": ["placement"],
    "neutron": ["neutron"],
    "cinder": ["cinder-api", "cinder-scheduler", "cinder-volume"],
    "nova": ["nova-api", "nova-conductor", "nova-scheduler", "nova-compute"],
    "heat": ["heat-api", "heat-api-cfn", "heat-engine"],
}
PROJECTS = [name for name in COMPONENTS if name != "base"]
CLOUD = ["neutron", "nova", "cinder", "glance", "placement"]  # slowest first
COMPONENT_OF = {name: component for component, names in COMPONENTS.items() for name in names}
APIS = {  # process: (WSGI module, workers, catalog name, service type, endpoint path)
    "keystone": ("keystone.wsgi.api", 4, "keystone", "identity", "/v3"),
    "glance": ("glance.wsgi.api", 1, "glance", "image", ""),
    "placement": ("placement.wsgi.api", 1, "placement", "placement", ""),
    "neutron": ("neutron.wsgi.api", 1, "neutron", "network", ""),
    "cinder-api": ("cinder.wsgi.api", 1, "cinder", "block-storage", "/v3/$(project_id)s"),
    "nova-api": ("nova.wsgi.osapi_compute", 1, "nova", "compute", "/v2.1"),
    "heat-api": ("heat.wsgi.api", 1, "heat", "orchestration", "/v1/$(project_id)s"),
    "heat-api-cfn": ("heat.wsgi.cfn", 1, "heat-cfn", "cloudformation", "/v1"),
}
READY_LINES = {  # process without a port: what it logs once it has started
    "cinder-scheduler": "Starting cinder-scheduler node",
    "cinder-volume": "Driver post RPC initialization completed successfully",
    "nova-conductor": "Starting conductor node",
    "nova-scheduler": "Starting scheduler node",
    "nova-compute": "Starting compute node",
    "heat-engine": "Starting engine_worker",
}
CLOUDS = {  # cloud: (user, project)
    "lab": ("demo", "demo"),
    "lab-alt": ("alt_demo", "alt_demo"),
    "lab-admin": ("admin", "admin"),
}
FLAVORS = {  # name: (MiB of memory, GiB of disk, CPUs)
    "m1.tiny": (512, 1, 1),
    "m1.small": (2048, 20, 1),
    "m1.medium": (4096, 40, 2),
    "m1.large": (8192, 80, 4),
    "m1.xlarge": (16384, 160, 8),
}


def port(name):
    saved = STATE / "port-base"  # the catalog records the ports, so they last until a reset
    base = saved.read_text() if saved.exists() else os.environ.get("LAB_PORT_BASE", "28000")
    return int(base) + PORT_OFFSETS[name]


def url(name):
    return f"http://127.0.0.1:{port(name)}"
