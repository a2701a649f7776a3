"""A session that has ended stays ended, and its tokens are revoked."""

import asyncio
from contextlib import closing, contextmanager

import pytest

from calor.store.upkeep import back_up, rotate_key
from tests.console.accounts import application_credential
from tests.console.nodes import DEMO, Browser, Node, browser, site
from tests.contract.client import User
from tests.internals import Store, StoreError
from tests.store.databases import noted_statements
from tests.world import hot, resource

__all__ = ["browser", "site"]


def rows(store):
    with store.transaction() as connection:
        return [id for id in connection.scalars("SELECT id FROM keys") if id != "digests"]


@pytest.mark.parametrize("outage", ["refuses", "hangs"])
def test_a_logout_without_keystone_holds_on_every_node_and_any_node_revokes_later(site, browser, outage):
    browser.log_in()
    here, elsewhere = browser.copy(), browser.copy(Node(site))
    assert elsewhere.stacks().status == 200
    site.outage, began = outage, site.now()

    assert (browser.log_out(), browser.cookies) == (False, {})
    assert site.now() - began <= 3
    assert here.stacks().status == 401
    browser.node.stop()
    site.pause(1)
    assert elsewhere.stacks().status == elsewhere.send("GET", "/session").status == 401
    assert elsewhere.enter(DEMO.project_id).status == 401

    site.pause(100)
    assert len(site.live_tokens()) == 2
    site.outage = None
    site.pause(45)
    assert site.live_tokens() == []


def test_a_new_login_ends_the_browsers_earlier_session_but_a_failed_one_does_not(site, browser):
    browser.log_in()
    earlier = browser.copy()

    assert (browser.log_in(project="admin").status, earlier.stacks().status) == (403, 200)
    assert (browser.log_in().status, earlier.stacks().status) == (200, 401)
    site.pause(1)
    assert site.live_tokens() == site.issued[-2:]


@pytest.mark.slow
def test_nothing_of_a_session_is_kept_once_it_would_have_expired(site, browser):
    site.padding = "~" * 1000
    browser.log_in()
    copy, site.outage = browser.copy(), "refuses"
    browser.log_out()
    browser.node.stop()

    site.pause(86_000)
    copy.node = Node(site)
    assert (copy.stacks().status, len(rows(site.store))) == (401, 4)
    site.pause(1300)
    assert (copy.stacks().status, rows(site.store)) == (401, [])


@pytest.mark.parametrize("keep_old", [True, False])
def test_an_ending_and_the_draft_key_outlast_a_key_rotation_and_a_backup(site, browser, tmp_path, keep_old):
    key = browser.log_in()["draft_key"]
    copy, site.outage = browser.copy(), "refuses"
    browser.log_out()
    browser.node.stop()
    folder = site.world.folder
    with closing(Store.in_folder(folder)) as admins:
        rotate_key(admins, folder / "state.key", keep_old=keep_old)
    back_up(folder, tmp_path / "backup")

    site.store.close()
    site.store = Store.in_folder(tmp_path / "backup")
    copy.node = Node(site)
    assert copy.stacks().status == 401
    site.outage = None
    site.pause(11)
    assert site.live_tokens() == []
    assert Browser(copy.node).log_in()["draft_key"] == key


def test_a_logout_while_the_database_is_away_revokes_at_once_and_is_stored_later(site, browser, monkeypatch):
    @contextmanager
    def away(writes=False):
        raise StoreError("The state could not be read")
        yield

    browser.log_in()
    copy = browser.copy()
    with monkeypatch.context() as patch:
        patch.setattr(site.store, "transaction", away)
        site.pause(1)
        assert browser.stacks().status == 503
        assert (browser.log_out(), copy.stacks().status, site.live_tokens()) == (True, 401, [])

    site.pause(11)
    assert [id.split()[1] for id in rows(site.store)] == ["ended"]


def test_many_pages_share_one_check_a_second(site, browser, monkeypatch):
    async def pages():
        await asyncio.gather(*(browser.fetch("GET", "/api/elsewhere/stacks") for _ in range(100)))

    browser.log_in()
    queries = noted_statements(monkeypatch)
    for _ in range(4):
        site.run(pages())
        site.pause(0.5)

    assert len([query for query in queries if query.startswith("SELECT")]) == 2


def test_a_token_that_no_trust_can_replace_is_revoked_only_once_its_operation_ends(site, browser):
    browser.post(method="application_credential", **application_credential(User(site, "demo")))
    pause = resource("OS::Heat::TestResource", wait_secs=60)
    template = hot({"pause": pause, "net": {"type": "OS::Neutron::Net", "depends_on": "pause"}})
    wish = {"name": "slow", "request": {"template": {"name": "main.yaml", "content": template}}}
    approval = browser.send("POST", f"/api/{DEMO.project_id}/plans", wish)["approval"]
    assert browser.send("POST", f"/api/{DEMO.project_id}/changes", {**wish, "approval": approval})["stack_id"]
    copy = browser.copy()

    assert (browser.log_out(), copy.stacks().status) == (False, 401)
    site.pause(120)

    assert [root.state for root in site.store.roots()] == ["CREATE_COMPLETE"]
    assert site.live_tokens() == []
