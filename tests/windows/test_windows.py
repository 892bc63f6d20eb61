"""The Windows build, as its zip holds it."""

import json
import os
import shutil
from pathlib import Path

import pytest

HERE = Path(__file__).parent
SYSTEM32_ONLY = "ctypes.WinDLL('nvcuda.dll', winmode=0x800)"
LOADS = [
    SYSTEM32_ONLY,
    r"ctypes.WinDLL(r'C:\Windows\System32\NVCUDA.DLL')",
    "ctypes.WinDLL('nvcuda')",
]
LIBRARY_PROGRAMS = {
    "blas_gemm": "cublas64_13.dll",
    "blaslt_matmul": "cublasLt64_13.dll",
    "dnn_legacy": "cudnn64_9.dll",
    "fft_shapes": "cufft64_12.dll",
    "rand_pseudo": "curand64_10.dll",
    "solver_factors": "cusolver64_12.dll",
    "sparse_formats": "cusparse64_12.dll",
}


def script(load):
    return f"import ctypes; print(hasattr({load}, 'cuInit'))"


@pytest.mark.parametrize("name", ["launches", "graph_explicit", "stream_ordering", "threads"])
def test_the_dll_beside_a_program(wine, product, corpus_program, name):
    program, recording = corpus_program(f"driver/{name}")
    shutil.copy(product / "lib/nvcuda.dll", program.parent)
    assert wine(program) == recording


def test_the_launcher_serves_a_program_and_a_child(wine, zluda, corpus_program):
    program, recording = corpus_program("driver/graph_capture")
    assert wine(zluda, "run", "--", program) == recording
    assert wine(zluda, "run", "--", "cmd", "/c", program) == recording


@pytest.mark.parametrize("load", LOADS)
def test_the_launcher_wins_over_system32(wine, zluda, python, rival, load):
    assert wine(python, "-c", script(load)) == "False\n"
    assert wine(zluda, "run", "--", python, "-c", script(load)) == "True\n"


def test_a_grandchild_with_a_cleared_environment(wine, zluda, python, rival):
    start = "import subprocess, sys; subprocess.run(sys.argv[1:], env={'SystemRoot': 'C:/Windows'})"
    parent = [python, "-c", start]
    assert (
        wine(zluda, "run", "--", *parent, *parent, python, "-c", script(SYSTEM32_ONLY)) == "True\n"
    )


def test_streams_arguments_and_status_pass_through(wine, zluda, python):
    echo = "import sys; print(input(), ascii(sys.argv[1:])); sys.exit(42)"
    arguments = ["two words", 'a "quote"', "", "é"]
    output = wine(zluda, "run", "--", python, "-c", echo, *arguments, stdin="in\n", status=42)
    assert output == f"in {arguments!a}\n"
    assert wine(zluda, "run", "--", "no-such-program", status=127) == ""


def test_the_tracer(wine, zluda, corpus_program, tmp_path):
    program, recording = corpus_program("driver/graph_explicit")
    assert wine(zluda, "run", "--trace", tmp_path / "trace", "--", program) == recording
    files = [file for file in (tmp_path / "trace").rglob("*") if file.is_file()]
    assert any(b"cuGraphLaunch" in file.read_bytes() for file in files)
    assert any(file.suffix == ".ptx" for file in files)


def test_devices_and_doctor(wine, zluda):
    (device,) = json.loads(wine(zluda, "devices", "--json"))["devices"]
    assert device["kind"] == "CPU"
    assert "built and ran" in wine(zluda, "doctor")


def test_nvidias_runtime(wine, zluda, python):
    command = [python, HERE / "use_runtime.py", Path(os.environ["CUDA_RUNTIME"])]
    assert wine(zluda, "run", "--", *command) == "1 device\n[1, 2, 3, 4]\n[2, 4, 6, 8]\n"


@pytest.mark.parametrize(("name", "dll"), LIBRARY_PROGRAMS.items())
def test_a_maths_library(wine, zluda, product, corpus_program, name, dll):
    runtime = Path(os.environ["CUDA_RUNTIME"])
    program, recording = corpus_program(f"libraries/{name}", [product / "lib" / dll, runtime])
    shutil.copy(runtime, program.parent)
    assert wine(zluda, "run", "--", program) == recording


def test_our_maths_library_wins_over_one_that_a_program_brings(
    wine, zluda, python, rival, tmp_path
):
    brought = Path(shutil.copy(rival, tmp_path / "cublas64_13.dll"))
    load = "import ctypes, sys; print(hasattr(ctypes.CDLL(sys.argv[1]), 'cublasSgemm_v2'))"
    assert wine(python, "-c", load, brought) == "False\n"
    assert wine(zluda, "run", "--", python, "-c", load, brought) == "True\n"
