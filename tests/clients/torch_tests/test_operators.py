"""PyTorch's operators on CUDA against its CPU device, forward and backward."""

import itertools
import re

import pytest
import torch
from torch.testing._internal.common_methods_invocations import op_db
from torch.utils._pytree import tree_leaves, tree_map

# The tolerance is relative to each element, and also to the largest.
TYPES = {
    "f32": (torch.float32, 2e-4),
    "f16": (torch.float16, 1e-2),
    "bf16": (torch.bfloat16, 4e-2),
}
SAMPLES = 3
RANDOM = re.compile(
    r"empty|dropout|jiterator|^(rand|normal|uniform|bernoulli|multinomial|cauchy|exponential"
    r"|geometric|log_normal)|rrelu|fractional_max_pool|_lowrank"
)
# Their vectors are free in sign, and a general matrix's eigenvalues in order too.
FREE_SIGN = {"svd", "linalg.svd", "linalg.eigh"}
FREE_ORDER = {"linalg.eig", "linalg.eigvals"}


def is_comparable(op):
    """PyTorch marks the operators whose results differ between its own devices."""
    marks = [getattr(it, "test_name", None) for it in op.decorators if getattr(it, "active_if", 0)]
    is_handled = op.name in FREE_SIGN | FREE_ORDER
    runs_on_cuda = op.full_name != "sparse.mm.reduce"
    return (
        runs_on_cuda
        and not RANDOM.search(op.name)
        and (is_handled or "test_compare_cpu" not in marks)
    )


def moved(sample, device, retype, is_differentiable):
    def move(it):
        if isinstance(it, torch.dtype):
            return retype.get(it, it)
        if not isinstance(it, torch.Tensor):
            return device if isinstance(it, str | torch.device) and str(it) == "cpu" else it
        copy = it.detach().to(retype.get(it.dtype, it.dtype), copy=True).to(device)
        return copy.requires_grad_(is_differentiable and it.requires_grad)

    return tree_map(move, (sample.input, sample.args, sample.kwargs))


def canonical(op, outputs):
    if op.name in FREE_ORDER:
        values = tree_leaves(outputs)[0].cpu()
        return [part.sort().values for part in (values.real, values.imag)]
    if op.name.endswith("svd") and isinstance(outputs, tuple):
        # The vectors beyond the singular values are any basis of what is left.
        u, values, v = outputs
        count = values.shape[-1]
        outputs = u[..., :count], values, v[..., :count] if op.name == "svd" else v[..., :count, :]
    return [it.abs() for it in outputs] if op.name in FREE_SIGN else tree_leaves(outputs)


def evaluate(op, sample, device, retype, is_differentiable):
    """The outputs, and then the gradients of a weighted sum of them."""
    first, arguments, keywords = inputs = moved(sample, device, retype, is_differentiable)
    if op.name == "tensor_split":
        arguments = sample.args
    if op.name == "linalg.lstsq":
        keywords["driver"] = "gels"
    outputs = canonical(op, op(first, *arguments, **keywords))
    tensors = [it for it in outputs if isinstance(it, torch.Tensor)]
    ends = [it for it in tensors if it.requires_grad and it.layout == torch.strided]
    leaves = [it for it in tree_leaves(inputs) if getattr(it, "requires_grad", False)]
    if ends and leaves:
        weights = [(torch.arange(it.numel()) % 5 - 1.5).view(it.shape) for it in ends]
        weights = [
            weight.to(it.dtype).to(it.device) for weight, it in zip(weights, ends, strict=True)
        ]
        outputs += torch.autograd.grad(ends, leaves, weights, allow_unused=True)
    return [it.detach().cpu().to_dense() if isinstance(it, torch.Tensor) else it for it in outputs]


def assert_agree(found, expected, tolerance):
    for got, want in zip(found, expected, strict=True):
        if isinstance(want, torch.Tensor) and (want.is_floating_point() or want.is_complex()):
            wide = torch.complex128 if want.is_complex() else torch.float64
            got, want = got.to(wide), want.to(got.dtype).to(wide)
            largest = max(want[want.isfinite()].abs().tolist(), default=0)
            bound = tolerance * max(largest, 0.1)
            torch.testing.assert_close(got, want, rtol=tolerance, atol=bound, equal_nan=True)
        elif isinstance(want, torch.Tensor | float):
            torch.testing.assert_close(got, want, equal_nan=True)
        else:
            assert got == want


CASES = [
    pytest.param(op, *kind, id=f"{op.full_name}-{name}")
    for op in filter(is_comparable, op_db)
    for name, kind in TYPES.items()
    if kind[0] in op.supported_dtypes("cuda") and torch.float32 in op.supported_dtypes("cpu")
]


@pytest.mark.parametrize(("op", "dtype", "tolerance"), CASES)
def test_operator(op, dtype, tolerance):
    """A half type agrees if it is near the CPU's result in either f32 or the type itself."""
    is_differentiable = op.supports_autograd and dtype in op.supported_backward_dtypes("cuda")
    is_differentiable &= torch.float32 in op.supported_backward_dtypes("cpu")
    samples = op.sample_inputs("cpu", dtype, requires_grad=is_differentiable)
    samples = list(itertools.islice(samples, 60))
    for sample in samples[:: -max(1, len(samples) // SAMPLES)][:SAMPLES]:
        found = evaluate(op, sample, "cuda", {}, is_differentiable)
        widened = evaluate(op, sample, "cpu", {dtype: torch.float32}, is_differentiable)
        try:
            assert_agree(found, widened, tolerance)
        except AssertionError:
            if dtype == torch.float32 or dtype not in op.supported_dtypes("cpu"):
                raise
            assert_agree(found, evaluate(op, sample, "cpu", {}, is_differentiable), tolerance)
