"""Telling a cloud from its clone, and knowing it again under another spelling or at another address."""

import json
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import ExitStack, closing

import pytest
import yaml

from calor.cloud import configured
from calor.sandbox import ACCOUNTS
from tests.cli.served import ServedSandbox, write_certificate
from tests.cli.shell import PATIENCE_S
from tests.cli.test_clouds import auth
from tests.server.serving import Server
from tests.store.databases import WITHOUT_CLOUDS
from tests.world import hot, ref, resource

UP = "up s -t t.yaml"
NET = hot({"net": resource("OS::Neutron::Net", name="made")}, outputs={"id": {"value": ref("net")}})
SERVER_FLAGS = "--state-dir state --config calor.toml"
READS = ("outputs", "show", "events", "history", "why", "graph", "drift")


class Clouds:
    """Sandboxes on loopback, and the `clouds.yaml` that names them."""

    def __init__(self, calor, opened):
        self._calor, self._opened, self._entries, self._count = calor, opened, {}, 0

    def serve(self, name, clone_of=None, path=None, certificate=None):
        self._count += 1
        path = path or self._calor.folder / f"cloud{self._count}.db"
        server = ServedSandbox(certificate, clone_of.copy_to(path) if clone_of else path)
        self._opened.callback(server.sandbox.close)
        self._opened.callback(server.close)
        self.name(name, server.url, **({"cacert": str(certificate)} if certificate else {}))
        return server

    def name(self, name, url, account="demo", suffix="", **settings):
        login = auth(url, account) | {"auth_url": f"{url}/identity{suffix}", "project_name": "demo"}
        entry = {"auth": login, "region_name": "RegionOne", **settings}
        self._entries[name] = {key: value for key, value in entry.items() if value is not None}
        self._calor.write("clouds.yaml", yaml.safe_dump({"clouds": self._entries}))


@pytest.fixture
def clouds(calor, monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1,localhost")
    calor.write("t.yaml", NET)
    calor.write("none.yaml", hot())
    with ExitStack() as opened:
        yield Clouds(calor, opened)


@pytest.fixture
def prod(calor, clouds):
    """A cloud that has stack `s`."""
    server = clouds.serve("prod")
    calor(f"{UP} --os-cloud prod")
    return server


def made(server):
    return server.networks().count("made")


def by_name(url):
    return url.replace("127.0.0.1", "localhost")


def rewrite_catalogue(server, endpoints_for):
    """`endpoints_for` gives the endpoints that take the place of one."""

    def rewrite(path, body):
        if not path.endswith("/auth/tokens") or b'"catalog"' not in body:
            return body
        reply = json.loads(body)
        for service in reply["token"]["catalog"]:
            service["endpoints"] = [new for each in service["endpoints"] for new in endpoints_for(each)]
        return json.dumps(reply).encode()

    server.rewrite = rewrite


def keep_only_labels(folder, *more):
    with closing(sqlite3.connect(folder / "state" / "state.db")) as database:
        database.executescript(";".join([*WITHOUT_CLOUDS, *more]))


def use_variables(monkeypatch, url):
    for name, value in auth(url, "demo").items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)


@pytest.mark.slow
def test_no_command_in_a_clone_reaches_the_originals_stack(calor, clouds, prod, monkeypatch):
    calor("plan s -t none.yaml --out old.json --os-cloud prod")
    calor("plan new -t t.yaml --out new.json --os-cloud prod")
    staging = clouds.serve("staging", clone_of=prod)
    [stack] = calor("list -f json").json
    monkeypatch.setenv("OS_CLOUD", "staging")

    changes = (
        "down s -y",
        "down s -y --abandon",
        "down s -y --force",
        "up s --existing",
        "forget s net --existing",
        "rollback s",
    )
    for line in (*changes, *(f"{each} s" for each in READS), f"outputs {stack['id']}"):
        assert "but there is one in prod" in calor(line, expect=4).err
    assert calor("list -f json").json == []
    calor("cloud s --different")
    for line in ("up s --plan old.json", "up new --plan new.json"):
        assert "another project, region or cloud" in calor(line, expect=4).err

    assert (made(prod), made(staging), staging.sandbox.requests.writes) == (1, 1, 0)
    assert calor("list -f json --os-cloud prod").json == [stack]
    calor("up new --plan new.json --os-cloud prod")


