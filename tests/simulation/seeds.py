import os

import pytest


def seeds(count, quick):
    """Seeds 0 to `count`, marked slow from `quick` on; or those that CALOR_TEST_SEEDS names, as `7` or `0-9999`."""
    if named := os.environ.get("CALOR_TEST_SEEDS"):
        first, _, last = named.partition("-")
        return range(int(first), int(last or first) + 1)
    return [pytest.param(seed, marks=[] if seed < quick else [pytest.mark.slow]) for seed in range(count)]
