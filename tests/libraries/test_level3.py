import numpy as np
import pytest
from client import BFLOAT, Device, captured, data_type, made, narrow, widen
from operands import LARGEST, ROUNDS, TYPES, after, real_type

each_type = pytest.mark.parametrize("letter", TYPES)


def half(values, uplo):
    return np.triu(values) if uplo else np.tril(values)


def operands(draw, types, shape, count, unit=1):
    (m, n, k), ops = shape, [draw.integer(0, 2), draw.integer(0, 2)]
    if unit > 1:
        ops = [1, 0]
    a = draw.matrix((count, m, k), types[0], ops[0], unit)
    b = draw.matrix((count, k, n), types[0], ops[1], unit)
    c = draw.matrix((count, m, n), types[1], 0, unit)
    return ops, a, b, c, after(ops[0], a.values) @ after(ops[1], b.values)


def shapes(draw):
    """Some are deep enough to be split, and some take many tiles."""
    yield from ([draw.size() for _ in range(3)] for _ in range(ROUNDS))
    yield [draw.size(20), draw.size(20), 10 * LARGEST + 7]
    yield [2 * LARGEST + 5, LARGEST + 3, LARGEST]


@each_type
def test_products(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for shape in shapes(draw):
        form, count = draw.choice([("", 1), ("_64", 1), ("Batched", 3), ("StridedBatched", 2)])
        ops, a, b, c, product = operands(draw, [dtype] * 2, shape, count)
        factors = alpha, beta = draw.scalar(dtype), draw.scalar(dtype)
        cublas.SetPointerMode(handle, on_device := draw.integer(0, 1))
        if on_device:
            factors = Device(alpha), Device(beta)
        forms = {
            "Batched": lambda it: (it.pointers, it.ld),
            "StridedBatched": lambda it: (it, it.ld, it.stride),
        }
        passed = forms.get(form, lambda it: (it, it.ld))
        arguments = (
            factors[0],
            *passed(a),
            *passed(b),
            factors[1],
            *passed(c),
            *[count][: count > 1],
        )
        getattr(cublas, f"{letter}gemm{form}")(handle, *ops, *shape, *arguments)
        c.check(alpha * product + beta * c.values, 0)


MIXED = [
    (np.float16, np.float16, np.float32, 68),
    (np.float16, np.float32, np.float32, 68),
    (BFLOAT, BFLOAT, np.float32, 68),
    (np.int8, np.int32, np.int32, 72),
    (np.int8, np.float32, np.float32, 68),
]


@pytest.mark.parametrize(("source", "target", "scale", "compute"), MIXED)
def test_mixed_products(cublas, handle, draw, source, target, scale, compute):
    # NVIDIA's library takes bytes only in aligned operands.
    unit = 4 if source == np.int8 else 1
    for shape in [*shapes(draw), [128, 128, 64], [128, 256, 96]]:
        shape = [-(-size // unit) * unit for size in shape]
        ops, a, b, c, product = operands(draw, [source, target], shape, 2, unit)
        alpha, beta = narrow([1], scale), narrow([draw.integer(0, 1)], scale)
        a, b, passed = ((it, data_type(it.dtype), it.ld, it.stride) for it in (a, b, c))
        cublas.GemmStridedBatchedEx(
            handle, *ops, *shape, alpha, *a, *b, beta, *passed, 2, compute, -1
        )
        c.check(widen(narrow(product + beta * c.values, target)), 0)


@pytest.mark.parametrize("letter", "SD")
def test_grouped_products(cublas, handle, draw, letter):
    dtype, counts = TYPES[letter], [2, 1, 3]
    sizes = [[draw.size(40) for _ in range(3)] for _ in counts]
    groups = [operands(draw, [dtype] * 2, *it) for it in zip(sizes, counts, strict=True)]
    ops, a, b, c, products = zip(*groups, strict=True)
    alphas, betas = np.array([1, 2, 3], dtype), np.array([0, 1, -1], dtype)

    def passed(matrices):
        pointers = np.concatenate([it.pointers.read() for it in matrices])
        return Device(pointers), np.int32([it.ld for it in matrices])

    numbers = [*np.int32(ops).T.copy(), *np.int32(sizes).T.copy()]
    arguments = alphas, *passed(a), *passed(b), betas, *passed(c), 3, np.int32(counts)
    getattr(cublas, f"{letter}gemmGroupedBatched")(handle, *numbers, *arguments)
    for result, product, alpha, beta in zip(c, products, alphas, betas, strict=True):
        result.check(alpha * product + beta * result.values, 0)


def test_temporary_memory_can_be_captured(cublas, handle, draw):
    shape, stream = [8, 8, 10 * LARGEST], made("cuStreamCreate", 1)
    ops, a, b, c, product = operands(draw, [np.float32] * 2, shape, 1)
    one, square, x = np.float32([1]), draw.matrix((8, 8), np.float32), draw.vector(8, np.float32)
    cublas.SetStream(handle, stream)
    with captured(stream) as launch:
        cublas.Sgemm(handle, *ops, *shape, one, a, a.ld, b, b.ld, one, c, c.ld)
        cublas.Strmv(handle, 0, 0, 0, 8, square, square.ld, x, x.step)
    launch()
    launch()
    c.check(2 * product + c.values, 0)
    x.check(np.tril(square.values) @ np.tril(square.values) @ x.values, 0)


@each_type
def test_symmetric(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        name, prime = draw.choice([("sy", 1), ("he", 2)][: 1 + (letter in "CZ")])
        m, n, side, uplo = draw.size(), draw.size(), draw.integer(0, 1), draw.integer(0, 1)
        alpha, beta, order = draw.scalar(dtype), draw.scalar(dtype), n if side else m
        a, b, c = (draw.matrix(shape, dtype) for shape in [(order, order), (m, n), (m, n)])
        getattr(cublas, f"{letter}{name}mm")(
            handle, side, uplo, m, n, alpha, a, a.ld, b, b.ld, beta, c, c.ld
        )
        whole = half(a.values, uplo) + after(prime, half(a.values, uplo))
        np.fill_diagonal(whole, whole.diagonal() / 2)
        c.check(alpha * (b.values @ whole if side else whole @ b.values) + beta * c.values, 0)


@each_type
def test_rank_updates(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        name, prime = draw.choice([("sy", 1), ("he", 2)][: 1 + (letter in "CZ")])
        form, scale = draw.choice(["rk", "r2k", "rkx"]), real_type(dtype) if prime == 2 else dtype
        n, k, uplo, op = draw.size(), draw.size(), draw.integer(0, 1), draw.choice([0, prime])
        alpha, beta = draw.scalar(scale if form == "rk" else dtype), draw.scalar(scale)
        start = draw.numbers((n, n), dtype)
        np.fill_diagonal(start, start.diagonal().real)
        a, b, c = (
            draw.matrix((n, k), dtype, op),
            draw.matrix((n, k), dtype, op),
            draw.store(start, dtype),
        )
        second = () if form == "rk" else (b, b.ld)
        getattr(cublas, f"{letter}{name}{form}")(
            handle, uplo, op, n, k, alpha, a, a.ld, *second, beta, c, c.ld
        )
        update = alpha * after(op, a.values) @ after(prime, after(op, (b if second else a).values))
        want = update + (form == "r2k") * after(prime, update) + beta * start
        if prime == 2:
            np.fill_diagonal(want, want.diagonal().real)
        c.check(np.where(half(np.ones((n, n)), uplo), want, start), 0)


@each_type
def test_triangular(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for m, n in [*([draw.size(), draw.size()] for _ in range(ROUNDS)), [20, 600]]:
        modes = side, uplo, op, unit = [draw.integer(0, most) for most in (1, 1, 2, 1)]
        order, alpha = n if side else m, narrow([draw.choice([1, -2])], dtype)
        a, b = (
            draw.store(draw.dominant((2, order, order), dtype), dtype),
            draw.matrix((2, m, n), dtype),
        )
        triangle = half(a.values, uplo)
        if unit:
            triangle[:, range(order), range(order)] = 1
        triangle, c = after(op, triangle), draw.choice([b, draw.matrix((2, m, n), dtype)])
        getattr(cublas, f"{letter}trmm")(handle, *modes, m, n, alpha, a, a.ld, b, b.ld, c, c.ld)
        products = alpha * (b.values @ triangle if side else triangle @ b.values)
        c.check([products[0], c.values[1]], 30)
        getattr(cublas, f"{letter}trsm")(handle, *modes, m, n, 1 / alpha, a, a.ld, c, c.ld)
        c.check([b.values[0], c.values[1]], 30)
        c = draw.store(products, dtype)
        getattr(cublas, f"{letter}trsmBatched")(
            handle, *modes, m, n, 1 / alpha, a.pointers, a.ld, c.pointers, c.ld, 2
        )
        c.check(b.values, 30)


@each_type
def test_sums_and_diagonals(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        shape, ops, side = (
            (draw.size(), draw.size()),
            [draw.integer(0, 2) for _ in "ab"],
            draw.integer(0, 1),
        )
        a, b, c = (draw.matrix(shape, dtype, op) for op in [*ops, 0])
        alpha, beta, x = draw.scalar(dtype), draw.scalar(dtype), draw.vector(shape[side], dtype)
        getattr(cublas, f"{letter}geam")(
            handle, *ops, *shape, alpha, a, a.ld, beta, b, b.ld, c, c.ld
        )
        getattr(cublas, f"{letter}dgmm")(handle, side, *shape, c, c.ld, x, x.step, c, c.ld)
        total = alpha * after(ops[0], a.values) + beta * after(ops[1], b.values)
        c.check(total * (x.values if side else x.values[:, None]), 0)
