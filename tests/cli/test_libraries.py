"""How programs come by our maths libraries."""

import json
import subprocess

import pytest

MAJORS = {
    "cublas": [11, 12, 13],
    "cublasLt": [11, 12, 13],
    "cufft": [10, 11, 12],
    "curand": [10],
    "cudnn": [9],
    "cusolver": [11, 12],
    "cusparse": [11, 12],
}
# With an argument, it opens that file and does not use the one that it is linked against.
PROGRAM = r"""
#include <dlfcn.h>
#include <stdio.h>
int cublasGetProperty(int, int *), cublasXerbla(void);
int main(int count, char **paths) {
  int major = 0, (*get)(int, int *) = cublasGetProperty;
  if (count > 1) get = dlsym(dlopen(paths[1], RTLD_NOW), "cublasGetProperty");
  if (count > 2) cublasXerbla();
  return get(0, &major) || printf("%d", major) < 0;
}
"""
OTHER = (
    "int cublasGetProperty(int which, int *value) { *value = 1; return 0; } int cublasXerbla() {}"
)


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    """It finds another cuBLAS through `DT_RPATH`, by versioned symbols."""
    folder = tmp_path_factory.mktemp("other")

    def build(source, name, *flags):
        command = ["cc", "-xc", "-", "-xnone", "-o", folder / name, *flags]
        subprocess.run(command, input=source, text=True, check=True)
        return folder / name

    soname = "libcublas.so.12"
    other = build(OTHER, soname, "-shared", "-fPIC", f"-Wl,-soname,{soname},--default-symver")
    return build(PROGRAM, "program", other, f"-Wl,--disable-new-dtags,-rpath,{folder}")


def test_the_launcher_wins_over_rpath_and_full_paths(zluda, program):
    assert subprocess.check_output([program], text=True) == "1"
    assert zluda.output("run", "--", program) == "13"
    assert zluda.output("run", "--", program, program.with_name("libcublas.so.12")) == "13"


def test_the_user_may_keep_the_systems_libraries(zluda, program):
    assert zluda.output("run", "--", program, ZLUDA_LIBRARIES="system") == "1"
    assert "`own` or `system`" in zluda.complaint(
        "run", "--", program, status=125, ZLUDA_LIBRARIES="x"
    )


@pytest.mark.parametrize(("stem", "majors"), MAJORS.items())
def test_each_file_has_its_soname_as_its_symbols_version(zluda, stem, majors):
    for soname in (f"lib{stem}.so.{major}" for major in majors):
        listing = subprocess.check_output(["nm", "-D", zluda.root / "lib" / soname], text=True)
        exports = [line for line in listing.splitlines() if " T " in line]
        assert exports
        assert all(line.endswith(f"@@{soname}") for line in exports)


def test_inspect_and_doctor_name_a_function_that_is_refused(zluda, program):
    report = json.loads(zluda("inspect", "--json", program).stdout)
    works = {it["name"]: it["works"] for it in report["library_functions"]}
    assert works == {"cublasGetProperty": True, "cublasXerbla": False}
    assert "it fails only if it calls cublasXerbla" in zluda.output("doctor", program)


@pytest.mark.parametrize(("chosen", "seen"), [(None, "1"), ("0", "0"), ("", "unset")])
def test_the_user_overrides_an_applications_setting(zluda, chosen, seen):
    shell = ["sh", "-c", 'printf %s "${GGML_CUDA_DISABLE_FUSION-unset}"']
    assert zluda.output("run", "--", *shell, GGML_CUDA_DISABLE_FUSION=chosen) == seen
