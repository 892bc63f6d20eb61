import numpy as np
import pytest
from client import Device, Library, captured, data_type, made
from operands import ROUNDS, TYPES, after, assert_close, real_type

each_type = pytest.mark.parametrize(("letter", "dtype"), TYPES.items())
SLACK = 2000
# It is enough for NVIDIA's library too.
WORK = 1 << 21


class Solver:
    def __init__(self):
        self.library = Library("cusolver", "cusolverDn")
        self.handle = self.library.create("Create")
        self.options = self.library.create("CreateParams")
        self.work, self.info = Device(np.zeros(WORK, np.complex128)), Device(np.full(4, 99, "i4"))
        self.wide_work = [self.work, WORK * 16, np.zeros(WORK, np.complex128), WORK * 16]

    def __call__(self, name, *arguments):
        getattr(self.library, name)(self.handle, *arguments)

    def outcome(self):
        return int(self.info.read()[0])


@pytest.fixture(scope="module")
def solver():
    return Solver()


def normal(draw, shape, dtype):
    real, imaginary = draw.generator.standard_normal((2, *shape))
    return real + 1j * imaginary if np.dtype(dtype).kind == "c" else real


def named(letter, real, complex_name):
    return letter + (real if letter in "SD" else complex_name)


def triangle(a, is_upper):
    return np.triu(a) if is_upper else np.tril(a)


@each_type
def test_lu_of_any_shape(solver, draw, letter, dtype):
    for _ in range(ROUNDS):
        m, n = draw.size(100), draw.size(100)
        values, zero = (
            normal(draw, (m, n), dtype),
            draw.choice([None, draw.integer(0, min(m, n) - 1)]),
        )
        if zero is not None:
            values[:, zero] = 0
        a, pivots = draw.store(values, dtype), Device(np.zeros(min(m, n), "i4"))
        solver(letter + "getrf", m, n, a, a.ld, solver.work, pivots, solver.info)
        assert solver.outcome() == (0 if zero is None else zero + 1)
        both, want = a.read(), a.values.copy()
        for row, other in enumerate(pivots.read() - 1):
            want[[row, other]] = want[[other, row]]
        lower = (np.tril(both, -1) + np.eye(m, n))[:, :m]
        assert_close(lower @ np.triu(both)[:n], want, dtype, SLACK)
        assert np.abs(lower).max() <= 1.42


@each_type
def test_batched_cholesky_and_its_solve(solver, draw, letter, dtype):
    for _ in range(ROUNDS):
        n, count, fill = draw.size(50), draw.integer(1, 3), draw.integer(0, 1)
        root = draw.dominant((count, n, n), dtype)
        whole = root @ after(2, root)
        a, b = draw.store(triangle(whole, fill), dtype), draw.matrix((count, n, 1), dtype)
        solver(letter + "potrfBatched", fill, n, a.pointers, a.ld, solver.info, count)
        assert not solver.info.read()[:count].any()
        assert_close(
            triangle(a.read(), fill), after(2 * fill, np.linalg.cholesky(whole)), dtype, 50
        )
        solver(
            letter + "potrsBatched",
            fill,
            n,
            1,
            a.pointers,
            a.ld,
            b.pointers,
            b.ld,
            solver.info,
            count,
        )
        b.check(np.linalg.solve(whole, b.values), 100)


@each_type
def test_ldl_solves_indefinite_systems(solver, draw, letter, dtype):
    for _ in range(ROUNDS):
        n, columns, fill, ty = draw.size(60) + 1, draw.size(4), draw.integer(0, 1), data_type(dtype)
        whole = np.tril(normal(draw, (n, n), dtype), -draw.integer(0, 1))
        whole = (whole + whole.T).astype(dtype)
        a, b = draw.store(triangle(whole, fill), dtype), draw.matrix((n, columns), dtype)
        pivots = Device(np.zeros(n, "i4"))
        solver(letter + "sytrf", fill, n, a, a.ld, pivots, solver.work, WORK, solver.info)
        assert solver.outcome() == 0
        wide = Device(pivots.read().astype("i8"))
        solver(
            "Xsytrs",
            fill,
            n,
            columns,
            ty,
            a,
            a.ld,
            wide,
            ty,
            b,
            b.ld,
            *solver.wide_work,
            solver.info,
        )
        assert_close(whole @ b.read(), b.values, dtype, SLACK * np.abs(b.read()).max(initial=1))


@each_type
def test_qr_has_lapacks_reflectors(solver, draw, letter, dtype):
    for _ in range(ROUNDS):
        m, n = draw.size(80), draw.size(80)
        a, k = draw.store(normal(draw, (m, n), dtype), dtype), min(m, n)
        tau, rest = Device(np.zeros(k, dtype)), (solver.work, WORK, solver.info)
        solver(letter + "geqrf", m, n, a, a.ld, tau, *rest)
        reflectors, factors = np.linalg.qr(a.values, "raw")
        a.check(reflectors.T, SLACK)
        assert_close(tau.read(), factors, dtype, SLACK)

        q, side = np.linalg.qr(a.values, "complete")[0], draw.integer(0, 1)
        op = draw.choice([0, 1 if letter in "SD" else 2])
        c = draw.matrix([(m, 3), (3, m)][side], dtype)
        solver(
            named(letter, "ormqr", "unmqr"),
            side,
            op,
            *c.values.shape,
            k,
            a,
            a.ld,
            tau,
            c,
            c.ld,
            *rest,
        )
        c.check(c.values @ after(op, q) if side else after(op, q) @ c.values, SLACK)
        solver(named(letter, "orgqr", "ungqr"), m, k, k, a, a.ld, tau, *rest)
        assert_close(a.read()[:, :k], q[:, :k], dtype, SLACK)


