"""PyTorch's operators against its CPU device: their results, and their times."""

import sys
import time
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional
from torch.nn.attention import SDPBackend, sdpa_kernel

MATRIX = (1024, 2048)
HEADS = (1, 8, 256, 64)
ROUNDS = 7


def attention(backend: Any) -> Callable[[Any], Any]:
    def attend(x: Any) -> Any:
        with sdpa_kernel(backend if x.is_cuda else SDPBackend.MATH):
            return functional.scaled_dot_product_attention(x, x, x)

    return attend


# The shape and type of the input, and the operator.
CASES: dict[str, tuple[tuple[int, ...], Any, Callable[[Any], Any]]] = {
    "row-sum": (MATRIX, torch.float32, lambda x: x.sum(dim=1)),
    "transpose": (MATRIX, torch.float32, lambda x: x.t().contiguous()),
    "broadcast": (MATRIX, torch.float32, lambda x: x * x[0]),
    "layer-norm": (MATRIX, torch.float32, lambda x: functional.layer_norm(x, x.shape[1:])),
    "attention": (HEADS, torch.float32, attention(SDPBackend.EFFICIENT_ATTENTION)),
    "flash-attention": (HEADS, torch.float16, attention(SDPBackend.FLASH_ATTENTION)),
}


def seconds(operator: Callable[[Any], Any], x: Any) -> float:
    torch.cuda.synchronize()
    started = time.perf_counter()
    operator(x)
    torch.cuda.synchronize()
    return time.perf_counter() - started


def main(case: str) -> None:
    shape, dtype, operator = CASES[case]
    torch.manual_seed(1)
    on_host = torch.randn(shape).to(dtype)
    on_device = on_host.cuda()
    first = seconds(operator, on_device)
    tolerance = 1e-3 if dtype == torch.float32 else 1e-2
    result, expected = operator(on_device).cpu(), operator(on_host)
    torch.testing.assert_close(result, expected, rtol=tolerance, atol=tolerance)
    ours, own = (min(seconds(operator, x) for _ in range(ROUNDS)) for x in (on_device, on_host))
    print(f"result: {ours / own:.1f} times the CPU device's time, and {first:.1f} s at first")


if __name__ == "__main__":
    main(sys.argv[1])
