"""Installs other people's packages into a private folder, with each registry's own client."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

PINS = Path(__file__).parent / "pins"


class SetupError(Exception):
    """A client cannot be installed, or cannot list its tests."""


def call(*command: str | Path, cwd: Path | None = None, **settings: str) -> str:
    try:
        done = subprocess.run(
            command, cwd=cwd, env=os.environ | settings, capture_output=True, text=True
        )
    except FileNotFoundError:
        raise SetupError(f"{command[0]} is needed: put it on PATH") from None
    if done.returncode:
        raise SetupError(f"{command[0]} failed:\n{done.stdout[-2000:]}{done.stderr[-2000:]}")
    return done.stdout


def pip() -> list[str]:
    """xtask names the arguments in PIP, one to a line, since Python may have no pip."""
    return [sys.executable, *os.environ.get("PIP", "-m\npip").split("\n")]


def pins(name: str) -> list[str]:
    """Every wheel of an environment, with its version."""
    return (PINS / f"{name}.txt").read_text().split()


def wheels(environment: Path, requirements: list[str]) -> None:
    call(sys.executable, "-m", "venv", "--without-pip", environment)
    options = ["--no-deps", "--no-compile", "--only-binary=:all:"]
    call(*pip(), "--python", environment / "bin/python", "install", *options, *requirements)


def source_folder(requirement: str, inside: str, to: Path) -> None:
    """Takes one folder out of a source package on PyPI."""
    with tempfile.TemporaryDirectory() as scratch:
        # pip unpacks the package and then tries to configure it, which fails without a toolkit.
        options = ["--no-deps", "--no-binary=:all:", "--no-build-isolation", "--no-clean"]
        complaint = f"{requirement} has no folder {inside}"
        try:
            call(*pip(), "download", *options, "--dest", scratch, requirement, TMPDIR=scratch)
        except SetupError as error:
            complaint = str(error)
        found = next(Path(scratch).glob(f"pip-download-*/*/{inside}"), None)
        if found is None:
            raise SetupError(complaint)
        shutil.copytree(found, to)


def conda(environment: Path, requirements: list[str], cuda: str = "13.5") -> None:
    create = ["micromamba", "create", "--yes", "--no-pyc", "--channel", "conda-forge"]
    call(*create, "--prefix", environment, *requirements, CONDA_OVERRIDE_CUDA=cuda)


def debian(root: Path, packages: list[str]) -> None:
    """Unpacks these packages alone, as if `root` were `/`. That needs no privileges."""
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "partial").mkdir()
        apt = ["apt-get", f"-oDir::State::lists={scratch}", f"-oDir::Cache={scratch}"]
        call(*apt, "-oDebug::NoLocking=1", "update")
        call(*apt, "download", *packages, cwd=Path(scratch))
        for archive in Path(scratch).glob("*.deb"):
            call("dpkg-deb", "--extract", archive, root)
