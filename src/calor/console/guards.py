"""The console's defences against cross-site requests and script injection."""

from __future__ import annotations

from urllib.parse import urlsplit

from starlette.requests import Request

from calor.api.errors import Fault

OWN_PAGE_HEADER = "X-Calor-Console"
_POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' data:",  # The editor draws its marks as data URLs.
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(_POLICY),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
}


def require_own_page(request: Request, public_url: str) -> None:
    """Refuse a request that does not come from the console's own page.

    No form or link can send the custom header, and another origin's script would need CORS, which calor never grants.
    The checks of `Sec-Fetch-Site` and `Origin` hold even behind a proxy that does grant it.
    """
    headers, public = request.headers, urlsplit(public_url.lower())
    usual_port = ":443" if public.scheme == "https" else ":80"
    own = {f"{public.scheme}://{public.netloc.removesuffix(usual_port)}"}
    own |= {f"{scheme}://{headers.get('host')}" for scheme in ("https", request.scope["scheme"])}
    is_foreign = headers.get("sec-fetch-site", "same-origin") != "same-origin"
    if OWN_PAGE_HEADER not in headers or is_foreign or not own.issuperset(headers.getlist("origin")):
        raise Fault(403, "This request did not come from the console's own page.")
