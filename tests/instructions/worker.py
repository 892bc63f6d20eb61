"""Keeps the library under test in a subprocess, so that a crash or hang costs one case."""

from __future__ import annotations

import multiprocessing
import os
from multiprocessing.connection import Connection
from multiprocessing.process import BaseProcess
from typing import Any

from corpus import Case
from driver import Driver, DriverError, Interpreter, ModuleRejected

# The path of a driver library, or the command that starts the interpreter.
Library = str | list[str]


class CaseError(Exception):
    """A case produced no results."""


class Worker:
    def __init__(self, library: Library, timeout: float) -> None:
        self._library = library
        self._timeout = timeout
        self._child: tuple[BaseProcess, Connection] | None = None
        self._has_started = False
        self._start_error: str | None = None

    def run(self, case: Case) -> list[bytes]:
        if self._child is None:
            self._start()
        results: list[bytes] = self._request(case)
        return results

    def stop(self) -> None:
        if self._child is not None:
            process, pipe = self._child
            self._child = None
            process.kill()
            process.join()
            pipe.close()

    def _start(self) -> None:
        # A library that has never initialised is not tried again for every case.
        if self._start_error is not None:
            raise CaseError(self._start_error)
        context = multiprocessing.get_context("spawn")
        ours, theirs = context.Pipe()
        process = context.Process(target=_serve, args=(theirs,), daemon=True)
        process.start()
        theirs.close()
        self._child = process, ours
        try:
            self._request(self._library)
        except CaseError as error:
            message = f"cannot initialise the library: {error}"
            if not self._has_started:
                self._start_error = message
            raise CaseError(message) from None
        self._has_started = True

    def _request(self, message: Library | Case) -> Any:
        assert self._child is not None
        process, pipe = self._child
        try:
            pipe.send(message)
            reply = (
                pipe.recv()
                if pipe.poll(self._timeout)
                else DriverError(f"hung for {self._timeout:g} s")
            )
        except (EOFError, OSError):
            process.join(self._timeout)
            code = process.exitcode or 0
            reply = DriverError(
                f"crashed with signal {-code}" if code < 0 else f"exited with status {code}"
            )
        if isinstance(reply, DriverError):
            if not isinstance(reply, ModuleRejected):
                self.stop()
            raise CaseError(str(reply))
        return reply


def _serve(pipe: Connection) -> None:
    os.dup2(2, 1)  # Whatever the library prints stays out of the report.
    try:
        library = pipe.recv()
        driver = Driver(library) if isinstance(library, str) else Interpreter(library)
    except (OSError, DriverError) as error:
        pipe.send(DriverError(str(error)))
        return
    pipe.send(None)
    while True:
        try:
            pipe.send(driver.run(pipe.recv()))
        except DriverError as error:
            pipe.send(error)
        except EOFError:
            return
