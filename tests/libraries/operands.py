"""Random operands in padded storage, whose padding must stay as it was."""

import os
from collections.abc import Sequence
from typing import Any, TypeVar

import numpy as np
from client import BFLOAT, Device, narrow, widen

T = TypeVar("T")
Shape = Sequence[int]

TYPES = {"S": np.float32, "D": np.float64, "C": np.complex64, "Z": np.complex128}
# The emulator is a thousand times slower than a CPU.
ROUNDS = int(os.environ.get("ROUNDS", "12"))
LARGEST = int(os.environ.get("LARGEST", "300"))


def real_type(dtype: Any) -> Any:
    return np.zeros(0, dtype).real.dtype


def epsilon(dtype: Any) -> float:
    if dtype == BFLOAT:
        return 2.0**-7
    return 0 if np.dtype(dtype).kind == "i" else float(np.finfo(dtype).eps)


def assert_close(got: Any, want: Any, dtype: Any, slack: float = 8) -> None:
    """The error is measured against the largest value."""
    bound = slack * epsilon(dtype) * np.abs(want).max(initial=1)
    np.testing.assert_allclose(got, want, rtol=0, atol=bound)


def after(operation: int, a: Any) -> Any:
    return [a, a.swapaxes(-1, -2), a.swapaxes(-1, -2).conj()][operation]


class Strided:
    """Values at the given places of a buffer that is otherwise NaN, or 99 for integers."""

    # A vector has the first of these, and a matrix the rest.
    step: int
    ld: int
    stride: int
    pointers: Device

    def __init__(self, values: Any, places: Any, dtype: Any, start: int = 0) -> None:
        self.places, self.dtype, self.start = places + start, dtype, start
        filler = 99 if np.dtype(dtype).kind == "i" else np.nan
        self.image = narrow(np.full(self.places.max(initial=start) + 3, filler), dtype)
        self.image[self.places] = narrow(values, dtype)
        self.values = widen(self.image[self.places])
        self.device = Device(self.image)

    def __int__(self) -> int:
        return self.device.at(self.start)

    def read(self) -> Any:
        now = self.device.read()
        values = widen(now[self.places])
        now[self.places] = self.image[self.places]
        assert now.tobytes() == self.image.tobytes(), "the padding has changed"
        return values

    def check(self, want: Any, slack: float = 8) -> None:
        assert_close(self.read(), want, self.dtype, slack)


class Draw:
    def __init__(self, generator: np.random.Generator) -> None:
        self.generator = generator

    def integer(self, least: int, most: int) -> int:
        return int(self.generator.integers(least, most + 1))

    def choice(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def size(self, most: int = LARGEST) -> int:
        """Small, odd and round sizes are all likely."""
        most = min(most, LARGEST)
        size = self.integer(1, self.choice([2, 9, 40, most, most]))
        return min(most, self.choice([size, size, -(-size // 16) * 16]))

    def numbers(self, shape: Shape, dtype: Any, most: int = 3) -> Any:
        """Whole numbers, whose sums of products are exact in any order."""
        parts = self.generator.integers(-most, most + 1, (2, *shape))
        return parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0] * 1.0

    def scalar(self, dtype: Any) -> Any:
        value = self.choice([0, 1, *(self.numbers((4,), dtype))])
        return narrow([value], dtype)

    def vector(self, length: int, dtype: Any, increments: Shape = (1, 1, 2, -1, -3)) -> Strided:
        step = self.choice(increments)
        places = np.arange(length)[:: np.sign(step)] * abs(step)
        vector = Strided(self.numbers((length,), dtype), places, dtype, self.integer(0, 1))
        vector.step = step
        return vector

    def store(self, values: Any, dtype: Any, unit: int = 1) -> Strided:
        """Column-major, and with a batch in front if there are three axes."""
        *batch, rows, columns = values.shape
        ld = -(-max(rows + self.choice([0, 0, 1, 8]), 1) // unit) * unit
        stride = ld * columns + unit * self.choice([0, 3])
        places = np.arange(rows)[:, None] + ld * np.arange(columns)
        if batch:
            places = places + stride * np.arange(batch[0])[:, None, None]
        matrix = Strided(values, places, dtype, unit * self.choice([0, 0, 1]))
        matrix.ld, matrix.stride = ld, stride
        starts = [matrix.device.at(matrix.start + stride * at) for at in range(max([1, *batch]))]
        matrix.pointers = Device(np.array(starts, np.int64))
        return matrix

    def matrix(self, shape: Shape, dtype: Any, operation: int = 0, unit: int = 1) -> Strided:
        """It has this shape after the operation."""
        return self.store(after(operation, self.numbers(shape, dtype)), dtype, unit)

    def dominant(self, shape: Shape, dtype: Any) -> Any:
        """Well conditioned, as are its triangles, even with ones for their diagonals."""
        values = self.numbers(shape, dtype) / (8 * max(shape[-2:]))
        return values + self.choice([1, -2]) * np.eye(shape[-2], shape[-1])
