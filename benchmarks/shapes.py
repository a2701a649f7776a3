"""Times each stack shape through the API, beside Heat if asked, and measures the servers' memory."""

import time

from benchmarks import ideal
from benchmarks.life import STEPS, Times, life, medians
from benchmarks.options import Options
from benchmarks.processes import memory_mb
from benchmarks.report import Report
from benchmarks.serving import Calor, CloudApi, serving
from benchmarks.templates import SIZED, Body, wide
from benchmarks.traffic import LOGGED, Logs, Metrics
from tests.api.served import Api

# The least ratio of Heat's time to calor's, by shape and step.
TARGETS: dict[str, dict[str, float]] = {
    "one": {"create": 5, "update": 5},
    "wide": dict.fromkeys(STEPS, 500) | {"list": 3},
    "chain": dict.fromkeys(STEPS, 50) | {"list": 3},
    "nested": dict.fromkeys(STEPS, 100) | {"list": 3},
    "servers": {"create": 1.5, "unchanged": 20, "list": 3, "delete": 1.5},
}
PAUSES = "Heat pauses 1 s after starting each resource that has no dependencies, which is nearly all of its time here"


def run(options: Options, report: Report) -> None:
    setting = "beside Heat" if options.heat else "on a cloud" if options.cloud else "on the sandbox"
    with serving(options.cloud, options.config) as calor:
        time.sleep(1)
        pids = {"calor": [calor.pid]} | ({"Heat": options.heat_pids} if options.heat_pids else {})
        memory = {"idle": {who: memory_mb(each) for who, each in pids.items()}}
        for shape in options.shapes:
            # A new login for each shape, since all of them together can outlast a token.
            heat = CloudApi(options.cloud) if options.heat else None
            api = calor.api()
            for each in filter(None, (heat, api)):
                dict(life(each, wide(4 if shape == options.shapes[0] else 1)))  # warm-up
            report.section(f"{shape} {setting}", PAUSES if heat and shape in ("wide", "nested") else "")
            build, size = SIZED[shape]
            size = size if shape == "one" else options.sized(size)
            report.add("size", size)
            if shape == "servers":
                _servers(options, report, calor, api, heat, size)
            else:
                theirs = dict(life(heat, build(size))) if heat else None
                ours = medians([dict(life(api, build(size))) for _ in range(options.runs)])
                _report_times(report, shape, ours, theirs)
        memory["after"] = {who: memory_mb(each) for who, each in pids.items()}
    report.section(f"memory {setting}", f"with child processes; after {', '.join(options.shapes)}")
    for moment, weights in memory.items():
        for who, kinds in weights.items():
            for kind, megabytes in kinds.items():
                report.add(f"{moment}, {who}, {kind}", megabytes, "MB")
        if "Heat" in weights:
            report.add(
                f"{moment}, Heat over calor, PSS", weights["Heat"]["PSS"] / weights["calor"]["PSS"], "x", at_least=3
            )


def _report_times(report: Report, shape: str, ours: Times, theirs: Times | None) -> None:
    for step in STEPS:
        report.add(f"{step}, calor", ours[step], "s")
        if theirs:
            report.add(f"{step}, Heat", theirs[step], "s")
            report.add(f"{step}, Heat over calor", theirs[step] / ours[step], "x", at_least=TARGETS[shape].get(step))


def _counted(api: Api, body: Body, counter: Logs | Metrics | None) -> Times:
    """Seconds by step, and counts of requests by step and kind."""
    figures: Times = {}
    if counter:
        counter.take()
    for step, seconds in life(api, body):
        figures[step] = seconds
        if counter:
            figures |= {f"{step}, {kind}": count for kind, count in counter.take().items()}
    return figures


def _servers(options: Options, report: Report, calor: Calor, api: Api, heat: Api | None, size: int) -> None:
    body, logs = SIZED["servers"][0](size), Logs(options.access_logs) if options.access_logs else None
    if options.cloud:
        ideal.measure(api.sdk, 1)  # Warm the cloud up, so that whichever goes first is not slower for it.
    theirs = _counted(heat, body, logs) if heat else None
    runs, scripted = [], []
    for _ in range(min(options.runs, 3)):
        runs.append(_counted(api, body, logs or Metrics(calor.url)))
        if options.cloud:
            scripted.append(ideal.measure(api.sdk, size))
    ours = medians(runs)
    _report_times(report, "servers", ours, theirs)
    if scripted:
        for step, seconds in medians(scripted).items():
            report.add(f"{step}, script", seconds, "s")
            report.add(f"{step}, calor over script", ours[step] / seconds, "x", at_most=1.15)
    report.add("create, own writes, calor", ours["create, own writes"], at_least=1)
    if not ours["create, own writes"]:
        print("  (these logs or metrics do not show calor's requests, so no counts follow)")
        return
    if logs:
        print(f"  ({LOGGED})")
    for step in STEPS:
        report.add(f"{step}, own requests, calor", ours[f"{step}, own requests"])
        for who, figures in (("calor", ours), ("Heat", theirs)):
            if logs and figures:
                report.add(f"{step}, logged requests, {who}", figures[f"{step}, logged requests"])
    report.add("unchanged, most writes in a run, calor", max(run["unchanged, own writes"] for run in runs), at_most=0)
    if logs and theirs:
        sent, heats = (sum(figures[f"{step}, logged requests"] for step in STEPS) for figures in (ours, theirs))
        report.add("all steps, logged requests, calor over Heat", sent / heats, "x", at_most=0.5)
        # The estimate assumes that the services call each other as often for Heat as they did for calor.
        own = sum(ours[f"{step}, own requests"] for step in STEPS)
        report.add("all steps, own requests, calor", own)
        report.add("all steps, own requests, Heat, estimated", heats - (sent - own))
