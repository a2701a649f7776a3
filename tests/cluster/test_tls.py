"""Temporal behind a front that demands a client's certificate, since the development server has no TLS."""

import asyncio
import contextlib
import ssl
from dataclasses import replace

import pytest

from calor.cloud.errors import Unavailable
from calor.cluster.settings import Cluster
from calor.cluster.temporal import connect
from tests.cli.served import write_certificate


async def pipe(reader, writer):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(data)


async def through_front(port, own, trusted, settings):
    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer), pipe(far_reader, writer))

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(own)
    context.load_verify_locations(trusted)
    context.verify_mode = ssl.CERT_REQUIRED
    context.set_alpn_protocols(["h2"])
    with contextlib.closing(await asyncio.start_server(forward, "127.0.0.1", 0, ssl=context)) as front:
        address = f"127.0.0.1:{front.sockets[0].getsockname()[1]}"
        return (await connect(replace(settings, temporal_address=address))).namespace


def test_each_side_checks_the_others_certificate(cluster, tmp_path):
    server, client = (str(write_certificate(tmp_path / name)) for name in ("server.pem", "client.pem"))
    right = Cluster(temporal_tls=True, temporal_ca_file=server, temporal_cert_file=client, temporal_key_file=client)

    def attempt(**changes):
        return asyncio.run(through_front(cluster.ports["temporal"], server, client, replace(right, **changes)))

    assert attempt() == "default"
    for wrong in (
        {"temporal_ca_file": client},
        {"temporal_server_name": "other.invalid"},
        {"temporal_cert_file": "", "temporal_key_file": ""},
    ):
        with pytest.raises(Unavailable, match="Cannot use the namespace"):
            attempt(**wrong)
