#!/usr/bin/env python3
"""Build the conformance programs, run them, and compare their output with the recordings."""

from __future__ import annotations

import argparse
import difflib
import fnmatch
import hashlib
import os
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

DEFAULT_FLAGS = ["-arch=compute_80", "-code=compute_80"]
FLAGS_PREFIX = "// nvcc:"
DRIVER_INCLUDE = '#include "driver.h"'
LIBRARY = "libcuda.so.1"
# Libraries are linked by soname: NVIDIA's Python packages install them under no other name.
SONAMES = {
    "-lcublas": "libcublas.so.13",
    "-lcublasLt": "libcublasLt.so.13",
    "-lcufft": "libcufft.so.12",
    "-lcurand": "libcurand.so.10",
    "-lcudnn": "libcudnn.so.9",
    "-lcusolver": "libcusolver.so.12",
    "-lcusparse": "libcusparse.so.12",
    "-lnccl": "libnccl.so.2",
}
TRACER = "libzluda_dump.so"
SEARCH_PATH = "LD_LIBRARY_PATH"
ROUTES = ("library-path", "preload", "launcher", "tracer")
SUPPORT = "support"
MAX_REPORT_LINES = 60
# How the transcript ends when the CHECK of the support headers meets an error.
FAILED_CHECK = re.compile(r"^.*: (cudaError|CUDA_ERROR_)\w+\n\[exit 1\]\n\Z", re.MULTILINE)
# Thrust reports an error by an exception, which aborts the program.
THRUST_ERROR = re.compile(r"^terminate called .*thrust::.*system_error", re.MULTILINE)
ABORTED = re.compile(r"^\[signal 6\]\n\Z", re.MULTILINE)


class Failure(Exception):
    """One program failed; the message says how."""


class Refusal(Failure):
    """A program was right until the driver gave it an error, and said why."""


@dataclass(frozen=True)
class Builder:
    """Compiles programs into a cache keyed by their source, their flags and the compiler."""

    nvcc: str
    corpus: Path
    build_dir: Path
    lib_dir: Path | None
    common_inputs: bytes

    def build(self, source: Path) -> Path:
        text = source.read_text(encoding="utf-8")
        first_line = text.partition("\n")[0]
        flags = ["-std=c++17", f"-I{SUPPORT}"]
        if first_line.startswith(FLAGS_PREFIX):
            flags += shlex.split(first_line.removeprefix(FLAGS_PREFIX))
        else:
            flags += DEFAULT_FLAGS
        key = hashlib.sha256(self.common_inputs + repr((flags, text)).encode()).hexdigest()
        binary = self.build_dir / f"{source.stem}-{key[:16]}"
        if binary.exists():
            return binary

        # The library is bound again at every start, so it is no part of the cache key.
        if DRIVER_INCLUDE in text:
            flags += ["-x=c++", "-cudart=none", "-cudadevrt=none"]
            flags += [f"-L{self.lib_dir}", f"-l:{LIBRARY}"] if self.lib_dir else ["-lcuda"]
        if SONAMES.keys() & flags:
            flags = [f"-l:{SONAMES[flag]}" if flag in SONAMES else flag for flag in flags]
            flags += [f"-L{self.lib_dir}"] if self.lib_dir else []
        with tempfile.TemporaryDirectory(dir=self.build_dir) as scratch:
            output = Path(scratch) / source.stem
            command = [self.nvcc, str(source.relative_to(self.corpus)), *flags, "-o", str(output)]
            result = subprocess.run(
                command, cwd=self.corpus, capture_output=True, errors="replace", check=False
            )
            if result.returncode != 0:
                raise Failure(f"build failed: {shlex.join(command)}\n{result.stderr}")
            output.replace(binary)
        return binary


def common_inputs(nvcc: str, corpus: Path) -> bytes:
    """What every build depends on: the compiler's version and the support files."""
    version = subprocess.run([nvcc, "--version"], capture_output=True, check=True).stdout
    return version + b"".join(path.read_bytes() for path in sorted(corpus.glob(f"{SUPPORT}/*")))


def invocation(binary: Path, lib_dir: Path | None, via: str) -> tuple[list[str], dict[str, str]]:
    """The command and environment that bring a program and the library together."""
    command, env = [str(binary)], dict(os.environ)
    if lib_dir is None:
        return command, env
    if via == "launcher":
        return [str(lib_dir.parent / "bin" / "zluda"), "run", "--", *command], env
    if via == "tracer":
        env.setdefault("ZLUDA_TRACE_DRIVER", str(lib_dir / LIBRARY))
        # The maths libraries are found there.
        env[SEARCH_PATH] = os.pathsep.join(filter(None, [str(lib_dir), env.get(SEARCH_PATH)]))
    preloaded = {"preload": LIBRARY, "tracer": TRACER}.get(via)
    name, first = ("LD_PRELOAD", lib_dir / preloaded) if preloaded else (SEARCH_PATH, lib_dir)
    env[name] = os.pathsep.join(filter(None, [str(first), env.get(name)]))
    return command, env


def execute(
    binary: Path, lib_dir: Path | None, via: str, prefix: Path | None, timeout: float
) -> tuple[str, str]:
    """Run a program. Returns its transcript (stdout, then how it ended) and its stderr."""
    command, env = invocation(binary, lib_dir, via)
    if prefix:
        command.insert(-1, str(prefix.absolute()))
    try:
        result = subprocess.run(
            command, env=env, cwd=binary.parent, capture_output=True, timeout=timeout, check=False
        )
    except subprocess.TimeoutExpired as expired:
        stdout, stderr = expired.stdout or b"", expired.stderr or b""
        ending = f"timed out after {timeout:g} s"
    else:
        stdout, stderr, status = result.stdout, result.stderr, result.returncode
        ending = f"exit {status}" if status >= 0 else f"signal {-status}"
    return f"{stdout.decode(errors='replace')}[{ending}]\n", stderr.decode(errors="replace")


