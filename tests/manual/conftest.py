import subprocess

import pytest

from tests.manual.reader import ROOT, Reader


@pytest.fixture
def reader(tmp_path):
    reader = Reader(tmp_path)
    yield reader
    reader.close()


@pytest.fixture
def installed_demo():
    """The reader has an empty environment, so pip would not find this machine's settings from there."""
    subprocess.run([ROOT / "scripts/setup", "--demo"], check=True)
