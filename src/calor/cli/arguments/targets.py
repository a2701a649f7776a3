"""The flags that single out some of a stack's resources."""

import argparse


def add_targets(command: argparse.ArgumentParser) -> None:
    pass