@each_type
def test_batched_eigenvalues(solver, draw, letter, dtype):
    options = solver.library.create("CreateSyevjInfo")
    for _ in range(ROUNDS):
        n, count, fill = draw.size(32), draw.integer(1, 3), draw.integer(0, 1)
        whole = draw.numbers((count, n, n), dtype)
        whole = whole + after(2, whole)
        a = Device(after(1, triangle(whole, fill)).astype(dtype))
        w, name = Device(np.zeros((count, n), real_type(dtype))), named(letter, "syevj", "heevj")
        solver(
            name + "Batched", 1, fill, n, a, n, w, solver.work, WORK, solver.info, options, count
        )
        vectors = after(1, a.read())
        assert_close(w.read(), np.linalg.eigvalsh(whole), dtype, SLACK)
        assert_close(vectors * w.read()[:, None] @ after(2, vectors), whole, dtype, SLACK)


@each_type
@pytest.mark.parametrize("form", ["gesvdj", "gesvdjBatched", "gesvdaStridedBatched"])
def test_singular_values(solver, draw, letter, dtype, form):
    options = solver.library.create("CreateGesvdjInfo")
    for _ in range(ROUNDS):
        m, n, count = draw.size(32), draw.size(32), 1 if form == "gesvdj" else 2
        m += n * (form == "gesvdaStridedBatched")
        whole, k = draw.dominant((count, m, n), dtype), min(m, n)
        a, s = Device(after(1, whole).astype(dtype)), Device(np.zeros((count, k), real_type(dtype)))
        u, v = (Device(np.zeros((count, size, size), dtype)) for size in (m, n))
        plain = [m, n, a, m, s, u, m, v, n, solver.work, WORK, solver.info, options]
        strided = [k, m, n, a, m, m * n, s, k, u, m, m * m, v, n, n * n, solver.work, WORK]
        arguments = {
            "gesvdj": [draw.integer(0, 1), *plain],
            "gesvdjBatched": [*plain, count],
            "gesvdaStridedBatched": [*strided, solver.info, 0, count],
        }
        solver(letter + form, 1, *arguments[form])
        assert_close(s.read(), np.linalg.svd(whole, compute_uv=False), dtype, SLACK)
        product = after(1, u.read()[:, :k]) * s.read()[:, None] @ v.read()[:, :k].conj()
        assert_close(product, whole, dtype, SLACK)


@pytest.mark.ours
@each_type
def test_eigenvalues_of_general_matrices(solver, draw, letter, dtype):
    for _ in range(ROUNDS):
        n, ty, w_type = draw.size(40), data_type(dtype), np.result_type(dtype, np.complex64)
        a, right = draw.store(normal(draw, (n, n), dtype), dtype), draw.matrix((n, n), dtype)
        w = Device(np.zeros(n, w_type))
        operands = [ty, a, a.ld, data_type(w_type), w, ty, 0, 1, ty, right, right.ld, ty]
        sizes = np.zeros(2, np.int64)
        solver("Xgeev_bufferSize", solver.options, 0, 1, n, *operands, sizes, sizes[1:])
        work = [solver.work, sizes[0], np.zeros(sizes[1] + 1, "u1"), sizes[1]]
        solver("Xgeev", solver.options, 0, 1, n, *operands, *work, solver.info)
        values, vectors = w.read(), right.read().astype(complex)
        for first in np.flatnonzero(values.imag > 0) if letter in "SD" else []:
            vectors[:, first] += 1j * vectors[:, first + 1]
            vectors[:, first + 1] = vectors[:, first].conj()
        assert_close(a.values @ vectors, vectors * values, dtype, SLACK)
        assert_close(np.linalg.norm(vectors, axis=0), np.ones(n), dtype, SLACK)
        assert_close(values.sum(), np.trace(a.values), dtype, SLACK)


@pytest.mark.ours
def test_a_matrix_that_is_not_finite_gets_no_eigenvalues(solver):
    a, w = Device(np.float32([[1, np.nan], [np.nan, 1]])), Device(np.zeros(2, "f4"))
    solver("Ssyevd", 1, 0, 2, a, 2, w, solver.work, WORK, solver.info)
    assert solver.outcome() > 0
    assert np.isnan(w.read()).all()


@pytest.mark.ours
def test_a_graph_factors_what_the_matrix_holds_at_each_launch():
    solver, stream, a = Solver(), made("cuStreamCreate", 1), Device(np.eye(2))
    solver("SetStream", stream)
    with captured(stream) as launch:
        solver("Dpotrf", 0, 2, a, 2, solver.work, WORK, solver.info)
    for root in (2, 3):
        a.write(np.eye(2) * root**2)
        launch()
        assert_close(a.read(), np.eye(2) * root, np.float64)
