import os
import signal
import subprocess
from pathlib import Path

import pytest

RECORDING = Path(__file__).parent.parent / "programs" / "basics" / "vector_add.expected"

RIVAL = "int cuDriverGetVersion(int *version) { *version = 1; return 0; }"
CLIENT = r"""
#include <dlfcn.h>
#include <stdio.h>
int cuDriverGetVersion(int *);
int main(int count, char **arguments) {
  int version;
#ifdef LINKED
  cuDriverGetVersion(&version);
#else
  ((int (*)(int *))dlsym(dlopen(arguments[1], RTLD_NOW), "cuDriverGetVersion"))(&version);
#endif
  puts(version == 1 ? "rival" : "ours");
}
"""


@pytest.fixture(scope="module")
def rival(tmp_path_factory):
    """A folder with another libcuda, and two programs whose DT_RPATH leads to it."""
    folder = tmp_path_factory.mktemp("rival")

    def build(source, *flags):
        subprocess.run(["cc", "-xc", "-", *flags], input=source, text=True, cwd=folder, check=True)

    build(RIVAL, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", "libcuda.so.580.1")
    for link in ("libcuda.so", "libcuda.so.1"):
        (folder / link).symlink_to("libcuda.so.580.1")
    rpath = "-Wl,--disable-new-dtags,-rpath,$ORIGIN"
    build(CLIENT, rpath, "-DLINKED", "-L.", "-lcuda", "-o", "linked")
    build(CLIENT, rpath, "-ldl", "-o", "opener")
    return folder


@pytest.mark.parametrize(
    "command",
    [
        ["./linked"],
        ["./opener", "libcuda.so"],
        ["./opener", "libcuda.so.1"],
        ["./opener", "{}/libcuda.so.1"],
        ["./opener", "{}/libcuda.so.580.1"],
        ["sh", "-c", "unset LD_LIBRARY_PATH; ./linked | cat"],
    ],
    ids=" ".join,
)
def test_our_driver_wins(zluda, rival, command):
    command = [word.format(rival) for word in command]
    assert subprocess.check_output(command, cwd=rival, text=True) == "rival\n"
    assert zluda.output("run", "--", *command, cwd=rival) == "ours\n"


def test_streams_arguments_and_status_pass_through(zluda):
    script = 'cat; printf "[%s]" "$@" >&2; exit 42'
    arguments = ["--help", "a b", "", "--", os.fsdecode(b"\xff")]
    result = zluda("run", "sh", "-c", script, "sh", *arguments, stdin=b"in", text=False)
    assert (result.returncode, result.stdout) == (42, b"in")
    assert result.stderr == b"[--help][a b][][--][\xff]"


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGPIPE])
def test_a_signal_ends_the_program(zluda, number):
    assert zluda("run", "--", "sh", "-c", f"kill -{number.value} $$").returncode == -number


def test_inherited_search_paths_stay_and_nesting_adds_nothing(zluda):
    show = ["printenv", "LD_LIBRARY_PATH", "LD_AUDIT"]
    once = zluda.output("run", "--", *show, LD_LIBRARY_PATH="/mine")
    assert once.splitlines()[0] == f"{zluda.root}/lib:/mine"
    assert zluda.output("run", "--", zluda.program, "run", *show, LD_LIBRARY_PATH="/mine") == once


def test_the_device_is_handed_on(zluda):
    assert zluda.output("run", "--device", "1:2", "--", "printenv", "ZLUDA_DEVICE") == "1:2\n"
    assert zluda("run", "--device", "gpu", "--", "true").returncode == 2


def test_failures_to_start_have_their_own_status(zluda, tmp_path):
    (tmp_path / "data").touch()
    assert "no-such-program" in zluda.complaint("run", "no-such-program", status=127)
    assert "write ./data" in zluda.complaint("run", "data", cwd=tmp_path, status=127)
    assert "denied" in zluda.complaint("run", "./data", cwd=tmp_path, status=126)

    broken = zluda.copy_to(tmp_path / "a:b")
    assert "without `:`" in broken.complaint("run", "true", status=125)
    (broken.root / "lib" / "libcuda.so.1").unlink()
    assert "libcuda.so.1 is missing" in broken.complaint("run", "true", status=125)


def test_a_program_runs_with_an_empty_environment(zluda, corpus_program):
    cache = {"ZLUDA_CACHE_DIR": os.environ["ZLUDA_CACHE_DIR"]}
    nothing = dict.fromkeys(os.environ) | cache
    output = zluda.output("run", "--", corpus_program("basics/vector_add"), **nothing)
    assert output + "[exit 0]\n" == RECORDING.read_text()


def test_the_users_choice_of_runtimes_is_left_alone(zluda, tmp_path):
    result = zluda("run", "--", "printenv", "OCL_ICD_FILENAMES", OCL_ICD_VENDORS=str(tmp_path))
    assert result.stdout == ""


@pytest.mark.parametrize("is_ignored", [False, True])
def test_the_program_inherits_what_sigpipe_does(zluda, is_ignored):
    command = [zluda.program, "run", "--", "sh", "-c", "kill -PIPE $$"]
    status = subprocess.run(command, restore_signals=not is_ignored, timeout=60).returncode
    assert status == (0 if is_ignored else -signal.SIGPIPE)
