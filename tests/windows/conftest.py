"""Run by `cargo xtask test --windows`, which sets Wine up and names the tools in variables."""

import os
import re
import subprocess
import zipfile
from pathlib import Path

import pytest

HERE = Path(__file__).parent
PROGRAMS = HERE.parent / "programs"


def compile_program(source, output, *flags):
    includes = [f"-I{PROGRAMS / 'support'}", f"-I{os.environ['CUDA_HEADERS']}"]
    command = [os.environ["CXX"], "-std=gnu++17", "-static", *includes, "-xc++", source, "-xnone"]
    subprocess.run([*command, *flags, "-o", output], check=True)
    return output


@pytest.fixture(scope="session")
def wine():
    def run(*command, status=0, stdin=None):
        """The standard output of a command. Paths are given as Windows sees them."""
        words = [
            "Z:" + str(it).replace("/", "\\") if isinstance(it, Path) else it for it in command
        ]
        result = subprocess.run(
            ["wine", *words], input=stdin, capture_output=True, encoding="utf-8", timeout=300
        )
        assert result.returncode == status, result.stdout + result.stderr
        return result.stdout

    return run


@pytest.fixture(scope="session")
def product(tmp_path_factory):
    """The zip, unpacked in an awkward place."""
    place = tmp_path_factory.mktemp("unpacked") / "nëw place"
    with zipfile.ZipFile(os.environ["ZIP"]) as archive:
        archive.extractall(place)
    (folder,) = place.iterdir()
    return folder


@pytest.fixture(scope="session")
def zluda(product):
    return product / "bin/zluda.exe"


@pytest.fixture(scope="session")
def python():
    return Path(os.environ["WINDOWS_PYTHON"])


def import_library(dll, folder):
    """Stands for the toolkit's `.lib` file of a DLL."""
    listing = ["x86_64-w64-mingw32-objdump", "--private-headers", dll]
    symbols = re.findall(r"\] (cu\w+)$", subprocess.check_output(listing, text=True), re.M)
    definitions, library = folder / f"{dll.stem}.def", folder / f"{dll.stem}.lib"
    definitions.write_text("\n".join([f"LIBRARY {dll.name}", "EXPORTS", *symbols, ""]))
    dlltool = ["x86_64-w64-mingw32-dlltool", "--input-def", definitions, "--output-lib", library]
    subprocess.run(dlltool, cwd=folder, check=True)
    return library


@pytest.fixture
def corpus_program(product, tmp_path):
    def build(name, dlls=(product / "lib/nvcuda.dll",)):
        """A program that imports these DLLs, and its recorded output."""
        source = PROGRAMS / f"{name}.cu"
        libraries = [import_library(dll, tmp_path) for dll in dlls]
        program = compile_program(source, tmp_path / f"{source.stem}.exe", *libraries)
        return program, source.with_suffix(".expected").read_text().removesuffix("[exit 0]\n")

    return build


@pytest.fixture
def rival(tmp_path):
    """Another driver in System32, which has no functions."""
    (tmp_path / "rival.cpp").write_text("")
    file = Path(os.environ["WINEPREFIX"]) / "drive_c/windows/system32/nvcuda.dll"
    yield compile_program(tmp_path / "rival.cpp", file, "-shared")
    file.unlink()
