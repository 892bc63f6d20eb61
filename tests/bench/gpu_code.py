#!/usr/bin/env python3
"""Runs each workload and its twin on emulated GPUs, and compares what they execute.

The counts say nothing of time on Intel's hardware.
"""

import argparse
import json
import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from host import WORKLOADS, run
from measure import totals
from side import OPENCL, Side
from workload import BenchError

# The emulator has no samplers, which this twin needs.
WITHOUT_TWIN = {"resample"}
# CUDA promises these, so the driver builds with them too.
TWIN_OPTIONS = b" -cl-intel-greater-than-4GB-buffer-required -cl-fp32-correctly-rounded-divide-sqrt"
COLUMNS = "{:<14}{:>13}{:>11}{:>7}{:>10}{:>9}{:>6}{:>5}{:>9}{:>8}{:>7}"
HEADINGS = (
    "instructions",
    "twin",
    "ratio",
    "messages",
    "twin",
    "SIMD",
    "twin",
    "scratch",
    "dpas",
    "twin",
)


@dataclass(frozen=True)
class Counts:
    instructions: int
    messages: int
    simd: int
    scratch: int
    dpas: int


def launch_once(library: str, definition: Path) -> None:
    """Runs under the emulator. The kernel's own launch is the last that it counts."""
    side = Side(library, definition, "cpu", 0, TWIN_OPTIONS)
    side.check()
    side.sample(launches=0, samples=0)


def count(launcher: Path, library: str, definition: Path) -> Counts:
    with tempfile.TemporaryDirectory() as scratch:
        log = Path(scratch, "counts")
        command = [launcher, sys.executable, __file__, "--lib", library, "--launch", definition]
        run(*command, XE_EMULATOR_COUNTS=log, ZLUDA_CACHE_DIR=scratch)
        last = json.loads(log.read_text().splitlines()[-1])
    messages = sum(last[kind] for kind in ("global", "shared_local", "scratch", "atomics"))
    return Counts(last["instructions"], messages, last["simd"], last["scratch"], last["dpas"])


def compare(launcher: Path, library: str, definitions: list[Path]) -> None:
    print(COLUMNS.format(launcher.name, *HEADINGS))
    ratios = {}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        runs = [
            [pool.submit(count, launcher, side, definition) for side in (library, OPENCL)]
            for definition in definitions
        ]
        for definition, sides in zip(definitions, runs, strict=True):
            ours, twin = (side.result() for side in sides)
            ratio = ratios[definition.stem] = ours.instructions / twin.instructions
            figures = ours.instructions, twin.instructions, f"{ratio:.2f}"
            others = ours.messages, twin.messages, ours.simd, twin.simd, ours.scratch
            print(
                COLUMNS.format(definition.stem, *figures, *others, ours.dpas, twin.dpas), flush=True
            )
    print(f"{totals(ratios, worst=max)}\n")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("launchers", nargs="*", type=Path, help="each runs a program on an emulated GPU")
    add("--lib", required=True, help="the libcuda to count")
    add("--only", metavar="GLOB", default="*", help="only the workloads whose name matches")
    add("--launch", type=Path, help=argparse.SUPPRESS)
    options = parser.parse_args()
    found = sorted(WORKLOADS.glob(f"{options.only}.py"))
    definitions = [it for it in found if it.stem not in WITHOUT_TWIN]
    if not definitions:
        parser.error(f"no workload with a twin matches {options.only}")
    try:
        if options.launch:
            launch_once(options.lib, options.launch)
        for launcher in options.launchers:
            compare(launcher.absolute(), os.path.abspath(options.lib), definitions)
    except BenchError as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
