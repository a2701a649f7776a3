"""Times the console's graph of 1,000 resources in Chromium, from asking for the page to the frame that shows them."""

import random
import statistics

from playwright.sync_api import Page

from benchmarks.options import Options
from benchmarks.report import Report
from benchmarks.serving import serving
from benchmarks.templates import KNOB, Body, chain, of_resources, with_knob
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


def run(options: Options, report: Report) -> None:
    size = options.sized(1000)
    shapes = {
        "a group": group(size),
        "flat, in a chain": chain(size),
        "flat, each needing two": tangle(size),
        "nested stacks, then unfolded": of_resources("nested", size),
    }
    report.section("console", f"{size:,} resources; a new window with nothing cached, after the login")
    with serving() as calor, chromium() as browser:
        api = calor.api()
        cookies = (first := Console(browser, calor.url).log_in()).context.cookies()
        first.context.close()
        for label, body in shapes.items():
            name, times = api.create(**with_knob(body)).split("/")[2], []
            for _ in range(options.runs):
                console = Console(browser, calor.url)
                console.context.add_cookies(cookies)
                times.append(_seconds(console.page, f"{console.url}#/stacks/{name}", size, "unfolded" in label))
                console.context.close()
                if console.troubles:
                    raise RuntimeError(console.troubles[0])
            report.add(f"{label}, drawn", statistics.median(times), "s", at_most=2)
