import numpy as np
import pytest
from client import Device, Library, StatusError, data_type
from operands import ROUNDS, TYPES, after, assert_close

each_type = pytest.mark.parametrize(("letter", "dtype"), TYPES.items())
INDEX_TYPES = {"i4": 2, "i8": 3}
ZERO_PIVOT = 9


class Session:
    def __init__(self):
        self.library = Library("cusparse", "cusparse")
        self.create, self.handle = self.library.create, self.library.create("Create")
        self.work, self.size = Device(np.zeros(1 << 22)), np.zeros(1, np.int64)

    def __call__(self, name, *arguments):
        getattr(self.library, name)(self.handle, *arguments)

    def dense(self, draw, shape, dtype):
        """The storage, its descriptor, and the operation that turns the storage into the matrix."""
        flip = draw.integer(0, 1)
        stored = draw.store(after(flip, draw.numbers(shape, dtype)), dtype, unit=4)
        handle = self.create("CreateDnMat", *shape, stored.ld, stored, data_type(dtype), 1 + flip)
        return stored, handle, flip

    def style(self, **fields):
        handle = self.create("CreateMatDescr")
        for name, value in fields.items():
            getattr(self.library, f"SetMat{name}")(handle, value)
        return handle


@pytest.fixture(scope="module")
def session():
    return Session()


def thinned(draw, shape, dtype):
    values = draw.numbers(shape, dtype) * (draw.generator.random(shape) < 0.3)
    values[0, 0] = 1
    return values


def compressed(values, dtype, base=0, index="i4"):
    """The offsets, the columns and the values of CSR."""
    rows, columns = np.nonzero(values)
    offsets = np.searchsorted(rows, np.arange(len(values) + 1))
    indices = [Device((it + base).astype(index)) for it in (offsets, columns)]
    return [*indices, Device(values[rows, columns].astype(dtype))]


def described(session, draw, values, dtype, layout):
    """The descriptor, and the arrays that must outlast it."""
    base, index = draw.integer(0, 1), draw.choice(list(INDEX_TYPES))
    arrays = compressed(values.T if layout == "Csc" else values, dtype, base, index)
    types = [INDEX_TYPES[index]] * (1 if layout == "Coo" else 2)
    if layout == "Coo":
        arrays[0] = Device((np.nonzero(values)[0] + base).astype(index))
    sizes = [*values.shape, np.count_nonzero(values)]
    return session.create(
        "Create" + layout, *sizes, *arrays, *types, base, data_type(dtype)
    ), arrays


def operation(draw, letter):
    return draw.integer(0, 1 if letter in "SD" else 2)


@each_type
@pytest.mark.parametrize("layout", ["Csr", "Csc", "Coo"])
def test_sparse_times_dense(session, draw, letter, dtype, layout):
    for _ in range(ROUNDS):
        m, n, k = draw.size(70), draw.size(20), draw.size(70)
        a_op, b_op = operation(draw, letter), draw.integer(0, 1)
        values = thinned(draw, (m, k), dtype)
        a, _arrays = described(session, draw, after(a_op, values), dtype, layout)
        b, b_handle, b_flip = session.dense(draw, (n, k) if b_op else (k, n), dtype)
        c, c_handle, flip = session.dense(draw, (m, n), dtype)
        alpha, beta = draw.scalar(dtype), draw.scalar(dtype)
        session(
            "SpMM",
            a_op,
            b_op,
            alpha,
            a,
            b_handle,
            beta,
            c_handle,
            data_type(dtype),
            0,
            session.work,
        )
        c.check(after(flip, alpha * values @ after(b_op ^ b_flip, b.values)) + beta * c.values)


