import json
import os
import pty
import subprocess

import pytest
from conftest import PROGRAMS

HEADER = ".version 8.0\n.target sm_90a\n.address_size 64\n"
TWO_KERNELS = HEADER + ".entry good() { ret; }\n.entry bad() { wgmma.fence.sync.aligned; }\n"
KERNELS = {"_Z5scalePff", "_Z7reversePP4Node4Span", "_Z5totalPKi"}


def inspected(zluda, file, status):
    result = zluda("inspect", file, "--json")
    assert (result.returncode, result.stderr) == (status, "")
    return json.loads(result.stdout)


def test_a_program_that_will_run(zluda, own_program):
    kernels = inspected(zluda, own_program("launches"), 0)["kernels"]
    assert {kernel["name"] for kernel in kernels if kernel["runs"]} == KERNELS
    assert zluda.output("inspect", own_program("launches")).endswith(
        "3 of 3 kernels will run on cpu\n"
    )


def test_an_instruction_is_named(zluda, tmp_path):
    (tmp_path / "two.ptx").write_text(TWO_KERNELS)
    good, bad = inspected(zluda, tmp_path / "two.ptx", 3)["kernels"]
    assert good["runs"] and not bad["runs"]
    assert "two.ptx:5" in bad["reason"] and "wgmma" in bad["reason"]


@pytest.mark.parametrize("kind", ["-cubin", "-fatbin"])
def test_machine_code_alone_will_not_run(zluda, tmp_path, kind):
    (tmp_path / "one.ptx").write_text(HEADER + ".entry alone() { ret; }")
    build = ["nvcc", "one.ptx", kind, "-gencode=arch=compute_90a,code=sm_90a", "-o", "built"]
    subprocess.run(build, cwd=tmp_path, check=True)
    (kernel,) = inspected(zluda, tmp_path / "built", 3)["kernels"]
    assert kernel["name"] == "alone" and "only machine code" in kernel["reason"]


def test_libraries_and_functions_are_listed(zluda, tmp_path):
    def build(source, *flags):
        subprocess.run(
            ["cc", "-xc", "-", *flags], input=source, text=True, cwd=tmp_path, check=True
        )

    functions = "int cuInit(), cuGraphicsGLRegisterBuffer();"
    flags = ["-Wl,--no-as-needed", "-L.", zluda.root / "lib/libcuda.so.1"]
    for library in ["libcublas.so.13", "libnppc.so.13"]:
        build("int unused;", "-shared", "-o", library)
        flags.append(f"-l:{library}")
    source = functions + "int main() { return cuInit() + cuGraphicsGLRegisterBuffer(); }"
    build(source, "-xnone", *flags, "-o", "program")
    report = inspected(zluda, tmp_path / "program", 3)
    works = {library["name"]: library["works"] for library in report["libraries"]}
    assert works == {"libcublas.so.13": True, "libnppc.so.13": False, "libcuda.so.1": True}
    assert report["unsupported_functions"] == ["cuGraphicsGLRegisterBuffer"]


