"""The flags `--listen` and `--listen-url`."""

import argparse

_EVERYWHERE = ("0.0.0.0", "::")


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    if not (host and port.isascii() and port.isdecimal() and len(port) <= 5 and int(port) < 65536):
        raise argparse.ArgumentTypeError(f"{text!r} is not HOST:PORT")
    return host.removeprefix("[").removesuffix("]"), int(port)


def add_listening(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("--listen", metavar="HOST:PORT", type=_address, help="take guests' signals and polls while this runs")
    add("--listen-url", metavar="URL", help="where guests reach that address, if it is not what they see")


def listening_mistake(args: argparse.Namespace) -> str | None:
    address, url = getattr(args, "listen", None), getattr(args, "listen_url", None)
    if address and (args.server or args.remote):
        return "A server listens for guests itself; leave --listen out"
    if url is not None and not (address and url.startswith(("http://", "https://"))):
        return "--listen-url needs --listen, and a URL that begins with http:// or https://"
    if address and address[0] in _EVERYWHERE and not url:
        return f"Guests cannot be sent to {address[0]}; add --listen-url with the URL at which they reach this machine"
    return None
