"""The guard on URLs. Every connection that it could let through goes to a server of the test's own."""

import asyncio
import contextlib
import gzip
import socket
import threading
from ipaddress import ip_network

import pytest
from aiohttp.abc import AbstractResolver

from calor.api.fetching import LOOPBACK, Fetcher, is_permitted
from calor.changes.errors import Refused
from calor.model import Event
from calor.server.sinks import Sinks
from tests.server.serving import Web

FIRST_ONLY = [ip_network("127.0.0.1")]


class Answers(AbstractResolver):
    """Gives these addresses in turn, whatever the name."""

    def __init__(self, *addresses):
        self._addresses = list(addresses)

    async def resolve(self, host, port=0, family=0):
        address = self._addresses.pop(0)
        return [{"hostname": host, "host": address, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}]

    async def close(self):
        pass


def fetch(url, allowed=LOOPBACK, **options):
    return asyncio.run(Fetcher(allowed, **options).text(url))


@pytest.fixture
def inner():
    with contextlib.closing(Web("127.0.0.2")) as web:
        web.pages["/"] = 200, {}, b"private"
        yield web


NOT_PUBLIC = """
    127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.20 203.0.113.5 224.0.0.1
    255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1
    64:ff9b::a00:1 2002:a00:1:: 2001::1 2130706433 0x7f.1
"""


@pytest.mark.parametrize("address", NOT_PUBLIC.split())
def test_an_address_that_is_not_public_is_barred(address):
    assert not is_permitted(address)


def test_public_addresses_and_allowed_networks_are_permitted():
    assert all(map(is_permitted, ("93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34")))
    allowed = [ip_network("10.1.0.0/16")]
    assert [is_permitted(each, allowed) for each in ("10.1.2.3", "::ffff:10.1.2.3", "10.2.0.1")] == [True, True, False]


def test_an_allowed_url_is_fetched_through_its_redirects(web):
    web.pages |= {"/a": (302, {"Location": "/b"}, b""), "/b": (200, {}, "\ufeffcalor é".encode())}
    assert fetch(f"{web.url}/a") == "calor é"


@pytest.mark.parametrize("host", ["127.0.0.1", "[::ffff:127.0.0.1]", "2130706433", "127.1", "templates.test"])
def test_loopback_is_not_reached_however_it_is_spelled(web, host):
    web.pages["/"] = 200, {}, b"private"
    with pytest.raises(Refused):
        fetch(f"http://{host}:{web.server_port}/", (), resolver=Answers("127.0.0.1"))
    assert web.seen == []


def test_a_redirect_is_guarded_too(web, inner):
    web.pages["/"] = 302, {"Location": inner.url}, b""
    with pytest.raises(Refused, match=r"127\.0\.0\.2 is not a public address"):
        fetch(web.url, FIRST_ONLY)
    assert (len(web.seen), inner.seen) == (1, [])


def test_a_name_that_changes_its_address_is_checked_again(web, inner):
    web.pages["/"] = 302, {"Location": f"http://templates.test:{inner.server_port}/"}, b""
    with pytest.raises(Refused, match="not a public address"):
        fetch(f"http://templates.test:{web.server_port}/", FIRST_ONLY, resolver=Answers("127.0.0.1", "127.0.0.2"))
    assert (len(web.seen), inner.seen) == (1, [])


def test_a_local_file_is_never_read(web, tmp_path):
    (path := tmp_path / "own.yaml").write_text("private")
    web.pages["/"] = 302, {"Location": path.as_uri()}, b""
    for url, cause in ((path.as_uri(), "scheme file"), (str(path), "scheme"), (web.url, "other than an HTTP")):
        with pytest.raises(Refused, match=cause):
            fetch(url)


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        ((200, {}, b"x" * 1001), "exceeds maximum allowed size"),
        ((200, {"Content-Encoding": "gzip"}, gzip.compress(b"x" * 100_000)), "exceeds maximum allowed size"),
        ((200, {}, b"caf\xe9"), "not UTF-8"),
        ((404, {}, b"private"), "HTTP 404"),
        ((302, {"Location": "/"}, b""), "more than 5 redirects"),
    ],
)
def test_a_bad_reply_is_refused_with_its_cause_and_without_the_urls_secrets(web, page, cause):
    web.pages["/"] = page
    with pytest.raises(Refused, match=cause) as refusal:
        fetch(f"http://me:hunter2@127.0.0.1:{web.server_port}/?key=hunter2", max_bytes=1000)
    assert "hunter2" not in str(refusal.value)


def test_a_server_that_never_answers_is_given_up_on(web):
    done = threading.Event()
    web.pages["/"] = lambda: done.wait() and (200, {}, b"")
    with pytest.raises(Refused, match="no complete reply"):
        fetch(web.url, timeout_s=0.05)
    done.set()


def test_webhooks_are_guarded_and_their_queues_are_bounded(web, inner):
    web.pages["/"], outcomes = (204, {}, b""), []
    about = dict.fromkeys(("root_id", "stack_id", "address", "name", "type", "action", "status", "reason"), "x")

    async def offer():
        sinks = Sinks(Fetcher(FIRST_ONLY), outcomes.append, most_waiting=2)
        for id in "123":
            sinks.offer(
                Event(id=id, physical_id=None, time=0, **about), [{"target": web.url}, {"target": inner.url}], "p"
            )
        await sinks.close(patience_s=120)

    asyncio.run(offer())
    assert sorted(outcomes) == ["dropped", "dropped", "failed", "failed", "sent", "sent"]
    assert (len(web.seen), inner.seen) == (2, [])
