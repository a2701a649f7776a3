"""Tokens and trusts, against the sandbox's Keystone, with a clock that the tests move."""

import asyncio
import functools
import json
import time
from dataclasses import replace

import pytest

from calor.api.identity import Identity
from calor.cloud.errors import CloudError, Unavailable
from calor.cloud.login import KeystoneRequest
from calor.cloud.transport import Received
from calor.engine.installation import Installation
from calor.model import Stack
from calor.runtime import Runtime
from calor.sandbox import ACCOUNTS, Sandbox
from calor.server.trusts import Trusts
from tests.cloud.front import Front, answer, edited
from tests.internals import NETWORKS, Store, sandbox_cloud

DAY_S = 86400
ROOT = Stack(id="root", root_id="root", name="s", project_id=ACCOUNTS["demo"].project_id, created_at=0)


class Keeper:
    def __init__(self, folder):
        self.now = time.time()
        self.runtime, self.sandbox = Runtime(lambda: self.now, threads=False), Sandbox(now=lambda: self.now)
        self.installation = Installation(Store.in_folder(folder), {}, self.runtime)
        self.restart()

    def restart(self):
        account = sandbox_cloud(self.sandbox, self.runtime, "service").login
        self.front = Front(account.transport)
        self.identity = Identity(replace(account, transport=self.front), self.runtime)
        self.trusts = Trusts(self.installation, self.identity)

    async def token(self, account="demo"):
        return (await sandbox_cloud(self.sandbox, self.runtime, account).session()).token

    async def credential_token(self, **fields):
        cloud, path = sandbox_cloud(self.sandbox, self.runtime), f"/users/{ACCOUNTS['demo'].user_id}"
        made = await cloud.call(
            "identity", "POST", f"{path}/application_credentials", {"application_credential": {"name": "a", **fields}}
        )
        auth = {"identity": {"methods": ["application_credential"], **made}}
        return (await KeystoneRequest(cloud.transport, cloud.login.auth_url, auth).open()).token

    async def grant(self, token):
        note = await self.trusts.grant(ROOT, (await self.identity.caller(token)).cloud)
        await self.trusts.close()
        return note

    async def worker(self):
        """Who the stack's work is done as."""
        cloud = await self.trusts.cloud_for(ROOT)
        await NETWORKS.list(cloud)
        return (await cloud.session()).user_name

    def revoke_token(self, token):
        self.sandbox.handle(
            "DELETE", "/identity/v3/auth/tokens", {"X-Auth-Token": token, "X-Subject-Token": token}, b""
        )

    def trustors(self):
        return [trust["trustor_user_id"] for trust in self.sandbox.inventory()["trusts"]]

    def delegation(self):
        return self.installation.store.get(self.installation.store.delegations, ROOT.id)


@pytest.fixture
def keeper(tmp_path):
    keeper = Keeper(tmp_path)
    yield keeper
    keeper.installation.store.close()


def in_loop(test):
    return functools.wraps(test)(lambda **fixtures: asyncio.run(test(**fixtures)))


@in_loop
async def test_a_token_is_validated_once_for_many_requests(keeper):
    token = await keeper.token()
    callers = [*await asyncio.gather(*map(keeper.identity.caller, [token] * 5)), await keeper.identity.caller(token)]
    assert {(each.user_name, each.roles) for each in callers} == {("demo", frozenset({"member", "reader"}))}
    assert keeper.sandbox.requests.reads == 1
    assert token not in repr(callers)


@in_loop
async def test_what_is_not_a_token_has_no_caller(keeper):
    assert [await keeper.identity.caller(each) for each in ("", "wrong", "a\r\nb", "é", "x" * 10**5)] == [None] * 5


@in_loop
async def test_a_revoked_token_is_refused_within_a_minute(keeper):
    token = await keeper.token()
    assert await keeper.identity.caller(token)
    keeper.revoke_token(token)
    keeper.now += 61
    assert await keeper.identity.caller(token) is None


