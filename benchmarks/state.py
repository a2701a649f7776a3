"""Times the command line with its state in Swift: beside local state, and beside 10 or 1,000 other stacks."""

import asyncio
import json
import os
import statistics
import subprocess
import tempfile
import time
import uuid
from contextlib import closing
from pathlib import Path

from benchmarks.commands import CALOR
from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.templates import SIZED, with_knob
from calor.service.local.connection import Connection
from calor.service.local.state_choice import StateChoice
from calor.store.shared import election
from calor.store.shared.index import Entry, Place, entry_for
from calor.store.shared.log import Head, Lease
from calor.store.shared.rows import as_whole

FEW, MANY = 10, 1000


class Runner:
    def __init__(self, folder: Path, cloud: str | None) -> None:
        self.folder, self.cloud = folder, cloud
        self.container = f"calor-benchmark-{uuid.uuid4().hex[:8]}"

    def time(self, state: str, *arguments: str) -> float:
        command = [CALOR, *arguments, "--state", state, *(["--os-cloud", self.cloud] if self.cloud else ["--sandbox"])]
        began = time.perf_counter()
        subprocess.run(
            command, stdout=subprocess.DEVNULL, env=os.environ | {"CALOR_HOME": str(self.folder)}, check=True
        )
        return time.perf_counter() - began

    def template(self, shape: str, size: int) -> list[str]:
        body, path = with_knob(SIZED[shape][0](size)), self.folder / f"{shape}.json"
        path.write_text(json.dumps(body["template"]))
        return ["-t", str(path), "--parameter", f"knob={body['parameters']['knob']}"]

    def connect(self, state: str) -> closing[Connection]:
        return closing(Connection(self.folder, self.cloud, sandbox=not self.cloud, choice=StateChoice.of(state)))


def fill(runner: Runner, state: str, count: int) -> None:
    """Copy stack `s` under other names, by writing the objects that a command would leave. That is ten times faster."""
    with runner.connect(state) as connection:
        place, shared = Place(connection.pipeline.cloud_id, "s"), connection.store.state

        async def copy(rows: dict, name: str) -> Entry:
            new = {id: str(uuid.uuid4()) for table in rows.values() for id in table} | {"s": name}
            renamed = {
                table: {
                    new[id]: {key: new.get(value, value) for key, value in row.items()} for id, row in found.items()
                }
                for table, found in rows.items()
            }
            log = shared.log((at := Place(place.cloud_id, name)).prefix)
            await log.objects.put(election.door_of(log.name(1)), b"filled")
            await log.put(log.name(1, "end"), as_whole(renamed))
            await log.put(log.name(1, "lease"), Lease("{}", 30, count=1, is_released=True, has_end=True))
            await log.put(f"{log.prefix}head", Head(1, (1,)))
            return entry_for(at, renamed, shared.sealer, is_open=False)

        async def work() -> None:
            [first] = await shared.copies([place])
            entries = await asyncio.gather(*(copy(first.rows, f"other{number}") for number in range(count - 1)))

            async def extended(index: dict) -> dict:
                return index | {each.place.prefix: each for each in entries}

            await shared.change_index(extended)

        connection.store.wait(work())


def requests_to_open(runner: Runner, state: str) -> int:
    sent = []
    with runner.connect(state) as connection:
        object.__setattr__(connection.runtime, "count_call", lambda service, method: sent.append(service))
        assert connection.store.roots(name="s")
    return sent.count("object-store")


def run(options: Options, report: Report) -> None:
    os.environ["CALOR_STATE_KEY"] = uuid.uuid4().hex
    with tempfile.TemporaryDirectory() as folder:
        runner = Runner(Path(folder), options.cloud)
        few, many = (f"swift://{runner.container}/{name}" for name in ("few", "many"))
        small, sizes = runner.template("wide", 10), {few: FEW, many: options.sized(MANY)}
        report.section("shared state", f"it leaves the container {runner.container}")
        for state, size in sizes.items():
            runner.time(state, "up", "s", *small)
            fill(runner, state, size)
            report.add(f"requests to open 1 stack of {size:,}", requests_to_open(runner, state))
        for command in (["show", "s"], ["plan", "s", *small], ["up", "s", *small]):
            turns = [[runner.time(state, *command) for state in sizes] for _ in range(options.runs)]
            with_few, with_many = map(statistics.median, zip(*turns, strict=True))
            report.add(f"{command[0]}, of {FEW} stacks", with_few, "s")
            report.add(f"{command[0]}, of {sizes[many]:,} over of {FEW}", with_many / with_few, "x", at_most=1.1)

        servers, times = runner.template("servers", options.sized(SIZED["servers"][1])), {"local": [], few: []}
        for turn in range(min(options.runs, 3)):
            for state in sorted(times, reverse=bool(turn % 2)):
                times[state].append(runner.time(state, "up", "servers", *servers))
                runner.time(state, "down", "servers", "--yes")
        local, shared = map(statistics.median, times.values())
        report.add("create servers, local state", local, "s")
        report.add("create servers, state in Swift", shared, "s")
        report.add("create servers, Swift over local", shared / local, "x", at_most=1.15)
