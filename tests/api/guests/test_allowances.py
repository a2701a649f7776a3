"""The limits on guests' and anonymous requests. Every client here has the same address, as behind NAT."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from types import SimpleNamespace

import pytest
import requests

from calor.api import allowances
from calor.api.allowances import Allowances
from calor.api.errors import Fault
from calor.api.throttle import SHARED_FACTOR, Throttle
from calor.server.listener import HttpListener
from calor.service import guests
from calor.template.limits import Limits
from tests.api.guests.fake_guests import Playing, waiting
from tests.api.guests.served import metadata
from tests.api.guests.signing import Signer, of_user
from tests.api.guests.test_credentials import furnished
from tests.api.served import Api
from tests.server.serving import Server
from tests.world import attr, hot, ref, resource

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
        *(("/cfn", 300), ("/identity", 300), ("/cfn/v1", 403), ("/identity/nothing", 403), ("/metrics", 200)),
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


@pytest.fixture
def stack(strict):
    return furnished(Api("calor", strict.clouds_file))


def doors(it, http, spoil=""):
    """A request through each of the guests' doors, with the status of its refusal. `spoil` makes each a forgery."""
    url, heat = it.cfn["metadata_url"], it.heat
    signed = Signer(url, it.cfn["access_key_id"], it.cfn["secret_access_key"] + spoil).signed_v2
    user = {"id": heat["user_id"], "password": heat["password"] + spoil}
    login = {"auth": {"identity": {"password": {"user": user}}}}
    return {
        "poll": (lambda: http.get(url, params=signed("GET", url, **it.describe)), 403),
        "login": (lambda: http.post(f"{heat['auth_url']}/auth/tokens", json=login), 401),
        "token": (lambda: http.post(it.endpoint, headers={"X-Auth-Token": it.token + spoil}), 403),
        "signed URL": (lambda: http.put(it.url + spoil), 403),
    }


@pytest.mark.slow
@pytest.mark.parametrize("door", ["poll", "login", "token", "signed URL"])
def test_forgeries_are_limited_and_do_not_keep_the_real_guest_out(stack, http, door):
    forged, status = doors(stack, http, spoil="0")[door]

    assert statuses(forged) == limited(status)

    assert all(send().ok for send, _ in doors(stack, http).values() for _ in range(BURST))
    assert http.get(stack.heat["auth_url"]).status_code == 200


@pytest.mark.slow
def test_a_guest_past_its_allowance_is_refused_in_its_clients_format(stack, http):
    (poll, _), (log_in, _), (signal, _), _ = doors(stack, http).values()

    assert (statuses(poll), statuses(log_in)) == (limited(200), limited(201))

    assert "<Code>Throttling</Code>" in poll().text
    assert "`guest_requests_per_s`" in log_in().json()["error"]["message"]
    assert statuses(signal, BURST * SHARED_FACTOR + 1)[-2:] == [200, 429]
    assert signal().json()["error"]["type"] == "RequestLimitExceeded"


@pytest.mark.slow
def test_an_ec2_credential_works_beside_forgeries_of_it(strict, http):
    user = of_user(Api("calor", strict.clouds_file))

    def send(secret):
        params = Signer(user.url, user.access, secret).signed_v2("GET", user.url, Action="ListStacks")
        return http.get(user.url, params=params)

    assert statuses(lambda: send("guess")) == limited(403)
    assert send(user.secret).status_code == 200


@pytest.mark.slow
def test_a_thousand_servers_signal_one_handle_under_the_default_limits(api):
    outputs = {name: {"value": attr("handle", name)} for name in ("token", "endpoint")}
    path = api.create(hot({"handle": waiting()["handle"]}, outputs=outputs))
    handle = api.outputs(path)
    api.call("PUT", path, {"template": hot(waiting(1000), outputs=outputs)})

    def send(_):
        return requests.post(handle["endpoint"], headers={"X-Auth-Token": handle["token"]}).status_code

    with ThreadPoolExecutor(200) as pool:
        assert set(pool.map(send, range(1000))) == {200}

    api.wait(path, "UPDATE_COMPLETE")
    assert len(metadata(api, path, "handle")) == 1000