@in_loop
async def test_a_token_is_not_cached_beyond_its_end(keeper):
    token = await keeper.token()
    keeper.now += DAY_S - 5
    assert await keeper.identity.caller(token)
    keeper.now += 6
    assert await keeper.identity.caller(token) is None


@in_loop
async def test_the_server_logs_in_again_when_its_own_token_is_revoked(keeper):
    keeper.revoke_token((await keeper.identity.service.session()).token)
    assert await keeper.identity.caller(await keeper.token())


@in_loop
async def test_work_outlives_the_token_and_a_restart_and_the_trust_goes_with_the_stack(keeper):
    assert await keeper.grant(await keeper.token()) is None
    keeper.now += 2 * DAY_S
    keeper.restart()
    assert await keeper.worker() == "demo"
    await keeper.trusts.revoke(ROOT)
    assert (keeper.trustors(), keeper.delegation()) == ([], None)


@in_loop
async def test_work_goes_on_when_its_user_logs_out(keeper):
    await keeper.grant(token := await keeper.token())
    keeper.revoke_token(token)
    assert await keeper.worker() == "demo"
    await keeper.trusts.revoke(ROOT)
    assert keeper.trustors() == []


@in_loop
async def test_a_standing_trust_costs_a_request_no_call_to_keystone(keeper):
    await keeper.grant(await keeper.token())
    await keeper.identity.caller(token := await keeper.token())
    keeper.sandbox.requests.clear()
    await keeper.grant(token)
    assert (list(keeper.sandbox.requests), len(keeper.trustors())) == ([], 1)


@in_loop
async def test_one_user_never_works_through_anothers_trust(keeper):
    await keeper.grant(await keeper.token())
    await keeper.grant(await keeper.token("reader"))
    keeper.now += 2 * DAY_S
    assert (await keeper.worker(), keeper.trustors()) == ("reader", [ACCOUNTS["reader"].user_id])


@pytest.mark.parametrize("fault", ["lost_reply", "error"])
@in_loop
async def test_a_trust_in_doubt_is_settled_at_the_next_start_and_made_only_once(keeper, fault):
    keeper.sandbox.faults.once("POST", "/trusts$", fault)
    await keeper.grant(await keeper.token())
    keeper.restart()
    await keeper.trusts.resume()
    keeper.now += 2 * DAY_S
    assert (await keeper.worker(), len(keeper.trustors())) == ("demo", 1)


@in_loop
async def test_a_trust_that_could_not_be_deleted_is_deleted_later(keeper):
    await keeper.grant(await keeper.token())
    keeper.sandbox.faults.once("DELETE", "/trusts/", "error")
    await keeper.trusts.revoke(ROOT)
    await keeper.trusts.tidy()
    assert keeper.trustors(), "a delegation this young may be for a stack that is about to be stored"
    keeper.now += 3600
    await keeper.trusts.tidy()
    assert (keeper.trustors(), keeper.delegation()) == ([], None)


@in_loop
async def test_an_application_credential_works_while_its_token_lasts_and_is_told_so(keeper):
    assert "only until its token expires at 20" in await keeper.grant(await keeper.credential_token())
    assert await keeper.worker() == "demo"
    keeper.now += 2 * DAY_S
    with pytest.raises(Unavailable, match="application credential cannot make a trust"):
        await keeper.worker()


@in_loop
async def test_an_administrator_works_as_the_owner_unless_the_trust_is_gone(keeper):
    await keeper.grant(await keeper.token())
    keeper.now += 2 * DAY_S
    await keeper.grant(admin := await keeper.token("admin"))
    assert await keeper.worker() == "demo"
    (trust,) = keeper.sandbox.inventory()["trusts"]
    keeper.sandbox.handle("DELETE", f"/identity/v3/OS-TRUST/trusts/{trust['id']}", {"X-Auth-Token": admin}, b"")
    assert await keeper.worker() == "admin"
    await keeper.grant(await keeper.token())
    assert len(keeper.trustors()) == 1
    assert admin not in json.dumps(keeper.delegation().details)


