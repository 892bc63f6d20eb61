import itertools

import numpy as np
import pytest
from client import Device, Library, narrow
from operands import ROUNDS, assert_close

DATA = {np.float32: 0, np.float64: 1, np.float16: 2}
each_type = pytest.mark.parametrize("dtype", DATA)
WORK = 1 << 26


class Dnn:
    def __init__(self):
        self.library = Library("cudnn", "cudnn")
        self.handle, self.work = self.library.create("Create"), [Device(np.zeros(WORK, "u1")), WORK]

    def __call__(self, name, *arguments):
        getattr(self.library, name)(self.handle, *arguments)

    def describe(self, kind, setter, *arguments):
        handle = self.library.create(f"Create{kind}Descriptor")
        getattr(self.library, f"Set{kind}{setter}")(handle, *arguments)
        return handle


@pytest.fixture(scope="module")
def dnn():
    return Dnn()


class Tensor:
    """Unpacking it gives its descriptor and its address. Layout 1 has the channels last."""

    def __init__(self, dnn, values, dtype=np.float64, layout=0, kind="Tensor"):
        self.values, self.layout, self.dtype = values, layout, dtype
        self.device = Device(narrow(np.moveaxis(values, 1, -1) if layout else values, dtype))
        codes = [layout, DATA[dtype]][:: 1 if kind == "Tensor" else -1]
        setter = "NdDescriptorEx" if kind == "Tensor" else "NdDescriptor"
        self.handle = dnn.describe(kind, setter, *codes, values.ndim, np.int32(values.shape))

    def __iter__(self):
        return iter([self.handle, self.device])

    def check(self, want, slack=16):
        got = self.device.read()
        assert_close(np.moveaxis(got, -1, 1) if self.layout else got, want, self.dtype, slack)


def factors(dtype, *values):
    return [np.array([it], np.float64 if dtype == np.float64 else np.float32) for it in values]


ONE, ZERO = factors(np.float64, 1, 0)


def slopes(function, x, weights):
    """The gradient of a weighted sum of the function's values, by central differences."""
    steps = np.eye(x.size).reshape(-1, *x.shape) * 1e-6
    changes = [((function(x + it) - function(x - it)) * weights).sum() for it in steps]
    return np.reshape(changes, x.shape) / 2e-6


def taps(size, strides, dilations, result):
    """Each tap of a window, and the elements of the padded input that it meets."""
    for tap in itertools.product(*map(range, size)):
        axes = zip(tap, strides, dilations, result, strict=True)
        yield (..., *tap), (..., *(slice(k * d, k * d + s * (n - 1) + 1, s) for k, s, d, n in axes))