@pytest.mark.parametrize(
    ("is_shared", "per_s", "seconds"),
    [(False, 4, 600), (True, 900, 60)],
    ids=["two agents that log in for each poll", "900 agents with one key"],
)
def test_agents_may_poll_every_second_under_the_default_limits(monkeypatch, is_shared, per_s, seconds):
    throttle, refused = Throttle(Limits()), 0
    for second in range(seconds):
        monkeypatch.setattr(allowances, "time", SimpleNamespace(monotonic=lambda now=second: now))
        for _ in range(per_s):
            try:
                throttle.admit_guest("credential", is_shared)
            except Fault:
                refused += 1

    assert refused == 0


@pytest.mark.slow
def test_a_whole_group_may_signal_one_scaling_policy(strict, http):
    member = resource("OS::Heat::Value", value=1)
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": -1, "auto_scaling_group_id": ref("group")}
    resources = {
        "group": resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=9, resource=member),
        "policy": resource("OS::Heat::ScalingPolicy", **step),
    }
    api = Api("calor", strict.clouds_file)
    url = api.outputs(api.create(hot(resources, outputs={"url": {"value": attr("policy", "alarm_url")}})))["url"]

    assert statuses(lambda: http.post(url)) == [200] * (BURST + 2)


@pytest.mark.parametrize(("limit", "most"), [("INBOX_MESSAGES", 20), ("INBOX_BYTES", 4000)])
def test_an_inbox_is_bounded_and_alarms_cannot_fill_it(home, monkeypatch, limit, most):
    monkeypatch.setattr(guests, limit, most)
    member = resource("OS::Heat::Value", value=1)
    step = {"adjustment_type": "change_in_capacity", "scaling_adjustment": 1, "auto_scaling_group_id": ref("group")}
    resources = {
        "group": resource("OS::Heat::AutoScalingGroup", min_size=0, max_size=9, resource=member),
        "policy": resource("OS::Heat::ScalingPolicy", **step),
        "handle": waiting()["handle"],
    }
    playing, store = Playing(home.up(hot(resources))), home.installation.store

    def fill(name):
        with pytest.raises(guests.InboxFull):
            for _ in range(100):
                home.run(playing.signal(name))
        return len(store.where(store.messages))

    alarms = fill("policy")

    assert 0 < alarms < fill("handle") / 5


def test_a_listening_command_has_the_same_limits(world):
    installation = replace(
        world.installation, limits=Limits(anonymous_requests_per_s=1e-5, anonymous_request_burst=BURST)
    )

    async def forge(listener):
        async with listener.serving(guests.Guests(installation, guests.LocalInboxes(installation, lambda: None))):
            return await asyncio.to_thread(statuses, lambda: requests.get(f"{listener.url}/cfn/v1"))

    with closing(HttpListener("127.0.0.1", 0, None)) as listener:
        assert asyncio.run(forge(listener)) == limited(403)


def test_a_flood_of_bad_tokens_reaches_keystone_slowly_and_spares_a_known_user(world):
    throttle = Throttle(Limits(anonymous_requests_per_s=1e-5, anonymous_request_burst=BURST))
    asked = []

    async def keystone(token):
        asked.append(token)
        await asyncio.sleep(0.01)
        return "user" if token == "good" else None

    async def send(token):
        try:
            return await throttle.check_token({"client": ("192.0.2.1", 1)}, token, keystone)
        except Fault as refusal:
            return refusal.status

    async def story():
        assert await send("good") == "user"
        flood = asyncio.gather(*(send(f"bad {number}") for number in range(5000)))
        await asyncio.sleep(1)
        assert await send("good") == "user"
        assert len(asked) < 20
        assert (await flood).count(429) == 5000 - BURST
        assert len(asked) < 250
        assert await send("bad 0") == await send("bad 9") == 429
        assert asked.count("bad 0") == asked.count("bad 9") == 1

    world.run(story())


def test_the_table_of_allowances_is_bounded_and_keeps_a_busy_caller(monkeypatch):
    monkeypatch.setattr(allowances, "MOST_CALLERS", 10)
    table = Allowances(per_s=0.00001, burst=1)
    assert not table.take("busy")

    for number in range(100):
        assert not table.take(number)
        assert table.take("busy")

    assert len(table) == 10
