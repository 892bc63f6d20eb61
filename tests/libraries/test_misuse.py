"""Every function, with arguments that make no sense, gives a status and does not crash."""

import ctypes
import re

import pytest
from client import Library, cuda

pytestmark = pytest.mark.ours

PREFIXES = {
    "cublas": "cublas",
    "cublas_lt": "cublasLt",
    "cufft": "cufft",
    "curand": "curand",
    "cudnn": "cudnn",
    "cusolver": "cusolverDn",
    "cusparse": "cusparse",
    "nccl": "nccl",
}
# cuBLASLt's descriptors may lie in the program's memory, so an invented one cannot be told.
POINTER = re.compile(r"\*|Stream|Callback|cublasLt.*(Desc|Layout|Preference)_t")
HANDLES = {
    "cublasHandle_t",
    "cublasLtHandle_t",
    "cudnnHandle_t",
    "cusolverDnHandle_t",
    "cusparseHandle_t",
}


@pytest.mark.parametrize(("table", "prefix"), PREFIXES.items())
@pytest.mark.parametrize("number", [0, 1, 3, -1, 2**31 - 1])
def test_null_pointers_with_any_numbers(table, prefix, number):
    library, refusals = Library(table, prefix), 0
    has_handle = not HANDLES.isdisjoint(
        kind for it in library.signatures.values() for kind in it[:1]
    )
    handle = library.create("Create") if has_handle else 0

    def argument(kind):
        if kind in ("f32", "f64"):
            return (ctypes.c_float if kind == "f32" else ctypes.c_double)(number)
        is_pointer = POINTER.search(kind)
        return ctypes.c_int64(handle if kind in HANDLES else 0 if is_pointer else number)

    for name, kinds in library.signatures.items():
        # These would end the handle, or take a structure by value.
        if name != f"{prefix}Destroy" and "Destroy_v2" not in name and "ncclUniqueId" not in kinds:
            refusals += getattr(library.file, name)(*map(argument, kinds)) != 0
    assert refusals > len(library.signatures) / 3
    cuda("cuCtxSynchronize")
