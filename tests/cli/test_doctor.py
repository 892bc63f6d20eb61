import json
import os
import subprocess

import pytest


def complaints(zluda, status=1, **settings):
    """What is not well, as text by the name of the check."""
    result = zluda("doctor", "--json", **settings)
    assert (result.returncode, result.stderr) == (status, "")
    found = {}
    for finding in json.loads(result.stdout)["findings"]:
        if finding["status"] != "ok":
            text = f"{finding['status']} {finding['found']} {finding['cure']}\n"
            found[finding["check"]] = found.get(finding["check"], "") + text
    return found


def library(path, source):
    subprocess.run(["cc", "-xc", "-", "-shared", "-o", path], input=source, text=True, check=True)
    return path


def test_a_good_set_up_runs_a_kernel(zluda):
    assert "ok       kernel: built and ran on 0:0\n" in zluda.output("doctor")


def test_the_fallback_is_enough(zluda):
    assert "kernel: built and ran" in zluda.output("doctor", OCL_ICD_VENDORS=None)


def test_no_loader(zluda, tmp_path):
    (tmp_path / "libOpenCL.so.1").touch()
    assert "ocl-icd-libopencl1" in complaints(zluda, LD_LIBRARY_PATH=str(tmp_path))["loader"]


def test_no_platform(zluda, tmp_path):
    assert "intel-opencl-icd" in complaints(zluda, OCL_ICD_VENDORS=str(tmp_path))["platform"]


@pytest.mark.parametrize(
    ("contents", "cause"),
    [
        (b"/gone/libintelocl.so\n", "/gone/libintelocl.so"),
        (b"", "empty"),
        (b"libm.so.6\n", "no OpenCL runtime"),
        (b"libintelocl.so\r\n", "carriage return"),
    ],
)
def test_a_broken_icd_file(zluda, tmp_path, contents, cause):
    (tmp_path / "vendor.icd").write_bytes(contents)
    found = complaints(zluda, OCL_ICD_VENDORS=str(tmp_path))["runtime"]
    assert "vendor.icd is broken" in found and cause in found


def test_a_runtime_that_crashes(zluda, tmp_path):
    source = "__attribute__((constructor)) void start(void) { __builtin_trap(); }"
    (tmp_path / "bad.icd").write_text(f"{library(tmp_path / 'bad.so', source)}\n")
    found = complaints(zluda, OCL_ICD_VENDORS=str(tmp_path))["runtime"]
    assert "SIGILL" in found and "bad.icd" in found


@pytest.mark.parametrize(
    ("name", "value"), [("ZLUDA_DEVICE", "7:7"), ("CUDA_VISIBLE_DEVICES", "5")]
)
def test_a_wrong_choice_of_device(zluda, name, value):
    found = complaints(zluda, **{name: value})["device"]
    assert f"{name}={value}" in found and f"unset {name}" in found


def test_the_library_in_place_of_its_folder(zluda):
    found = complaints(zluda, LD_LIBRARY_PATH=str(zluda.root / "lib" / "libcuda.so.1"))
    assert f"list {zluda.root / 'lib'} in its place" in found["search path"]


def test_a_rival_driver(zluda, tmp_path):
    rival = library(tmp_path / "libcuda.so.1", "int cuInit;")
    path = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("LD_LIBRARY_PATH")]))
    assert str(rival) in complaints(zluda, 0, LD_LIBRARY_PATH=path)["search path"]


def test_an_unwritable_cache(zluda, tmp_path):
    (tmp_path / "file").touch()
    found = complaints(zluda, ZLUDA_CACHE_DIR=str(tmp_path / "file" / "cache"))["cache"]
    assert "Not a directory" in found and "ZLUDA_CACHE_DIR" in found


def test_a_report_has_each_trial_and_no_home_folder(zluda, tmp_path):
    result = zluda("doctor", "--report", cwd=tmp_path, HOME=str(zluda.root.parent))
    assert result.returncode == 0, result.stdout
    report = (tmp_path / "zluda-report.md").read_text()
    for trial in ["fences", "lock", "approximations", "matrix rounding", "clock", "cuBLAS in f16"]:
        assert f"- **{trial}**, ok: " in report
    assert "did not finish" not in report
    assert str(zluda.root.parent) not in report


def test_a_report_that_cannot_be_written_fails_at_once(zluda, tmp_path):
    assert "cannot write" in zluda.complaint("doctor", f"--report={tmp_path}/gone/report.md")
