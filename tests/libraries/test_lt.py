import numpy as np
import pytest
from client import BFLOAT, Device, Library, data_type, narrow, widen
from operands import ROUNDS, after, assert_close

RELU, BIAS, GELU, AUXILIARY = 2, 4, 32, 128
DRELU_BGRAD, DGELU_BGRAD, BGRADA, BGRADB = 152, 208, 256, 512
MODE, TRANSA, TRANSB, EPILOGUE, BIAS_POINTER, AUXILIARY_POINTER, AUXILIARY_LD = (
    2,
    3,
    4,
    7,
    8,
    11,
    12,
)
ORDER, ROW_MAJOR = 1, 1


@pytest.fixture(scope="module")
def lt():
    return Library("cublas_lt", "cublasLt")


def layout(lt, matrix, order=0):
    rows, columns = matrix.values.shape[:: -1 if order == ROW_MAJOR else 1]
    made = lt.create("MatrixLayoutCreate", data_type(matrix.dtype), rows, columns, matrix.ld)
    lt.MatrixLayoutSetAttribute(made, ORDER, np.int32([order]), 4)
    return made


class Product:
    def __init__(self, lt, handle, draw, dtype, ops=None):
        self.lt, self.handle, self.dtype = lt, handle, dtype
        self.m, self.n, k = (16 * draw.integer(1, 4) for _ in range(3))
        ops = ops or [draw.integer(0, 1), draw.integer(0, 1)]
        self.a = draw.matrix((self.m, k), dtype, ops[0], 16)
        self.b = draw.matrix((k, self.n), dtype, ops[1], 16)
        self.c, self.d = (draw.matrix((self.m, self.n), dtype, 0, 16) for _ in "cd")
        self.left, self.right = after(ops[0], self.a.values), after(ops[1], self.b.values)
        self.descriptor = lt.create("MatmulDescCreate", 68, 0)
        self.set(TRANSA, np.int32(ops[:1]))
        self.set(TRANSB, np.int32(ops[1:]))
        self.plain = self.left @ self.right / 8 + self.c.values

    def set(self, attribute, value):
        self.lt.MatmulDescSetAttribute(self.descriptor, attribute, value, value.nbytes)

    def point(self, attribute, target):
        self.set(attribute, np.int64([target.address]))

    def run(self, epilogue, alpha=None):
        self.set(EPILOGUE, np.int32([epilogue]))
        a, b, c, d = ((it, layout(self.lt, it)) for it in (self.a, self.b, self.c, self.d))
        workspace, alpha = Device(np.zeros(1 << 20, np.int8)), alpha or np.float32([0.125])
        self.lt.Matmul(
            self.handle,
            self.descriptor,
            alpha,
            *a,
            *b,
            np.float32([1]),
            *c,
            *d,
            0,
            workspace,
            1 << 20,
            0,
        )
        return self.d.read()


def gelu(x):
    return x / 2 * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


each_type = pytest.mark.parametrize("dtype", [np.float16, BFLOAT, np.float32])


@each_type
@pytest.mark.parametrize("activation", [RELU, GELU])
def test_activations_and_their_gradients(lt, handle, draw, dtype, activation):
    it, loose = Product(lt, handle, draw, dtype), BFLOAT if dtype == BFLOAT else np.float16
    # No value is exactly 0, where ReLU has no one derivative.
    bias = Device(narrow(draw.numbers((it.m,), dtype) + 1 / 16, dtype))
    before = it.plain + widen(bias.like)[:, None]
    kept = Device(np.zeros((it.n, 128), dtype))
    it.point(BIAS_POINTER, bias)
    want = np.maximum(before, 0) if activation == RELU else gelu(before)
    assert_close(it.run(activation | BIAS), want, loose, 1)
    it.point(AUXILIARY_POINTER, kept)
    it.set(AUXILIARY_LD, np.int64([128]))
    assert_close(it.run(activation | BIAS | AUXILIARY), want, loose, 1)
    if activation == RELU:
        bits = np.unpackbits(kept.read().view(np.uint8).ravel(), bitorder="little")
        slope = bits[: it.n * 128].reshape(it.n, 128).T[: it.m]
        assert (slope == (before > 0)).all()
    else:
        assert_close(widen(kept.read()).T[: it.m], before, dtype, 1)
        slope = (gelu(before + 1e-6) - gelu(before - 1e-6)) / 2e-6
    assert_close(
        it.run(DRELU_BGRAD if activation == RELU else DGELU_BGRAD), it.plain * slope, loose, 4
    )
    assert_close(widen(bias.read()), (it.plain * slope).sum(1), loose, 8)


