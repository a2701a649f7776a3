"""Credentials for guests (the agents inside servers), in the formats that those agents expect.

A credential is a record's id plus a random secret in that record's `data`. So checking it takes one read, and it ends
when the resource is deleted. Every key, password and token is derived from the secret, which never leaves calor.

A deployment runs many configs over time. Each config's URL or password includes the config's id, so calor can tell
which config a signal is about.
"""

import base64
import hashlib
import hmac
from collections.abc import Iterable, Mapping
from typing import Literal, TypedDict, cast
from urllib.parse import quote, unquote, urlsplit

from calor.model import stack_arn
from calor.template.diagnostics import Invalid
from calor.template.values import Json, Value
from calor.types.contract import Instance
from calor.types.notes import data_as

CFN_PATH, IDENTITY_PATH = "/cfn/v1", "/identity"
TOKEN_PREFIX = "calor-guest."
DOMAIN = "calor-guests"
VERBS = {"signal": "POST", "waitcondition": "PUT"}
CONFIG_PARAMETER = "ConfigId"  # the query parameter of a signed URL that names the config
REPORTS_ON = "calor:config_id"  # The key that calor adds to a deployment's signal to say which config it reports on.
# A placeholder for when signals are simulated and no guest will call the URL.
_NOWHERE = "http://calor.invalid:8004"
_LACKING = {"ZAQAR_SIGNAL": "Zaqar", "ZAQAR_MESSAGE": "Zaqar"}


class GuestNotes(TypedDict, total=False):
    secret: str
    password: str  # set by the template; overrides the derived password
    metadata: Json  # what calor adds to the resource's metadata: an agent's settings, or a handle's signals
    polled_at: float  # when a guest first asked for the resource's metadata


guest_notes = data_as(GuestNotes)


def has_credential(data: Json) -> bool:
    return "secret" in cast(GuestNotes, data)


def has_stored_metadata(data: Json) -> bool:
    return "metadata" in cast(GuestNotes, data)


def stored_metadata(data: Json) -> Json:
    return cast(GuestNotes, data).get("metadata", {})


def takes_deployments(data: Json) -> bool:
    """Whether the resource's metadata has been set up to list software deployments."""
    return bool(stored_metadata(data).get("deployments") == [])


def first_polled_at(data: Json) -> float | None:
    return cast(GuestNotes, data).get("polled_at")


def poll_note(now: float) -> Json:
    """What to add to a resource's notes when a guest first asks for its metadata."""
    return dict(GuestNotes(polled_at=now))


def ensure_credential(obj: Instance) -> bool:
    """Create the resource's credential if it has none, and return True if so. Not for read-only verbs."""
    if "secret" in guest_notes(obj):
        return False
    guest_notes(obj)["secret"] = obj.runtime.chance.randbytes(32).hex()
    return True


def _derived(data: Json, purpose: str) -> str:
    return hmac.new(cast(GuestNotes, data)["secret"].encode(), purpose.encode(), hashlib.sha256).hexdigest()[:40]


def secret_key(data: Json) -> str:
    """The secret access key. The access key is the record's id."""
    return _derived(data, "key")


def temp_url_key(data: Json) -> str:
    """The key of the resource's own container in Swift."""
    return _derived(data, "temp url")


def password(data: Json, config_id: str = "") -> str:
    """The guest's password. Its user id is the record's id."""
    if config_id:
        return f"{config_id}.{_derived(data, f'password for {config_id}')}"
    return cast(GuestNotes, data).get("password") or _derived(data, "password")


def token(record_id: str, data: Json, expires_at: int = 0, config_id: str = "") -> str:
    """A token for the Heat API. If `expires_at` is 0, it is valid for as long as the resource exists."""
    claims = f"{expires_at}.{config_id}" if config_id else str(expires_at)
    return f"{TOKEN_PREFIX}{record_id}.{claims}.{_derived(data, f'token {claims}')}"


def canonical_query(params: Iterable[tuple[str, str]]) -> str:
    return "&".join(f"{quote(name, safe='')}={quote(value, safe='')}" for name, value in sorted(params))


def signature_v2(key: str, verb: str, host: str, path: str, params: Mapping[str, str]) -> str:
    """AWS signature version 2."""
    text = "\n".join([verb, host, path, canonical_query(params.items())])
    digest = "sha1" if params.get("SignatureMethod") == "HmacSHA1" else "sha256"
    return base64.b64encode(hmac.digest(key.encode(), text.encode(), digest)).decode()


def base_url(obj: Instance) -> str | None:
    """The URL at which guests reach calor, or None if calor is not listening for them."""
    where = obj.guest_endpoint
    return where.base_url or (_NOWHERE if where.is_unattended else None)


def resource_arn(project_id: str, stack_name: str, stack_id: str, name: str) -> str:
    return f"{stack_arn(project_id, stack_name, stack_id)}/resources/{name}"


