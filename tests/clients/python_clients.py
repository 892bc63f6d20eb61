"""numba-cuda, CuPy, Warp, PyCUDA and Triton."""

from pathlib import Path
from typing import ClassVar

import install
from client import Bench
from pytest_client import PytestClient
from results import Exclusion

IPC = Exclusion("needs IPC", r"test_ipc|cuIpc|[cC]udaIpc")
SEVERAL_GPUS = Exclusion("needs several GPUs", r"invalid device ordinal|::TestMultiGpu")
MACHINE_CODE = Exclusion("looks at machine code", r"nvdisasm|cuobjdump")


class Numba(PytestClient):
    name = "numba"
    goal = 97
    exclusions = (IPC, MACHINE_CODE)
    options: ClassVar = ["--import-mode=importlib", "-o", "consider_namespace_packages=true"]

    def tests(self, bench: Bench) -> list[str]:
        """The benchmarks check nothing, and need a plugin of their own."""
        return [test for test in super().tests(bench) if "/benchmarks/" not in test]

    def suite(self) -> tuple[Path, str]:
        return self.site / "numba_cuda", "numba/cuda/tests"


class CuPy(PytestClient):
    name = "cupy"
    goal = 97
    sample = 1500
    exclusions = (IPC, SEVERAL_GPUS)
    source = "cupy==14.2.0"

    def packages(self) -> list[str]:
        return [*super().packages(), self.source]

    def install(self) -> None:
        super().install()
        install.source_folder(self.source, "tests", self.home / "tests")

    def suite(self) -> tuple[Path, str]:
        return self.home / "tests", "cupy_tests"


class Warp(PytestClient):
    name = "warp"
    goal = 90
    sample = 300
    exclusions = (IPC,)

    def suite(self) -> tuple[Path, str]:
        return self.site, "warp/tests"

    def tests(self, bench: Bench) -> list[str]:
        return [test for test in super().tests(bench) if "cuda_0" in test]


class PyCuda(PytestClient):
    name = "pycuda"
    goal = 95
    exclusions = (IPC,)
    pin = "pycuda==2025.1.2"

    def packages(self) -> list[str]:
        return [self.pin, "python=3.12", "cuda-nvcc-impl=12.9", "libcurand-dev", "pytest"]

    def install(self) -> None:
        install.conda(self.environment, self.packages())
        # It looks for the device runtime where a full toolkit has it.
        (self.environment / "lib64").symlink_to("lib")
        install.source_folder(self.pin, "test", self.home / "test")

    def suite(self) -> tuple[Path, str]:
        return self.home / "test", "."


class Triton(PytestClient):
    """Its wheel has no tests, so these are ours."""

    name = "triton"
    goal = 100

    def suite(self) -> tuple[Path, str]:
        return Path(__file__).parent.absolute() / "triton_tests", "."
