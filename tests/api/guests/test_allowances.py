"""The limits on guests' and anonymous requests. Every client here has the same address, as behind NAT."""

import pytest
import requests

from calor.api import allowances
from calor.api.allowances import Allowances
from tests.server.serving import Server

BURST = 3
# The rates are so low that no allowance refills during a test.
LIMITS = {
    **{f"CALOR_LIMITS_{kind}_REQUESTS_PER_S": "0.00001" for kind in ("GUEST", "ANONYMOUS")},
    **{f"CALOR_LIMITS_{kind}_REQUEST_BURST": str(BURST) for kind in ("GUEST", "ANONYMOUS")},
    "CALOR_SERVER_TRUSTED_PROXIES": "127.0.0.1",
}


@pytest.fixture(scope="module")
def strict(tmp_path_factory):
    server = Server(tmp_path_factory.mktemp("strict"), **LIMITS)
    yield server
    server.stop()


@pytest.fixture
def http(request):
    """A client with an address that no other test has, which the server takes from a proxy's header."""
    with requests.Session() as session:
        number = hash(request.node.name)
        session.headers["X-Forwarded-For"] = f"2001:db8:{number & 0xFFFF:x}:{number >> 16 & 0xFFFF:x}::1"
        yield session


def statuses(send, count=BURST + 2):
    replies = [send() for _ in range(count)]
    assert all(int(each.headers["Retry-After"]) > 0 for each in replies if each.status_code == 429)
    return [each.status_code for each in replies]


def limited(status):
    return [status] * BURST + [429] * 2


@pytest.mark.slow
@pytest.mark.parametrize(
    ("path", "status"),
    [
        *(("/", 300), ("/openapi.json", 200), ("/nothing", 404), ("/v1/p/stacks", 401)),
        *(("/console/static/nothing.js", 404), ("/console/session", 403)),
    ],
)
def test_requests_without_a_login_are_limited_for_each_address(strict, http, path, status):
    assert statuses(lambda: http.get(strict.url + path)) == limited(status)

    same_host = http.headers["X-Forwarded-For"].replace("::1", "::2")
    assert http.get(strict.url + path, headers={"X-Forwarded-For": same_host}).status_code == 429
    elsewhere = same_host.replace("2001:db8", "3fff:0")
    assert http.get(strict.url + path, headers={"X-Forwarded-For": elsewhere}).status_code == status


@pytest.mark.slow
def test_users_work_beside_a_neighbour_who_sends_bad_tokens(strict, http):
    def send(token, path):
        return http.get(strict.url + path, headers={"X-Auth-Token": token})

    known = strict.user()
    stacks, forged = f"/v1/{known.project_id}/stacks", (f"forged-{number}" for number in range(99))
    assert statuses(lambda: send(known.token, stacks)) == [200] * (BURST + 2)

    assert statuses(lambda: send(next(forged), stacks)) == limited(401)
    assert statuses(lambda: http.get(strict.url)) == limited(300)

    for token in (known.token, strict.user().token):
        assert [send(token, path).status_code for path in (stacks, "/")] == [200, 300]


@pytest.mark.slow
def test_a_user_logs_in_to_the_console_beside_a_neighbour_who_guesses(strict, http):
    def log_in(token):
        body = {"method": "token", "token": token}
        return http.post(f"{strict.url}/console/session", json=body, headers={"X-Calor-Console": "1"})

    def missing_file():
        return http.get(f"{strict.url}/console/static/nothing.js")

    assert statuses(lambda: log_in("guess")) == limited(401)
    assert statuses(missing_file) == limited(404)

    assert log_in(strict.user().token).status_code == 200
    assert missing_file().status_code == 404


def test_the_table_of_allowances_is_bounded_and_keeps_a_busy_caller(monkeypatch):
    monkeypatch.setattr(allowances, "MOST_CALLERS", 10)
    table = Allowances(per_s=0.00001, burst=1)
    assert not table.take("busy")

    for number in range(100):
        assert not table.take(number)
        assert table.take("busy")

    assert len(table) == 10
