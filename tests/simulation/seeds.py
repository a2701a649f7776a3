import os


def seeds(count):
    """The first few, or those that CALOR_TEST_SEEDS names, as `7` or `0-9999`."""
    first, _, last = os.environ.get("CALOR_TEST_SEEDS", f"0-{count - 1}").partition("-")
    return range(int(first), int(last or first) + 1)
