"""Times the maths libraries against a peer, side by side in one run. Above 1, ours is faster.

On a CPU device the peers are NumPy's OpenBLAS and SciPy's FFT, on all cores. With `--nvidia FOLDER`
they are NVIDIA's libraries in that folder, on its own driver, in a second process.
"""

from __future__ import annotations

import argparse
import importlib
import json
import math
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from client import Device, Library, cuda, made

Work = Callable[[], object]
# A name, our work, and the peer's on the host.
Case = tuple[str, Work, Work]

# The operations, m, n, k and the size of the batch.
PRODUCTS = [
    ("NN", 256, 256, 256, 1),
    ("NN", 1024, 1024, 1024, 1),
    ("TN", 2048, 2048, 2048, 1),
    ("NT", 1024, 1024, 1024, 1),
    ("NN", 1001, 999, 1003, 1),
    ("TT", 511, 257, 769, 1),
    ("TN", 3072, 16, 768, 1),
    ("NN", 4096, 32, 4096, 1),
    ("NN", 16, 4096, 1024, 1),
    ("NT", 2048, 2048, 32, 1),
    ("TN", 64, 64, 65536, 1),
    ("NN", 64, 64, 64, 256),
    ("TN", 128, 128, 64, 48),
    ("NN", 17, 17, 17, 4096),
]
VECTOR_PRODUCTS = [
    (op, m, n)
    for op in "NT"
    for m, n in [(4096, 4096), (768, 3072), (1001, 999), (65536, 64), (64, 65536)]
]
# The sizes of a transform and of the batch, and whether it starts from real numbers.
TRANSFORMS = [
    ((64,), 16384, False),
    ((1024,), 1024, False),
    ((4096,), 256, False),
    ((1000,), 1024, False),
    ((1024,), 2048, True),
    ((1 << 20,), 1, False),
    ((127,), 4096, False),
    ((1009,), 512, False),
    ((65537,), 8, False),
    ((64, 64, 64), 1, False),
    ((128, 128, 128), 1, False),
    ((96, 100, 84), 1, True),
]
# A GPU needs larger batches to be busy.
GPU_SCALE = 16
FIRST_KERNEL = b".version 7.0\n.target sm_50\n.address_size 64\n.entry empty() { ret; }\n"


def random(shape: tuple[int, ...], dtype: Any) -> Any:
    return np.random.default_rng(1).standard_normal(shape).astype(dtype)


def products(letter: str, shapes: list[tuple[str, int, int, int, int]]) -> Iterator[Case]:
    cublas, dtype = Library("cublas", "cublas"), {"S": np.float32, "D": np.float64}[letter]
    handle, one, zero = cublas.create("Create"), np.ones(1, dtype), np.zeros(1, dtype)
    for ops, m, n, k, count in shapes:
        # NumPy's rows are cuBLAS's columns.
        a = random((count, k, m) if ops[0] == "N" else (count, m, k), dtype)
        b = random((count, n, k) if ops[1] == "N" else (count, k, n), dtype)
        c = np.empty((count, n, m), dtype)
        left, right, result = ((Device(it), it.shape[2], it[0].size) for it in (a, b, c))
        arguments = *(op == "T" for op in ops), m, n, k, one, *left, *right, zero, *result, count
        views = [it if op == "N" else it.swapaxes(1, 2) for it, op in zip((a, b), ops, strict=True)]
        ours = partial(getattr(cublas, f"{letter}gemmStridedBatched"), handle, *arguments)
        yield (
            f"{letter}gemm {ops} {m}x{n}x{k} x{count}",
            ours,
            partial(np.matmul, *views[::-1], out=c),
        )


def vector_products(letter: str) -> Iterator[Case]:
    cublas, dtype = Library("cublas", "cublas"), {"S": np.float32, "D": np.float64}[letter]
    handle, one, zero = cublas.create("Create"), np.ones(1, dtype), np.zeros(1, dtype)
    for op, m, n in VECTOR_PRODUCTS:
        a = random((n, m), dtype)
        view = a.T if op == "N" else a
        x, y = random(view.shape[1:], dtype), np.empty(len(view), dtype)
        arguments = op == "T", m, n, one, Device(a), m, Device(x), 1, zero, Device(y), 1
        ours = partial(getattr(cublas, f"{letter}gemv"), handle, *arguments)
        yield f"{letter}gemv {op} {m}x{n}", ours, partial(np.matmul, view, x, out=y)


def scipy_transform(x: Any) -> object:
    fft = importlib.import_module("scipy.fft")
    transform = fft.fftn if x.dtype.kind == "c" else fft.rfftn
    return transform(x, axes=range(1, x.ndim), workers=len(os.sched_getaffinity(0)))