@each_type
def test_sampled_product(session, draw, letter, dtype):
    for _ in range(ROUNDS):
        m, n, k = draw.size(50), draw.size(50), draw.size(30)
        values = thinned(draw, (m, n), dtype)
        c, arrays = described(session, draw, values, dtype, "Csr")
        (a, a_handle, a_flip), (b, b_handle, b_flip) = (
            session.dense(draw, it, dtype) for it in [(m, k), (k, n)]
        )
        alpha, beta = draw.scalar(dtype), draw.scalar(dtype)
        arguments = [0, 0, alpha, a_handle, b_handle, beta, c, data_type(dtype), 0]
        session("SDDMM_bufferSize", *arguments, session.size)
        session("SDDMM", *arguments, session.work)
        want = alpha * after(a_flip, a.values) @ after(b_flip, b.values) + beta * values
        assert_close(arrays[2].read(), want[np.nonzero(values)], dtype)


@each_type
def test_triangular_solve(session, draw, letter, dtype):
    for _ in range(ROUNDS):
        m, n, op = draw.size(50), draw.size(5), operation(draw, letter)
        fill, is_unit = draw.integer(0, 1), draw.integer(0, 1)
        values = thinned(draw, (m, m), dtype) / 64 + 2 * np.eye(m)
        a, _arrays = described(session, draw, values, dtype, "Csr")
        for attribute, value in enumerate([fill, is_unit]):
            session.library.SpMatSetAttribute(a, attribute, np.int32([value]), 4)
        (b, b_handle, b_flip), (x, x_handle, flip) = (
            session.dense(draw, (m, n), dtype) for _ in "bx"
        )
        alpha, plan = np.array([2], dtype), session.create("SpSM_createDescr")
        arguments = [op, 0, alpha, a, b_handle, x_handle, data_type(dtype), 0, plan]
        session("SpSM_bufferSize", *arguments, session.size)
        session("SpSM_analysis", *arguments, session.work)
        session("SpSM_solve", *arguments)
        used = np.triu(values) if fill else np.tril(values)
        if is_unit:
            np.fill_diagonal(used, 1)
        x.check(after(flip, np.linalg.solve(after(op, used), 2 * after(b_flip, b.values))), 50)


def blocks(draw, pattern, side, dtype, direction, diagonal=0):
    """The dense matrix, and the values, offsets and columns of BSR."""
    rows, columns = pattern.shape
    whole = draw.numbers((rows * side, columns * side), dtype) / 64
    whole = (whole + diagonal * np.eye(*whole.shape)) * np.kron(pattern != 0, np.ones((side, side)))
    each = whole.reshape(rows, side, columns, side).swapaxes(1, 2)[np.nonzero(pattern)]
    return whole, [Device(after(direction, each).astype(dtype)), *compressed(pattern, "f4")[:2]]


@each_type
def test_block_product(session, draw, letter, dtype):
    for _ in range(ROUNDS):
        pattern, side, n = (
            thinned(draw, (draw.size(9), draw.size(9)), "f4"),
            draw.integer(2, 5),
            draw.size(9),
        )
        direction, (rows, columns) = draw.integer(0, 1), pattern.shape
        whole, arrays = blocks(draw, pattern, side, dtype, direction)
        b, c = draw.matrix((columns * side, n), dtype), draw.matrix((rows * side, n), dtype)
        alpha, beta, entries = draw.scalar(dtype), draw.scalar(dtype), np.count_nonzero(pattern)
        a = [alpha, session.style(), *arrays, side]
        session(
            letter + "bsrmm", direction, 0, 0, rows, n, columns, entries, *a, b, b.ld, beta, c, c.ld
        )
        c.check(alpha * whole @ b.values + beta * c.values)


