"""Runs NAME.cl through the system's OpenCL loader."""

import ctypes
import os
import re
import struct
from collections.abc import Sequence
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

import numpy as np
from workload import Array, BenchError, Dim3

CL_DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
CL_DEVICE_NAME = 0x102B
CL_PROGRAM_BUILD_LOG = 0x1183
CL_MEM_READ_WRITE = c_uint64(1)
CL_MEM_READ_ONLY_COPY_HOST_PTR = c_uint64(4 | 32)
CL_MEM_OBJECT_IMAGE2D = 0x10F1
CL_R_FLOAT = struct.pack("2I", 0x10B0, 0x10DE)
# The leading fields of cl_image_desc; the rest are zero.
IMAGE_DESC = struct.Struct("I2N48x")
CL_TRUE = 1
NO_EVENTS = (0, None, None)
BUILD_OPTIONS = b"-cl-std=CL3.0"


class OpenClDevice:
    """The device ZLUDA_DEVICE names (default 0:0), with an in-order queue and one kernel built."""

    def __init__(self, definition: Path, options: bytes = b"") -> None:
        self._library = ctypes.CDLL("libOpenCL.so.1")
        self._device = self._select(os.environ.get("ZLUDA_DEVICE") or "0:0")
        self.name = self._text("clGetDeviceInfo", self._device, CL_DEVICE_NAME)
        self._context = self._create("clCreateContext", None, 1, byref(self._device), None, None)
        self._queue = self._create(
            "clCreateCommandQueueWithProperties", self._context, self._device, None
        )
        program = self._build(definition.with_suffix(".cl").read_bytes(), BUILD_OPTIONS + options)
        self._kernel = self._create("clCreateKernel", program, definition.stem.encode())

    def allocate(self, size: int) -> np.uint64:
        buffer = self._create(
            "clCreateBuffer", self._context, CL_MEM_READ_WRITE, c_size_t(size), None
        )
        return np.uint64(buffer.value or 0)

    def texture(self, pixels: Array) -> np.uint64:
        height, width = pixels.shape
        layout = CL_R_FLOAT, IMAGE_DESC.pack(CL_MEM_OBJECT_IMAGE2D, width, height)
        image = self._create(
            "clCreateImage", self._context, CL_MEM_READ_ONLY_COPY_HOST_PTR, *layout, pixels.ctypes
        )
        return np.uint64(image.value or 0)

    def upload(self, buffer: np.uint64, array: Array) -> None:
        self._transfer("clEnqueueWriteBuffer", buffer, array)

    def download(self, buffer: np.uint64, array: Array) -> None:
        self._transfer("clEnqueueReadBuffer", buffer, array)

    def bind(self, grid: Dim3, block: Dim3, args: Sequence[np.generic]) -> None:
        for index, arg in enumerate(args):
            self._call("clSetKernelArg", self._kernel, index, c_size_t(arg.nbytes), arg.tobytes())
        total = (c_size_t * 3)(*(count * size for count, size in zip(grid, block, strict=True)))
        local = (c_size_t * 3)(*block)
        self._launch_args = (self._queue, self._kernel, 3, None, total, local, *NO_EVENTS)

    def run(self, launches: int) -> None:
        for _ in range(launches):
            self._call("clEnqueueNDRangeKernel", *self._launch_args)
        self._call("clFinish", self._queue)

    def _select(self, choice: str) -> c_void_p:
        indices = re.fullmatch(r"(\d+):(\d+)", choice)
        if indices is None:
            raise BenchError(f"ZLUDA_DEVICE must be platform:device indices, not {choice!r}")
        try:
            platform = self._list("clGetPlatformIDs")[int(indices[1])]
            return self._list("clGetDeviceIDs", platform, CL_DEVICE_TYPE_ALL)[int(indices[2])]
        except IndexError:
            raise BenchError(f"there is no OpenCL device {choice}") from None

    def _build(self, source: bytes, options: bytes) -> c_void_p:
        program = self._create(
            "clCreateProgramWithSource", self._context, 1, byref(c_char_p(source)), None
        )
        try:
            self._call("clBuildProgram", program, 0, None, options, None, None)
        except BenchError as error:
            log = self._text("clGetProgramBuildInfo", program, self._device, CL_PROGRAM_BUILD_LOG)
            raise BenchError(f"{error}\n{log}") from None
        return program

    def _transfer(self, function: str, buffer: np.uint64, array: Array) -> None:
        region = (c_size_t(0), c_size_t(array.nbytes), array.ctypes)
        self._call(function, self._queue, c_void_p(int(buffer)), CL_TRUE, *region, *NO_EVENTS)

    def _list(self, function: str, *args: object) -> list[c_void_p]:
        count = c_uint()
        self._call(function, *args, 0, None, byref(count))
        handles = (c_void_p * count.value)()
        self._call(function, *args, count, handles, None)
        return [c_void_p(handle) for handle in handles]

    def _text(self, function: str, *args: object) -> str:
        size = c_size_t()
        self._call(function, *args, c_size_t(0), None, byref(size))
        text = ctypes.create_string_buffer(size.value)
        self._call(function, *args, size, text, None)
        return text.value.decode(errors="replace").strip()

    def _create(self, function: str, *args: object) -> c_void_p:
        constructor = getattr(self._library, function)
        constructor.restype = c_void_p
        status = c_int()
        handle = constructor(*args, byref(status))
        if status.value != 0:
            raise BenchError(f"{function} returned {status.value}")
        return c_void_p(handle)

    def _call(self, function: str, *args: object) -> None:
        status = getattr(self._library, function)(*args)
        if status != 0:
            raise BenchError(f"{function} returned {status}")
