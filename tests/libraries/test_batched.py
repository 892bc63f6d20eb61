import numpy as np
import pytest
from client import Device
from operands import ROUNDS, TYPES, after, assert_close

pytestmark = pytest.mark.parametrize("letter", TYPES)
COUNT = 3


def test_lu(cublas, handle, draw, letter):
    dtype, info = TYPES[letter], np.ones(1, np.int32)
    for _ in range(1 + ROUNDS // 3):
        n, columns, op = draw.size(70), draw.size(9), draw.integer(0, 2)
        values = draw.dominant((COUNT, n, n), dtype)[:, draw.generator.permutation(n)]
        a, b = draw.store(values, dtype), draw.matrix((COUNT, n, columns), dtype)
        inverse, zeros = draw.matrix((COUNT, n, n), dtype), Device(np.ones(COUNT, np.int32))
        if n <= 32:
            getattr(cublas, f"{letter}matinvBatched")(
                handle, n, a.pointers, a.ld, inverse.pointers, inverse.ld, zeros, COUNT
            )
            inverse.check(np.linalg.inv(a.values), 50)
        pivots = Device(np.zeros((COUNT, n), np.int32))
        factors = a.pointers, a.ld, pivots
        getattr(cublas, f"{letter}getrfBatched")(handle, n, *factors, zeros, COUNT)
        getattr(cublas, f"{letter}getrsBatched")(
            handle, op, n, columns, *factors, b.pointers, b.ld, info, COUNT
        )
        b.check(np.linalg.solve(after(op, a.values), b.values), 50)
        inverse = draw.matrix((COUNT, n, n), dtype)
        getattr(cublas, f"{letter}getriBatched")(
            handle, n, *factors, inverse.pointers, inverse.ld, zeros, COUNT
        )
        inverse.check(np.linalg.inv(a.values), 50)
        assert not info[0] and not zeros.read().any()


def test_qr(cublas, handle, draw, letter):
    dtype, info = TYPES[letter], np.ones(1, np.int32)
    for _ in range(1 + ROUNDS // 3):
        m, n = draw.size(50) + 1, draw.size(50)
        a = draw.store(draw.dominant((COUNT, m, n), dtype) + 0.01, dtype)
        tau = draw.matrix((COUNT, min(m, n), 1), dtype)
        getattr(cublas, f"{letter}geqrfBatched")(
            handle, m, n, a.pointers, a.ld, tau.pointers, info, COUNT
        )
        reflectors, taus = np.linalg.qr(a.values, mode="raw")
        a.check(reflectors.swapaxes(1, 2), 50)
        tau.check(taus[..., None], 50)


def test_least_squares(cublas, handle, draw, letter):
    dtype, info = TYPES[letter], np.ones(1, np.int32)
    for _ in range(1 + ROUNDS // 3):
        (n, m), columns = sorted([draw.size(50), draw.size(50)]), draw.size(5)
        a, c = (
            draw.store(draw.dominant((COUNT, m, n), dtype), dtype),
            draw.matrix((COUNT, m, columns), dtype),
        )
        zeros = Device(np.ones(COUNT, np.int32))
        getattr(cublas, f"{letter}gelsBatched")(
            handle, 0, m, n, columns, a.pointers, a.ld, c.pointers, c.ld, info, zeros, COUNT
        )
        assert_close(c.read()[:, :n], np.linalg.pinv(a.values) @ c.values, dtype, 50)
        assert not info[0] and not zeros.read().any()
