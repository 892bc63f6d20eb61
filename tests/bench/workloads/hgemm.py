"""Half-precision matrix instructions."""

import numpy as np
from workload import Case, Size, expect_close, poisoned, uniform

TILE = 32
BLOCK = 128


def build(size: Size, rng: np.random.Generator) -> Case:
    m, n, k = {"cpu": (256, 288, 320), "gpu": (2048, 2080, 2016)}[size]
    a, b = uniform(rng, (m, k)).astype(np.float16), uniform(rng, (k, n)).astype(np.float16)
    want = a.astype(np.float64) @ b.astype(np.float64)
    return Case(
        grid=(n // TILE, m // TILE, 1),
        block=(BLOCK, 1, 1),
        args=[np.int32(n), np.int32(k), a, b, poisoned((m, n))],
        check=lambda got: expect_close(got, want, 1e-4),
    )
