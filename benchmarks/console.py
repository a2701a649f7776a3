"""The console: drawing 1,000 resources in Chromium, showing a change, and what open pages cost the server."""

import asyncio
import random
import statistics
import time

import aiohttp
from playwright.sync_api import Browser, Page

from benchmarks.options import Options
from benchmarks.processes import cpu_s
from benchmarks.report import Report
from benchmarks.serving import Calor, serving
from benchmarks.templates import KNOB, Body, chain, of_resources, with_knob
from tests.api.served import Api
from tests.console.browsing import Console, chromium
from tests.world import hot, resource

# Wait two frames: the second begins once the first, which has the nodes, has been painted.
_DRAWN = """async (count) => {
    const frame = () => new Promise(requestAnimationFrame);
    while (document.querySelectorAll("[role=treeitem]").length < count) await frame();
    await frame();
    await frame();
    return performance.now() / 1000;
}"""
_SHOWN = """async (label) => {
    const title = document.querySelector("[data-address=r0] title");
    while (!title.textContent.endsWith(label)) await new Promise(requestAnimationFrame);
}"""
_PAGES, _STACKS, _WATCHED_S, _CHANGE_EVERY_S = 200, 45, 30, 3
_KNOB = {"knob": {"type": "string"}}


def group(size: int) -> Body:
    members = resource("OS::Heat::ResourceGroup", count=size, resource_def=resource("OS::Heat::Value", value=KNOB))
    return {"template": hot({"group": members}, parameters=_KNOB)}


def tangle(size: int) -> Body:
    """A random graph in which each resource depends on two earlier ones."""
    chance = random.Random(0)
    needs = [[f"r{each}" for each in chance.sample(range(i), min(i, 2))] for i in range(size)]
    return {"template": hot({f"r{i}": resource("OS::Heat::None", needs[i]) for i in range(size)}, parameters=_KNOB)}


def _seconds(page: Page, url: str, count: int, unfolds: bool) -> float:
    page.goto(url, wait_until="commit")
    if unfolds:
        page.get_by_role("button", name="Unfold all").click()
    return page.evaluate(_DRAWN, count)


def _change_shown_s(page: Page, api: Api, path: str, runs: int) -> list[float]:
    """From sending a health mark until the open graph shows it, at random moments between the page's requests."""
    chance, times = random.Random(0), []
    for _ in range(runs):
        for is_unhealthy, label in ((True, "Marked unhealthy"), (False, "Check complete")):
            time.sleep(chance.random())
            began = time.perf_counter()
            api.call("PATCH", f"{path}/resources/r0", {"mark_unhealthy": is_unhealthy})
            page.evaluate(_SHOWN, label)
            times.append(time.perf_counter() - began)
    return times


def _drawing(options: Options, report: Report, calor: Calor, browser: Browser, cookies: list) -> None:
    size, api = options.sized(1000), calor.api()
    shapes = {
        "a group": group(size),
        "flat, in a chain": chain(size),
        "nested stacks, then unfolded": of_resources("nested", size),
        "flat, each needing two": tangle(size),
    }
    for label, body in shapes.items():
        path, times = api.create(**with_knob(body)), []
        for turn in range(options.runs):
            console = Console(browser, calor.url)
            console.context.add_cookies(cookies)
            url = f"{console.url}#/stacks/{path.split('/')[2]}"
            times.append(_seconds(console.page, url, size, "unfolded" in label))
            if "needing two" in label and turn == options.runs - 1:
                shown = _change_shown_s(console.page, api, path, options.runs)
            console.context.close()
            if console.troubles:
                raise RuntimeError(console.troubles[0])
        report.add(f"{label}, drawn", statistics.median(times), "s", at_most=2)
    report.add("a change to the last is shown, median", statistics.median(shown), "s")
    report.add("a change to the last is shown, slowest", max(shown), "s", at_most=2)


async def _open_page(http: aiohttp.ClientSession, url: str, stack: str | None) -> None:
    """Sends the requests of a page that shows a stack's graph, or else the list of stacks."""
    reads = [f"stacks/{stack}/summary", f"stacks/{stack}/graph"] if stack else ["stacks"]
    query = {"stack": stack} if stack else {}
    await asyncio.sleep(10 * random.random())
    while True:
        async with http.get(f"{url}/watch", params=query | {"wait": 10}) as reply:
            stamp = (await reply.json())["stamp"]
        for read in reads if stamp != query.get("seen") else ():
            async with http.get(f"{url}/{read}") as reply:
                await reply.read()
        query["seen"] = stamp
        await asyncio.sleep(0.2)


async def _cores(calor: Calor, api: Api, changed: list[str]) -> float:
    """The server's share of a core, while it updates the given stacks in turn."""
    began, before = time.perf_counter(), cpu_s(calor.pid)
    for turn in range(_WATCHED_S // _CHANGE_EVERY_S):
        if changed:
            await asyncio.to_thread(api.call, "PATCH", changed[turn], {"parameters": {"knob": f"{began} {turn}"}})
        await asyncio.sleep(_CHANGE_EVERY_S)
    return (cpu_s(calor.pid) - before) / (time.perf_counter() - began)


async def _open_pages(report: Report, calor: Calor, cookies: list) -> None:
    api = calor.api()
    paths = [api.create(**with_knob(group(20))) for _ in range(_STACKS)]
    alone = await _cores(calor, api, paths)
    names = [path.split("/")[2] for path in paths] * 4
    headers = {"X-Calor-Console": "1", "Cookie": "; ".join(f"{each['name']}={each['value']}" for each in cookies)}
    url, connector = f"{calor.url}/console/api/{api.project}", aiohttp.TCPConnector(limit=0)
    async with aiohttp.ClientSession(connector=connector, headers=headers, raise_for_status=True) as http:
        pages = [asyncio.create_task(_open_page(http, url, name)) for name in names + [None] * (_PAGES - len(names))]
        await asyncio.sleep(11)
        idle, busy = await _cores(calor, api, []), await _cores(calor, api, paths)
        for page in pages:
            page.result() if page.done() else page.cancel()
    report.add(f"{_PAGES} open pages, nothing changing", idle, "cores", at_most=0.1)
    report.add(f"{_PAGES} open pages, an update every {_CHANGE_EVERY_S} s", busy - alone, "cores", at_most=0.1)


def run(options: Options, report: Report) -> None:
    report.section("console", f"{options.sized(1000):,} resources; a new window with nothing cached, after the login")
    with serving() as calor:
        with chromium() as browser:
            cookies = (first := Console(browser, calor.url).log_in()).context.cookies()
            first.context.close()
            _drawing(options, report, calor, browser, cookies)
        asyncio.run(_open_pages(report, calor, cookies))
