"""Scrambled Sobol numbers, which no recording can check, since they are not NVIDIA's."""

import ctypes
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from client import Device, Library

DIMENSIONS, POINTS = 5, 256
# The generator and the set of direction vectors, for each number of bits.
SCRAMBLED = {32: (202, 102), 64: (204, 104)}
each_width = pytest.mark.parametrize("bits", SCRAMBLED)


@pytest.fixture(scope="module")
def curand():
    return Library("curand", "curand")


def generated(curand, kind, bits):
    generator = curand.create("CreateGenerator", kind)
    curand.SetQuasiRandomGeneratorDimensions(generator, DIMENSIONS)
    output = Device(np.zeros((DIMENSIONS, POINTS), f"uint{bits}"))
    generate = curand.Generate if bits == 32 else curand.GenerateLongLong
    generate(generator, output, DIMENSIONS * POINTS)
    return output.read()


def table(address, bits, count):
    return np.frombuffer(ctypes.string_at(address, count * bits // 8), f"uint{bits}")


@each_width
def test_the_points_are_scrambled_and_stay_stratified(curand, bits):
    kind = SCRAMBLED[bits][0]
    points, plain = generated(curand, kind, bits), generated(curand, kind - 1, bits)
    assert not np.array_equal(points ^ points[:, :1], plain)
    for dimension in points:
        assert sorted(dimension >> (bits - 8)) == list(range(POINTS))
    squares = 16 * (points[0] >> (bits - 4)) + (points[1] >> (bits - 4))
    assert sorted(squares) == list(range(POINTS))


@each_width
def test_the_generator_follows_the_tables_that_kernels_get(curand, bits):
    kind, vector_set = SCRAMBLED[bits]
    vectors = table(
        curand.create(f"GetDirectionVectors{bits}", vector_set), bits, DIMENSIONS * bits
    )
    point = table(curand.create(f"GetScrambleConstants{bits}"), bits, DIMENSIONS)
    for index, found in enumerate(generated(curand, kind, bits).T):
        np.testing.assert_array_equal(found, point)
        lowest_zero = (~index & index + 1).bit_length() - 1
        point = point ^ vectors[lowest_zero::bits]


@pytest.mark.ours
def test_the_difference_from_nvidia_is_told():
    script = "import client; client.Library('curand', 'curand').create('GetScrambleConstants32')"
    command = [sys.executable, "-B", "-c", script]
    done = subprocess.run(
        command, cwd=Path(__file__).parent, capture_output=True, text=True, check=True, timeout=60
    )
    assert "not NVIDIA's" in done.stderr
