#!/usr/bin/env python3
"""Measure what it costs a kernel that it might wait, and how builds grow with warp operations."""

from __future__ import annotations

import argparse
import os
import re
import subprocess
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
BLOCKS = {"cpu": 1000, "gpu": 100_000}
FEW, MANY = 40, 400
TIMEOUT_SECONDS = 600
STEPS = {
    "shuffles": "x = x * 3 + __shfl_xor_sync(~0u, x, {step} % 31 + 1);",
    "barriers": "cells[{step} % 2][threadIdx.x] = x; __syncthreads(); "
    "x = x * 3 + cells[{step} % 2][threadIdx.x ^ ({step} % 127 + 1)];",
}
CHAIN = """
__global__ void first() {{}}
__global__ void chain(unsigned *out) {{
    __shared__ unsigned cells[2][128];
    unsigned x = out[threadIdx.x];
    {steps}
    out[threadIdx.x] = x;
}}
int main() {{
    unsigned *out;
    cudaMalloc(&out, 512);
    first<<<1, 1>>>();
    chain<<<1, 128>>>(out);
    return cudaDeviceSynchronize();
}}
"""
SECONDS = {"µs": 1e-6, "ms": 1e-3, "s": 1.0}


class Rig:
    def __init__(self, zluda: Path, nvcc: Path, scratch: Path) -> None:
        self.zluda, self.nvcc, self.scratch = zluda, nvcc, scratch

    def run(self, source: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
        program = self.scratch / "program"
        flags = ["-std=c++17", "-w", "-arch=compute_80", "-code=compute_80"]
        subprocess.run([self.nvcc, *flags, source, "-o", program], check=True)
        return subprocess.run(
            [self.zluda, "run", "--", program, *arguments],
            env=os.environ | {"CUDA_CACHE_DISABLE": "1", "ZLUDA_LOG": "info"},
            capture_output=True,
            text=True,
            check=True,
            timeout=TIMEOUT_SECONDS,
        )

    def seconds_to_build(self, step: str, count: int) -> float:
        source = self.scratch / "chain.cu"
        source.write_text(CHAIN.format(steps="\n".join(step.format(step=n) for n in range(count))))
        found = re.search(r"built kernel \S*chain\S* in ([\d.]+)(\w+)", self.run(source).stderr)
        assert found, "the driver did not log the build"
        return float(found[1]) * SECONDS[found[2]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--zluda", type=Path, required=True)
    parser.add_argument("--nvcc", type=Path, required=True)
    parser.add_argument("--size", choices=list(BLOCKS), default="cpu")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        rig = Rig(options.zluda, options.nvcc, Path(scratch))
        print(f"{'kernel':<24}{'cannot wait, ms':>16}{'might wait, ms':>16}{'cost':>8}")
        for line in rig.run(HERE / "waits.cu", str(BLOCKS[options.size])).stdout.splitlines():
            name, *times = line.split()
            plain, doubtful = map(float, times)
            print(f"{name:<24}{plain:>16.2f}{doubtful:>16.2f}{doubtful / plain:>8.2f}")
        print(f"\n{'build':<24}{f'{FEW}, s':>16}{f'{MANY}, s':>16}{'growth':>8}")
        for name, step in STEPS.items():
            few, many = (rig.seconds_to_build(step, count) for count in (FEW, MANY))
            print(f"{name:<24}{few:>16.2f}{many:>16.2f}{many / few:>8.1f}")


if __name__ == "__main__":
    main()
