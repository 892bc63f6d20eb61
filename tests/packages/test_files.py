"""The tarball and the wheel, whose files are named in TARBALL and WHEEL."""

import os
import subprocess

import pytest

CUPY = ["cupy-cuda13x", "cuda-toolkit[cccl,cudart,nvrtc]==13.0.*"]
CUPY_SCRIPT = "import cupy; x = cupy.arange(1000); print(int((x * x + 1).sum()))"


@pytest.fixture(scope="module")
def environment(home):
    return home.environment_with(os.environ["WHEEL"] + "[cpu]", *CUPY)


def test_the_tarball_runs_a_program(home):
    subprocess.run(["tar", "xf", os.environ["TARBALL"]], cwd=home.folder, check=True)
    (folder,) = home.folder.glob("zluda-*")
    links = [path for path in folder.rglob("*") if path.is_symlink()]
    assert links and all(link.resolve(strict=True).is_relative_to(folder) for link in links)
    runtime = ["intel-opencl-rt", "intel-cmplr-lib-rt"]
    home.pip(
        "install", "--quiet", "--no-compile", "--ignore-installed", "--prefix", folder, *runtime
    )
    home.check_program_under(folder / "bin/zluda")


def test_the_wheel_runs_a_program(home, environment):
    home.check_program_under(environment / "bin/zluda")


def test_the_wheel_runs_cupy(home, environment):
    python = [environment / "bin/python", "-c", CUPY_SCRIPT]
    cache = f"CUPY_CACHE_DIR={home.folder}"
    result = home.run(environment / "bin/zluda", "run", "--", "env", cache, *python)
    assert result.stdout == f"{sum(x * x + 1 for x in range(1000))}\n", result.stderr


def test_the_wheel_is_small_enough_for_pypi():
    assert os.path.getsize(os.environ["WHEEL"]) < 60e6


def test_the_wheel_leaves_other_programs_alone(environment):
    assert not list(environment.glob("lib/libcuda*"))


def test_uninstalling_leaves_no_file(home):
    environment = home.environment_with(os.environ["WHEEL"])
    assert (environment / "lib/zluda/libcuda.so.1").is_file()
    home.pip("--python", environment / "bin/python", "uninstall", "--yes", "zluda")
    assert not list(environment.rglob("*zluda*"))
