"""Runs a command beside PostgreSQL and SeaweedFS's S3 server, on loopback: `scripts/state-stores COMMAND...`

The command finds them in CALOR_TEST_DATABASE and CALOR_TEST_S3.
"""

import contextlib
import json
import os
import secrets
import signal
import socket
import subprocess
import sys
import time

from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.session import Session
from local_cluster import PATIENCE_S, program, temporary_cluster, write_private

_PORTS = [f"{part}.port{kind}" for part in ("s3", "master", "volume", "filer") for kind in ("", ".grpc")]


@contextlib.contextmanager
def seaweed(folder):
    """Yields the endpoint, the bucket and the keys of a new S3 server."""
    folder.mkdir()
    with contextlib.ExitStack() as held:
        ports = {name: held.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()[1] for name in _PORTS}
    keys = {"accessKey": "calor", "secretKey": secrets.token_hex(16)}
    user = {"name": "calor", "credentials": [keys], "actions": ["Admin", "Read", "Write", "List"]}
    write_private(folder / "s3.json", json.dumps({"identities": [user]}))
    command = [program("weed"), "server", "-s3", f"-dir={folder}", f"-s3.config={folder / 's3.json'}", "-ip=127.0.0.1"]
    command += ["-master.telemetry=false", "-s3.port.iceberg=0", "-volume.max=32", "-master.volumeSizeLimitMB=256"]
    command += [f"-{name}={port}" for name, port in ports.items()]
    with (folder / "log").open("w") as log, subprocess.Popen(command, cwd=folder, stdout=log, stderr=log) as server:
        try:
            found = {"endpoint": f"http://127.0.0.1:{ports['s3.port']}", "bucket": "calor", **keys}
            _make_bucket(found, server, folder / "log")
            yield found
        finally:
            server.kill()


def _make_bucket(s3, server, log):
    keys = {"aws_access_key_id": s3["accessKey"], "aws_secret_access_key": s3["secretKey"]}
    settings = Config(proxies={}, retries={"total_max_attempts": 1})
    client = Session().create_client("s3", "us-east-1", endpoint_url=s3["endpoint"], config=settings, **keys)
    deadline = time.monotonic() + PATIENCE_S
    while server.poll() is None and time.monotonic() < deadline:
        with contextlib.suppress(BotoCoreError, ClientError):
            client.create_bucket(Bucket=s3["bucket"])
        with contextlib.suppress(BotoCoreError, ClientError):
            return client.put_object(Bucket=s3["bucket"], Key="ready", Body=b"ready")
        time.sleep(0.3)
    sys.exit(f"SeaweedFS did not start:\n{log.read_text()[-3000:]}")


def main(command):
    if not command or command[0].startswith("-"):
        return __doc__
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(143))
    with temporary_cluster("postgres") as cluster, seaweed(cluster.folder / "s3") as s3:
        variables = {"CALOR_TEST_DATABASE": cluster.database, "CALOR_TEST_S3": json.dumps(s3)}
        return subprocess.call(command, env={**os.environ, **variables})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
