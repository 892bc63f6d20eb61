import numpy as np
import pytest
from operands import ROUNDS, TYPES, Strided, after, real_type

each_type = pytest.mark.parametrize("letter", TYPES)


def stored(draw, values, dtype, storage, below, above):
    """The elements within a band, their mask, and the arguments that describe them."""
    i, j = np.indices(values.shape)
    mask, rows = (i - j <= below) & (j - i <= above), len(values)
    ld = (below + above + 1 if storage == "band" else rows) + draw.integer(0, 2)
    packed = np.cumsum(mask.T).reshape(mask.T.shape).T - 1
    places = {"full": i + j * ld, "band": above + i - j + j * ld, "packed": packed}[storage]
    matrix = Strided(values[mask], places[mask], dtype)
    return matrix, mask, (matrix,) if storage == "packed" else (matrix, ld)


def triangle(draw, values, dtype, storage, uplo):
    width = draw.integer(0, len(values)) if storage == "band" else len(values)
    matrix, mask, arguments = stored(draw, values, dtype, storage, *([width, 0][:: 1 - 2 * uplo]))
    return matrix, mask, [len(values), width][: 1 + (storage == "band")], arguments


def mirrored(values, mask, is_hermitian):
    half = values * mask
    other = after(2 if is_hermitian else 1, half)
    return half + other - np.diag(half.diagonal().real if is_hermitian else half.diagonal())


@each_type
def test_general(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(2 * ROUNDS):
        m, n, op, count = draw.size(), draw.size(), draw.integer(0, 2), draw.integer(1, 3)
        alpha, beta, a = draw.scalar(dtype), draw.scalar(dtype), draw.matrix((count, m, n), dtype)
        rows, columns = (n, m) if op else (m, n)
        x, y = draw.vector(columns, dtype), draw.vector(rows, dtype)
        vectors = x, x.step, beta, y, y.step
        getattr(cublas, f"{letter}gemv")(handle, op, m, n, alpha, a, a.ld, *vectors)
        want = alpha * after(op, a.values[0]) @ x.values + beta * y.values
        y.check(want, 0)

        below, above, values = draw.integer(0, m), draw.integer(0, n), draw.numbers((m, n), dtype)
        _, mask, band = stored(draw, values, dtype, "band", below, above)
        getattr(cublas, f"{letter}gbmv_64")(handle, op, m, n, below, above, alpha, *band, *vectors)
        y.check(alpha * after(op, values * mask) @ x.values + beta * want, 0)

        x, y = draw.matrix((count, columns, 1), dtype), draw.matrix((count, rows, 1), dtype)
        if draw.integer(0, 1):
            operands = a.pointers, a.ld, x.pointers, 1, beta, y.pointers, 1
            getattr(cublas, f"{letter}gemvBatched")(handle, op, m, n, alpha, *operands, count)
        else:
            operands = a, a.ld, a.stride, x, 1, x.stride, beta, y, 1, y.stride
            getattr(cublas, f"{letter}gemvStridedBatched")(
                handle, op, m, n, alpha, *operands, count
            )
        y.check(alpha * after(op, a.values) @ x.values + beta * y.values, 0)


@each_type
def test_general_update(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for _ in range(ROUNDS):
        m, n, alpha = draw.size(), draw.size(), draw.scalar(dtype)
        a, x, y = draw.matrix((m, n), dtype), draw.vector(m, dtype), draw.vector(n, dtype)
        suffix = draw.choice("uc") * (letter in "CZ")
        getattr(cublas, f"{letter}ger{suffix}")(handle, m, n, alpha, x, x.step, y, y.step, a, a.ld)
        a.check(
            a.values + alpha * np.outer(x.values, y.values.conj() if suffix == "c" else y.values), 0
        )


def symmetric_names(letter):
    if letter in "SD":
        return {"sy": "full", "sb": "band", "sp": "packed"}
    return {"sy": "full", "he": "full", "hb": "band", "hp": "packed"}


@each_type
def test_symmetric(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for name, storage in list(symmetric_names(letter).items()) * (1 + ROUNDS // 3):
        n, uplo, is_hermitian = draw.size(90), draw.integer(0, 1), name[0] == "h"
        alpha, beta, values = draw.scalar(dtype), draw.scalar(dtype), draw.numbers((n, n), dtype)
        a, mask, sizes, matrix = triangle(draw, values, dtype, storage, uplo)
        x, y, whole = (
            draw.vector(n, dtype),
            draw.vector(n, dtype),
            mirrored(values, mask, is_hermitian),
        )
        if storage != "band":
            real = draw.choice([1, -2]) * np.ones(1, real_type(dtype) if is_hermitian else dtype)
            getattr(cublas, f"{letter}{name}r")(handle, uplo, n, real, x, x.step, *matrix)
            getattr(cublas, f"{letter}{name}r2")(
                handle, uplo, n, alpha, x, x.step, y, y.step, *matrix
            )
            u, v, prime = x.values[:, None], y.values[:, None], 2 if is_hermitian else 1
            whole = whole + real * u @ after(prime, u) + alpha * u @ after(prime, v)
            whole = whole + after(prime, alpha * u @ after(prime, v))
            a.check(whole[mask], 0)
        getattr(cublas, f"{letter}{name}mv")(
            handle, uplo, *sizes, alpha, *matrix, x, x.step, beta, y, y.step
        )
        y.check(alpha * whole @ x.values + beta * y.values, 0)


@each_type
def test_triangular(cublas, handle, draw, letter):
    dtype = TYPES[letter]
    for name, storage in [("tr", "full"), ("tb", "band"), ("tp", "packed")] * (1 + ROUNDS // 3):
        n, uplo, op, unit = draw.size(), draw.integer(0, 1), draw.integer(0, 2), draw.integer(0, 1)
        a, mask, sizes, matrix = triangle(draw, draw.dominant((n, n), dtype), dtype, storage, uplo)
        whole, x = np.zeros((n, n), a.values.dtype), draw.vector(n, dtype)
        whole[mask] = a.values
        if unit:
            np.fill_diagonal(whole, 1)
        arguments = handle, uplo, op, unit, *sizes, *matrix, x, x.step
        getattr(cublas, f"{letter}{name}mv")(*arguments)
        x.check(after(op, whole) @ x.values, 30)
        getattr(cublas, f"{letter}{name}sv")(*arguments)
        x.check(x.values, 30)


@each_type
def test_packing(cublas, handle, draw, letter):
    dtype, n = TYPES[letter], draw.size(40)
    for uplo in (0, 1):
        values = draw.numbers((n, n), dtype)
        _, mask, _, source = triangle(draw, values, dtype, "full", uplo)
        packed = triangle(draw, 0 * values, dtype, "packed", uplo)[0]
        full, _, _, target = triangle(draw, 0 * values, dtype, "full", uplo)
        getattr(cublas, f"{letter}trttp")(handle, uplo, n, *source, packed)
        getattr(cublas, f"{letter}tpttr")(handle, uplo, n, packed, *target)
        packed.check(values[mask], 0)
        full.check(values[mask], 0)
