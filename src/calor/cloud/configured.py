"""The user's own cloud, from `clouds.yaml` or `OS_*`."""

from __future__ import annotations

import math
import os
from dataclasses import dataclass
from typing import Any

from calor.cloud.client import Cloud
from calor.cloud.errors import NoReply, Unavailable
from calor.cloud.login import SERVICE_ALIASES, Session, every_orchestration
from calor.cloud.transport import HttpTransport
from calor.runtime import Runtime

NO_CLOUD = (
    "No cloud is configured. Name one from clouds.yaml with --os-cloud or OS_CLOUD, "
    "or source your project's openrc file; to try calor without a cloud, add --sandbox."
)


def is_configured(name: str | None) -> bool:
    return bool(name or os.environ.get("OS_CLOUD") or os.environ.get("OS_AUTH_URL"))


def configured_cloud(name: str | None, runtime: Runtime) -> Cloud:
    import yaml
    from keystoneauth1.exceptions import ClientException
    from openstack.config import OpenStackConfig
    from openstack.exceptions import SDKException

    try:
        loader = OpenStackConfig()
        if not is_configured(name) and set(loader.get_cloud_names()) <= {"defaults", "envvars"}:
            raise Unavailable(NO_CLOUD)
        region = loader.get_one(cloud=name or None)
        verify, cert = region.get_requests_verify_args()
    except (SDKException, ClientException, yaml.YAMLError) as error:
        # A YAML error quotes the line, which may hold a password.
        cause = "clouds.yaml is not valid YAML" if isinstance(error, yaml.YAMLError) else error
        raise Unavailable(f"{cause}\n{NO_CLOUD}") from None
    transport = HttpTransport(True if verify is None else verify, cert, float(region.config.get("api_timeout") or 120))
    return Cloud(_ConfiguredLogin(region, runtime), transport, runtime)


def label_of(cloud: Cloud) -> str:
    """What the user calls a configured cloud: its name in `clouds.yaml`, or else its auth URL."""
    assert isinstance(cloud.login, _ConfiguredLogin)
    region = cloud.login.region
    is_named = region.name not in (None, "", "defaults", "envvars")
    return str(region.name if is_named else region.config.get("auth", {}).get("auth_url", "OS_*"))


@dataclass(frozen=True)
class _ConfiguredLogin:
    region: Any
    runtime: Runtime

    async def open(self) -> Session:
        return await self.runtime.blocking(self._open)

    def _open(self) -> Session:
        from keystoneauth1 import exceptions
        from openstack.exceptions import SDKException

        try:
            session = self.region.get_session()
            session.invalidate()
            access = session.auth.get_access(session)
            if not access.project_id:
                raise Unavailable("The login names no project; set project_name or OS_PROJECT_NAME.")
            endpoints = {service: url for service in SERVICE_ALIASES if (url := self._endpoint(service, access))}
            endpoints |= every_orchestration(
                access.service_catalog.catalog or (), self.region.get_interface() or "public"
            )
        except exceptions.SSLError as error:
            raise Unavailable(f"Could not log in: {error}") from None
        except (exceptions.ConnectionError, exceptions.HttpServerError, exceptions.DiscoveryFailure) as error:
            raise NoReply(f"Could not log in: {error}") from None
        except (exceptions.ClientException, SDKException, OSError) as error:
            raise Unavailable(f"Could not log in: {error}") from None
        expires_at = access.expires.timestamp() if access.expires else math.inf
        region = self.region.get_region_name() or ""
        return Session(
            access.auth_token, expires_at, access.project_id, access.user_id, access.username, region, endpoints
        )

    def _endpoint(self, service: str, access: Any) -> str | None:
        url = self.region.get_endpoint(service) or self.region.get_endpoint_from_catalog(service)
        return str(url).replace("%(project_id)s", access.project_id) if url else None
