"""The user's own cloud, from `clouds.yaml` or `OS_*`."""

from __future__ import annotations

import getpass
import hashlib
import json
import math
import os
import sys
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from calor.cloud.addresses import Addresses, address_of
from calor.cloud.choosing import is_configured
from calor.cloud.client import Cloud
from calor.cloud.errors import LoginRefused, NoReply, Unavailable
from calor.cloud.login import SERVICE_ALIASES, Session, addresses_in, every_orchestration, regions_in
from calor.cloud.transport import HttpTransport, redirect_target
from calor.runtime import Runtime

NO_CLOUD = (
    "No cloud is configured. Name one from clouds.yaml with --os-cloud or OS_CLOUD, "
    "or source your project's openrc file; to try calor without a cloud, add --sandbox."
)
# Settings that hold credentials. They do not affect where a login leads, so digests leave them out.
_CREDENTIALS = ("password", "passcode", "secret")
# The setting that a login method cannot do without, by the end of the method's name.
_SECRETS = {"password": "password", "totp": "passcode"}


def configured_cloud(name: str | None, runtime: Runtime) -> Cloud:
    return ConfiguredLogin(name, runtime).cloud()


def label_of(cloud: Cloud) -> str:
    assert isinstance(cloud.login, ConfiguredLogin)
    return cloud.login.label


def settings_files() -> list[Path]:
    """Every file that openstacksdk may read."""
    import platformdirs

    dirs, snap_home = platformdirs.PlatformDirs("openstack", "OpenStack", multipath=True), os.getenv("SNAP_REAL_HOME")
    home = os.path.join(snap_home or os.path.expanduser("~"), ".config", "openstack")
    folders = os.getcwd(), dirs.user_config_dir, home, dirs.site_config_dir, "/etc/openstack"
    names = [f"{stem}.{suffix}" for stem in ("clouds", "secure", "clouds-public") for suffix in ("yaml", "yml", "json")]
    named = filter(None, map(os.getenv, ("OS_CLIENT_CONFIG_FILE", "OS_CLIENT_SECURE_FILE")))
    return [*map(Path, named), *(Path(folder, name) for folder in folders for name in names)]


def quick_digest(name: str | None) -> str:
    """A digest of all the settings that openstacksdk would read, without the half second of importing it."""
    variables = _without_credentials({key: value for key, value in os.environ.items() if key.startswith("OS_")})
    files = []
    for index, path in enumerate(settings_files()):
        with suppress(OSError):
            files.append([index, hashlib.sha256(path.read_bytes()).hexdigest()])
    return _digest([name, variables, files])


