"""Play generated stories on Heat and on calor, and report where they differ. Exits with 1 if any does.

.ci/with-calor lab python -m tests.differential 0-19 [--shrink]
"""

import argparse
import hashlib
import json
import os
import sys
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import yaml

from tests.acceptance.orchestration import Cloud
from tests.differential.comparing import compare
from tests.differential.playing import TRACE_FORMAT, play
from tests.differential.shrinking import shrink
from tests.differential.stories import generate

CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "calor-stories"


class Service:
    """Plays stories on one `clouds.yaml` entry. With a folder, it plays each story once and keeps the trace there."""

    def __init__(self, cloud, poll_s, folder):
        self.cloud, self.poll_s, self.folder, self.own = cloud, poll_s, folder, threading.local()

    def trace(self, story):
        key = hashlib.sha256(json.dumps([TRACE_FORMAT, story]).encode()).hexdigest()
        kept = self.folder and self.folder / f"{key}.json"
        if kept and kept.exists():
            return json.loads(kept.read_text())
        if not hasattr(self.own, "cloud"):
            self.own.cloud = Cloud(self.cloud)
        trace = play(self.own.cloud, story, self.poll_s)
        if kept:
            self.folder.mkdir(parents=True, exist_ok=True)
            (draft := kept.with_suffix(f".{trace['name']}")).write_text(json.dumps(trace))
            draft.replace(kept)
        return trace


def _stories(word):
    if word.endswith(".yaml"):
        return [(word, yaml.safe_load(Path(word).read_text()))]
    first, _, last = word.partition("-")
    return [(f"seed {seed}", generate(seed)) for seed in range(int(first), int(last or first) + 1)]


def _arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("stories", nargs="+", type=_stories, help="seeds, such as 7 or 0-299, or a story's .yaml file")
    add("--heat", default="lab", help="the clouds.yaml entry with Heat (default: lab)")
    add("--calor", default="calor", help="the entry with calor (default: calor)")
    add("--heat-traces", type=Path, default=CACHE, help=f"where Heat's traces are kept (default: {CACHE})")
    add("--calor-traces", type=Path, help="keep calor's traces too, to work on the comparison")
    add("--at-once", type=int, default=2, help="how many stories to play at once (default: 2)")
    add("--record", action="store_true", help="play on Heat only, to fill its folder of traces")
    add(
        "--shrink", type=int, nargs="?", const=100, metavar="TRIES", help="reduce each story that differs, and print it"
    )
    return parser.parse_args()


def main():
    arguments = _arguments()
    heat, calor = (
        Service(arguments.heat, 1.0, arguments.heat_traces),
        Service(arguments.calor, 0.15, arguments.calor_traces),
    )

    def judge(story):
        return compare(story, heat.trace(story), calor.trace(story))

    def examine(named):
        name, story = named
        try:
            if arguments.record:
                return heat.trace(story) and None, f"{name}: recorded"
            verdict = judge(story)
            lines = [f"{name}: {'DIFFERS' if verdict.unlisted else 'same'}", *(f"  {x}" for x in verdict.unlisted)]
            if verdict.unlisted and arguments.shrink:
                first = verdict.unlisted[0]
                small = shrink(
                    story[: first.number + 1],
                    lambda story: any(
                        (x.aspect, x.subject) == (first.aspect, first.subject) for x in judge(story).unlisted
                    ),
                    arguments.shrink,
                )
                lines += [yaml.safe_dump(small, sort_keys=False), *(f"  {x}" for x in judge(small).unlisted)]
        except Exception as error:
            return error, f"{name}: could not be played: {error!r}"
        return verdict, "\n".join(lines)

    stories, counts, met = [each for group in arguments.stories for each in group], Counter(), Counter()
    with ThreadPoolExecutor(arguments.at_once) as pool:
        for (_, story), (verdict, report) in zip(stories, pool.map(examine, stories), strict=True):
            print(report, flush=True)
            if isinstance(verdict, Exception):
                counts["unplayed"] += 1
            elif verdict:
                counts.update(differ=bool(verdict.unlisted), compared=verdict.steps, steps=len(story))
                met.update(verdict.deliberate)
    print(f"{counts['differ']} of {len(stories)} stories differ, and {counts['unplayed']} could not be played.")
    print(f"{counts['compared']} of {counts['steps']} steps were compared.")
    for name, count in met.most_common():
        print(f"Deliberate, in {count}: {name}")
    return 1 if counts["differ"] or counts["unplayed"] else 0


if __name__ == "__main__":
    sys.exit(main())
