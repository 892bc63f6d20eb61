"""Run by `cargo xtask test packages` and `git-url`. PIP holds the arguments that start pip."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]


class Home:
    """A folder outside the checkout, with a space in its path."""

    def __init__(self, folder):
        self.folder = folder

    def pip(self, *arguments):
        env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        command = [sys.executable, *os.environ["PIP"].splitlines(), *arguments]
        subprocess.run(command, env=env, cwd=self.folder, check=True)

    def environment_with(self, *requirements):
        environment = Path(tempfile.mkdtemp(dir=self.folder))
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", environment], check=True)
        self.pip(
            "--python",
            environment / "bin/python",
            "install",
            "--quiet",
            "--no-compile",
            *requirements,
        )
        return environment

    def run(self, *command):
        """Runs a command with no environment at all."""
        return subprocess.run(
            command, env={}, cwd=self.folder, capture_output=True, text=True, timeout=600
        )

    def check_program_under(self, zluda):
        """A CUDA program, and one that calls cuBLAS."""
        programs = ROOT / "tests/programs"
        for name in ["basics/vector_add", "libraries/blas_gemm"]:
            build = [sys.executable, programs / "run.py", "--build-only", "--only", name]
            built = subprocess.check_output(
                [*build, "--lib-dir", os.environ["LINK_DIR"]], text=True
            )
            result = self.run(zluda, "run", "--", built.splitlines()[0].split(" ", 2)[2])
            recording = (programs / f"{name}.expected").read_text()
            assert f"{result.stdout}[exit {result.returncode}]\n" == recording, result.stderr


@pytest.fixture(scope="module")
def home():
    with tempfile.TemporaryDirectory(prefix="my home ") as folder:
        yield Home(Path(folder))
