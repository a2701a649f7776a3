"""Connecting to Temporal."""

import asyncio
import logging
from functools import cache
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest
from temporalio.client import Client
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, TLSConfig

from calor.changes.errors import Refused
from calor.cloud.errors import Unavailable
from calor.cluster.settings import Cluster

_PATIENCE_S = 20


@cache
def _runtime() -> Runtime:
    # Forward the SDK's logs to `logging`, or its core writes to the console in its own format.
    logs = LoggingConfig(TelemetryFilter("WARN", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio.core")))
    return Runtime(telemetry=TelemetryConfig(logging=logs))


def _tls(settings: Cluster) -> TLSConfig:
    def read(key: str) -> bytes | None:
        path = getattr(settings, key)
        try:
            return Path(path).read_bytes() if path else None
        except OSError as error:
            raise Refused(f"Cannot read cluster.{key}, {path}: {error.strerror}") from None

    return TLSConfig(
        server_root_ca_cert=read("temporal_ca_file"),
        domain=settings.temporal_server_name or None,
        client_cert=read("temporal_cert_file"),
        client_private_key=read("temporal_key_file"),
    )


async def connect(settings: Cluster) -> Client:
    """Connect, and check that the namespace exists. The client reconnects by itself after an outage."""
    address, namespace = settings.temporal_address, settings.temporal_namespace
    tls = settings.temporal_tls and _tls(settings)
    try:
        async with asyncio.timeout(_PATIENCE_S):
            client = await Client.connect(address, namespace=namespace, tls=tls, runtime=_runtime())
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
    except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
        cause = str(error) or "it does not answer"
        raise Unavailable(f"Cannot use the namespace {namespace} of Temporal at {address}: {cause}") from None
    return client