def record(recording: Path, transcript: str, stderr: str) -> None:
    if ": WRONG" in transcript or not transcript.endswith("[exit 0]\n"):
        raise Failure(f"not recorded, the program fails its own checks:\n{transcript}{stderr}")
    recording.write_text(transcript, encoding="utf-8")


def is_refused(expected: str, transcript: str, stderr: str, message: str) -> bool:
    ending = (ABORTED if THRUST_ERROR.search(stderr) else FAILED_CHECK).search(transcript)
    was_right = ending is not None and expected.startswith(transcript[: ending.start()])
    return was_right and message in stderr.partition("zluda: error: ")[2]


def compare(recording: Path, transcript: str, stderr: str, refusal: str | None) -> None:
    if not recording.exists():
        raise Failure(f"{recording.name} is missing")
    expected = recording.read_text(encoding="utf-8")
    if transcript != expected:
        diff = difflib.unified_diff(
            expected.splitlines(True), transcript.splitlines(True), "expected", "actual", n=1
        )
        refused = refusal is not None and is_refused(expected, transcript, stderr, refusal)
        kind = Refusal if refused else Failure
        raise kind("".join(diff) + (f"stderr:\n{stderr}" if stderr else ""))


def report(name: str, failure: Failure) -> None:
    lines = str(failure).splitlines()
    if len(lines) > MAX_REPORT_LINES:
        half = MAX_REPORT_LINES // 2
        lines[half:-half] = [f"... {len(lines) - 2 * half} lines left out ..."]
    remark = " (refused)" if isinstance(failure, Refusal) else ""
    print(f"FAIL {name}{remark}", *lines, sep="\n    ", flush=True)


def parse_arguments() -> argparse.Namespace:
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--lib-dir", type=Path, metavar="DIR", help=f"holds the {LIBRARY} under test")
    add("--via", choices=ROUTES, default=ROUTES[0], help="how programs find the library")
    add("--prefix", type=Path, metavar="PATH", help="start each program through this one")
    add("--refusal", metavar="TEXT", help="mark a failure as refused if its error has this text")
    add("--nvcc", default="nvcc", metavar="PATH", help="the CUDA compiler")
    add("--only", action="append", metavar="GLOB", help="match FOLDER/NAME or NAME; repeatable")
    add("--allow-none", action="store_true", help="it is no error if no program matches")
    add("--corpus", type=Path, default=Path(__file__).parent, metavar="DIR", help="the programs")
    add("--record", action="store_true", help="write the recordings from the system's driver")
    add("--build-only", action="store_true", help="print each program's name and binary")
    add("--jobs", type=int, default=len(os.sched_getaffinity(0)), help="compilers run at once")
    add("--parallel", action="store_true", help="run as many programs at once, too")
    add("--build-dir", type=Path, default=cache / "cuda-conformance", metavar="DIR")
    add("--timeout", type=float, default=60, metavar="SECONDS", help="per program (default 60)")
    args = parser.parse_args()

    if args.jobs < 1:
        parser.error("--jobs must be positive")
    if args.lib_dir and args.record:
        parser.error("recordings come from the system's NVIDIA driver: leave out --lib-dir")
    if args.lib_dir and not (args.lib_dir / LIBRARY).exists():
        parser.error(f"{args.lib_dir} holds no {LIBRARY}")
    nvcc = shutil.which(args.nvcc)
    if nvcc is None:
        parser.error(f"cannot find {args.nvcc}: name the compiler with --nvcc")
    args.nvcc = os.path.abspath(nvcc)
    return args


def name_of(source: Path) -> str:
    return f"{source.parent.name}/{source.stem}"


def find_programs(corpus: Path, patterns: list[str]) -> list[Path]:
    return [
        source
        for source in sorted(corpus.glob("*/*.cu"))
        if source.parent.name != SUPPORT
        and any(fnmatch.filter([name_of(source), source.stem], pattern) for pattern in patterns)
    ]


def main() -> int:
    args = parse_arguments()
    corpus = args.corpus.resolve()
    lib_dir = args.lib_dir.resolve() if args.lib_dir else None
    sources = find_programs(corpus, args.only or ["*"])
    if not sources and not args.allow_none:
        print("no program matches", file=sys.stderr)
        return 2

    build_dir = args.build_dir.resolve()
    build_dir.mkdir(parents=True, exist_ok=True)
    builder = Builder(args.nvcc, corpus, build_dir, lib_dir, common_inputs(args.nvcc, corpus))
    # Finish building first, so that compilers do not eat into a program's time limit.
    with ThreadPoolExecutor(args.jobs) as pool:
        builds = [pool.submit(builder.build, source) for source in sources]

    def check(source: Path, build: Future[Path]) -> str:
        """The line that reports a success."""
        binary, recording = build.result(), source.with_suffix(".expected")
        if args.build_only:
            return f"built {name_of(source)} {binary}"
        transcript, stderr = execute(binary, lib_dir, args.via, args.prefix, args.timeout)
        if args.record:
            record(recording, transcript, stderr)
        else:
            compare(recording, transcript, stderr, args.refusal)
        return f"ok   {name_of(source)}"

    failed = 0
    pool = ThreadPoolExecutor(args.jobs if args.parallel else 1)
    try:
        checks = [pool.submit(check, *pair) for pair in zip(sources, builds, strict=True)]
        for source, outcome in zip(sources, checks, strict=True):
            try:
                print(outcome.result(), flush=True)
            except Failure as failure:
                failed += 1
                report(name_of(source), failure)
    finally:
        pool.shutdown(cancel_futures=True)
    print(f"{len(sources) - failed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
