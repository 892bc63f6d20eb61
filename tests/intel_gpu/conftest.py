"""Run by `cargo xtask test intel-gpu`, which names the product's folder in DIST, and the folder of
launchers in EMULATED_GPUS."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

HERE = Path(__file__).parent
# Only there to end a hang.
SECONDS = 60


@dataclass
class Outcome:
    stdout: str
    stderr: str

    @property
    def facts(self):
        return dict(line.split(": ", 1) for line in self.stdout.splitlines())


@pytest.fixture(scope="session")
def zluda():
    return Path(os.environ["DIST"]) / "bin" / "zluda"


@pytest.fixture(scope="session")
def scenarios(tmp_path_factory):
    program = tmp_path_factory.mktemp("built") / "scenarios"
    flags = ["-std=c++17", "-arch=compute_75", f"-I{HERE / '../programs/support'}"]
    subprocess.run(["nvcc", HERE / "scenarios.cu", *flags, "-o", program], check=True)
    return program


@pytest.fixture(scope="session")
def on_gpu():
    def run(gpu, *command, status=0, **settings):
        result = subprocess.run(
            [Path(os.environ["EMULATED_GPUS"]) / gpu, *command],
            env=os.environ | {name: str(value) for name, value in settings.items()},
            capture_output=True,
            text=True,
            timeout=SECONDS,
        )
        assert result.returncode == status, result.stdout + result.stderr
        return Outcome(result.stdout, result.stderr)

    return run


@pytest.fixture(scope="session")
def scenario(on_gpu, scenarios):
    return lambda gpu, name, **settings: on_gpu(gpu, scenarios, name, **settings)