@pytest.mark.slow
def test_a_cloud_that_has_none_of_the_objects_gets_its_own_stack_of_the_name(calor, clouds, prod):
    staging = clouds.serve("staging")
    assert "There is a stack s in prod" in calor(f"{UP} --os-cloud staging").err

    for name, server in (("prod", prod), ("staging", staging)):
        [id] = [each["id"] for each in server.sandbox.inventory()["networks"] if each["name"] == "made"]
        assert calor(f"outputs s id --os-cloud {name}").out.strip() == id
    calor("down s -y --os-cloud staging")
    assert (made(prod), made(staging)) == (1, 0)


@pytest.mark.slow
def test_a_clone_can_own_and_delete_its_copy_of_an_object_once_it_is_set_apart(calor, clouds, prod):
    staging, id = clouds.serve("staging", clone_of=prod), calor("outputs s id").out.strip()
    importing = f"import s net={id} -t t.yaml --os-cloud staging"
    assert "calor cloud s --different --os-cloud staging" in calor(importing, expect=4).err

    calor("cloud s --different --os-cloud staging")
    calor(importing)
    assert "Both clouds have a stack s" in calor("cloud s --same --os-cloud staging", expect=4).err
    calor("down s -y --os-cloud staging")

    assert (made(prod), made(staging)) == (1, 0)
    calor("drift s --exit-code --os-cloud prod")


def test_a_clone_that_kept_the_internal_addresses_is_still_another_cloud(calor, clouds):
    prod, staging = clouds.serve("prod"), clouds.serve("staging")
    for server in (prod, staging):
        rewrite_catalogue(
            server, lambda each: [each if each["interface"] == "public" else each | {"url": by_name(prod.url)}]
        )
    calor(f"{UP} --os-cloud prod")
    calor("down s -y --os-cloud staging", expect=4)


def test_a_clone_whose_catalogue_still_names_the_original_deletes_nothing_there(calor, clouds, prod):
    staging = clouds.serve("staging", clone_of=prod)
    rewrite_catalogue(staging, lambda each: [each | {"url": each["url"].replace(staging.url, prod.url)}])
    assert f"{staging.url}/identity here" in calor("down s -y --os-cloud staging", expect=4).err
    calor("down s -y --os-cloud prod")


@pytest.mark.slow
def test_an_entry_that_is_pointed_at_a_clone_no_longer_answers_from_the_original(calor, clouds, prod):
    calor("outputs s --os-cloud prod")
    clouds.serve("prod", clone_of=prod)
    for line in ("outputs s", "outputs s", "down s -y"):
        error = calor(f"{line} --os-cloud prod", expect=4).err
        assert f"at {prod.url}/identity" in error
        assert "calor cloud s --same --os-cloud prod" in error
    clouds.name("prod", prod.url)
    calor("down s -y --os-cloud prod")
    assert made(prod) == 0


@pytest.mark.slow
def test_a_stack_that_is_held_in_one_cloud_is_free_in_another(calor, clouds):
    prod, staging = clouds.serve("prod"), clouds.serve("staging")
    calor(f"{UP} --os-cloud staging")
    asked, released = threading.Event(), threading.Event()

    def hanging(path, body):
        if made(prod):
            asked.set()
            released.wait()
        return body

    prod.rewrite = hanging
    process = calor.start(f"{UP} --os-cloud prod")
    try:
        assert asked.wait(PATIENCE_S)
        calor("down s -y --os-cloud staging")
    finally:
        released.set()
    assert (process.finish(), made(prod), made(staging)) == (0, 1, 0)


@pytest.mark.slow
def test_a_lost_request_is_swept_up_only_in_its_own_cloud(calor, clouds):
    prod, asked, released = clouds.serve("prod"), threading.Event(), threading.Event()

    def hanging(path, body):
        if made(prod):
            asked.set()
            released.wait()
        return body

    prod.rewrite = hanging
    process = calor.start(f"{UP} --os-cloud prod")
    assert asked.wait(PATIENCE_S)
    process.child.send_signal(signal.SIGKILL)
    process.finish()
    released.set()
    with closing(sqlite3.connect(calor.folder / "state" / "state.db")) as database:
        database.executescript("UPDATE intents SET record_id = NULL")  # As when its record has stopped waiting.
    staging = clouds.serve("staging", clone_of=prod)

    calor("cloud s --different --os-cloud staging")
    calor("up other -t none.yaml --os-cloud staging")
    assert (made(prod), made(staging)) == (1, 1)
    calor("up other -t none.yaml --os-cloud prod")
    assert (made(prod), made(staging)) == (0, 1)


