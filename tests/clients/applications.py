"""Whole applications, each checked against its own CPU code and timed beside it."""

import os
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import ClassVar

import install
from client import Bench, Client
from results import Result

CHECKS = Path(__file__).absolute().parent / "checks"
# What converts a model from Hugging Face to an application's own format.
CONVERTER = ["python=3.12", "pytorch-cpu=2.10", "transformers", "sentencepiece", "pip"]


class Application(Client):
    """A script in `checks/` runs one case, and fails or prints a line `result: FIGURES`."""

    goal = 100
    cases: ClassVar[list[str]]
    script: ClassVar[str | None] = None  # By default it is named after the client.

    def python(self) -> Path:
        return Path(sys.executable)

    def tests(self, bench: Bench) -> list[str]:
        return self.cases

    def run(self, tests: list[str], bench: Bench) -> Iterator[Result]:
        script = CHECKS / (self.script or f"check_{self.name}.py")
        activated = {"PATH": f"{self.home / 'env/bin'}:{os.environ['PATH']}"}
        for test in tests:
            run = bench.finish([self.python(), script, test, self.home], activated)
            _, found, figures = run.output.rpartition("result: ")
            result = run.result(test, run.status == 0 and found != "" and run.launches > 0)
            is_passed = result.outcome == "passed"
            yield replace(result, detail=figures.split("\n")[0]) if is_passed else result


class FromWheels(Application):
    def packages(self) -> list[str]:
        return install.pins(self.name)

    def install(self) -> None:
        install.wheels(self.home / "env", self.packages())

    def python(self) -> Path:
        return self.home / "env/bin/python"


class OpenMM(FromWheels):
    name = "openmm"
    cases: ClassVar = ["water-without-list", "water-with-list", "pme", "amoeba"]


class XGBoost(FromWheels):
    name = "xgboost"
    cases: ClassVar = ["train", "shap"]


class Gromacs(Application):
    name = "gromacs"
    cases: ClassVar = ["reaction-field", "pme"]

    def packages(self) -> list[str]:
        return ["gromacs=2026.3=nompi_cuda*"]

    def install(self) -> None:
        install.conda(self.home / "env", self.packages(), cuda="12.9")


class Llama(Application):
    name = "llama"
    cases: ClassVar = [
        f"{kind}/{it}" for kind in ("f16", "Q8_0", "Q4_0") for it in ("plain", "flash")
    ]
    cases += ["Q8_0/long-prompt"]
    package = "llama.cpp=7700=cuda130*"
    gguf = "gguf==0.19.0"
    model = "HuggingFaceTB/SmolLM2-135M-Instruct"

    def packages(self) -> list[str]:
        return [self.package, *CONVERTER, self.gguf, self.model]

    def install(self) -> None:
        programs, python = self.home / "env/bin", self.home / "converter/bin/python"
        install.conda(self.home / "env", [self.package], cuda="13.0")
        install.conda(self.home / "converter", CONVERTER)
        install.call(python, "-m", "pip", "install", self.gguf)
        fetch = (
            "import sys, huggingface_hub as hub; hub.snapshot_download(sys.argv[1], "
            "local_dir=sys.argv[2], allow_patterns=['*.json', '*.txt', 'model.safetensors'])"
        )
        install.call(python, "-c", fetch, self.model, self.home / "model")
        convert = [programs / "convert_hf_to_gguf.py", self.home / "model"]
        install.call(python, *convert, "--outtype=f16", f"--outfile={self.home / 'f16.gguf'}")


class Faiss(Application):
    name = "faiss"
    cases: ClassVar = ["l2", "inner-product"]

    def packages(self) -> list[str]:
        return ["libfaiss=1.10.0=cuda129_openblas*", "faiss"]

    def install(self) -> None:
        install.conda(self.home / "env", self.packages(), cuda="12.9")

    def python(self) -> Path:
        return self.home / "env/bin/python"


class CTranslate2(Application):
    name = "ctranslate2"
    cases: ClassVar = ["float32", "float16"]
    package = "ctranslate2==4.9.4"
    model = "google-t5/t5-small"

    def packages(self) -> list[str]:
        return [self.package, *CONVERTER, self.model]

    def install(self) -> None:
        install.conda(self.home / "env", CONVERTER)
        install.call(self.python(), "-m", "pip", "install", self.package)
        converter = self.home / "env/bin/ct2-transformers-converter"
        install.call(converter, "--model", self.model, "--output_dir", self.home / "model")

    def python(self) -> Path:
        return self.home / "env/bin/python"
