import contextlib
from functools import partial

import pytest

from calor.store.store import Store
from tests.store.databases import POSTGRES, new_database, new_key


@pytest.fixture
def postgres_url():
    if not POSTGRES:
        pytest.skip("needs CALOR_TEST_DATABASE")
    with new_database(POSTGRES) as url:
        yield url


@pytest.fixture(params=["sqlite", "postgres"] if POSTGRES else ["sqlite"])
def opener(request, tmp_path):
    """Opens the same state each time. It can be sent to another process."""
    if request.param == "sqlite":
        return partial(Store.in_folder, tmp_path)
    return partial(Store.in_postgres, request.getfixturevalue("postgres_url"), new_key(tmp_path / "state.key"))


@pytest.fixture
def store(opener):
    with contextlib.closing(opener()) as store:
        yield store