@pytest.mark.slow
def test_every_spelling_of_a_cloud_reaches_the_same_stack(calor, clouds, monkeypatch):
    prod = clouds.serve("prod")
    rewrite_catalogue(
        prod, lambda each: [each if each["interface"] == "public" else each | {"url": by_name(each["url"])}]
    )
    id = calor(f"{UP} --os-cloud prod -f json").json["stack"]["id"]
    clouds.name("again", prod.url)
    clouds.name("slash", prod.url, suffix="/")
    clouds.name("version", prod.url, suffix="/v3/")
    clouds.name("regionless", prod.url, region_name=None)
    clouds.name("inside", by_name(prod.url), interface="internal")
    clouds.name("colleague", prod.url, "reader")

    for name in ("again", "slash", "version", "regionless", "inside", "colleague"):
        assert calor(f"show s --os-cloud {name} -f json").json["id"] == id
        assert calor(f"{UP} --os-cloud {name} -f json").json["stack"]["id"] == id
    use_variables(monkeypatch, prod.url)
    assert calor(f"{UP} -f json").json["stack"]["id"] == id
    assert made(prod) == 1


@pytest.mark.slow
def test_a_login_without_a_region_makes_no_copy_of_another_regions_stack(calor, clouds):
    one = clouds.serve("one")
    second = {"region": "Two", "region_id": "Two"}
    rewrite_catalogue(one, lambda each: [each, each | second | {"url": by_name(each["url"])}])
    clouds.name("two", one.url, region_name="Two")
    clouds.name("any", one.url, region_name=None)
    calor(f"{UP} --os-cloud two")

    assert "Stack s is in region Two" in calor(f"{UP} --os-cloud any", expect=4).err
    # The two regions are one sandbox, so each has the other's network.
    assert "There is a stack s in two" in calor(f"{UP} --os-cloud one --ignore already-exists").err
    assert calor("show s --os-cloud any -f json").json["cloud"] == "one"
    assert made(one) == 2


@pytest.mark.slow
def test_a_cloud_that_has_moved_gets_no_second_copy_and_keeps_its_stacks_when_told(calor, clouds, prod):
    calor("up spare -t none.yaml --os-cloud prod")
    moved = clouds.serve("prod", path=prod.path, certificate=write_certificate(calor.folder / "ca.pem"))

    for line in (UP, "up other -t t.yaml", "plan s -t t.yaml"):
        error = calor(f"{line} --os-cloud prod", expect=4).err
        assert f"identity: {prod.url}/identity there, {moved.url}/identity here" in error
        assert "finds 1 of 1" in error
    assert calor("cloud s --same --os-cloud prod -f json").json["stacks"] == ["s", "spare"]

    assert not calor(f"{UP} --os-cloud prod -f json").json["plan"]["has_changes"]
    clouds.name("old", prod.url)
    calor("down s -y --os-cloud old", expect=4)
    calor("down s -y --os-cloud prod")
    assert made(moved) == 0


@pytest.mark.slow
@pytest.mark.parametrize("service", ["alarming", "load-balancer", "network"])
def test_a_service_that_moves_is_asked_about_only_if_it_may_hold_an_object(calor, clouds, prod, service):
    calor.write("alarm.yaml", hot({"it": resource("OS::Aodh::EventAlarm")}))
    calor("up alarm -t alarm.yaml --os-cloud prod")

    rewrite_catalogue(prod, lambda each: [each | {"url": by_name(each["url"])} if service in each["url"] else each])

    for line in (UP, "outputs s", "down alarm -y"):
        calor(f"{line} --os-cloud prod", expect=0 if service == "load-balancer" else 4)
    assert made(prod) == 1


@pytest.mark.slow
def test_a_second_name_for_keystone_is_asked_about_once_and_both_then_work(calor, clouds, prod):
    clouds.name("alias", by_name(prod.url))
    calor(f"{UP} --os-cloud alias", expect=4)
    calor("cloud s --same --os-cloud alias")
    for name in ("prod", "alias", "prod"):
        calor(f"{UP} --os-cloud {name}")
    assert made(prod) == 1