TRUSTS, TOKENS = "/identity/v3/OS-TRUST/trusts", "/identity/v3/auth/tokens"


def refusal(status, message):
    return answer(status, {"error": {"code": status, "message": message, "title": "Refused"}})


@in_loop
async def test_a_trust_names_its_roles_by_id_since_a_domain_may_have_a_role_of_the_same_name(keeper):
    ambiguous = refusal(400, "There are multiple role entities named 'member'.")
    keeper.front.before = lambda *sent: (
        ambiguous if sent == ("POST", TRUSTS) and b"member" in keeper.front.body else None
    )

    assert await keeper.grant(await keeper.token()) is None
    assert len(keeper.trustors()) == 1


@in_loop
async def test_each_request_is_told_that_keystone_refuses_its_trust(keeper):
    keeper.front.before = lambda *sent: refusal(404, "Could not find role: 1.") if sent == ("POST", TRUSTS) else None

    for _ in range(2):
        note = await keeper.grant(await keeper.token())
        assert "Could not find role" in note and "only until its token expires at 20" in note
    keeper.front.before = lambda *sent: None
    assert await keeper.grant(await keeper.token()) is None


@in_loop
async def test_a_request_waits_for_its_trust_only_until_such_a_login_has_had_one(keeper):
    cloud = (await keeper.identity.caller(await keeper.token())).cloud

    await keeper.trusts.grant(ROOT, cloud)
    assert len(keeper.trustors()) == 1
    await keeper.trusts.grant(replace(ROOT, id="second"), cloud)
    assert len(keeper.trustors()) == 1
    await keeper.trusts.close()
    assert len(keeper.trustors()) == 2


@in_loop
async def test_an_unrestricted_credential_gets_a_trust_where_keystone_allows_that(keeper):
    token = await keeper.credential_token(unrestricted=True)
    assert "not allowed for managing trusts" in await keeper.grant(token)

    older = {"POST": answer(201, {"trust": {"id": "made"}}), "GET": answer(200, {"trusts": []})}
    keeper.front.before = lambda method, path: older[method] if path == TRUSTS else None
    assert await keeper.grant(token) is None
    assert keeper.delegation().details["trust"] == "made"


@in_loop
async def test_a_credential_with_access_rules_asks_for_no_trust(keeper):
    def limit(body):
        body["token"]["application_credential"]["access_rules"] = []

    keeper.front.after = lambda *sent: edited(sent[2], limit) if sent[:2] == ("GET", TOKENS) else sent[2]

    assert "(application credential)" in await keeper.grant(await keeper.credential_token(unrestricted=True))
    assert all(path != TRUSTS for _, path in keeper.front.seen)


@pytest.mark.parametrize("reply", [refusal(401, "Wrong password"), Received(404, {}, b"no route")])
@in_loop
async def test_a_trust_is_kept_when_the_fault_is_in_the_servers_own_login(keeper, reply, monkeypatch):
    monkeypatch.setattr("calor.cloud.tokens._ATTEMPTS", 1)
    await keeper.grant(token := await keeper.token())
    keeper.revoke_token(token)
    keeper.now += DAY_S - 200
    await keeper.identity.service.session()
    keeper.front.before = lambda *sent: reply if sent == ("POST", TOKENS) else None

    with pytest.raises((Unavailable, CloudError)):
        await (await keeper.trusts.cloud_for(ROOT)).session()

    keeper.front.before = lambda *sent: None
    keeper.now += 3600
    assert await keeper.worker() == "demo"


@pytest.mark.parametrize(("status", "blames_account"), [(403, True), (429, False), (500, False), (503, False)])
@in_loop
async def test_only_a_refusal_by_keystone_blames_the_servers_account(keeper, status, blames_account):
    keeper.front.before = lambda *sent: refusal(status, "Why") if sent == ("GET", TOKENS) else None

    with pytest.raises(Unavailable, match=f"Why .HTTP {status}") as caught:
        await keeper.identity.caller(await keeper.token())

    assert ("calor's account" in str(caught.value)) is blames_account
