#!/usr/bin/env python3
"""Runs the test suites of real CUDA software under `zluda run`, and writes a table of results."""

import argparse
import hashlib
import os
import signal
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from fnmatch import fnmatchcase
from pathlib import Path
from threading import Lock

from applications import CTranslate2, Faiss, Gromacs, Llama, OpenMM, XGBoost
from client import Bench, Client, running, stop
from hashcat import Hashcat
from install import SetupError
from libgomp import Libgomp
from python_clients import CuPy, Numba, PyCuda, Triton, Warp
from pytorch import Kernels, Models, Torch
from results import Journal, Score, table
from torture import Torture

SUITES: list[type[Client]] = [Numba, CuPy, PyCuda, Triton, Libgomp, Torture, Warp, Hashcat]
APPLICATIONS: list[type[Client]] = [OpenMM, XGBoost, Gromacs, Llama, Faiss, CTranslate2]
PYTORCH: list[type[Client]] = [Torch, Kernels, Models]
CLIENTS = {kind.name: kind for kind in SUITES + APPLICATIONS + PYTORCH}
TARGET = Path(__file__).absolute().parents[2] / "target"

ENDINGS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)

# Held while a result is recorded, and for good once the run is interrupted.
recording = Lock()


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help=f"of {', '.join(CLIENTS)}; by default all")
    add("--seed", type=int, default=0, help="draws the sample")
    add("--sample", type=positive, metavar="N", help="so many tests, in place of the usual number")
    add("--only", action="append", metavar="GLOB", help="draw from these tests only; repeatable")
    add("--again", choices=["failed", "all"], help="run these tests though they have a result")
    add("--timeout", type=positive, default=600, metavar="SECONDS", help="for each test")
    add("--jobs", type=positive, default=os.cpu_count(), help="processes to run at once")
    add("--zluda", type=Path, default=TARGET / "dist/bin/zluda", help="the launcher")
    add("--emulator", type=Path, metavar="LAUNCHER", help="runs each program on an emulated GPU")
    add("--results", type=Path, default=TARGET / "clients/results", metavar="FOLDER")
    options = parser.parse_args()
    if options.emulator:
        options.results /= options.emulator.name
    if unknown := set(options.names) - set(CLIENTS):
        parser.error(f"no client is called {unknown.pop()}: choose from {', '.join(CLIENTS)}")
    if not options.zluda.is_file():
        parser.error(f"{options.zluda} is missing: run `cargo xtask dist`")
    return options


def draw(tests: list[str], seed: int, size: int | None) -> list[str]:
    """A larger sample holds every smaller one of the same seed, so a run can be extended."""
    shuffled = sorted(tests, key=lambda test: hashlib.sha256(f"{seed} {test}".encode()).digest())
    return sorted(shuffled[:size])


@contextmanager
def new_bench(options: argparse.Namespace) -> Iterator[Bench]:
    emulator = options.emulator.absolute() if options.emulator else None
    with tempfile.TemporaryDirectory(prefix="clients-") as scratch:
        yield Bench(options.zluda.absolute(), Path(scratch), options.timeout, emulator)


def run_tests(client: Client, due: list[str], log: Journal, options: argparse.Namespace) -> None:
    done: list[str] = []

    def run_batch(tests: list[str]) -> None:
        with new_bench(options) as bench:
            for result in client.run(tests, bench):
                with recording:
                    log.add(result)
                    done.append(result.test)
                    progress = f"[{len(done)}/{len(due)}] {result.outcome} {result.test}"
                    cost = f"({result.seconds:.1f} s, {result.launches} launches)"
                    print(client.name, progress, cost, file=sys.stderr, flush=True)

    size = max(1, min(client.batch, -(-len(due) // options.jobs)))
    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(run_batch, [due[at : at + size] for at in range(0, len(due), size)]))


def measure(client: Client, options: argparse.Namespace) -> tuple[Score, str]:
    """The score, and the size of its sample."""
    client.set_up()
    with new_bench(options) as bench:
        tests = client.tests(bench)
    tests = [it for it in tests if any(fnmatchcase(it, glob) for glob in options.only or ["*"])]
    if not tests:
        raise SetupError(f"no test of {client.name} matches")
    sample = draw(tests, options.seed, options.sample or client.sample)
    log = Journal(options.results / f"{client.name}-{options.seed}.jsonl")
    failed = {result.test for result in Score(log.results.values(), client.exclusions).failed}
    again = {None: set(), "failed": failed, "all": set(sample)}[options.again]
    run_tests(client, [it for it in sample if it not in log.results or it in again], log, options)
    score = Score((log.results[test] for test in sample), client.exclusions)
    return score, f"{len(sample)} of {len(tests)}"


def interrupt(number: int, _: object) -> None:
    """The tests that are cut short leave no result."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)
    recording.acquire()
    for process in list(running):
        stop(process)
    print("interrupted: the same command resumes the run", file=sys.stderr, flush=True)
    os._exit(128 + number)


def main() -> int:
    options = parse_arguments()
    for number in ENDINGS:
        signal.signal(number, interrupt)
    options.results.mkdir(parents=True, exist_ok=True)
    os.environ.setdefault("ZLUDA_CACHE_DIR", str(TARGET / "clients/kernels"))
    rows, notes, all_reach_goal = [], [], True
    for name in options.names or CLIENTS:
        client = CLIENTS[name](TARGET / "clients")
        try:
            score, sample = measure(client, options)
        except SetupError as error:
            print(f"error: {name}: {error}", file=sys.stderr)
            all_reach_goal = False
            continue
        rows.append([name, options.seed, sample, *score.cells(), f"{client.goal}%"])
        notes += [f"- {name}: {count} excluded: {why}\n" for why, count in score.excluded.items()]
        notes += [f"- {name}: {it.outcome}: `{it.test}`\n" for it in score.failed]
        notes += [f"- {name}: {it.test}: {it.detail}\n" for it in score.passed if it.detail]
        launched = any(result.launches for result in score.passed)
        all_reach_goal &= launched and score.percent >= client.goal
    if options.emulator:
        notes.insert(0, f"- Run on an emulator of {options.emulator.name}, not on hardware.\n")
    report = table(rows) + "\n" + "".join(notes)
    (options.results / "table.md").write_text(report)
    print(report, end="")
    return 0 if all_reach_goal else 1


if __name__ == "__main__":
    sys.exit(main())