def test_a_cloud_without_the_objects_is_taken_for_the_same_only_by_force(calor, clouds, prod):
    clouds.serve("staging")
    assert "finds 0 of 1" in calor("cloud s --same --os-cloud staging", expect=4).err
    calor("cloud s --different --os-cloud prod", expect=4)
    calor("cloud s --same --force --os-cloud staging")
    assert calor("show s --os-cloud staging -f json").json["cloud"] == "staging"


def test_a_cloud_that_cannot_be_read_is_not_taken_for_another(calor, clouds, prod):
    moved = clouds.serve("prod", path=prod.path)
    rewrite_catalogue(moved, lambda each: [] if "/network" in each["url"] else [each])
    assert "1 could not be read" in calor("up other -t none.yaml --os-cloud prod", expect=4).err


def test_looking_never_answers_from_the_sandbox_or_another_project(calor, clouds, monkeypatch):
    prod = clouds.serve("prod")
    calor("up local -t t.yaml --sandbox")
    calor(f"{UP} --os-cloud prod")
    for name, value in auth(prod.url, "alt_demo").items():
        monkeypatch.setenv(f"OS_{name.upper()}", value)

    assert "Add --sandbox" in calor("outputs local", expect=4).err
    calor("outputs s", expect=4)
    assert calor("list -f json").json == []
    calor("outputs local --sandbox")


@pytest.mark.slow
def test_looking_logs_in_only_for_settings_that_were_never_used(calor, clouds, prod):
    def loads_the_sdk():
        code = "import sys; from calor.cli import main; main(sys.argv[1:]); print('openstack' in sys.modules)"
        line = [sys.executable, "-c", code, "outputs", "s", "--os-cloud", "prod"]
        return subprocess.run(line, capture_output=True, text=True, check=True).stdout.split()[-1] == "True"

    prod.sandbox.requests.clear()
    assert not loads_the_sdk()
    clouds.name("again", prod.url, suffix="/v3")
    assert [loads_the_sdk(), loads_the_sdk(), prod.sandbox.requests.logins] == [True, False, 0]
    for _ in range(2):
        calor("outputs s --os-cloud again")
    assert prod.sandbox.requests.logins == 1

    clouds.name("refused", prod.url, "alt_demo")
    assert "logs in once" in calor("outputs s --os-cloud refused", expect=5).err


@pytest.mark.slow
def test_every_file_that_the_sdk_reads_counts_among_the_settings():
    code = "from openstack.config.loader import *; print(*CONFIG_FILES, *SECURE_FILES, *VENDOR_FILES, sep='\\n')"
    theirs = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split("\n")
    assert {*map(str, configured.settings_files()), ""} >= set(theirs) != {""}


@pytest.mark.parametrize("first", ["outputs s", UP, "drift s"])
@pytest.mark.slow
def test_a_stack_with_only_a_label_is_claimed_by_its_own_cloud_and_not_by_a_clone(calor, clouds, prod, first):
    staging = clouds.serve("staging", clone_of=prod)
    clouds.name("again", prod.url, suffix="/v3")
    keep_only_labels(calor.folder)

    for line in ("down s -y", "outputs s", UP):
        calor(f"{line} --os-cloud staging", expect=4)
    calor(f"{first} --os-cloud again")

    clouds.name("prod", staging.url)
    calor("down s -y --os-cloud prod", expect=4)
    calor("down s -y --os-cloud again")
    assert (made(prod), made(staging)) == (0, 1)


@pytest.mark.slow
def test_a_label_that_now_names_an_older_clone_claims_nothing(calor, clouds, prod):
    older = clouds.serve("unused", clone_of=prod)
    calor("up newer -t t.yaml --os-cloud prod")
    keep_only_labels(calor.folder)

    clouds.name("prod", older.url)
    for line in ("down newer -y", "down s -y", "outputs s"):
        calor(f"{line} --os-cloud prod", expect=4)
    clouds.name("prod", prod.url)
    calor("down newer -y --os-cloud prod")
    assert made(prod) == 1


