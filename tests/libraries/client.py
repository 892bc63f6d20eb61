"""Calls the maths libraries through ctypes, with the signatures of their generated tables.

`LIBRARY_DIR` names the folder of the libraries. Without it they are `$DIST/lib`'s. With NVIDIA's
own there, the tests check their references against those.
"""

from __future__ import annotations

import ctypes
import functools
import os
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

ROOT = Path(__file__).resolve().parents[2]
SONAMES = {
    "cublas": "libcublas.so.13",
    "cublas_lt": "libcublasLt.so.13",
    "cufft": "libcufft.so.12",
    "curand": "libcurand.so.10",
    "cudnn": "libcudnn.so.9",
    "cusolver": "libcusolver.so.12",
    "cusparse": "libcusparse.so.12",
    "nccl": "libnccl.so.2",
}
ROW = re.compile(r"^    (\w+) \w+ \((.*)\) -> ", re.MULTILINE)
FLOATS = {"f32": ctypes.c_float, "f64": ctypes.c_double}
# NumPy has no bfloat16, so its bits are kept in this type.
BFLOAT = np.dtype(np.uint16)
DATA_TYPES = {"f4": 0, "f8": 1, "f2": 2, "i1": 3, "c8": 4, "c16": 5, "i4": 10, "u2": 14}


class StatusError(Exception):
    def __init__(self, function: str, status: int) -> None:
        super().__init__(f"{function} returned {status}")
        self.status = status


def folder() -> Path:
    return Path(os.environ.get("LIBRARY_DIR") or Path(os.environ["DIST"]) / "lib")


def data_type(dtype: Any) -> int:
    return DATA_TYPES[np.dtype(dtype).str[1:]]


def narrow(values: Any, dtype: Any) -> NDArray[Any]:
    """Rounds to the nearest of a type."""
    if dtype != BFLOAT:
        return np.asarray(values).astype(dtype)
    bits = np.asarray(values, np.float32).view(np.uint32)
    return np.asarray((bits + 0x7FFF + (bits >> 16 & 1)) >> 16, BFLOAT)


def widen(values: NDArray[Any]) -> NDArray[Any]:
    if values.dtype == BFLOAT:
        values = (values.astype(np.uint32) << 16).view(np.float32)
    return values.astype(np.complex128 if values.dtype.kind == "c" else np.float64)


def word(value: Any) -> Any:
    """An integer or an address, as any register takes it."""
    if isinstance(value, np.ndarray):
        value = value.ctypes.data
    elif isinstance(value, Device):
        value = value.address
    return ctypes.c_int64(ctypes.c_int64(int(value or 0)).value)


def caller(function: Any, name: str, types: list[str]) -> Callable[..., None]:
    def call(*arguments: Any) -> None:
        pairs = zip(types or [""] * len(arguments), arguments, strict=True)
        if status := function(*(FLOATS.get(kind, word)(value) for kind, value in pairs)):
            raise StatusError(name, status)

    return call


def signatures(table: str) -> dict[str, list[str]]:
    (file,) = ROOT.glob(f"zluda_libs/*/src/generated/{table}_table.rs")
    rows = ROW.findall(file.read_text())
    return {name: re.findall(r": ([^,]+)", parameters) for name, parameters in rows}


class Library:
    """Each function raises `StatusError` unless it succeeds. Arrays stand for their addresses."""

    def __init__(self, table: str, prefix: str) -> None:
        driver()
        self.file = ctypes.CDLL(str(folder() / SONAMES[table]))
        self.prefix, self.signatures = prefix, signatures(table)

    def __getattr__(self, short: str) -> Callable[..., None]:
        name = self.prefix + short
        versioned = re.sub(r"(_64)?$", r"_v2\1", name, count=1)
        name = versioned if versioned in self.signatures else name
        return caller(getattr(self.file, name), name, self.signatures[name])

    def create(self, function: str, *arguments: Any) -> int:
        """Calls a function whose first parameter takes a new handle."""
        handle = np.zeros(1, np.int64)
        getattr(self, function)(handle, *arguments)
        return int(handle[0])


@functools.cache
def driver() -> ctypes.CDLL:
    ours = folder() / "libcuda.so.1"
    file = ctypes.CDLL(str(ours) if ours.exists() else "libcuda.so.1")
    context = ctypes.c_void_p()
    started = file.cuInit(0) or file.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    if status := started or file.cuCtxSetCurrent(context):
        raise StatusError("cuInit", status)
    return file


def cuda(name: str, *arguments: Any) -> None:
    caller(getattr(driver(), name), name, [])(*arguments)


def made(name: str, *arguments: Any) -> int:
    """What a function of the driver writes to its first parameter."""
    result = np.zeros(1, np.int64)
    cuda(name, result, *arguments)
    return int(result[0])


class Device:
    """A copy of an array in the device's memory."""

    def __init__(self, values: Any) -> None:
        self.like = np.ascontiguousarray(values)
        self.address = made("cuMemAlloc_v2", max(self.like.nbytes, 1))
        self.write(self.like)

    def write(self, values: NDArray[Any]) -> None:
        cuda("cuMemcpyHtoD_v2", self, np.ascontiguousarray(values), values.nbytes)
        cuda("cuCtxSynchronize")

    def read(self) -> NDArray[Any]:
        values = np.empty_like(self.like)
        cuda("cuCtxSynchronize")
        cuda("cuMemcpyDtoH_v2", values, self, values.nbytes)
        return values

    def at(self, index: int) -> int:
        return self.address + index * self.like.itemsize

    def __del__(self, free: Callable[..., None] = cuda) -> None:
        free("cuMemFree_v2", self.address)


@contextmanager
def captured(stream: int) -> Iterator[Callable[[], None]]:
    """Captures the block's work on a stream. The function that it yields launches the graph."""
    graph, executable = np.zeros(1, np.int64), np.zeros(1, np.int64)
    cuda("cuStreamBeginCapture_v2", stream, 0)
    yield lambda: cuda("cuGraphLaunch", executable[0], stream)
    cuda("cuStreamEndCapture", stream, graph)
    cuda("cuGraphInstantiateWithFlags", executable, graph[0], 0)
    cuda("cuGraphDestroy", graph[0])
