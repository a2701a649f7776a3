"""Connecting to Temporal."""

import asyncio
import logging
import re
from functools import cache
from pathlib import Path

from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, GetSystemInfoRequest
from temporalio.client import Client
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig, TelemetryFilter
from temporalio.service import RPCError, TLSConfig

from calor.changes.errors import Refused
from calor.cloud.errors import Unavailable
from calor.cluster.settings import Cluster

_PATIENCE_S = 20
# The first release with a policy for conflicting workflow ids, on which handing over a stack relies.
OLDEST = (1, 24)


@cache
def _runtime() -> Runtime:
    # Forward the SDK's logs to `logging`, or its core writes to the console in its own format.
    logs = LoggingConfig(TelemetryFilter("WARN", "ERROR"), LogForwardingConfig(logging.getLogger("temporalio.core")))
    return Runtime(telemetry=TelemetryConfig(logging=logs))


def _read(settings: Cluster, key: str) -> bytes | None:
    path = getattr(settings, key)
    try:
        return Path(path).read_bytes() if path else None
    except OSError as error:
        raise Refused(f"Cannot read cluster.{key}, {path}: {error.strerror}") from None


def _tls(settings: Cluster) -> TLSConfig:
    return TLSConfig(
        server_root_ca_cert=_read(settings, "temporal_ca_file"),
        domain=settings.temporal_server_name or None,
        client_cert=_read(settings, "temporal_cert_file"),
        client_private_key=_read(settings, "temporal_key_file"),
    )


def _api_key(settings: Cluster) -> str | None:
    stored = _read(settings, "temporal_api_key_file")
    if stored is None and not settings.temporal_api_key:
        return None
    key = (settings.temporal_api_key if stored is None else stored.decode("utf-8-sig", errors="replace")).strip()
    if not re.fullmatch(r"[!-~]+", key):
        where = "cluster.temporal_api_key" if stored is None else settings.temporal_api_key_file
        raise Refused(f"{where} must hold Temporal's API key, and nothing else")
    return key


def _is_too_old(version: str) -> bool:
    numbers = re.match(r"v?(\d+)\.(\d+)", version)  # A hosted Temporal need not give a version.
    return numbers is not None and (int(numbers[1]), int(numbers[2])) < OLDEST


async def connect(settings: Cluster) -> Client:
    """Connect, and check the server's version and the namespace. The client reconnects by itself after an outage."""
    address, namespace = settings.temporal_address, settings.temporal_namespace
    tls, api_key = settings.temporal_tls and _tls(settings), _api_key(settings)
    # A hosted Temporal needs the namespace beside an API key, to know where to send the request.
    metadata = {"temporal-namespace": namespace} if api_key else {}
    try:
        async with asyncio.timeout(_PATIENCE_S):
            client = await Client.connect(
                address, namespace=namespace, tls=tls, api_key=api_key, rpc_metadata=metadata, runtime=_runtime()
            )
            await client.workflow_service.describe_namespace(DescribeNamespaceRequest(namespace=namespace))
            version = (await client.workflow_service.get_system_info(GetSystemInfoRequest())).server_version
    except (RPCError, RuntimeError, ValueError, TimeoutError) as error:
        cause = str(error) or "it does not answer"
        raise Unavailable(f"Cannot use the namespace {namespace} of Temporal at {address}: {cause}") from None
    if _is_too_old(version):
        raise Unavailable(f"calor needs Temporal {OLDEST[0]}.{OLDEST[1]} or later, and {address} runs {version}")
    return client