def convolve(x, w, dy, groups, padding, strides, dilations):
    """The result, and the gradients of the input and of the filter."""
    padded = np.pad(x, [(0, 0), (0, 0), *((it, it) for it in padding)])
    y, dx, dw = np.zeros(dy.shape), np.zeros(padded.shape), np.zeros(w.shape)
    for tap, window in taps(w.shape[2:], strides, dilations, dy.shape[2:]):
        inputs, above = (
            it.reshape(len(x), groups, it.shape[1] // groups, -1) for it in (padded[window], dy)
        )
        weights = w[tap].reshape(groups, -1, w.shape[1])
        y += (weights @ inputs).reshape(y.shape)
        dx[window] += (weights.swapaxes(1, 2) @ above).reshape(dx[window].shape)
        dw[tap] = (above @ inputs.swapaxes(2, 3)).sum(0).reshape(w.shape[:2])
    return (
        y,
        dx[(..., *(slice(it, it + n) for it, n in zip(padding, x.shape[2:], strict=True)))],
        dw,
    )


def check_convolution(dnn, draw, dtype, shape, filters, groups, geometry, flip=0, layout=0):
    padding, strides, dilations = (np.int32(it) for it in geometry)
    result = (shape[2:] + 2 * padding - dilations * (np.int32(filters[2:]) - 1) - 1) // strides + 1
    values = [
        draw.numbers(it, dtype, 1) for it in (shape, filters, (shape[0], filters[0], *result))
    ]
    order = (..., *[slice(None, None, -1 if flip else 1)] * len(result))
    wanted = convolve(values[0], values[1][order], values[2], groups, padding, strides, dilations)
    arguments = [len(result), padding, strides, dilations, 1 - flip, int(dtype == np.float64)]
    settings = dnn.describe("Convolution", "NdDescriptor", *arguments)
    dnn.library.SetConvolutionGroupCount(settings, groups)
    alpha, beta = factors(dtype, 2, draw.choice([0, -1]))
    passes = [("Forward", 0, 1, 2), ("BackwardData", 1, 2, 0), ("BackwardFilter", 0, 2, 1)]
    for (name, *roles), want in zip(passes, [*wanted[:2], wanted[2][order]], strict=True):
        kinds = ["Tensor", "Filter", "Tensor"]
        first, second, last = (Tensor(dnn, values[at], dtype, layout, kinds[at]) for at in roles)
        dnn("Convolution" + name, alpha, *first, *second, settings, 0, *dnn.work, beta, *last)
        last.check(2 * want + beta * last.values)


@each_type
def test_convolution(dnn, draw, dtype):
    for _ in range(ROUNDS):
        rank, groups = draw.integer(2, 3), draw.choice([1, 1, 3])
        size, strides, dilations = draw.generator.integers(1, 4, (3, rank))
        padding = draw.generator.integers(0, 3, rank)
        space = dilations * (size - 1) + [draw.size(70 if rank == 2 else 5) for _ in size]
        shape, filters = (
            [draw.size(3), groups * draw.size(5), *space],
            [groups * draw.size(6), 0, *size],
        )
        filters[1] = shape[1] // groups
        choices = {"flip": draw.integer(0, 1), "layout": draw.integer(0, 1) * (rank == 2)}
        check_convolution(
            dnn, draw, dtype, shape, filters, groups, [padding, strides, dilations], **choices
        )


@pytest.mark.large
@pytest.mark.parametrize("groups", [1, 2, 48])
def test_convolution_too_large_to_unfold_at_once(dnn, draw, groups):
    filters, geometry = [48, 48 // groups, 3, 3], [[1, 1]] * 3
    check_convolution(dnn, draw, np.float32, [2, 48, 200, 200], filters, groups, geometry)


@pytest.mark.parametrize("mode", ["maximum", "average with padding", "average without"])
def test_pooling(dnn, draw, mode):
    def pool(x):
        padded = np.pad(x, [(0, 0), (0, 0), *((it, it) for it in padding)], constant_values=np.nan)
        stack = [padded[window] for _, window in taps(size, strides, [1, 1], result)]
        if mode == "average with padding":
            return np.nansum(stack, 0) / size.prod()
        return (np.nanmax if mode == "maximum" else np.nanmean)(stack, 0)

    for _ in range(ROUNDS // 2):
        size, strides = draw.generator.integers(1, 4, (2, 2), np.int32)
        padding, space, layout = (
            size // 2,
            size + draw.generator.integers(0, 4, 2),
            draw.integer(0, 1),
        )
        result, code = (
            (space + 2 * padding - size) // strides + 1,
            {"m": 3, "g": 1, "t": 2}[mode[-1]],
        )
        shapes = [(2, 2, *space), (2, 2, *result)] * 2
        x, y, dx, dy = (Tensor(dnn, draw.generator.normal(size=it), layout=layout) for it in shapes)
        pooling = dnn.describe("Pooling", "NdDescriptor", code, 0, 2, size, padding, strides)
        dnn("PoolingForward", pooling, ONE, *x, ZERO, *y)
        y.check(pool(x.values))
        dnn("PoolingBackward", pooling, ONE, *y, *dy, *x, ONE, *dx)
        dx.check(slopes(pool, x.values, dy.values) + dx.values, 1e9)


def logarithm_of_softmax(x, axes):
    return x - np.log(np.exp(x).sum(axes, keepdims=True))


@pytest.mark.parametrize("mode", [0, 1])
@pytest.mark.parametrize("algorithm", [1, 2])
def test_softmax(dnn, draw, algorithm, mode):
    def softmax(x):
        logarithms = logarithm_of_softmax(x, [(1, 2, 3), 1][mode])
        return logarithms if algorithm == 2 else np.exp(logarithms)

    x, y, dx, dy = (Tensor(dnn, draw.generator.normal(size=(2, 5, 3, 2))) for _ in range(4))
    dnn("SoftmaxForward", algorithm, mode, ONE, *x, ZERO, *y)
    y.check(softmax(x.values))
    dnn("SoftmaxBackward", algorithm, mode, ONE, *y, *dy, ZERO, *dx)
    dx.check(slopes(softmax, x.values, dy.values), 1e9)


ACTIVATIONS = [
    lambda x: 1 / (1 + np.exp(-x)),
    lambda x: np.maximum(x, 0),
    np.tanh,
    lambda x: np.clip(x, 0, 0.5),
    lambda x: np.where(x > 0, x, 0.5 * np.expm1(x)),
]


@pytest.mark.parametrize(("mode", "function"), list(enumerate(ACTIVATIONS)))
def test_activation(dnn, draw, mode, function):
    activation = dnn.describe("Activation", "Descriptor", mode, 0, 0.5)
    x, y, dx, dy = (Tensor(dnn, draw.generator.normal(size=(2, 3, 3, 2))) for _ in range(4))
    dnn("ActivationForward", activation, ONE, *x, ZERO, *y)
    y.check(function(x.values))
    dnn("ActivationBackward", activation, ONE, *y, *dy, *x, ZERO, *dx)
    dx.check(slopes(function, x.values, dy.values), 1e9)


@pytest.mark.parametrize("axes", [(0,), (0, 2, 3)])
def test_batch_norm_backward_without_saved_statistics(dnn, draw, axes):
    def normalise(x):
        return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + 0.01)

    x, dx, dy = (Tensor(dnn, draw.generator.normal(size=(4, 3, 3, 2))) for _ in range(3))
    scale, *sums = (Tensor(dnn, x.values.sum(axes, keepdims=True)) for _ in range(3))
    mode, results = int(len(axes) > 1), [it.device for it in sums]
    dnn(
        "BatchNormalizationBackward",
        mode,
        ONE,
        ZERO,
        ONE,
        ONE,
        *x,
        *dy,
        *dx,
        *scale,
        *results,
        0.01,
        0,
        0,
    )
    dx.check(slopes(normalise, x.values, dy.values * scale.values), 1e9)
    for result, terms in zip(sums, [dy.values * normalise(x.values), dy.values], strict=True):
        result.check(terms.sum(axes, keepdims=True) + result.values, 100)


def test_grid_sampling(dnn, draw):
    def sample(x, grid):
        places = (grid + 1) / 2 * (np.array(x.shape[:1:-1]) - 1)
        across, down = (
            np.maximum(1 - abs(places[..., k, None] - np.arange(x.shape[3 - k])), 0) for k in (0, 1)
        )
        return np.einsum("ncij,nhwi,nhwj->nchw", x, down, across)

    shapes = [(2, 2, 4, 3), (2, 2, 3, 2), (2, 3, 2, 2)] * 2
    x, y, grid, dx, dy, grid_gradient = (
        Tensor(dnn, draw.generator.normal(size=it)) for it in shapes
    )
    transformer = dnn.describe("SpatialTransformer", "NdDescriptor", 0, 1, 4, np.int32(shapes[1]))
    dnn("SpatialTfSamplerForward", transformer, ONE, *x, grid.device, ZERO, *y)
    y.check(sample(x.values, grid.values), 100)
    rest = [ONE, *dy, grid.device, ZERO, grid_gradient.device]
    dnn("SpatialTfSamplerBackward", transformer, ONE, *x, ZERO, *dx, *rest)
    dx.check(slopes(lambda it: sample(it, grid.values), x.values, dy.values), 1e9)
    grid_gradient.check(slopes(lambda it: sample(x.values, it), grid.values, dy.values), 1e9)


def cost_by_every_path(activations, labels):
    logarithms, total = logarithm_of_softmax(activations, 1), 0
    for path in itertools.product(range(activations.shape[1]), repeat=len(activations)):
        if [label for label, _ in itertools.groupby(path) if label] == labels:
            total += np.exp(logarithms[range(len(path)), path].sum())
    return -np.log(total) if total else 0


@pytest.mark.parametrize("takes_softmax", [0, 1])
def test_ctc_loss(dnn, draw, takes_softmax):
    """The last sequence is too short for its labels."""
    labels, lengths = [[1, 2], [2, 2], [1], [1, 1, 1]], [4, 4, 3, 4]

    def costs(x):
        return np.array([cost_by_every_path(x[: lengths[at], at], labels[at]) for at in range(4)])

    activations = draw.generator.normal(size=(4, 4, 3))
    inputs = activations if takes_softmax else np.exp(logarithm_of_softmax(activations, 2))
    x, dx = Tensor(dnn, inputs, np.float32), Tensor(dnn, np.zeros(inputs.shape), np.float32)
    loss, found = (
        dnn.describe("CTCLoss", "DescriptorEx", 0, takes_softmax, 0),
        Device(np.ones(4, "f4")),
    )
    targets = [np.int32(it) for it in (np.concatenate(labels), [len(it) for it in labels], lengths)]
    dnn("CTCLoss", *x, *targets, found, *dx, 0, loss, *dnn.work)
    assert_close(found.read(), costs(activations), np.float32, 100)
    want = slopes(costs, activations, 1)
    if not takes_softmax:
        # A class that no path takes keeps its probability.
        by_probability = np.where(np.isclose(want, inputs), inputs, (want - inputs) / inputs)
        want = np.where(want == 0, 0, by_probability)
    dx.check(want, 100)


def test_dropout(dnn):
    states, reserve = Device(np.zeros(WORK, "u1")), dnn.work
    dropout = dnn.describe("Dropout", "Descriptor", dnn.handle, 0.25, states, WORK, 1)
    x, *results = (Tensor(dnn, np.ones((1, 1, 64, 64)), np.float32) for _ in range(4))
    for result in results[:2]:
        dnn("DropoutForward", dropout, *x, *result, *reserve)
    dnn("DropoutBackward", dropout, *x, *results[2], *reserve)
    first, second, gradient = (it.device.read() for it in results)
    assert_close(np.unique(first), np.array([0, 4 / 3]), np.float32)
    assert abs((first == 0).mean() - 0.25) < 0.03
    assert abs(((first == 0) & (second == 0)).mean() - 0.25**2) < 0.02
    np.testing.assert_array_equal(gradient, second)