def signed_url(obj: Instance, kind: Literal["signal", "waitcondition"], config_id: str = "") -> str | None:
    """A pre-signed URL that signals this resource. None if calor is not listening or there is no credential yet."""
    where, base = obj.guest_endpoint, base_url(obj)
    if base is None or "secret" not in guest_notes(obj):
        return None
    arn = resource_arn(where.project_id, where.stack_name, where.stack_id, obj.logical_name)
    url = f"{base}{CFN_PATH}/{kind}/{quote(arn)}"
    params = {"AWSAccessKeyId": where.record_id, "SignatureMethod": "HmacSHA256", "SignatureVersion": "2"}
    if config_id:
        params[CONFIG_PARAMETER] = config_id
    parts = urlsplit(url)
    signature = signature_v2(secret_key(obj.data), VERBS[kind], parts.netloc.lower(), unquote(parts.path), params)
    return f"{url}?{canonical_query([*params.items(), ('Signature', signature)])}"


def stack_path(obj: Instance) -> str:
    return f"{quote(obj.guest_endpoint.stack_name, safe='')}/{obj.guest_endpoint.stack_id}"


def heat_signal_url(obj: Instance) -> str | None:
    """The resource's signal route on the Heat API. It is no secret: a caller also needs a token."""
    if (base := base_url(obj)) is None:
        return None
    name = quote(obj.logical_name, safe="")
    return f"{base}/v1/{obj.guest_endpoint.project_id}/stacks/{stack_path(obj)}/resources/{name}/signal"


def login(obj: Instance, config_id: str = "") -> Json:
    """What a guest needs to get a token from calor, which answers as Keystone would."""
    where = obj.guest_endpoint
    return {
        "auth_url": f"{base_url(obj)}{IDENTITY_PATH}/v3",
        "username": obj.name,
        "user_id": where.record_id,
        "password": password(obj.data, config_id),
        "project_id": where.project_id,
        "domain_id": DOMAIN,
        "region_name": where.region or None,
    }


def cfntools_url(obj: Instance) -> str | None:
    """The URL for the `cfn-metadata-server` file. heat-cfntools parses only the port from it, which must come last."""
    if (base := base_url(obj)) is None:
        return None
    url = urlsplit(base)
    return f"{url.scheme}://{url.netloc}" + ("" if url.port else ":443" if url.scheme == "https" else ":80")


def agent_settings(obj: Instance, transport: str) -> Json:
    """The `os-collect-config` section of a server's metadata, or {} if calor is not listening. Needs a credential."""
    where, base = obj.guest_endpoint, base_url(obj)
    if base is None:
        return {}
    # To os-collect-config, a dot ends the name and a dollar starts a variable. A server may ask by its record's id.
    name = where.record_id if {".", "$"} & set(obj.logical_name) else obj.logical_name
    if transport == "POLL_SERVER_HEAT":
        user = {key: value for key, value in login(obj).items() if key not in ("username", "domain_id")}
        polled = {"stack_id": stack_path(obj), "resource_name": name}
        return {"collectors": ["heat", "local"], "heat": user | polled}
    settings = {
        "metadata_url": f"{base}{CFN_PATH}/",
        "access_key_id": where.record_id,
        "secret_access_key": secret_key(obj.data),
        "stack_name": where.stack_name,
        "path": f"{name}.Metadata",
    }
    return {"collectors": ["cfn", "local"], "cfn": settings}


def store_agent_settings(obj: Instance, transport: str, temp_url: str | None = None) -> None:
    """Add the agent's settings and an empty deployment list to the metadata that calor stores for a server."""
    ensure_credential(obj)
    polls_swift = {"collectors": ["request", "local"], "request": {"metadata_url": temp_url}}
    settings = polls_swift if temp_url else agent_settings(obj, transport)
    # The agent merges polled settings over its boot settings, so an old transport must be set to null, not omitted.
    # Its whole section must be null. Otherwise the agent writes an empty URL into its own settings, and cannot start.
    former = guest_notes(obj).get("metadata", {}).get("os-collect-config", {})
    blanked = {name: None for name in ("cfn", "heat", "request") if name in former}
    agent = blanked | settings if settings else former
    guest_notes(obj)["metadata"] = {"deployments": [], **({"os-collect-config": agent} if agent else {})}


def agent_metadata(obj: Instance) -> Value:
    """The `os-collect-config` section that a server's agent sees."""
    return merged(obj.metadata, guest_notes(obj).get("metadata", {})).get("os-collect-config", {})


def merged(declared: Value, kept: Value) -> Value:
    """Deep-merge the metadata that calor stores (`kept`) over the metadata that the template declares."""
    if not (isinstance(declared, dict) and isinstance(kept, dict)):
        return kept
    return declared | {key: merged(declared.get(key), value) for key, value in kept.items()}


def transport_problems(props: Json, name: str, instead: str) -> Iterable[Invalid]:
    if isinstance(transport := props.get(name), str) and transport in _LACKING:
        message = f"calor has no {transport} transport, which needs {_LACKING[transport]}"
        yield Invalid("unsupported", message, name, hint=f"use {instead}")
