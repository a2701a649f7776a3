"""Reading and checking requests that are signed as AWS's are, with version 2 or 4."""

from __future__ import annotations

import hashlib
import hmac
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from calor.api.cfn.replies import CfnError
from calor.service.guests import same_secret
from calor.template.values import Json
from calor.types.guests import canonical_query, signature_v2

_V4 = "AWS4-HMAC-SHA256"
_SKEW_S = 15 * 60
_LONGEST_LIFE_S = 7 * 24 * 3600
_MOST_PARAMETERS = 2000
_SCOPE = re.compile(r"([^/]+)/(([0-9]{8})/[^/]*/[^/]*/aws4_request)")


@dataclass(frozen=True)
class Received:
    """A request as it came. Header names are in lower case."""

    verb: str
    raw_path: str
    raw_query: str
    headers: Mapping[str, str]
    body: bytes = field(repr=False)
    has_form: bool = False  # whether its body holds parameters too


@dataclass(frozen=True, repr=False)
class Signed:
    request: Received
    params: dict[str, str]
    access_key: str
    signature: str
    # The remaining fields are only for signature version 4.
    scope: str = ""
    date: str = ""
    signed_headers: str = ""

    def matches(self, secret_key: str, public_url: str) -> bool:
        """Whether the signature is valid. A proxy may have changed the host or path, so `public_url` is tried too."""
        public, request = urlsplit(public_url), self.request
        hosts = dict.fromkeys([request.headers.get("host", ""), public.netloc])
        paths = dict.fromkeys([request.raw_path, public.path + request.raw_path])
        expected = (each for host in hosts for path in paths for each in self._signatures(secret_key, host, path))
        return any(same_secret(self.signature, each) for each in expected)

    def _signatures(self, key: str, host: str, path: str) -> Iterator[str]:
        """The signatures to accept. Clients differ in how many times they escape the path."""
        if self.scope:
            yield from (self._signature_v4(key, host, each) for each in {path, quote(path)})
        else:
            params = {name: value for name, value in self.params.items() if name != "Signature"}
            verb = self.request.verb
            yield from (signature_v2(key, verb, host.lower(), each, params) for each in {path, unquote(path)})

    def _signature_v4(self, secret_key: str, host: str, path: str) -> str:
        request, headers = self.request, {**self.request.headers, "host": host}
        query = [pair for pair in _pairs(request.raw_query) if pair[0] != "X-Amz-Signature"]
        listed = "".join(
            f"{name}:{' '.join(headers.get(name, '').split())}\n" for name in self.signed_headers.split(";")
        )
        canonical = [request.verb, path, canonical_query(query), listed, self.signed_headers, _digest(request.body)]
        key = f"AWS4{secret_key}".encode()
        for step in self.scope.split("/"):
            key = hmac.digest(key, step.encode(), "sha256")
        text = "\n".join([_V4, self.date, self.scope, _digest("\n".join(canonical).encode())])
        return hmac.digest(key, text.encode(), "sha256").hex()

    def for_keystone(self) -> Json:
        request = self.request
        # For a version 4 POST, Keystone checks the signature without the query string, so a query could be forged.
        if self.scope and request.verb == "POST" and request.raw_query:
            raise CfnError("IncompleteSignature", "a POST must have its parameters in its body")
        shown = {"authorization", "x-amz-date", "user-agent", *self.signed_headers.split(";")}
        return {
            "access": self.access_key,
            "signature": self.signature,
            "host": request.headers.get("host", ""),
            "verb": request.verb,
            "path": request.raw_path,
            "params": {name: value for name, value in self.params.items() if not name.endswith("Signature")},
            "headers": {name.title(): value for name, value in request.headers.items() if name in shown},
            "body_hash": _digest(request.body),
        }


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _pairs(text: str | bytes) -> list[tuple[str, str]]:
    try:
        plain = text if isinstance(text, str) else text.decode()
        return parse_qsl(plain, keep_blank_values=True, errors="strict", max_num_fields=_MOST_PARAMETERS)
    except ValueError:
        raise CfnError("InvalidQueryParameter", "the parameters are not UTF-8, or are too many") from None


def parameters(request: Received) -> dict[str, str]:
    pairs = _pairs(request.raw_query) + (_pairs(request.body) if request.has_form else [])
    if len(params := dict(pairs)) < len(pairs):
        raise CfnError("InvalidQueryParameter", "a parameter is given twice")
    if any("\0" in name or "\0" in value for name, value in pairs):
        raise CfnError("InvalidQueryParameter", "a parameter holds a NUL character")
    return params


def _time(text: str) -> float:
    try:
        moment = datetime.fromisoformat(text)
        return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
    except (ValueError, OverflowError):
        raise CfnError("IncompleteSignature", "its time is not in ISO 8601") from None


def _check_age(signed_at: float, now: float, life_s: float = _SKEW_S) -> None:
    if not signed_at - _SKEW_S <= now <= signed_at + life_s:
        raise CfnError("RequestExpired")


def read_signed(request: Received, params: dict[str, str], now: float) -> Signed:
    """Raises `CfnError` unless the request claims a key, has a signature, and is current."""
    scheme, _, listed = request.headers.get("authorization", "").partition(" ")
    if scheme == _V4:
        parts = {name: value for name, _, value in (each.strip().partition("=") for each in listed.split(","))}
        return _read_v4(request, params, {**parts, "Date": request.headers.get("x-amz-date", ""), "Expires": ""}, now)
    if params.get("X-Amz-Algorithm") == _V4:
        parts = {name.removeprefix("X-Amz-"): value for name, value in params.items() if name.startswith("X-Amz-")}
        return _read_v4(request, params, parts, now)
    if not params.get("AWSAccessKeyId"):
        raise CfnError("MissingAuthenticationToken")
    if not params.get("Signature") or params.get("SignatureVersion") != "2":
        raise CfnError("IncompleteSignature", "it needs a Signature, of SignatureVersion 2 or 4")
    # `Timestamp` and `Expires` are optional. The guest agent os-collect-config sends neither, and a pre-signed URL must
    # work for as long as its resource exists.
    if "Timestamp" in params:
        _check_age(_time(params["Timestamp"]), now)
    if "Expires" in params and _time(params["Expires"]) < now:
        raise CfnError("RequestExpired")
    return Signed(request, params, params["AWSAccessKeyId"], params["Signature"])


def _read_v4(request: Received, params: dict[str, str], parts: Mapping[str, str], now: float) -> Signed:
    scope, date, headers = (
        _SCOPE.fullmatch(parts.get("Credential", "")),
        parts.get("Date", ""),
        parts.get("SignedHeaders", ""),
    )
    if not (scope and parts.get("Signature") and "host" in headers.split(";") and date.startswith(scope[3])):
        raise CfnError("IncompleteSignature", "it needs a Credential, a Signature, a signed host and a matching date")
    life = parts.get("Expires") or str(_SKEW_S)
    if not re.fullmatch("[0-9]{1,6}", life) or int(life) > _LONGEST_LIFE_S:
        raise CfnError("IncompleteSignature", f"X-Amz-Expires must be at most {_LONGEST_LIFE_S} seconds")
    _check_age(_time(date), now, int(life))
    return Signed(request, params, scope[1], parts["Signature"], scope[2], date, headers)