@each_type
def test_block_solve_and_its_zero_pivot(session, draw, letter, dtype):
    for _ in range(ROUNDS):
        rows, side, fill, direction = (
            draw.size(9) + 1,
            draw.integer(2, 4),
            draw.integer(0, 1),
            draw.integer(0, 1),
        )
        pattern, missing = (
            np.abs(thinned(draw, (rows, rows), "f4")) + np.eye(rows),
            draw.choice([-1, -1, 1]),
        )
        if missing > 0:
            pattern[missing, missing] = 0
        whole, arrays = blocks(draw, pattern, side, dtype, direction, diagonal=2)
        b, x = (draw.matrix((rows * side, 1), dtype) for _ in "bx")
        plan, op, position = (
            session.create("CreateBsrsv2Info"),
            operation(draw, letter),
            np.int32([99]),
        )
        sizes, a = (
            [direction, op, rows, np.count_nonzero(pattern)],
            [session.style(FillMode=fill), *arrays, side, plan],
        )
        session(letter + "bsrsv2_bufferSize", *sizes, *a, session.size)
        session(letter + "bsrsv2_analysis", *sizes, *a, 0, session.work)
        if missing > 0:
            with pytest.raises(StatusError, match=f"returned {ZERO_PIVOT}"):
                session("Xbsrsv2_zeroPivot", plan, position)
        else:
            session(letter + "bsrsv2_solve", *sizes, np.ones(1, dtype), *a, b, x, 0, session.work)
            session("Xbsrsv2_zeroPivot", plan, position)
            x.check(
                np.linalg.solve(after(op, np.triu(whole) if fill else np.tril(whole)), b.values), 50
            )
        assert position[0] == missing


def test_sorting_the_columns_of_each_row(session, draw):
    for _ in range(ROUNDS):
        values = thinned(draw, (draw.size(30), draw.size(30)), "f4")
        (offsets, columns, _), rows = compressed(values, "f4"), np.nonzero(values)[0]
        want, shuffle = columns.read(), np.lexsort([draw.generator.random(len(rows)), rows])
        columns.write(want[shuffle])
        order = Device(shuffle.astype("i4"))
        session(
            "Xcsrsort",
            *values.shape,
            len(rows),
            session.style(),
            offsets,
            columns,
            order,
            session.work,
        )
        np.testing.assert_array_equal([columns.read(), order.read()], [want, np.arange(len(rows))])


@pytest.mark.ours
def test_dropping_small_entries(session, draw):
    """NVIDIA's second function keeps fewer entries than its first has counted."""
    for _ in range(ROUNDS):
        values, style = thinned(draw, (draw.size(30), draw.size(30)), "f4"), session.style()
        values[0, 0] = 3
        kept, total = values * (np.abs(values) > 1), np.int32([0])
        (offsets, columns, numbers), counts = (
            compressed(values, "f4"),
            Device(np.zeros(len(values), "i4")),
        )
        session("Snnz_compress", len(values), style, numbers, offsets, counts, total, 1.0)
        assert total[0] == np.count_nonzero(kept)
        wanted = [it.read() for it in compressed(kept, "f4")]
        results = [Device(np.zeros_like(it)) for it in wanted]
        old = [numbers, columns, offsets, np.count_nonzero(values), counts]
        session("Scsr2csr_compress", *values.shape, style, *old, *results[::-1], 1.0)
        for result, want in zip(results, wanted, strict=True):
            np.testing.assert_array_equal(result.read(), want)


@pytest.mark.ours
def test_an_index_out_of_range_is_named(session, capfd):
    rows, offsets = Device(np.int32([0, 7])), Device(np.zeros(4, "i4"))
    session("Xcoo2csr", rows, 2, 3, offsets, 0)
    offsets.read()
    assert "the sparse index 7 is out of range" in capfd.readouterr().err


@pytest.mark.ours
def test_an_index_out_of_range_leaves_the_result(session, capfd):
    arrays = [Device(np.int32([0, 1, 2])), Device(np.int32([0, 9])), Device(np.float32([1, 2]))]
    types = [INDEX_TYPES["i4"], INDEX_TYPES["i4"], 0, data_type("f4")]
    sparse = session.create("CreateCsr", 2, 2, 2, *arrays, *types)
    result = Device(np.full(4, 5, "f4"))
    dense = session.create("CreateDnMat", 2, 2, 2, result, data_type("f4"), 1)
    session("SparseToDense", sparse, dense, 0, session.work)
    assert list(result.read()) == [5] * 4
    assert "the sparse index 9 is out of range" in capfd.readouterr().err
