"""PyTorch: its operators and layers under pytest, the speed of its kernels, and whole models."""

from pathlib import Path
from typing import ClassVar

import install
from applications import Application
from client import Client
from pytest_client import PytestClient


class Installed(Client):
    """The three clients share one installation. Only conda-forge's build has PTX."""

    from_conda: ClassVar = ["pytorch=2.10.0=cuda129_mkl_py313*", "cuda-cudart-dev=12.9", "pip"]
    from_pypi: ClassVar = ["transformers==5.27.1", "expecttest", "pytest", "hypothesis", "scipy"]
    # It says the sentence that Whisper is to hear.
    from_debian: ClassVar = ["flite", "libflite1", "libasound2"]

    def __init__(self, clients: Path) -> None:
        self.home = clients.resolve() / "torch"

    def packages(self) -> list[str]:
        return [*self.from_conda, *self.from_pypi, *self.from_debian]

    def install(self) -> None:
        install.conda(self.home / "env", self.from_conda, cuda="12.9")
        install.call(self.python(), "-m", "pip", "install", *self.from_pypi)
        install.debian(self.home / "speech", self.from_debian)

    def python(self) -> Path:
        return self.home / "env/bin/python"


class Torch(Installed, PytestClient):
    name = "torch"
    goal = 98
    batch = 150

    def suite(self) -> tuple[Path, str]:
        return Path(__file__).parent.absolute() / "torch_tests", "."


class Kernels(Installed, Application):
    name = "torch-kernels"
    script = "check_torch.py"
    cases: ClassVar = ["row-sum", "transpose", "broadcast", "layer-norm"]
    cases += ["attention", "flash-attention"]


class Models(Installed, Application):
    name = "torch-models"
    script = "check_models.py"
    cases: ClassVar = ["gpt2", "first-token", "resnet18", "lstm", "whisper", "convolutional"]
    cases += ["mixed-precision", "graphs", "distributed", "compiled"]
