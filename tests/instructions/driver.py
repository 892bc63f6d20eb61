"""Runs one case through the most basic calls of a CUDA driver library."""

from __future__ import annotations

import ctypes
import json
import subprocess
from collections.abc import Sequence
from ctypes import byref, c_int, c_size_t, c_uint, c_uint64, c_void_p

from corpus import POISON, Case

# Poison after each output, which a kernel must leave alone.
GUARD = POISON * 64
# Some `wmma` cases on doubles have a stride that leads past their input, where the GPU had zeros.
PADDING = bytes(256)
# The most that CUDA's error log holds.
LOG_BYTES = 25600


class DriverError(Exception):
    """The library reported an error or misbehaved; its state can no longer be trusted."""


class ModuleRejected(DriverError):
    """The library declined the PTX, which leaves it fit for the next case."""


class Driver:
    def __init__(self, path: str) -> None:
        self._library = ctypes.CDLL(path)
        self._log_position = c_uint()
        device, context = c_int(), c_void_p()
        self._call("cuInit", c_uint(0))
        self._call("cuDeviceGet", byref(device), c_int(0))
        self._call("cuDevicePrimaryCtxRetain", byref(context), device)
        self._call("cuCtxSetCurrent", context)

    def run(self, case: Case) -> list[bytes]:
        """The contents of each output buffer after one launch."""
        module, function = c_void_p(), c_void_p()
        self._call("cuModuleLoadData", byref(module), case.ptx.encode(), error=ModuleRejected)
        self._call(
            "cuModuleGetFunction",
            byref(function),
            module,
            case.entry.encode(),
            error=ModuleRejected,
        )

        inputs = [
            ctypes.create_string_buffer(item.data)
            if item.by_value
            else self._upload(item.data + PADDING)
            for item in case.inputs
        ]
        outputs = [self._upload(POISON * len(item.data) + GUARD) for item in case.expected]
        arguments = [*inputs, *outputs]
        addresses = (c_void_p * len(arguments))(
            *(ctypes.addressof(argument) for argument in arguments)
        )
        shape = [c_uint(extent) for extent in case.grid + case.block]
        self._call("cuLaunchKernel", function, *shape, c_uint(0), None, addresses, None)
        self._call("cuCtxSynchronize")

        results = []
        for pointer, item in zip(outputs, case.expected, strict=True):
            data = self._download(pointer, len(item.data) + len(GUARD))
            if not data.endswith(GUARD):
                raise DriverError(f"the guard bytes after output {item.name} changed")
            results.append(data[: len(item.data)])
        for argument in arguments:
            if isinstance(argument, c_uint64):
                self._call("cuMemFree_v2", argument)
        self._call("cuModuleUnload", module)
        return results

    def _upload(self, data: bytes) -> c_uint64:
        pointer = c_uint64()
        self._call("cuMemAlloc_v2", byref(pointer), c_size_t(len(data)))
        self._call("cuMemcpyHtoD_v2", pointer, data, c_size_t(len(data)))
        return pointer

    def _download(self, pointer: c_uint64, size: int) -> bytes:
        host = ctypes.create_string_buffer(size)
        self._call("cuMemcpyDtoH_v2", host, pointer, c_size_t(size))
        return host.raw

    def _call(self, name: str, *arguments: object, error: type[DriverError] = DriverError) -> None:
        function = getattr(self._library, name, None)
        if function is None:
            raise DriverError(f"the library does not export {name}")
        status = function(*arguments)
        if status != 0:
            raise error(f"{name} returned {status}{self._logged_errors()}")

    def _logged_errors(self) -> str:
        """What the library has logged since the last look, if it is of CUDA 12.9 or later."""
        dump = getattr(self._library, "cuLogsDumpToMemory", None)
        text, size = ctypes.create_string_buffer(LOG_BYTES), c_size_t(LOG_BYTES)
        if dump is None or dump(byref(self._log_position), text, byref(size), c_uint(0)) != 0:
            return ""
        return "".join(f"\n  {line}" for line in text.value.decode(errors="replace").splitlines())


class Interpreter:
    """Stands in for a driver, by the translator's reference interpreter."""

    def __init__(self, command: Sequence[str]) -> None:
        self._process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )

    def run(self, case: Case) -> list[bytes]:
        assert self._process.stdin is not None and self._process.stdout is not None
        inputs = [(item.by_value, item.data + PADDING) for item in case.inputs]
        outputs = [(False, POISON * len(item.data)) for item in case.expected]
        parameters = [{"by_value": flag, "data": data.hex()} for flag, data in inputs + outputs]
        request = {"ptx": case.ptx, "entry": case.entry, "grid": case.grid, "block": case.block}
        print(
            json.dumps(request | {"parameters": parameters}), file=self._process.stdin, flush=True
        )
        line = self._process.stdout.readline()
        if not line:
            raise DriverError("the interpreter ended")
        answer = json.loads(line)
        if "error" in answer:
            raise ModuleRejected(answer["error"])
        return [bytes.fromhex(data) for data in answer["buffers"][-len(outputs) :]]
