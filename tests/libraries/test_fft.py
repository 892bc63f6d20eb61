import numpy as np
import pytest
from client import BFLOAT, Device, Library, captured, data_type, made, narrow, widen
from operands import LARGEST, ROUNDS, Strided, assert_close, real_type

each_type = pytest.mark.parametrize("dtype", [np.complex64, np.complex128])
each_kind = pytest.mark.parametrize("kind", ["complex", "from real", "to real"])


@pytest.fixture(scope="module")
def cufft():
    return Library("cufft", "cufft")


def problem(draw, kind, dtype, shape, count):
    """The input, the output and their types, and the direction."""
    axes, size = range(1, len(shape) + 1), np.prod(shape)
    if kind == "complex":
        x, sign = draw.numbers((count, *shape), dtype), draw.choice([-1, 1])
        y = np.fft.fftn(x, shape, axes) if sign < 0 else np.fft.ifftn(x, shape, axes) * size
        return [x, y], [dtype, dtype], sign
    x = draw.numbers((count, *shape), real_type(dtype))
    if kind == "from real":
        return [x, np.fft.rfftn(x, shape, axes)], [real_type(dtype), dtype], -1
    return [np.fft.rfftn(x, shape, axes), x * size], [dtype, real_type(dtype)], 1


def make_plan(cufft, shape, count, sides, execution):
    plan = cufft.create("Create")
    cufft.XtMakePlanMany(
        plan, len(shape), np.int64(shape), *sides, count, np.zeros(1, np.int64), execution
    )
    return plan


def embedded(draw, values, dtype):
    """Padded, and either one array after another or interleaved."""
    count, *shape = values.shape
    sizes = [size + draw.choice([0, 0, 2]) for size in shape]
    stride, distance = draw.choice([(1, np.prod(sizes)), (2, 2 * np.prod(sizes) + 2), (count, 1)])
    places = np.ravel_multi_index(np.indices(shape), sizes) * stride
    places = places + distance * np.arange(count).reshape(-1, *[1] * len(shape))
    return Strided(values, places, dtype), (np.int64(sizes), stride, distance, data_type(dtype))


def random_shape(draw):
    rank = draw.integer(1, 3)
    return [draw.size([300, 40, 13][rank - 1]) + 1 for _ in range(rank)]


@each_type
@each_kind
def test_advanced_layouts(cufft, draw, kind, dtype):
    for _ in range(1 + ROUNDS // 2):
        shape, count = random_shape(draw), draw.integer(1, 5)
        (x, y), types, sign = problem(draw, kind, dtype, shape, count)
        (source, first), (target, second) = (
            embedded(draw, x, types[0]),
            embedded(draw, 0 * y, types[1]),
        )
        plan = make_plan(cufft, shape, count, [*first, *second], data_type(dtype))
        cufft.XtExec(plan, source, target, sign)
        assert_close(widen(target.device.read()[target.places]), y, dtype, 30)
        cufft.Destroy(plan)


def in_place(cufft, draw, kind, dtype, shape, count):
    (x, y), types, sign = problem(draw, kind, dtype, shape, count)
    memory = np.zeros((y if kind == "from real" else x).shape, dtype)
    memory.view(types[0])[..., : x.shape[-1]] = x
    data, sides = Device(memory), [value for it in types for value in (0, 1, 1, data_type(it))]
    plan, stream = (
        make_plan(cufft, shape, count, sides, data_type(dtype)),
        made("cuStreamCreate", 1),
    )
    cufft.SetStream(plan, stream)
    with captured(stream) as launch:
        cufft.XtExec(plan, data, data, sign)
    launch()
    assert_close(data.read().view(types[1])[..., : y.shape[-1]], y, dtype, 30)
    cufft.Destroy(plan)


@each_type
@each_kind
def test_in_place(cufft, draw, kind, dtype):
    for _ in range(1 + ROUNDS // 3):
        in_place(cufft, draw, kind, dtype, random_shape(draw), draw.integer(1, 5))


@each_type
@each_kind
def test_long_lines(cufft, draw, kind, dtype):
    """Too long for a GPU's local memory: smooth, prime, and along a strided axis."""
    for shape in [[6000], [2053], [2048, 4], [19 * 17 * 13 * 2]][: 1 + LARGEST // 40]:
        in_place(cufft, draw, kind, dtype, shape, 2)


@pytest.mark.parametrize(("dtype", "types"), [(np.float16, (2, 6)), (BFLOAT, (14, 15))])
def test_half_precision(cufft, draw, dtype, types):
    x = draw.numbers((3, 8, 32), np.float32)
    signal, spectrum = Device(narrow(x, dtype)), Device(np.zeros((3, 8, 17, 2), dtype))
    plan = make_plan(cufft, [8, 32], 3, [0, 1, 1, types[0], 0, 1, 1, types[1]], types[1])
    cufft.XtExec(plan, signal, spectrum, -1)
    assert_close(widen(spectrum.read()) @ [1, 1j], np.fft.rfft2(x), dtype, 4)
