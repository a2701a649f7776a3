"""The server's settings: a TOML file, overridden by `CALOR_<SECTION>_<KEY>` variables."""

import difflib
import math
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from ipaddress import ip_network
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from calor.api.fetching import url_problem
from calor.changes.errors import Refused
from calor.cluster.settings import Cluster
from calor.template.limits import Limits

DEFAULT_FILE = Path("/etc/calor/calor.toml")


@dataclass(frozen=True)
class Server:
    host: str = "127.0.0.1"
    port: int = 8004
    public_url: str = ""
    state_dir: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    trusted_proxies: tuple[str, ...] = ()
    max_request_bytes: int = 16 * 1024 * 1024
    hidden_tags: tuple[str, ...] = ("hidden", "data-processing-cluster")
    purge_after_days: float = 0.0
    metrics: bool = True
    console: bool = True
    answer_for_guests: bool = False
    log_level: str = "info"


@dataclass(frozen=True)
class Keystone:
    auth_url: str = ""
    public_auth_url: str = ""
    username: str = ""
    password: str = field(default="", repr=False)
    password_file: str = ""
    project_name: str = "service"
    user_domain_name: str = "Default"
    project_domain_name: str = "Default"
    region: str = ""
    interface: str = "public"
    ca_file: str = ""
    token_cache_s: float = 60.0


@dataclass(frozen=True)
class Fetch:
    allowed_networks: tuple[str, ...] = ()
    timeout_s: float = 30.0


@dataclass(frozen=True)
class Calls:
    """How many calls one node may have in flight to each service."""

    compute: int = 64
    network: int = 64
    block_storage: int = 64
    image: int = 64
    identity: int = 64
    load_balancer: int = 64
    dns: int = 64
    key_manager: int = 64
    alarming: int = 64
    object_store: int = 64
    others: int = 64

    def by_service(self) -> dict[str, int]:
        return {"" if name == "others" else name.replace("_", "-"): most for name, most in vars(self).items()}


@dataclass(frozen=True)
class Config:
    server: Server = field(default_factory=Server)
    keystone: Keystone = field(default_factory=Keystone)
    fetch: Fetch = field(default_factory=Fetch)
    calls: Calls = field(default_factory=Calls)
    limits: Limits = field(default_factory=Limits)
    cluster: Cluster = field(default_factory=Cluster)


_CHOICES = {"log_level": ("debug", "info", "warning", "error"), "interface": ("public", "internal", "admin")}
_MAY_BE_ZERO = ("port", "purge_after_days", "token_cache_s")
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", tuple: "a list of texts"}


def load(
    path: Path | None, variables: Mapping[str, str], flags: Mapping[str, Any] | None = None, *, sandbox: bool = False
) -> Config:
    """`flags` override the section `server`. Raises `Refused` with every problem, none of which quotes a value."""
    defaults, problems = Config(), list[str]()
    given: dict[str, dict[str, Any]] = {each.name: {} for each in fields(Config)}
    settings = [*_from_file(path, given, problems), *_from_variables(variables, given)]
    settings += [
        ("server", key, value, f"--{key.replace('_', '-')}", False)
        for key, value in (flags or {}).items()
        if value is not None
    ]
    for section, key, value, place, is_text in settings:
        known = {each.name: each.default for each in fields(getattr(defaults, section)) if each.compare}
        try:
            if key not in known:
                raise ValueError(f"is not a setting{_suggestion(key, known)}")
            given[section][key] = _checked(key, _typed(value, type(known[key]), is_text))
        except ValueError as error:
            problems.append(f"{place} {error}")
    config = Config(**{name: replace(getattr(defaults, name), **values) for name, values in given.items()})
    problems = problems or list(_missing(config, sandbox))
    if problems:
        raise Refused("\n".join(problems))
    return config


def _suggestion(name: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(name, list(known), 1)
    return f"; did you mean {close[0]}?" if close else f"; choose from {', '.join(known)}"


_Setting = tuple[str, str, Any, str, bool]  # section, key, value, where it was given, whether it is still text


def _from_file(path: Path | None, sections: Iterable[str], problems: list[str]) -> Iterator[_Setting]:
    try:
        document = tomllib.loads(path.read_text("utf-8")) if path else {}
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}") from None
    except ValueError as error:
        raise Refused(f"{path} is not valid TOML: {error}") from None
    for section, values in document.items():
        if section in sections and isinstance(values, dict):
            yield from ((section, key, value, f"{path}: {section}.{key}", False) for key, value in values.items())
        else:
            problems.append(f"{path}: {section} is not a section{_suggestion(section, sections)}")


def _from_variables(variables: Mapping[str, str], sections: Iterable[str]) -> Iterator[_Setting]:
    for section in sections:
        prefix = f"CALOR_{section.upper()}_"
        for name, value in variables.items():
            if name.startswith(prefix):
                yield section, name.removeprefix(prefix).lower(), value, name, True


def _typed(value: Any, kind: type, is_text: bool) -> Any:
    try:
        if is_text and kind is tuple:
            value = [item.strip() for item in value.split(",") if item.strip()]
        elif is_text:
            value = {"true": True, "false": False}[value.lower()] if kind is bool else kind(value)
    except (KeyError, ValueError):
        value = None
    if kind is tuple and isinstance(value, list) and all(isinstance(item, str) for item in value):
        return tuple(value)
    if type(value) is kind or (kind is float and type(value) is int):
        return value
    raise ValueError(f"must be {_KINDS[kind]}")


def _checked(key: str, value: Any) -> Any:
    if key in _CHOICES and value not in _CHOICES[key]:
        raise ValueError(f"must be one of {', '.join(_CHOICES[key])}")
    if type(value) in (int, float) and not (0 < value < math.inf or (value == 0 and key in _MAY_BE_ZERO)):
        raise ValueError("must be 0 or more" if key in _MAY_BE_ZERO else "must be more than 0")
    if key == "port" and value > 65535:
        raise ValueError("must be at most 65535")
    if key.endswith("_url") and value:
        if url_problem(value) or urlsplit(value).query or "@" in urlsplit(value).netloc:
            raise ValueError("must be an http or https URL, without a login or a query")
        return value.rstrip("/")
    if key in ("allowed_networks", "trusted_proxies"):
        for number, item in enumerate(value, 1):
            try:
                ip_network(item)
            except ValueError:
                raise ValueError(f"item {number} must be an address, or a network such as 10.0.0.0/8") from None
    return value


def _missing(config: Config, sandbox: bool) -> Iterator[str]:
    server, keystone = config.server, config.keystone
    yield from config.cluster.problems()
    if server.tls_key and not server.tls_cert:
        yield "server.tls_key needs server.tls_cert"
    if server.host in ("", "0.0.0.0", "::") and not server.public_url:
        yield "server.public_url is needed when server.host is every address, since guests must be told one"
    if config.server.answer_for_guests and not sandbox:
        yield "--answer-for-guests needs --sandbox; on a real cloud, guests answer for themselves"
    if sandbox:
        if replace(keystone, token_cache_s=Keystone.token_cache_s) != Keystone():
            yield "--sandbox has its own Keystone; remove the keystone settings, or --sandbox"
        return
    absent = [f"keystone.{key}" for key in ("auth_url", "username") if not getattr(keystone, key)]
    absent += [] if keystone.password or keystone.password_file else ["keystone.password"]
    if absent:
        yield f"Set {', '.join(absent)} in {DEFAULT_FILE} or the file that --config names, or add --sandbox"
    if keystone.password and keystone.password_file:
        yield "Set keystone.password or keystone.password_file, not both"
