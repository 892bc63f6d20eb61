"""What nvcc makes besides PTX and whole programs: cubins, objects and static libraries."""

import subprocess
from pathlib import Path

import pytest

CUBIN, PTX, OBJECT, LIBRARY = 0, 1, 3, 4
CALLEE = 'extern "C" __device__ __noinline__ int answer() { return 42; }\n'
CALLER = """extern "C" __device__ int answer();
extern "C" __global__ void run(int *out) { *out = answer(); }
"""
# A linker that took this member of a library would miss a symbol.
UNUSED = "__device__ int absent();\n__global__ void unused(int *out) { *out = absent(); }\n"


@pytest.fixture
def nvcc(tmp_path):
    def build(name, source, *flags):
        command = ["nvcc", "-x=cu", "-arch=sm_75", *flags, f"{name}.cu", "-o", name]
        (tmp_path / f"{name}.cu").write_text(source)
        subprocess.run(command, cwd=tmp_path, check=True)
        return tmp_path / name

    return build


@pytest.fixture
def linker(workshop):
    return lambda *inputs, **settings: workshop.run(workshop.program("linker"), *inputs, **settings)


def test_a_cubin_with_line_information_loads_in_either_mode(nvcc, linker):
    cubin = nvcc("whole", CALLEE + CALLER, "-cubin", "-lineinfo")
    assert linker(cubin).stdout == "lazy: 42\n"
    assert linker(cubin, CUDA_MODULE_LOADING="EAGER").stdout == "eager: 42\n"


def test_a_cubin_without_ptx_says_how_to_rebuild(nvcc, linker):
    cubin = nvcc("whole", CALLEE + CALLER, "-cubin")
    for inputs in ([cubin], [CUBIN, cubin]):
        result = linker(*inputs, status=1)
        assert result.stdout.endswith(": CUDA_ERROR_NO_BINARY_FOR_GPU\n")
        (line,) = result.stderr.splitlines()
        assert "-lineinfo" in line


def test_each_kind_of_input_links(nvcc, linker, tmp_path):
    caller = nvcc("caller", CALLER, "-ptx", "-rdc=true")
    callee, unused = nvcc("callee.o", CALLEE, "-dc"), nvcc("unused.o", UNUSED, "-dc")
    cubin = nvcc("callee", CALLEE, "-cubin", "-rdc=true", "-lineinfo")
    library = tmp_path / "library.a"
    subprocess.run(["ar", "rc", library, unused, callee], check=True)
    for kind, file in [(OBJECT, callee), (LIBRARY, library), (CUBIN, cubin)]:
        assert linker(PTX, caller, kind, file).stdout == "lazy: 42\n"


def test_a_stored_link_output_still_loads(linker):
    """Commit 81faf44 linked it from two units of PTX. Every later release must load it as it is."""
    assert linker(Path(__file__).parent / "link-output-1.bin").stdout == "lazy: 42\n"


def test_lanes_of_old_code_may_act_as_one_thread(workshop):
    workshop.run(workshop.program("lock_step"))
