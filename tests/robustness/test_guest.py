"""The driver leaves its host program's process, signals and memory alone."""

import os
import shutil
import signal
import time
from pathlib import Path

import pytest

SECONDS = 240
COLD = {"CUDA_CACHE_DISABLE": 1}
WITHOUT_HELPER = {"ZLUDA_BUILD_HELPER": "/nonexistent"}


@pytest.fixture(scope="module")
def program(workshop):
    return workshop.program("guest", "-rdynamic")


@pytest.fixture
def guest(workshop, program):
    return lambda *words, **settings: workshop.run(program, *words, seconds=SECONDS, **settings)


def helpers_of(process):
    def command(folder):
        try:
            return (folder / "cmdline").read_bytes().split(b"\0")
        except OSError:
            return []

    commands = map(command, Path("/proc").glob("[0-9]*"))
    return [it for it in commands if b"serve-builds" in it and process.encode() in it]


@pytest.mark.parametrize(
    "mode",
    ["parallel", "signals", "float_mode", "overruns", "held_flood", "cooperative", "pool_free"],
)
@pytest.mark.parametrize("settings", [{}, COLD | WITHOUT_HELPER], ids=["usual", "alone"])
def test_nothing_goes_wrong(guest, mode, settings):
    assert guest(mode, **settings).stderr == ""


@pytest.mark.parametrize(
    ("fate", "words"),
    [("crash", "was ended by signal 6"), ("exit", "exited with status 0"), ("hang", "after 2 s")],
)
def test_a_dying_compiler_fails_one_kernel(guest, fate, words):
    result = guest("children", layer=True, LAYER_COMPILER=fate, ZLUDA_BUILD_TIMEOUT=2, **COLD)
    assert result.stdout == "CUDA_ERROR_INVALID_PTX\n"
    assert "kernel affine cannot run" in result.stderr
    assert words in result.stderr


def test_the_second_attempt_gives_the_compiler_other_code(guest):
    result = guest("children", layer=True, LAYER_COMPILER="crash-on-spirv", **COLD)
    assert result.stdout == "CUDA_SUCCESS\n"
    assert "kernel affine is built in a slower form" in result.stderr


def test_a_busy_helper_ends_with_its_program(guest):
    result = guest("killed", layer=True, LAYER_COMPILER="hang", status=-signal.SIGKILL, **COLD)
    deadline = time.monotonic() + 15
    while helpers_of(result.stdout.strip()):
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_library_that_was_copied_alone_works(workshop, guest, tmp_path):
    shutil.copy(workshop.libraries / "libcuda.so.1", tmp_path)
    result = guest("children", first=[tmp_path], **COLD)
    assert (result.stdout, result.stderr) == ("CUDA_SUCCESS\n", "")


@pytest.mark.parametrize("settings", [{}, COLD, COLD | WITHOUT_HELPER], ids=str)
def test_constructors_and_destructors_can_launch(workshop, guest, settings):
    plugin = workshop.library("programs/calls_back.cpp")
    assert guest("loading", PLUGIN=plugin, **settings).stdout == "1\n2\n"


def test_a_wild_access_names_its_kernel(guest):
    named = [line.split()[3] for line in guest("wild").stderr.splitlines()]
    assert named == ["third", "clear", "flushing", "awaited"]


def test_the_program_keeps_its_own_faults(guest):
    assert "kernel clear accessed memory" in guest("own_faults").stderr


@pytest.mark.parametrize("mode", ["from_thread", "in_handler", "in_child"])
@pytest.mark.parametrize("settings", [{}, WITHOUT_HELPER], ids=["usual", "alone"])
def test_exit_runs_the_programs_handlers(guest, full, tmp_path, mode, settings):
    for seed in range(100 if full else 3):
        result = guest(f"exit_{mode}", seed, ZLUDA_CACHE_DIR=tmp_path, **settings)
        assert result.stdout == "farewell\n"


def test_exit_abandons_an_endless_kernel(guest):
    assert guest("exit_beside_wait").stdout == "farewell\n"


def test_a_probe_is_not_reported_and_an_error_only_once(guest):
    (line,) = guest("messages").stderr.splitlines()
    assert "neither PTX" in line


def test_a_programs_old_tbb_is_replaced_or_named(workshop):
    tbb = workshop.build(
        "programs/old_tbb.cpp", "-shared", "-fPIC", "-Wl,-soname,libtbb.so.12", name="libtbb.so.12"
    )
    search = f"-Wl,--disable-new-dtags,-rpath,{tbb.parent}"
    program = workshop.build(
        "programs/guest.cpp", "-Wl,--no-as-needed", tbb, search, name="own_tbb"
    )
    assert f"{tbb}, which is too old" in workshop.run(program, "signals", status=1).stderr
    zluda = Path(os.environ["DIST"]) / "bin/zluda"
    assert workshop.run(zluda, "run", "--", program, "signals").stderr == ""


def test_queued_launches_take_bounded_memory(guest, full):
    few, many = (
        int(guest("flood", count).stdout) for count in (5000, 1_000_000 if full else 60_000)
    )
    assert many < few + 40
