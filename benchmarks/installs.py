"""calor as a user has it: installed from a wheel, with compiled bytecode, in a virtual environment of its own."""

import hashlib
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import platformdirs

ROOT = Path(__file__).resolve().parent.parent
CACHE = platformdirs.user_cache_path("calor-benchmarks")


def working_tree() -> Path:
    """The `calor` program of the checkout as it is now."""
    return _installed(ROOT, CACHE / "current")


def commit(name: str) -> Path:
    venv = CACHE / name
    if not (venv / "wheel.sha256").exists():
        with tempfile.TemporaryDirectory() as source:
            archive = subprocess.run(["git", "archive", name], cwd=ROOT, stdout=subprocess.PIPE, check=True)
            subprocess.run(["tar", "-x", "-C", source], input=archive.stdout, check=True)
            _installed(Path(source), venv)
    return venv / "bin/calor"


def _installed(source: Path, venv: Path) -> Path:
    """Builds are reproducible, so an environment is kept for as long as the wheel and the pins are the same."""
    pins, kept_pins, kept_digest = source / "requirements.txt", venv / "requirements.txt", venv / "wheel.sha256"
    with tempfile.TemporaryDirectory() as out:
        build = [sys.executable, "-m", "hatchling", "build", "--target", "wheel", "--directory", out]
        without_console = os.environ | {"HATCH_BUILD_NO_HOOKS": "1"}
        subprocess.run(build, cwd=source, env=without_console, stdout=subprocess.DEVNULL, check=True)
        [wheel] = Path(out).glob("*.whl")
        digest = hashlib.sha256(wheel.read_bytes()).hexdigest()
        if not _holds(kept_pins, pins.read_text()):
            subprocess.run([sys.executable, "-m", "venv", "--clear", "--without-pip", venv], check=True)
        if not _holds(kept_digest, digest):
            pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "-q", "--disable-pip-version-check"]
            if kept_pins.exists():  # pip would keep the calor that is there, since its version is the same.
                kept_digest.unlink(missing_ok=True)
                subprocess.run([*pip, "uninstall", "--yes", "calor"], check=True)
            subprocess.run([*pip, "install", "--compile", "--constraint", pins, wheel], check=True)
            kept_pins.write_text(pins.read_text())
            kept_digest.write_text(digest)
    return venv / "bin/calor"


def _holds(path: Path, text: str) -> bool:
    return path.exists() and path.read_text() == text
