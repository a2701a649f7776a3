"""Measures the database after many updates of a stack with large files, and after a group with a large environment."""

import json
import sqlite3
from contextlib import closing
from random import Random

from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.serving import Calor, serving
from tests.api.served import Api
from tests.world import hot, resource

FILES, FILE_BYTES, ENVIRONMENT_BYTES = 10, 100_000, 268_000


def _noise(size: int, seed: int) -> str:
    return Random(seed).randbytes(size // 2).hex()


def _database_mb(calor: Calor) -> float:
    """All the database's pages, free or not, including those that are still in the write-ahead log."""
    with closing(sqlite3.connect(f"{(calor.folder / 'state/state.db').as_uri()}?mode=ro", uri=True)) as database:
        return (
            database.execute("SELECT page_count * page_size FROM pragma_page_count, pragma_page_size").fetchone()[0]
            / 1e6
        )


def _update(api: Api, count: int) -> None:
    files = {f"file{number}": _noise(FILE_BYTES, number) for number in range(FILES)}
    resources = {name: resource("OS::Heat::SoftwareConfig", config={"get_file": name}) for name in files}
    resources["knob"] = resource("OS::Heat::Value", value={"get_param": "knob"})
    path = api.create(hot(resources, parameters={"knob": {"type": "number"}}), files=files, parameters={"knob": 0})
    for knob in range(1, count + 1):
        api.update(path, "PATCH", parameters={"knob": knob})


def _create_group(api: Api, count: int, parameters: dict) -> None:
    member = hot({"it": resource("OS::Heat::None")}, parameters=parameters)
    api.create(
        hot({"group": resource("OS::Heat::ResourceGroup", count=count, resource_def={"type": "member.yaml"})}),
        files={"member.yaml": json.dumps(member)},
        environment={"parameter_defaults": {"text": _noise(ENVIRONMENT_BYTES, 0)}},
    )


def run(options: Options, report: Report) -> None:
    report.section("storage", "the whole SQLite database")
    with serving() as calor:
        _update(calor.api(), updates := options.sized(200))
        report.add(f"{updates:,} updates with 1 MB of files", _database_mb(calor), "MB", at_most=10)
    # The limit `stack_bytes` lets fewer members take the environment's value as a parameter.
    for size, how, parameters in ((2000, "with", {}), (200, "that read", {"text": {"type": "string"}})):
        with serving() as calor:
            _create_group(calor.api(), members := options.sized(size), parameters)
            report.add(f"{members:,} members {how} a 268 kB environment", _database_mb(calor), "MB")
