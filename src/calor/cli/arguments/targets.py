"""The flags that single out some of a stack's resources."""

import argparse


def add_targets(command: argparse.ArgumentParser) -> None:
    said = "replace this resource, even if it has not changed; repeatable"
    command.add_argument("--replace", dest="replaces", metavar="ADDRESS", action="append", help=said)
    said = "change only this resource and what it needs, and leave the rest for later; repeatable"
    command.add_argument("--only", metavar="ADDRESS", action="append", help=said)