@each_type
def test_gradients_of_the_operands_biases(lt, handle, draw, dtype):
    it = Product(lt, handle, draw, dtype, [0, 1])
    for epilogue, want in ((BGRADA, it.left.sum(1)), (BGRADB, it.right.sum(0))):
        sums = Device(np.zeros(len(want), dtype))
        it.point(BIAS_POINTER, sums)
        assert_close(it.run(epilogue), it.plain, dtype, 1)
        assert_close(widen(sums.read()), want, dtype, 1)


def test_a_factor_for_each_row(lt, handle, draw):
    it = Product(lt, handle, draw, np.float16, [1, 0])
    alphas = Device(np.float32(draw.numbers((it.m,), np.float32)))
    it.set(MODE, np.int32([4]))
    assert_close(
        it.run(1, alphas), alphas.like[:, None] * (it.left @ it.right) + it.c.values, np.float16, 1
    )


def test_transforms(lt, handle, draw):
    for _ in range(ROUNDS):
        shape, orders = (draw.size(70), draw.size(70)), [draw.integer(0, 1) for _ in "abc"]
        types, op = [draw.choice([np.float16, np.float32])] * 2 + [np.float32], draw.integer(0, 1)
        stored = [orders[0] ^ op, *orders[1:]]
        a, b, c = (draw.matrix(shape, *it) for it in zip(types, stored, strict=True))
        descriptor = lt.create("MatrixTransformDescCreate", 0)
        lt.MatrixTransformDescSetAttribute(descriptor, 2, np.int32([op]), 4)
        first, second, third = (
            (it, layout(lt, it, order)) for it, order in zip((a, b, c), orders, strict=True)
        )
        lt.MatrixTransform(
            handle, descriptor, np.float32([2]), *first, np.float32([-1]), *second, *third, 0
        )
        c.check(after(stored[2], 2 * after(stored[0], a.values) - after(stored[1], b.values)), 0)


TILED = {
    2: lambda i, j: i * 32 + j,
    3: lambda i, j: i // 8 * 256 + i % 2 * 128 + j // 4 * 16 + i % 8 // 2 * 4 + j % 4,
    4: lambda i, j: i // 32 * 1024 + ((i % 8 // 2 * 4 + i % 32 // 8) * 2 + i % 2) * 32 + j,
}


@pytest.mark.parametrize("order", TILED)
def test_tiled_orders(lt, handle, draw, order):
    rows, columns, one = 64, 96, np.float32([1])
    a, back = (draw.matrix((rows, columns), np.int8, 0, 16) for _ in range(2))
    tiles, descriptor = (
        Device(np.zeros(rows * columns, np.int8)),
        lt.create("MatrixTransformDescCreate", 0),
    )
    tiled = lt.create("MatrixLayoutCreate", data_type(np.int8), rows, columns, 32 * rows)
    lt.MatrixLayoutSetAttribute(tiled, ORDER, np.int32([order]), 4)
    lt.MatrixTransform(handle, descriptor, one, a, layout(lt, a), 0 * one, 0, 0, tiles, tiled, 0)
    i, j = np.indices((rows, columns))
    assert (tiles.read()[j // 32 * 32 * rows + TILED[order](i, j % 32)] == a.values).all()
    lt.MatrixTransform(
        handle, descriptor, one, tiles, tiled, 0 * one, 0, 0, back, layout(lt, back), 0
    )
    back.check(a.values, 0)
