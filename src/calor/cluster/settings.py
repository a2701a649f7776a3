"""The section `cluster` of a server's settings. Importing it needs none of the optional packages."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from importlib.util import find_spec

_NEED_TLS = (
    *("temporal_ca_file", "temporal_server_name", "temporal_cert_file", "temporal_key_file"),
    *("temporal_api_key", "temporal_api_key_file"),
)


@dataclass(frozen=True)
class Cluster:
    database: str = field(default="", repr=False)
    key_file: str = ""
    temporal_address: str = ""
    temporal_namespace: str = "default"
    temporal_task_queue: str = "calor"
    temporal_tls: bool = False
    temporal_ca_file: str = ""
    temporal_server_name: str = ""
    temporal_cert_file: str = ""
    temporal_key_file: str = ""
    temporal_api_key: str = field(default="", repr=False)
    temporal_api_key_file: str = ""

    def problems(self) -> Iterator[str]:
        if self == Cluster():
            return
        for key in ("database", "temporal_address", "temporal_namespace", "temporal_task_queue"):
            if not getattr(self, key):
                yield f"A cluster needs cluster.{key}"
        if self.database and not self.database.startswith(("postgresql://", "postgres://")):
            yield "cluster.database must look like postgresql://USER:PASSWORD@HOST:PORT/NAME"
        host, _, port = self.temporal_address.rpartition(":")
        if self.temporal_address and not (host and port.isdecimal() and not {"/", "@"} & set(host)):
            yield "cluster.temporal_address must look like HOST:PORT"
        for key in _NEED_TLS:
            if getattr(self, key) and not self.temporal_tls:
                yield f"cluster.{key} needs cluster.temporal_tls = true"
        if bool(self.temporal_cert_file) != bool(self.temporal_key_file):
            yield "Set both cluster.temporal_cert_file and cluster.temporal_key_file, or neither"
        if self.temporal_api_key and self.temporal_api_key_file:
            yield "Set cluster.temporal_api_key or cluster.temporal_api_key_file, not both"
        if not (find_spec("psycopg") and find_spec("temporalio")):
            yield "A cluster needs packages that are not installed; install calor with its extra, as calor[cluster]"
