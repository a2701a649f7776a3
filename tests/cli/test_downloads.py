"""Templates that the command line reads from a URL."""

import base64
import contextlib
import gzip
import json

import pytest

from tests.server.serving import Web
from tests.world import hot

TEMPLATE = json.dumps(hot(description="é"), ensure_ascii=False)


@pytest.fixture
def web():
    with contextlib.closing(Web()) as web:
        web.pages["/t.yaml"] = (200, {}, TEMPLATE.encode())
        yield web


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_template_is_downloaded_through_a_redirect_with_its_url_as_written(calor, web, encoding):
    web.pages |= {"/moved": (302, {"Location": "/t.yaml"}, b""), "/t.yaml": (200, {}, TEMPLATE.encode(encoding))}

    assert "is valid" in calor("check --offline -t", f"{web.url}/moved?sig=a%2Fb%3A%7E").out
    assert [path for path, _ in web.seen] == ["/moved?sig=a%2Fb%3A%7E", "/t.yaml"]


@pytest.mark.parametrize(
    ("location", "asked"),
    [
        ("/t.yaml?sig=a%2Fb%3A%7E", "/t.yaml?sig=a%2Fb%3A%7E"),
        ("my t.yaml", "/my%20t.yaml"),
        ("my t.yaml?sig=a%2Fb%7E", "/my%20t.yaml?sig=a%2Fb%7E"),
        ("caf\xe9.yaml", "/caf%E9.yaml"),
    ],
    ids=["signed", "with a space", "signed, with a space", "not UTF-8"],
)
def test_a_redirects_url_is_quoted_only_if_it_must_be(calor, web, location, asked):
    headers = {"Location": location, "Content-Security-Policy": "x" * 20_000}
    web.pages |= {"/moved": (302, headers, b""), asked.partition("?")[0]: web.pages["/t.yaml"]}

    assert "is valid" in calor("check --offline -t", f"{web.url}/moved").out
    assert [path for path, _ in web.seen] == ["/moved", asked]


def test_a_compressed_file_is_downloaded_as_it_is_stored(calor, web):
    stored = gzip.compress(b"#!/bin/sh\n")
    web.pages["/boot.gz"] = (200, {"Content-Encoding": "gzip"}, stored)
    calor.write("t.yaml", json.dumps(hot(outputs={"boot": {"value": {"get_file": f"{web.url}/boot.gz"}}})))

    calor("up s -t t.yaml --sandbox")

    assert base64.b64encode(stored).decode() in calor("outputs s --sandbox").out
    assert web.last_headers["Accept-Encoding"] == "identity"


def test_a_download_uses_the_environments_proxy_and_sends_no_login_from_netrc(calor, web, monkeypatch):
    calor.write("netrc", "default login me password hunter2\n")
    monkeypatch.setenv("NETRC", "netrc")
    calor("check --offline -t", f"{web.url}/t.yaml")
    assert "Authorization" not in web.last_headers

    with contextlib.closing(Web()) as proxy:
        proxy.pages[f"{web.url}/other.yaml"] = web.pages["/t.yaml"]
        monkeypatch.setenv("http_proxy", proxy.url)
        monkeypatch.setenv("no_proxy", "")
        assert "is valid" in calor("check --offline -t", f"{web.url}/other.yaml").out


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((404, {}, b""), "HTTP Error 404: Not Found"),
        ((302, {"Location": "/t.yaml"}, b""), "too many redirects"),
        ((302, {"Location": "file:///t.yaml"}, b""), "redirects to something else"),
        ((200, {"Content-Length": "9999"}, b"cut short"), "not valid HTTP"),
        ((200, {}, b" " * 9_000_000), "larger than the limit"),
    ],
    ids=["missing", "loop", "local file", "cut short", "too large"],
)
def test_a_failed_download_names_its_cause(calor, web, page, cause):
    web.pages["/t.yaml"] = page

    assert cause in calor("check --offline -t", f"{web.url}/t.yaml", expect=3).err