def test_a_stack_labelled_with_a_url_and_no_region_is_found_with_the_region_named(calor, clouds, monkeypatch):
    prod = clouds.serve("prod")
    with monkeypatch.context() as patch:
        use_variables(patch, prod.url)
        calor(UP)
    clouds.serve("staging", clone_of=prod)
    keep_only_labels(calor.folder, "UPDATE stacks SET region = ''")

    calor("down s -y --os-cloud staging", expect=4)
    assert not calor(f"{UP} --os-cloud prod -f json").json["plan"]["has_changes"]


@pytest.mark.slow
def test_two_copies_that_were_made_with_and_without_the_region_stay_within_reach(calor, clouds, prod):
    clouds.name("any", prod.url, region_name=None)
    without = calor("up twin -t t.yaml --os-cloud any -f json").json["stack"]["id"]
    keep_only_labels(calor.folder, "UPDATE stacks SET region = '', name = 's' WHERE name = 'twin'")

    assert calor("show s --os-cloud any -f json").json["id"] == without
    assert calor("down s -y --os-cloud any -f json").json["stack"]["id"] == without
    calor("down s -y --os-cloud prod")
    assert made(prod) == 0


def test_a_label_that_is_gone_is_asked_about(calor, clouds, prod):
    keep_only_labels(calor.folder, "UPDATE stacks SET cloud = 'renamed'")
    assert "known only as renamed" in calor(f"{UP} --os-cloud prod", expect=4).err
    calor("cloud s --same --os-cloud prod")
    calor(f"{UP} --os-cloud prod")
    assert made(prod) == 1


def test_a_stack_with_only_a_label_is_not_taken_for_a_clouds_while_its_login_fails(calor, clouds, prod):
    keep_only_labels(calor.folder)
    clouds.name("prod", prod.url, "alt_demo")
    assert "give no --os-cloud" in calor("outputs s id --os-cloud prod", expect=5).err
    calor("outputs s id")


def point_server_at(calor, cloud):
    login = f'auth_url = "{cloud.url}/identity", username = "service", password = "{ACCOUNTS["service"].password}"'
    calor.write("calor.toml", f"keystone = {{{login}}}\n")


def through_server(calor, line, expect=0):
    server = Server(calor.folder, "--config", calor.folder / "calor.toml", no_proxy="127.0.0.1")
    try:
        return calor(f"{line} --server {server.url}", expect=expect)
    finally:
        server.stop()


def refusal_to_serve(calor):
    process = calor.start(f"serve --port 0 {SERVER_FLAGS}")
    assert process.finish() == 4
    return process.seen


@pytest.mark.parametrize("has_cloud_stored", [True, False])
@pytest.mark.slow
def test_a_server_refuses_another_clouds_settings_until_it_is_told(calor, clouds, has_cloud_stored):
    point_server_at(calor, clouds.serve("trial"))
    through_server(calor, "list --os-cloud trial")  # With no stacks, any cloud will do.
    point_server_at(calor, prod := clouds.serve("prod"))
    through_server(calor, f"{UP} --os-cloud prod")
    if not has_cloud_stored:
        keep_only_labels(calor.folder)

    point_server_at(calor, clone := clouds.serve("clone", clone_of=prod))
    assert f"{prod.url}/identity in the state, {clone.url}/identity now" in refusal_to_serve(calor)
    calor(f"admin same-cloud {SERVER_FLAGS}")
    through_server(calor, "down s -y --os-cloud clone")
    assert (made(prod), made(clone)) == (1, 0)


@pytest.mark.slow
def test_a_server_learns_its_cloud_and_refuses_a_clone_even_if_keystone_was_down_at_the_start(calor, clouds):
    point_server_at(calor, prod := clouds.serve("prod"))
    through_server(calor, f"{UP} --os-cloud prod")
    keep_only_labels(calor.folder)
    through_server(calor, "show s --os-cloud prod")

    point_server_at(calor, clone := clouds.serve("clone", clone_of=prod))
    clone.sandbox.faults.once("POST", "/auth/tokens", "error")
    assert "another cloud" in through_server(calor, "down s -y --os-cloud clone", expect=5).err
    assert (made(prod), made(clone)) == (1, 1)


@pytest.mark.slow
def test_a_server_takes_the_command_lines_stacks_only_when_it_is_told(calor, prod):
    point_server_at(calor, prod)
    assert "stacks that the command line made" in refusal_to_serve(calor)
    calor(f"admin same-cloud {SERVER_FLAGS}")
    through_server(calor, "down s -y --os-cloud prod")
    assert made(prod) == 0
