"""PostgreSQL behind PgBouncer in transaction mode, where each transaction may get another session."""

import os
import shutil
import socket
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.internals import Batch, Store, StoreError, tables
from tests.server.serving import until
from tests.store.databases import event, new_key, new_stack, record

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ.get('PATH', '')}:/usr/sbin")
SETTINGS = "SELECT current_setting('idle_in_transaction_session_timeout'), current_setting('synchronous_commit')"


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@pytest.fixture
def pooled_url(postgres_url):
    if not PGBOUNCER:
        pytest.skip("needs PgBouncer; run .ci/install-pgbouncer")
    real = urlsplit(postgres_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    # Not under `tmp_path`: PgBouncer refuses to run as root, and must be able to read its files.
    with tempfile.TemporaryDirectory() as name:
        (folder := Path(name)).chmod(0o755)
        (folder / "users").write_text(f'"{real.username}" "{real.password}"\n')
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host={real.hostname} port={real.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            "pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n"
        )
        user = ["--user", "nobody"] if os.getuid() == 0 else []
        with subprocess.Popen([PGBOUNCER, "--quiet", *user, folder / "pgbouncer.ini"]) as pooler:
            try:
                until(lambda: listens(port) or pooler.poll() is not None)
                yield real._replace(netloc=f"{real.username}:{real.password}@127.0.0.1:{port}").geturl()
            finally:
                pooler.kill()


@pytest.fixture
def pooled(pooled_url, tmp_path):
    with closing(Store.in_postgres(pooled_url, new_key(tmp_path / "key"))) as store:
        yield store


def test_many_threads_read_and_write_through_a_few_sessions(pooled):
    def work(number):
        root = new_stack(pooled, f"s{number}")
        epoch = pooled.take_over(root.id).epoch
        for index in range(25):
            pooled.write(root.id, epoch, Batch(saved={tables.records: [pooled.records.row(record(root, str(index)))]}))
            assert len(pooled.load(root.id).records) == index + 1

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(work, range(8)))


@pytest.mark.parametrize(("default", "used"), [("off", "on"), ("local", "on"), ("remote_apply", "remote_apply")])
def test_each_transaction_has_calors_settings_and_leaves_none_behind(pooled_url, postgres_url, tmp_path, default, used):
    import psycopg

    with psycopg.connect(postgres_url, autocommit=True) as direct:
        direct.execute(f"ALTER DATABASE {direct.info.dbname} SET synchronous_commit = {default}")

    with (
        closing(Store.in_postgres(pooled_url, new_key(tmp_path / "key"))) as store,
        psycopg.connect(pooled_url, autocommit=True, prepare_threshold=None) as neighbour,
    ):
        with store.transaction(writes=True) as first, store.transaction() as second:
            assert [each.execute(SETTINGS)[0] for each in (first, second)] == [("8s", used)] * 2
        assert {neighbour.execute(SETTINGS).fetchone() for _ in range(4)} == {("0", default)}


def test_a_node_frozen_behind_a_pooler_loses_its_lock_and_its_write(pooled):
    root = new_stack(pooled)
    with pytest.raises(StoreError), pooled.transaction(writes=True) as frozen:
        frozen.change("UPDATE stacks SET reason = 'stale'")
        frozen.insert(tables.events, [pooled.events.row(event(root))])
        owner = pooled.take_over(root.id)
    assert (owner.epoch, pooled.load(root.id).root.reason) == (1, "")


def test_an_asynchronous_replica_is_noticed(pooled, postgres_url):
    import psycopg

    from calor.store.postgres import may_lose_commits

    assert not may_lose_commits(pooled)
    with psycopg.connect(postgres_url, autocommit=True, replication="database"):
        assert may_lose_commits(pooled)
