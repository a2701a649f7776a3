"""Spares each test some work that proves nothing. Commands in processes of their own do it all."""

import gc

from calor.store.sqlite import Sqlite

_connect = Sqlite.connect


def _connect_without_fsync(database):
    raw = _connect(database)
    raw.execute("PRAGMA synchronous=OFF")  # No test cuts the power, and a killed process loses nothing.
    return raw


def install(monkeypatch):
    monkeypatch.setattr(Sqlite, "connect", _connect_without_fsync)
    gc.freeze()  # The modules and the collected tests live to the end, so the collector need not walk them.
