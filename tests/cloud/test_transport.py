"""Redirects and proxies, with real servers on loopback."""

import asyncio
import base64
import json
import os
from contextlib import ExitStack, closing

import pytest
import requests

from calor.cloud.errors import Misrouted, NoReply, Unavailable
from calor.cloud.login import password_auth
from calor.cloud.transport import HttpTransport, RestrictedTransport
from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox, write_certificate
from tests.server.serving import Web

TRANSPORTS = [HttpTransport, lambda: RestrictedTransport(lambda address: True)]


@pytest.fixture
def webs(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with ExitStack() as opened:
        yield [opened.enter_context(closing(Web())) for _ in range(2)]


def send(transport, method, url, body=b""):
    async def work():
        try:
            return await transport.send(method, url, {"X-Auth-Token": "secret"}, body)
        finally:
            await transport.close()

    return asyncio.run(work())


@pytest.mark.parametrize("status", [301, 302, 303, 307, 308])
@pytest.mark.quick_cases(1)
def test_a_create_that_is_redirected_to_https_is_still_a_create(webs, tmp_path, status):
    certificate = write_certificate(tmp_path / "ca.pem")
    with closing(ServedSandbox(certificate)) as secure:
        path = "/identity/v3/auth/tokens"
        webs[0].pages[path] = status, {"Location": secure.url + path}, b""
        body = json.dumps({"auth": password_auth("demo", ACCOUNTS["demo"].password, "demo")}).encode()

        for transport in (HttpTransport(str(certificate)), RestrictedTransport(bool, certificate.read_text())):
            assert send(transport, "POST", webs[0].url + path, body).status == 201


@pytest.mark.parametrize("made", TRANSPORTS)
@pytest.mark.slow
def test_a_write_is_not_repeated_after_see_other_and_a_loop_ends(webs, made):
    service = webs[0]
    service.pages = {"/make": (303, {"Location": "/made"}, b""), "/loop": (302, {"Location": "/loop"}, b"")}
    service.pages["/nowhere"] = 302, {}, b""

    with pytest.raises(Misrouted):
        send(made(), "POST", f"{service.url}/make", b"{}")
    assert service.seen == [("/make", b"{}")]
    for path, words in (("/loop", "in a loop"), ("/nowhere", "does not say where")):
        with pytest.raises(Unavailable, match=words):
            send(made(), "POST", service.url + path)


@pytest.mark.parametrize(
    ("variables", "is_proxied"),
    [
        ({"http_proxy": "http://{}"}, True),
        ({"http_proxy": "{}"}, True),
        ({"ALL_PROXY": "http://{}"}, True),
        ({"https_proxy": "http://{}"}, False),
        ({"http_proxy": "http://{}", "no_proxy": "example.invalid, 127.0.0.0/8"}, False),
        ({"all_proxy": "http://{}", "NO_PROXY": "127.0.0.1"}, False),
        ({"http_proxy": "http://{}", "no_proxy": "10.0.0.0/8"}, True),
    ],
)
@pytest.mark.quick_cases(2)
def test_the_proxy_is_chosen_as_it_is_for_the_login(webs, monkeypatch, variables, is_proxied):
    service, proxy = webs
    for name, value in variables.items():
        monkeypatch.setenv(name, value.format(proxy.url.removeprefix("http://")))

    send(HttpTransport(), "GET", f"{service.url}/x")
    requests.get(f"{service.url}/x", timeout=60)

    assert (len(proxy.seen), len(service.seen)) == ((2, 0) if is_proxied else (0, 2))


@pytest.mark.slow
def test_a_proxys_password_is_sent_to_it_and_is_in_no_error(webs, monkeypatch):
    service, proxy = webs
    monkeypatch.setenv("ALL_PROXY", proxy.url.replace("//", "//me:hunter2@"))
    send(HttpTransport(), "GET", service.url)
    assert proxy.last_headers["Proxy-Authorization"] == f"Basic {base64.b64encode(b'me:hunter2').decode()}"

    for value in (os.environ["ALL_PROXY"], "socks5://me:hunter2@127.0.0.1:1", "http://me:hunter2@127.0.0.1:port"):
        monkeypatch.setenv("ALL_PROXY", value)
        with pytest.raises((NoReply, Unavailable), match="proxy") as caught:
            send(HttpTransport(), "GET", service.url.replace("http", "https"))
        assert "hunter2" not in str(caught.value)
