"""The server's settings: a TOML file, overridden by `CALOR_<SECTION>_<KEY>` variables."""

import difflib
import sys
import tomllib
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from ipaddress import ip_network
from pathlib import Path
from typing import Annotated, Any, Literal, get_args, get_origin, get_type_hints
from urllib.parse import urlsplit

import msgspec
from msgspec import Meta

from calor.api.fetching import url_problem
from calor.changes.errors import Refused
from calor.cluster.settings import Cluster
from calor.service.decoding import to_text
from calor.template.limits import Limits
from calor.types.restricted import ADMIN_TYPES

DEFAULT_FILE = Path("/etc/calor/calor.toml")

# Each `description` ends the error message for a bad value, as in "... must be from 0 to 65535".
Port = Annotated[int, Meta(ge=0, le=65535, description="from 0 to 65535")]
Count = Annotated[int, Meta(ge=0, description="0 or more")]
ZeroOrMore = Annotated[float, Meta(ge=0, le=sys.float_info.max, description="0 or more")]
# Any setting that is declared as a plain number must be positive.
_POSITIVE = {
    int: Annotated[int, Meta(gt=0, description="more than 0")],
    float: Annotated[float, Meta(gt=0, le=sys.float_info.max, description="more than 0")],
}
_TEXTS = tuple[str, ...]
_KINDS = {str: "text", int: "a whole number", float: "a number", bool: "true or false", _TEXTS: "a list of texts"}


@dataclass(frozen=True)
class Server:
    host: str = "127.0.0.1"
    port: Port = 8004
    public_url: str = ""
    state_dir: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    trusted_proxies: tuple[str, ...] = ()
    max_request_bytes: int = 16 * 1024 * 1024
    workers: Count = 0  # 0 stands for one more than the cores
    worker_idle_s: float = 30.0
    hidden_tags: tuple[str, ...] = ("hidden", "data-processing-cluster")
    admin_types: tuple[str, ...] = ADMIN_TYPES
    purge_after_days: ZeroOrMore = 0.0
    metrics: bool = True
    console: bool = True
    answer_for_guests: bool = False
    log_level: Literal["debug", "info", "warning", "error"] = "info"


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
    interface: Literal["public", "internal", "admin"] = "public"
    ca_file: str = ""
    token_cache_s: ZeroOrMore = 60.0


@dataclass(frozen=True)
class Fetch:
    allowed_networks: tuple[str, ...] = ()
    timeout_s: float = 30.0


@dataclass(frozen=True)
class Policies:
    paths: tuple[str, ...] = ()  # files and folders of rules in Rego, which bind every request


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
    policy: Policies = field(default_factory=Policies)
    calls: Calls = field(default_factory=Calls)
    limits: Limits = field(default_factory=Limits)
    cluster: Cluster = field(default_factory=Cluster)


def load(
    path: Path | None, variables: Mapping[str, str], flags: Mapping[str, Any] | None = None, *, sandbox: bool = False
) -> Config:
    """Load the settings; `flags` override the section `server`.

    Raises `Refused` with all problems, quoting no value.
    """
    defaults, problems = Config(), list[str]()
    given: dict[str, dict[str, Any]] = {each.name: {} for each in fields(Config)}
    settings = [*_from_file(path, given, problems), *_from_variables(variables, given)]
    settings += [
        ("server", key, value, f"--{key.replace('_', '-')}", False)
        for key, value in (flags or {}).items()
        if value is not None
    ]
    for section, key, value, place, is_text in settings:
        known = _declared(type(getattr(defaults, section)))
        try:
            if key not in known:
                raise ValueError(f"is not a setting{_suggestion(key, known)}")
            given[section][key] = _checked(key, _converted(value, known[key], is_text))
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
        document = tomllib.loads(to_text(path.read_bytes())) if path else {}
    except OSError as error:
        raise Refused(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise Refused(f"{path} is not UTF-8 or UTF-16; save it as UTF-8") from None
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


def _declared(section: type) -> dict[str, Any]:
    """The type of each setting in a section. Fields with `compare=False` are set by code, and are not settings."""
    hints = get_type_hints(section, include_extras=True)
    return {each.name: _POSITIVE.get(hints[each.name], hints[each.name]) for each in fields(section) if each.compare}


def _converted(value: Any, declared: Any, is_text: bool) -> Any:
    """Convert a value to its declared type. Errors are reworded, since msgspec's may quote a secret value."""
    if is_text and declared == _TEXTS:
        value = [item.strip() for item in value.split(",") if item.strip()]
    try:
        return msgspec.convert(value, declared, strict=not is_text)
    except msgspec.ValidationError as error:
        if get_origin(declared) is Literal:
            wanted = f"one of {', '.join(get_args(declared))}"
        elif get_origin(declared) is Annotated:
            kind, bounds = get_args(declared)
            wanted = _KINDS[kind] if ", got " in str(error) else bounds.description
        else:
            wanted = _KINDS[declared]
        raise ValueError(f"must be {wanted}") from None


def _checked(key: str, value: Any) -> Any:
    """Check the settings that are URLs or networks, which their declared types cannot."""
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