@pytest.mark.parametrize("command", ["inspect", "precompile"])
def test_bad_input_gets_one_line(zluda, own_program, tmp_path, command):
    def complaint(contents, size=None):
        with (tmp_path / "input").open("wb") as file:
            file.write(contents)
            file.truncate(size)
        return zluda.complaint(command, tmp_path / "input")

    assert "truncated" in complaint(own_program("launches").read_bytes()[:5000])
    assert "truncated" in complaint(b"\x50\xed\x55\xba\x01\x00\x10\x00\x40\0\0\0\0\0\0\0")
    assert "not PTX" in complaint(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
    assert ".version" in complaint(b"#include <stdio.h>\n")
    assert "empty" in complaint(b"")
    assert "larger than the limit" in complaint(b"", 1 << 32)
    assert "/bin/sh" in zluda.complaint(command, "/bin/sh")


def cache(zluda, *action, **settings):
    return json.loads(zluda.output("cache", *action, "--json", **settings))


@pytest.mark.parametrize("name", ["launches", "basics/separate_compilation"])
def test_a_precompiled_program_builds_nothing(zluda, own_program, corpus_program, tmp_path, name):
    program = corpus_program(name) if "/" in name else own_program(name)
    own = {"ZLUDA_CACHE_DIR": str(tmp_path)}
    assert zluda.output("precompile", program, "--jobs", "2", **own).endswith(" in the cache\n")
    log = zluda("run", program, ZLUDA_LOG="debug", **own).stderr
    assert "found kernel" in log and "built kernel" not in log


@pytest.mark.parametrize("name", ["lanes/launch_history", "lanes/lock_step_rotation"])
def test_builds_for_any_block_shape_keep_lock_step(zluda, corpus_program, tmp_path, name):
    program, own = corpus_program(name), {"ZLUDA_CACHE_DIR": str(tmp_path)}
    zluda.output("precompile", program, **own)
    expected = (PROGRAMS / f"{name}.expected").read_text()
    assert zluda.output("run", program, **own) + "[exit 0]\n" == expected


def test_a_failure_spares_the_other_kernels_and_clearing_spares_other_files(zluda, tmp_path):
    own = {"ZLUDA_CACHE_DIR": str(tmp_path)}
    (tmp_path / "two.ptx").write_text(TWO_KERNELS)
    result = zluda("precompile", tmp_path / "two.ptx", "--block=32", "--block=8,8", "--json", **own)
    report = json.loads(result.stdout)
    assert (result.returncode, report["failed"]) == (1, ["bad"])
    assert "wgmma" in report["messages"][0]
    assert cache(zluda, **own)["entries"] == 2
    assert cache(zluda, "clear", **own)["bytes"] == 0
    assert os.listdir(tmp_path) == ["two.ptx"]


def test_a_cache_that_is_off_or_unusable_is_reported(zluda, own_program, tmp_path):
    assert zluda.output("cache", CUDA_CACHE_DISABLE="1") == "the cache is off\n"
    assert "off" in zluda.complaint("precompile", own_program("launches"), CUDA_CACHE_DISABLE="1")
    assert "/dev/null/x" in zluda.complaint("cache", ZLUDA_CACHE_DIR="/dev/null/x")


SLOW_COMPILER = """
#define _GNU_SOURCE
#include <dlfcn.h>
#include <unistd.h>
typedef int Build(void *, unsigned, void *, void *, void *, void *);
int clBuildProgram(void *program, unsigned count, void *a, void *b, void *c, void *d) {
  static int builds;
  if (builds++ == 0) usleep(2200000);
  return ((Build *)dlsym(RTLD_NEXT, "clBuildProgram"))(program, count, a, b, c, d);
}
"""


@pytest.fixture(scope="module")
def slow_compiler(tmp_path_factory, zluda):
    """The search path of an OpenCL loader whose first build takes over two seconds."""
    folder = tmp_path_factory.mktemp("slow")
    real = (zluda.root / "lib" / "cpu-runtime").resolve()
    # The copy gets another name, so that both can be loaded.
    loader = (real / "libOpenCL.so.1").read_bytes().replace(b"libOpenCL.so.1", b"libOpenXX.so.1")
    (folder / "libOpenXX.so.1").write_bytes(loader)
    flags = ["-shared", "-fPIC", "-Wl,--no-as-needed", "-L.", "-l:libOpenXX.so.1"]
    command = ["cc", "-xc", "-", *flags, "-o", "libOpenCL.so.1"]
    subprocess.run(command, input=SLOW_COMPILER, text=True, cwd=folder, check=True)
    return f"{folder}:{real}"


def test_a_slow_build_is_announced_only_on_a_terminal(zluda, own_program, slow_compiler, tmp_path):
    settings = {"LD_LIBRARY_PATH": slow_compiler, "ZLUDA_CACHE_DIR": str(tmp_path / "first")}
    zluda.output("run", own_program("launches"), **settings)
    settings["ZLUDA_CACHE_DIR"] = str(tmp_path / "second")
    ours, theirs = pty.openpty()
    command = [zluda.program, "run", own_program("launches")]
    subprocess.run(
        command, env=os.environ | settings, stdout=theirs, stderr=theirs, timeout=180, check=True
    )
    assert b"zluda: building kernel _Z5scalePff; later runs" in os.read(ours, 4096)


def test_a_fatbin_among_other_data_is_found(zluda, tmp_path):
    (tmp_path / "k.cu").write_text('extern "C" __global__ void embedded() {}')
    subprocess.run(["nvcc", "-fatbin", "-arch=compute_80", "k.cu"], cwd=tmp_path, check=True)
    numbers = ",".join(map(str, (tmp_path / "k.fatbin").read_bytes()))
    (tmp_path / "k.c").write_text(
        f"unsigned char code[] = {{1, 0x50, 0xed, 0x55, 0xba, {numbers}}};"
    )
    subprocess.run(["cc", "-shared", "k.c", "-o", "k.so"], cwd=tmp_path, check=True)
    assert [it["name"] for it in inspected(zluda, tmp_path / "k.so", 0)["kernels"]] == ["embedded"]
