"""Temporal behind a front that demands a client's certificate, since the development server has no TLS."""

import asyncio
import contextlib
import ssl
from dataclasses import replace

import pytest

from calor.changes.errors import Refused
from calor.cloud.errors import Unavailable
from calor.cluster.settings import Cluster
from calor.cluster.temporal import connect
from tests.cli.served import write_certificate


async def pipe(reader, writer, edit=bytes):
    with contextlib.suppress(OSError), contextlib.closing(writer):
        while data := await reader.read(65536):
            writer.write(edit(data))


async def through_front(port, own, trusted, settings, on_request=bytes):
    async def forward(reader, writer):
        far_reader, far_writer = await asyncio.open_connection("127.0.0.1", port)
        await asyncio.gather(pipe(reader, far_writer, on_request), pipe(far_reader, writer))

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


@pytest.fixture
def connect_through(cluster, tmp_path):
    both = str(write_certificate(tmp_path / "both.pem"))
    settings = Cluster(temporal_tls=True, temporal_ca_file=both, temporal_cert_file=both, temporal_key_file=both)

    def connect_through(on_request=bytes, **changes):
        port = cluster.ports["temporal"]
        return asyncio.run(through_front(port, both, both, replace(settings, **changes), on_request))

    return connect_through


def test_an_api_key_is_sent_from_a_setting_or_a_file(connect_through, tmp_path):
    def sends_key(**settings):
        sent = bytearray()
        connect_through(on_request=lambda data: sent.extend(data) or data, **settings)
        # HTTP/2 compresses headers with a fixed code, in which "X" is these eight bits.
        return "11111100" * 40 in "".join(f"{byte:08b}" for byte in sent) or b"X" * 40 in sent

    (tmp_path / "key").write_text("X" * 40 + "\n")
    assert not sends_key()
    assert sends_key(temporal_api_key="X" * 40)
    assert sends_key(temporal_api_key_file=str(tmp_path / "key"))
    (tmp_path / "key").write_text("two secrets\n")
    with pytest.raises(Refused, match="must hold Temporal's API key"):
        sends_key(temporal_api_key_file=str(tmp_path / "key"))
    assert "cluster.temporal_api_key needs cluster.temporal_tls = true" in Cluster(temporal_api_key="X").problems()


def test_a_temporal_that_is_too_old_is_refused_in_words(connect_through, monkeypatch):
    assert connect_through() == "default"
    monkeypatch.setattr("calor.cluster.temporal.OLDEST", (1, 999))
    with pytest.raises(Unavailable, match=r"needs Temporal 1\.999 or later, and .* runs 1\.\d+"):
        connect_through()
