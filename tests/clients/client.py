"""What the harness needs to know of a client, and how it starts programs on the driver."""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar

from results import Exclusion, Outcome, Result

DETAIL_CHARACTERS = 3000

running: set[subprocess.Popen[bytes]] = set()


def stop(process: subprocess.Popen[bytes]) -> None:
    """Ends a process of ours, and whatever it has started."""
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    running.discard(process)


@dataclass(frozen=True)
class Finished:
    status: int | None  # None if its time ran out.
    output: str
    seconds: float
    launches: int

    def result(self, test: str, passed: bool) -> Result:
        outcome: Outcome = "passed" if passed else "failed"
        if self.status is None:
            outcome = "timeout"
        elif -self.status in (signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE):
            outcome = "crashed"
        detail = "" if outcome == "passed" else self.output[-DETAIL_CHARACTERS:]
        return Result(test, outcome, self.seconds, self.launches, detail)


@dataclass(frozen=True)
class Bench:
    """A place for one process at a time."""

    zluda: Path
    scratch: Path
    timeout: float
    emulator: Path | None  # A launcher that runs a program on an emulated GPU.

    @property
    def tally(self) -> Path:
        """The driver adds a byte to this file for each launch."""
        return self.scratch / "launches"

    def output(self) -> str:
        return (self.scratch / "output").read_text(errors="replace")

    def start(
        self, command: Sequence[str | Path], settings: dict[str, str], cwd: Path | None = None
    ) -> subprocess.Popen[bytes]:
        self.tally.write_bytes(b"")
        if self.emulator:
            command = [self.emulator, *command]
        with (self.scratch / "output").open("wb") as output:
            process = subprocess.Popen(
                [self.zluda, "run", "--", *command],
                env=os.environ | settings | {"ZLUDA_TEST_LAUNCH_TALLY": str(self.tally)},
                cwd=cwd or self.scratch,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        running.add(process)
        return process

    def finish(self, command: Sequence[str | Path], settings: dict[str, str]) -> Finished:
        started = time.monotonic()
        process = self.start(command, settings)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(self.timeout)
        status = process.returncode
        stop(process)
        seconds = time.monotonic() - started
        return Finished(status, self.output(), seconds, self.tally.stat().st_size)


class Client(ABC):
    name: ClassVar[str]
    goal: ClassVar[int]  # The percentage of tests that must pass.
    sample: ClassVar[int | None] = None  # None for all of them.
    batch: ClassVar[int] = 1  # The most tests that one call of `run` gets.
    exclusions: ClassVar[Sequence[Exclusion]] = ()

    def __init__(self, clients: Path) -> None:
        self.home = clients.resolve() / self.name

    @abstractmethod
    def packages(self) -> list[str]:
        """All that is installed. A change here installs the client afresh."""

    @abstractmethod
    def install(self) -> None: ...

    @abstractmethod
    def tests(self, bench: Bench) -> list[str]: ...

    @abstractmethod
    def run(self, tests: list[str], bench: Bench) -> Iterator[Result]:
        """Gives one result for each test."""

    def set_up(self) -> None:
        stamp, wanted = self.home / "installed.txt", " ".join(self.packages())
        if not stamp.exists() or stamp.read_text() != wanted:
            print(f"Installing into {self.home}: {wanted}", file=sys.stderr)
            shutil.rmtree(self.home, ignore_errors=True)
            self.home.mkdir(parents=True)
            self.install()
            stamp.write_text(wanted)
