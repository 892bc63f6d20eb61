#!/usr/bin/env python3
"""Checks a CUDA driver library against PTX instruction results recorded on NVIDIA hardware."""

from __future__ import annotations

import argparse
import multiprocessing
import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from queue import SimpleQueue

import compare
import corpus
from corpus import Case
from worker import CaseError, Library, Worker

TIERS = ("core", "extended")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add(
        "--lib",
        metavar="PATH",
        default="libcuda.so.1",
        help="library to test (default: %(default)s)",
    )
    add(
        "--corpus",
        metavar="DIR",
        type=Path,
        default=Path(__file__).parent / "corpus",
        help="data to use",
    )
    add(
        "--only",
        metavar="GLOB",
        action="append",
        help="cases whose NAME or FAMILY/NAME matches; repeatable",
    )
    add("--tier", choices=TIERS, help="cases of this tier only")
    add("--jobs", metavar="N", type=int, default=1, help="worker processes (default: %(default)s)")
    add(
        "--timeout",
        metavar="SECONDS",
        type=float,
        default=60,
        help="per case (default: %(default)s)",
    )
    add("--python", metavar="PATH", help="the interpreter of the workers (default: this one)")
    add("--interpreter", metavar="PATH", help="use this build of ptx_tools in place of a library")
    add("--target", metavar="NAME", help="interpret the kernels after this target's passes")
    add("--refusal", metavar="TEXT", help="mark a failure as refused if its error has this text")
    add("--allow-none", action="store_true", help="it is no error if no case matches")
    add("--verbose", action="store_true", help="name the cases that pass too")
    mode = parser.add_mutually_exclusive_group()
    mode.add_argument("--list", action="store_true", help="print the selected cases")
    mode.add_argument("--ptx", action="store_true", help="print the PTX of the selected cases")
    mode.add_argument(
        "--record", action="store_true", help="store the library's results as the expected ones"
    )
    options = parser.parse_args()
    if options.jobs < 1 or options.timeout <= 0:
        parser.error("--jobs and --timeout must be positive")
    return options


def is_selected(case: Case, globs: Sequence[str] | None, tier: str | None) -> bool:
    named = not globs or any(
        fnmatchcase(name, glob) for glob in globs for name in (case.id, case.name)
    )
    return named and tier in (None, case.tier)


def execute(
    cases: Sequence[Case], library: Library, jobs: int, timeout: float
) -> Iterator[list[bytes] | CaseError]:
    """The outcome of each case, in order."""
    workers = [Worker(library, timeout) for _ in range(jobs)]
    idle: SimpleQueue[Worker] = SimpleQueue()
    for worker in workers:
        idle.put(worker)

    def attempt(case: Case) -> list[bytes] | CaseError:
        worker = idle.get()
        try:
            return worker.run(case)
        except CaseError as error:
            return error
        finally:
            idle.put(worker)

    pool = ThreadPoolExecutor(jobs)
    try:
        yield from pool.map(attempt, cases)
    finally:
        pool.shutdown(cancel_futures=True)
        for worker in workers:
            worker.stop()


def is_refused(outcome: list[bytes] | CaseError, message: str | None) -> bool:
    return message is not None and isinstance(outcome, CaseError) and message in str(outcome)


def print_table(cases: Sequence[Case], failed: set[str]) -> None:
    total: Counter[tuple[str, str]] = Counter()
    passed: Counter[tuple[str, str]] = Counter()
    for case in cases:
        for row in (case.family, "total"):
            total[row, case.tier] += 1
            passed[row, case.tier] += case.id not in failed
    print(f"{'family':<16}" + "".join(f"{tier:>12}" for tier in TIERS))
    for row in [*sorted({case.family for case in cases}), "total"]:
        cells = (f"{passed[row, tier]}/{total[row, tier]}" for tier in TIERS)
        print(f"{row:<16}" + "".join(f"{cell:>12}" for cell in cells))


def main() -> int:
    options = parse_arguments()
    stored = corpus.load(options.corpus)
    cases = [case for case in stored if is_selected(case, options.only, options.tier)]
    if not cases and options.allow_none:
        print("0 passed, 0 failed")
        return 0
    if not cases:
        print(f"no case in {options.corpus} matches", file=sys.stderr)
        return 2
    if options.list or options.ptx:
        for case in cases:
            print(
                f"// {case.id}\n{case.ptx}"
                if options.ptx
                else f"{case.id} {case.tier} {case.rule.kind}"
            )
        return 0

    if options.python:
        multiprocessing.set_executable(options.python)
    failed: set[str] = set()
    recorded: dict[str, Case] = {}
    library: Library = options.lib
    if options.interpreter:
        library = [options.interpreter, "serve"]
        library += ["--target", options.target] if options.target else []
    outcomes = execute(cases, library, options.jobs, options.timeout)
    for case, outcome in zip(cases, outcomes, strict=True):
        if isinstance(outcome, CaseError):
            problems = [str(outcome)]
        elif options.record:
            expected = tuple(
                replace(buffer, data=data)
                for buffer, data in zip(case.expected, outcome, strict=True)
            )
            recorded[case.id] = replace(case, expected=expected)
            problems = []
        else:
            problems = compare.differences(case, outcome)
        if problems:
            failed.add(case.id)
            remark = " (refused)" if is_refused(outcome, options.refusal) else ""
            print(f"FAIL {case.id} ({case.tier}){remark}", *problems, sep="\n  ", flush=True)
        elif options.verbose:
            print(f"ok   {case.id}", flush=True)
    if recorded:
        corpus.save(options.corpus, (recorded.get(case.id, case) for case in stored))

    print_table(cases, failed)
    print(f"{len(cases) - len(failed)} passed, {len(failed)} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