def transforms(scale: int) -> Iterator[Case]:
    cufft = Library("cufft", "cufft")
    for shape, count, is_real in TRANSFORMS:
        x = random((count * scale, *shape), np.float32 if is_real else np.complex64)
        kind = 0x2A if is_real else 0x29
        plan = cufft.create(
            "PlanMany", len(shape), np.array(shape, np.int32), 0, 1, 0, 0, 1, 0, kind, len(x)
        )
        ours = partial(cufft.XtExec, plan, Device(x), Device(x.astype(np.complex64)), -1)
        name = f"{'real ' * is_real}{'x'.join(map(str, shape))} x{len(x)}"
        yield name, ours, partial(scipy_transform, x)


def groups(is_gpu: bool) -> dict[str, Callable[[], Iterator[Case]]]:
    if is_gpu:
        large = [(ops, 4096, 4096, 4096, 1) for ops in ("NN", "TN", "NT")]
        return {
            "sgemm at 4096": partial(products, "S", large),
            "other sgemm": partial(products, "S", PRODUCTS),
            "sgemv": partial(vector_products, "S"),
            "fft": partial(transforms, GPU_SCALE),
        }
    return {
        "sgemm": partial(products, "S", PRODUCTS),
        "dgemm": partial(products, "D", PRODUCTS),
        "sgemv": partial(vector_products, "S"),
        "dgemv": partial(vector_products, "D"),
        "fft": partial(transforms, 1),
    }


def seconds(work: Work, repeats: int = 1) -> float:
    """The best of five runs, each of at least 10 ms."""

    def run() -> float:
        start = time.perf_counter()
        for _ in range(repeats):
            work()
        cuda("cuCtxSynchronize")
        return (time.perf_counter() - start) / repeats

    run()
    repeats = math.ceil(0.01 / run())
    return min(run() for _ in range(5))


def first_call(what: str) -> float:
    """From a context that is ready to the end of the first kernel, or of the first product."""
    memory, one = Device(np.zeros((3, 64, 64), np.float32)), np.ones(1, np.float32)
    cublas = Library("cublas", "cublas")
    start = time.perf_counter()
    if what == "kernel":
        module = made("cuModuleLoadData", np.frombuffer(FIRST_KERNEL + b"\0", np.uint8))
        function = made("cuModuleGetFunction", module, np.frombuffer(b"empty\0", np.uint8))
        cuda("cuLaunchKernel", function, 1, 1, 1, 32, 1, 1, 0, 0, 0, 0)
    else:
        a, b, c = ((memory.at(4096 * index), 64) for index in range(3))
        cublas.Sgemm(cublas.create("Create"), 0, 0, 64, 64, 64, one, *a, *b, one, *c)
    cuda("cuCtxSynchronize")
    return time.perf_counter() - start


def in_new_process(*arguments: str, **settings: str) -> Any:
    command = [sys.executable, __file__, *arguments]
    done = subprocess.run(command, env=os.environ | settings, stdout=subprocess.PIPE, check=True)
    return json.loads(done.stdout)


def compare(group: str, cases: Iterator[Case], peers: dict[str, float] | None) -> None:
    ratios = []
    for name, ours, peer in cases:
        own = seconds(ours)
        other = peers[name] if peers else seconds(peer)
        ratios.append(other / own)
        print(
            f"  {name:32} {own * 1e3:9.3f} ms {other * 1e3:9.3f} ms {ratios[-1]:6.2f}", flush=True
        )
        # OpenBLAS's threads spin for a while.
        time.sleep(0 if peers else 0.15)
    print(f"{group}: geomean {statistics.geometric_mean(ratios):.2f}, worst {min(ratios):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", help="groups to run, such as sgemm, fft or first")
    parser.add_argument("--nvidia", metavar="FOLDER", help="holds NVIDIA's libraries")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.worker in ("kernel", "product"):
        print(first_call(options.worker))
    elif options.worker:
        print(json.dumps({name: seconds(work) for name, work, _ in groups(True)[options.worker]()}))
    if options.worker:
        return
    for group, cases in groups(bool(options.nvidia)).items():
        if not options.only or group in options.only:
            settings = {"LIBRARY_DIR": options.nvidia, "LD_LIBRARY_PATH": options.nvidia}
            compare(
                group, cases(), options.nvidia and in_new_process("--worker", group, **settings)
            )
    if not options.only or "first" in options.only:
        kernel, product = (
            min(in_new_process("--worker", it) for _ in range(6)) for it in ("kernel", "product")
        )
        print(f"first product: {product * 1e3:.1f} ms, {product / kernel:.2f} times a first kernel")


if __name__ == "__main__":
    main()
