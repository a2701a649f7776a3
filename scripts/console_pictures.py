"""Pictures of the console on the sandbox. They look best with the font Inter installed."""

import argparse
import io
import tempfile
from contextlib import contextmanager
from pathlib import Path

from PIL import Image
from playwright.sync_api import Browser

from tests.console import tour
from tests.console.browsing import Console, chromium
from tests.server.serving import Server

ROOT = Path(__file__).parent.parent


@contextmanager
def serving():
    with tempfile.TemporaryDirectory() as state:
        server = Server(Path(state))
        try:
            yield server
        finally:
            server.stop()


def draw_shop(browser: Browser, server: Server) -> None:
    console = Console(browser, server.url, device_scale_factor=1.5, viewport={"width": 1280, "height": 680}).log_in()
    console.follow("New stack")
    console.field("Stack name").fill("shop")
    console.field("Choose a folder").set_input_files(ROOT / "examples/shop")
    console.field("Tags").fill("production")
    console.apply("Create complete")
    console.page.mouse.move(0, 0)
    console.lacks("in progress")
    picture = Image.open(io.BytesIO(console.page.screenshot(animations="disabled"))).convert("RGB")
    small = picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2, dither=Image.Dither.NONE)
    small.save(ROOT / "docs/figures/console.png", optimize=True)


def draw_every_page(browser: Browser, server: Server, folder: Path, looks: list[str]) -> None:
    tour.furnish(server.user())
    for look in looks:
        console = Console(browser, server.url, **tour.LOOKS[look])
        for name in tour.every_page(console):
            console.page.screenshot(path=folder / f"{look}-{name}.png", animations="disabled", full_page=True)
        if console.troubles:
            raise SystemExit("\n".join(console.troubles))
        console.context.close()


def main() -> None:
    parser = argparse.ArgumentParser("scripts/console-pictures", description=__doc__)
    parser.add_argument("folder", nargs="?", type=Path, help="for a picture of every page, instead of the README's")
    parser.add_argument("--look", action="append", choices=tour.LOOKS, help="only this width and these colours")
    arguments = parser.parse_args()
    with serving() as server, chromium() as browser:
        if arguments.folder:
            draw_every_page(browser, server, arguments.folder, arguments.look or list(tour.LOOKS))
        else:
            draw_shop(browser, server)


if __name__ == "__main__":
    main()
