"""One side of a comparison: a workload loaded on one device, ready to be checked and timed."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Protocol

import numpy as np
from cuda_device import CudaDevice
from opencl_device import OpenClDevice
from workload import Argument, Array, Dim3, Output, Size, Texture, load_case

OPENCL = "opencl"


class Device(Protocol):
    """A driver with one kernel loaded. A buffer or texture is the kernel's 64-bit argument."""

    name: str

    def allocate(self, size: int) -> np.uint64: ...

    def texture(self, pixels: Array) -> np.uint64: ...

    def upload(self, buffer: np.uint64, array: Array) -> None: ...

    def download(self, buffer: np.uint64, array: Array) -> None: ...

    def bind(self, grid: Dim3, block: Dim3, args: Sequence[np.generic]) -> None:
        """Fixes the shape and arguments of later launches."""

    def run(self, launches: int) -> None:
        """Launches the kernel that many times, then waits for the device."""


class Side:
    """`target` is OPENCL or the path of a libcuda. `options` add to the twin's build."""

    def __init__(
        self, target: str, definition: Path, size: Size, seed: int, options: bytes = b""
    ) -> None:
        self._case = load_case(definition, size, seed)
        self._device: Device = (
            OpenClDevice(definition, options)
            if target == OPENCL
            else CudaDevice(target, definition)
        )
        self._outputs: list[tuple[np.uint64, Array]] = []
        args = [self._place(arg) for arg in self._case.args]
        self._device.bind(self._case.grid, self._case.block, args)

    def device_name(self) -> str:
        return self._device.name

    def check(self) -> None:
        """Resets the outputs, launches once, and raises BenchError if the result is wrong."""
        for buffer, initial in self._outputs:
            self._device.upload(buffer, initial)
        self._device.run(1)
        results = []
        for buffer, initial in self._outputs:
            results.append(initial.copy())
            self._device.download(buffer, results[-1])
        self._case.check(*results)

    def sample(self, launches: int, samples: int) -> list[float]:
        """Seconds per launch of each batch, after one untimed launch to retake the device."""
        self._device.run(1)
        times = []
        for _ in range(samples):
            start = time.perf_counter()
            self._device.run(launches)
            times.append((time.perf_counter() - start) / launches)
        return times

    def _place(self, arg: Argument) -> np.generic:
        if isinstance(arg, np.generic):
            return arg
        if isinstance(arg, Texture):
            return self._device.texture(arg.pixels)
        if isinstance(arg, Output):
            buffer = self._device.allocate(arg.initial.nbytes)
            self._outputs.append((buffer, arg.initial))
        else:
            buffer = self._device.allocate(arg.nbytes)
            self._device.upload(buffer, np.ascontiguousarray(arg))
        return buffer