def _without_credentials(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {
        str(key): _without_credentials(value) if isinstance(value, Mapping) else value
        for key, value in settings.items()
        if not str(key).lower().endswith(_CREDENTIALS)
    }


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


class ConfiguredLogin:
    """A login from the user's settings. The constructor makes no request; `open` sets `addresses` and `regions`."""

    addresses: Addresses
    regions: list[str]

    def __init__(self, name: str | None, runtime: Runtime) -> None:
        # Take the digest before reading the settings. If a file is edited in between, the digest is then out of date,
        # rather than linking the new settings to the old settings' cloud.
        quick = quick_digest(name)
        self._name, self._runtime = name or None, runtime
        self._first: Session | None = None
        self._loader: Any = None
        self._config = stated = self._read(self._name, validate=False)
        # These digests let a later command recognise the cloud from its settings. `quick` covers all settings. The
        # second covers only this cloud's, so it still matches after another entry of clouds.yaml is edited.
        self.digests = quick, _digest(_without_credentials(stated.config))
        self.names_region = bool(stated.get_region_name())
        is_named = stated.name not in (None, "", "defaults", "envvars")
        # What the user calls the cloud: its name in `clouds.yaml`, or else its auth URL.
        self.label = str(stated.name if is_named else _auth_url(stated) or "OS_*")

    def _read(self, name: str | None, validate: bool) -> Any:
        import yaml
        from keystoneauth1.exceptions import ClientException
        from openstack.config import OpenStackConfig
        from openstack.exceptions import SDKException

        try:
            self._loader = self._loader or OpenStackConfig(pw_func=_ask)
            if not is_configured(name) and set(self._loader.get_cloud_names()) <= {"defaults", "envvars"}:
                raise Unavailable(NO_CLOUD)
            return self._loader.get_one(cloud=name, validate=validate)
        except (SDKException, ClientException, yaml.YAMLError) as error:
            # A YAML error quotes the line, which may hold a password.
            cause = "clouds.yaml is not valid YAML" if isinstance(error, yaml.YAMLError) else error
            raise Unavailable(f"{cause}\n{NO_CLOUD}") from None

    def cloud(self) -> Cloud:
        self._config = config = self._read(self._name, validate=True)
        if secret := _missing_secret(config):
            raise Unavailable(
                f"The login has no {secret}. Add it to clouds.yaml or secure.yaml; with OS_* variables, set "
                f"OS_{secret.upper()}. On a terminal, calor asks for it."
            )
        verify, cert = config.get_requests_verify_args()
        timeout_s = float(config.config.get("api_timeout") or 120)
        return Cloud(self, HttpTransport(True if verify is None else verify, cert, timeout_s), self._runtime)

    def auth_address_of(self, label: str) -> str | None:
        """The Keystone address that a cloud's label has in the current settings."""
        if "://" in label:
            return address_of(label)
        try:
            return address_of(_auth_url(self._read(label, validate=False)))
        except Unavailable:
            return None

    async def open(self) -> Session:
        return await self._runtime.blocking(self._open)

    def _open(self) -> Session:
        from keystoneauth1 import exceptions
        from openstack.exceptions import SDKException

        try:
            session = self._config.get_session()
            if not hasattr(session.auth, "get_access"):
                raise Unavailable("calor needs a login to Keystone, which this auth_type does not make.")
            session.session.hooks["response"] = [_check_redirect]
            session.invalidate()
            access = session.auth.get_access(session)
            if not access.project_id:
                raise Unavailable("The login names no project; set project_name or OS_PROJECT_NAME.")
            expires_at = access.expires.timestamp() if access.expires else math.inf
            # When the token is renewed, keep the endpoints of the first login. calor used those to check which cloud
            # this is, and the catalogue may have changed since.
            self._first = self._first or self._session(access)
        except exceptions.SSLError as error:
            raise Unavailable(f"Could not log in: {error}") from None
        except (exceptions.ConnectionError, exceptions.HttpServerError, exceptions.DiscoveryFailure) as error:
            raise NoReply(f"Could not log in: {error}") from None
        except (exceptions.Unauthorized, exceptions.MissingAuthMethods) as error:
            raise LoginRefused(f"Could not log in: {error}") from None
        except (exceptions.ClientException, SDKException, OSError) as error:
            raise Unavailable(f"Could not log in: {error}") from None
        return replace(self._first, token=access.auth_token, expires_at=expires_at)

    def _session(self, access: Any) -> Session:
        catalog, config = access.service_catalog.catalog or (), self._config
        self.regions = regions_in(catalog)
        region = config.get_region_name() or next(iter(self.regions), "")
        endpoints = {service: url for service in SERVICE_ALIASES if (url := self._endpoint(service, region, access))}
        self.addresses = addresses_in(catalog, region, _auth_url(config), endpoints)
        endpoints |= every_orchestration(catalog, config.get_interface() or "public")
        who = access.project_id, access.user_id, access.username
        return Session(access.auth_token, 0, *who, region, endpoints, self.names_region)

    def _endpoint(self, service: str, region: str, access: Any) -> str | None:
        config = self._config
        url = config.get_endpoint(service)
        url = url or config.get_endpoint_from_catalog(service, region_name=config.get_region_name(service) or region)
        # A login that names no region may use a service that only another region has.
        url = url or config.get_endpoint_from_catalog(service)
        return str(url).replace("%(project_id)s", access.project_id) if url else None


def _check_redirect(reply: Any, **_: object) -> None:
    """keystoneauth repeats a request wherever it is redirected, with the password in its body."""
    sent = reply.request
    has_credentials = sent.body or "authorization" in sent.headers or "x-auth-token" in sent.headers
    if has_credentials and 300 < reply.status_code < 400 and "location" in reply.headers:
        redirect_target(sent.url, reply.headers)


@cache  # One command may open the same cloud twice, as `calor adopt --server` does.
def _typed(prompt: str) -> str:
    try:
        return getpass.getpass(prompt, sys.stderr)
    except EOFError:
        return ""


def _ask(prompt: str | None = None) -> str:
    """Ask for a password or a passcode that the settings leave out, if someone is there to type it."""
    is_attended = all(each is not None and each.isatty() for each in (sys.stdin, sys.stderr))
    return _typed(prompt or "Password: ") if is_attended else ""


def _missing_secret(config: Any) -> str | None:
    methods = [str(config.config.get("auth_type")), *(config.config["auth"].get("auth_methods") or ())]
    needed = (name for end, name in _SECRETS.items() if any(str(method).endswith(end) for method in methods))
    return next((name for name in needed if not config.config["auth"].get(name)), None)


def _auth_url(config: Any) -> str:
    return str(config.config.get("auth", {}).get("auth_url") or config.config.get("auth_url") or "")
