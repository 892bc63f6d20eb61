import numpy as np
import pytest
from client import BFLOAT, Device, data_type, narrow, widen
from operands import LARGEST, ROUNDS, TYPES, assert_close, real_type

each_type = pytest.mark.parametrize("letter", TYPES)
MIXED = {"S": "S", "D": "D", "C": "Sc", "Z": "Dz"}
SCALED = {"S": "S", "D": "D", "C": "Cs", "Z": "Zd"}


def routine(cublas, draw, name):
    return getattr(cublas, name + draw.choice(["", "_64"]))


@each_type
def test_updates(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        n, alpha = draw.size() * draw.choice([1, LARGEST // 3]), draw.scalar(dtype)
        real, sine = draw.scalar(real_type(dtype)), draw.scalar(dtype)
        x, y = draw.vector(n, dtype), draw.vector(n, dtype)
        pair, u, v = (x, x.step, y, y.step), x.values, y.values
        routine(cublas, draw, f"{letter}axpy")(handle, n, alpha, *pair)
        v = v + alpha * u
        routine(cublas, draw, f"{letter}swap")(handle, n, *pair)
        u, v = v, u
        routine(cublas, draw, f"{letter}rot")(handle, n, *pair, real, sine)
        u, v = real * u + sine * v, real * v - sine.conj() * u
        routine(cublas, draw, f"{letter}scal")(handle, n, alpha, x, abs(x.step))
        routine(cublas, draw, f"{SCALED[letter]}scal")(handle, n, real, y, abs(y.step))
        x.check(alpha * u, 0)
        y.check(real * v, 0)
        routine(cublas, draw, f"{letter}copy")(handle, n, *pair)
        y.check(alpha * u, 0)


@each_type
def test_reductions(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        n, on_device = draw.size() * draw.choice([1, LARGEST // 3]), draw.integer(0, 1)
        cublas.SetPointerMode(handle, on_device)

        def result(name, kind, *operands, n=n, on_device=on_device):
            place = Device(np.zeros(1, kind)) if on_device else np.zeros(1, kind)
            getattr(cublas, name)(handle, n, *operands, place)
            return (place.read() if on_device else place)[0]

        x, y = draw.vector(n, dtype, (1, 3)), draw.vector(n, dtype)
        sizes = abs(x.values.real) + abs(x.values.imag)
        assert result(f"I{letter.lower()}amax", np.int32, x, x.step) == sizes.argmax() + 1
        assert result(f"I{letter.lower()}amin_64", np.int64, x, x.step) == sizes.argmin() + 1
        assert result(f"{MIXED[letter]}asum", real_type(dtype), x, x.step) == sizes.sum()
        norm = result(f"{MIXED[letter]}nrm2", real_type(dtype), x, x.step)
        assert_close(norm, np.linalg.norm(x.values), dtype)
        for suffix, left in (("u", x.values), ("c", x.values.conj())):
            name = f"{letter}dot{suffix * (letter in 'CZ')}"
            assert result(name, dtype, x, x.step, y, y.step) == left @ y.values


@pytest.mark.parametrize("letter", "SD")
def test_norm_keeps_its_range(cublas, handle, letter):
    dtype, norm = TYPES[letter], np.zeros(1, TYPES[letter])
    for scale in (np.finfo(dtype).max / 8, np.finfo(dtype).tiny):
        getattr(cublas, f"{letter}nrm2")(
            handle, 2, Device(np.array([3, 4], dtype) * scale), 1, norm
        )
        assert norm[0] / scale == pytest.approx(5, rel=1e-6)


def test_copy_keeps_every_bit(cublas, handle):
    bits = np.array([0x7F800001, 0xFFC12345, 1, 0x80000000], np.uint32)
    copy = Device(np.zeros_like(bits))
    cublas.Scopy(handle, 4, Device(bits), 1, copy, 1)
    assert (copy.read() == bits).all()


@each_type
def test_a_rotation_clears_the_second_number(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        first, second = (draw.scalar(dtype) for _ in range(2))
        a, b, c, s = first.copy(), second.copy(), np.zeros(1, real_type(dtype)), np.zeros(1, dtype)
        getattr(cublas, f"{letter}rotg")(handle, a, b, c, s)
        rotated = [c * first + s * second, c * second - s.conj() * first, c**2 + abs(s) ** 2]
        assert_close(np.concatenate(rotated), [a[0], 0, 1], dtype)


@pytest.mark.parametrize("letter", "SD")
def test_so_does_a_modified_one(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        weights = [draw.choice([1, 3, 2.0**-30, 2.0**30]) for _ in range(2)]
        start = np.array([*weights, draw.integer(1, 5), draw.integer(-5, 5)], dtype)
        numbers, h = Device(start), Device(np.zeros(5, dtype))
        cublas.SetPointerMode(handle, 1)
        getattr(cublas, f"{letter}rotmg")(handle, *(numbers.at(index) for index in range(4)), h)
        pair = Device(start[2:])
        getattr(cublas, f"{letter}rotm")(handle, 1, pair.at(0), 1, pair.at(1), 1, h)
        d1, d2, x, _ = widen(numbers.read())
        length = np.sqrt(widen(start[:2]) @ widen(start[2:]) ** 2)
        assert_close(np.sqrt([d1, d2]) * abs(pair.read()) / length, [1, 0], dtype)
        assert_close(pair.read()[0] / x, 1, dtype)


@pytest.mark.parametrize("dtype", [np.float16, BFLOAT, np.float32])
def test_ex_forms(cublas, handle, draw, dtype):
    n, kind, two = 37, data_type(dtype), np.float32([2])
    x, y = draw.vector(n, dtype, (2,)), draw.vector(n, dtype)
    pair, result = (x, kind, x.step, y, kind, y.step), np.zeros(1, dtype)
    cublas.AxpyEx(handle, n, two, 0, *pair, 0)
    cublas.ScalEx(handle, n, two, 0, x, kind, x.step, 0)
    cublas.RotEx(handle, n, *pair, narrow([0], dtype), narrow([1], dtype), kind, 0)
    u, v = y.values + 2 * x.values, -2 * x.values
    x.check(u, 0)
    y.check(v, 0)
    cublas.DotEx(handle, n, *pair, result, kind, 0)
    assert_close(widen(result), u @ v, dtype, 1)
    cublas.Nrm2Ex(handle, n, x, kind, x.step, result, kind, 0)
    assert_close(widen(result), np.linalg.norm(u), dtype, 2)
