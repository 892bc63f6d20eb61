"""Clients whose tests run under pytest, in a Python environment of their own."""

import json
import os
import sys
import time
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import install
from client import DETAIL_CHARACTERS, Bench, Client, stop
from results import Outcome, Result

PLUGIN = Path(__file__).parent.absolute() / "plugin"
# Importing a suite takes longer than any one test should.
COLLECTION_SECONDS = 1200


class PytestClient(Client):
    batch = 50
    options: ClassVar[list[str]] = []

    @property
    def environment(self) -> Path:
        return self.home / "env"

    @property
    def site(self) -> Path:
        return next(self.environment.glob("lib/python3.??/site-packages"))

    @abstractmethod
    def suite(self) -> tuple[Path, str]:
        """The folder that test names start from, and the folder within it that holds the tests."""

    def packages(self) -> list[str]:
        return [*install.pins(self.name), f"(Python 3.{sys.version_info.minor})"]

    def install(self) -> None:
        install.wheels(self.environment, install.pins(self.name))

    def settings(self) -> dict[str, str]:
        """The client's caches go into its own folder. Nothing here steers it towards PTX."""
        return {
            "HOME": str(self.home),
            "XDG_CACHE_HOME": str(self.home / "cache"),
            "PATH": f"{self.environment / 'bin'}:{os.environ['PATH']}",
            "PYTHONPATH": str(PLUGIN),
            "PYTHONPYCACHEPREFIX": str(self.home / "bytecode"),
            "PYTHONDONTWRITEBYTECODE": "",
            "PYTHONHASHSEED": "0",
        }

    def emulated_children(self, emulator: Path) -> dict[str, str]:
        """The settings that make `sys.executable` go through the emulator's launcher."""
        # Python looks for its environment next to this file.
        script = self.environment / "bin/emulated-python"
        if not script.exists():
            script.write_text('#!/bin/sh\nexec "$CLIENTS_EMULATOR" "${0%/*}/python" "$@"\n')
            script.chmod(0o755)
        return {"PYTHONEXECUTABLE": str(script), "CLIENTS_EMULATOR": str(emulator)}

    def tests(self, bench: Bench) -> list[str]:
        listing = self.home / "tests.json"
        if not listing.exists() or not self.suite()[0].is_relative_to(self.home):
            events = list(self.session(None, bench))
            if not events or not events[0].get("collected"):
                raise install.SetupError(f"{self.name} lists no tests:\n{bench.output()[-3000:]}")
            listing.write_text(json.dumps(events[0]["collected"]))
        return sorted(set(json.loads(listing.read_text())))

    def run(self, tests: list[str], bench: Bench) -> Iterator[Result]:
        left = list(tests)
        while left:
            before = len(left)
            for event in self.session(left, bench):
                left.remove(event["test"])
                yield Result(**event)
            if len(left) == before:
                detail = "pytest did not reach it:\n" + bench.output()[-DETAIL_CHARACTERS:]
                yield from (Result(test, "failed", detail=detail) for test in left)
                return

    def session(self, wanted: list[str] | None, bench: Bench) -> Iterator[dict[str, Any]]:
        """Runs pytest until it ends, crashes or hangs. Without `wanted`, it lists the tests."""
        root, folder = self.suite()
        paths = sorted({test.split("::")[0] for test in wanted}) if wanted else [folder]
        command: list[str | Path] = [self.environment / "bin/python", "-m", "pytest", "-q"]
        command += ["-c", os.devnull, "--rootdir", root, "--confcutdir", root, "--tb=short"]
        command += ["-p", "clients_plugin", "-p", "no:cacheprovider", "--capture=fd"]
        command += ["--continue-on-collection-errors", *self.options, *paths]
        (bench.scratch / "wanted").write_text(json.dumps(wanted))
        (bench.scratch / "events").write_text("")
        settings = self.settings() | {"CLIENTS_FOLDER": str(bench.scratch)}
        if bench.emulator:
            settings |= self.emulated_children(bench.emulator)
        process = bench.start(command, settings, cwd=root)
        current, since, line = None, time.monotonic(), ""
        with (bench.scratch / "events").open() as events:
            while True:
                has_ended = process.poll() is not None
                line += events.readline()
                waited = time.monotonic() - since
                if line.endswith("\n"):
                    event, since, line = json.loads(line), time.monotonic(), ""
                    current = event["test"] if list(event) == ["test"] else None
                    if not current:
                        yield event
                elif has_ended or waited > (bench.timeout if current else COLLECTION_SECONDS):
                    break
                else:
                    time.sleep(0.1)
        stop(process)
        if current:
            outcome: Outcome = "crashed" if has_ended else "timeout"
            detail = bench.output()[:DETAIL_CHARACTERS]
            yield {"test": current, "outcome": outcome, "seconds": waited, "detail": detail}
