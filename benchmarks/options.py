"""The command line of scripts/benchmark."""

import argparse
from dataclasses import dataclass
from pathlib import Path

PARTS = (
    *("commands", "opentofu", "server", "guests", "polls", "shapes", "scale", "growth", "stored", "storage", "busy"),
    *("export", "preview", "crowd", "estimate", "drift", "console", "state"),
)
SHAPES = ("one", "wide", "chain", "nested", "servers")
ABOUT = """Measures calor, prints each figure beside its target, and draws plots.
Exits with 1 if a target is missed, and with 2 if a part fails. Needs Linux.

parts (all by default):
  commands  --help, check and up
  opentofu  whole commands beside OpenTofu's; it uses --cloud
  server    the server's start
  guests    one guest's poll and signal
  polls     the server's CPU for each kind of poll
  shapes    five shapes of stack through the API; it uses --cloud and --heat
  memory    the same as shapes, before and after which it is measured
  scale     1,000 and 10,000 resources
  growth    real shapes of stack, each at two sizes
  stored    reads with 10 and with 10,000 stacks stored
  storage   the database's size after many updates
  busy      other requests during work on 10,000 resources
  export    exporting 2,000 members, and other requests meanwhile
  preview   other requests beside a preview of 40,000 resources, and beside scaling
  crowd     1,000 guests and 200 stacks in flight
  estimate  costs on PostgreSQL, and what 100,000 stacks would need
  drift     comparing 1,000 resources with the cloud, beside one read of each
  console   drawing 1,000 resources in Chromium, showing a change, and 200 open pages
  state     commands with their state in Swift; it uses --cloud"""


@dataclass(frozen=True)
class Options:
    parts: list[str]
    runs: int
    scale: float
    shapes: list[str]
    out: Path
    cloud: str | None
    config: Path | None
    heat: bool
    heat_pids: list[int]
    access_logs: list[Path]

    def sized(self, full: int) -> int:
        return max(1, round(full * self.scale))


def parse() -> Options:
    parser = argparse.ArgumentParser(
        "scripts/benchmark", description=ABOUT, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART")
    add("--runs", type=int, default=5, help="runs behind each median (5); servers and scale take at most 3")
    add("--scale", type=float, default=1, help="multiplies the sizes in shapes and later parts; not the targets")
    add("--shapes", type=lambda text: text.split(","), default=list(SHAPES), help=f"some of {','.join(SHAPES)}")
    add("--out", type=Path, default=Path(__file__).with_name("out"), help="for results.json and the plots")
    add("--cloud", help="an entry of clouds.yaml, to use in place of the sandbox")
    add("--config", type=Path, help="calor's settings for that cloud; CALOR_KEYSTONE_* variables also serve")
    add("--heat", action="store_true", help="also time the Heat in that cloud's catalogue")
    add("--heat-pids", type=int, nargs="+", default=[], metavar="PID", help="Heat's processes; children are included")
    add("--access-logs", type=Path, nargs="+", default=[], metavar="FILE", help="the cloud's, in combined log format")
    given = parser.parse_args()
    if unknown := {*given.parts} - {*PARTS, "memory"} | {*given.shapes} - {*SHAPES}:
        parser.error(f"no such part or shape: {', '.join(sorted(unknown))}")
    if not given.cloud and (given.heat or given.config or given.access_logs):
        parser.error("--heat, --config and --access-logs need --cloud")
    if given.heat_pids and not given.heat:
        parser.error("--heat-pids needs --heat")
    if given.runs < 1 or given.scale <= 0:
        parser.error("--runs and --scale must be positive")
    asked = {"shapes" if part == "memory" else part for part in given.parts or PARTS}
    return Options(**vars(given) | {"parts": [part for part in PARTS if part in asked]})
