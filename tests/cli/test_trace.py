import json
import os
import signal
import subprocess
import sys

import pytest

OUTPUT = "cudaSuccess 8\n"
CLIENT = """
import ctypes, os, threading
cuda = ctypes.CDLL("libcuda.so.1")
version, context, module, function = (ctypes.c_void_p() for _ in range(4))
def load(body, name=b"kernel"):
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxSetCurrent(context)
    text = b".version 8.0\\n.target sm_90\\n.address_size 64\\n.entry %s() { %s }" % (name, body)
    cuda.cuModuleLoadData(ctypes.byref(module), text)
    cuda.cuModuleGetFunction(ctypes.byref(function), module, name)
def launch():
    cuda.cuLaunchKernel(function, 1, 1, 1, 1, 1, 1, 0, None, None, None)
"""


def records(process):
    """Also checks that the three forms of the log are whole, and agree."""
    header, *lines = map(json.loads, (process / "calls.jsonl").read_text().splitlines())
    assert header["version"] == 1
    calls = [line["call"] for line in lines if "call" in line]
    events = json.loads((process / "timeline.json").read_text())
    assert [event["name"] for event in events if event["ph"] == "X"] == calls
    words = [line.split(" ", 2) for line in (process / "calls.txt").read_text().splitlines()]
    shown = [call for time, _, call in words if time[0].isdigit() and call[0] != "#"]
    assert [call.partition("(")[0] for call in shown] == calls
    return lines


def calls_of(name, lines):
    return [line for line in lines if line.get("call") == name]


@pytest.fixture
def traced(zluda, tmp_path):
    """Runs Python code on the driver API. Gives the outcome and each process's folder."""

    def run(code, *options, **settings):
        command = ["run", "--trace", tmp_path / "t", *options, sys.executable, "-c", CLIENT + code]
        return zluda(*command, **settings), sorted((tmp_path / "t").iterdir())

    return run


def test_a_refused_call_logs_the_wrong_argument(traced):
    result, _ = traced("cuda.cuInit(0); cuda.cuDeviceGetCount(None)", ZLUDA_LOG="debug")
    assert "refused: the argument `count` is not valid" in result.stderr


def test_a_program_is_recorded_with_decoded_arguments(zluda, own_program, tmp_path):
    assert (
        zluda.output("run", "--trace", "a tráce", own_program("launches"), cwd=tmp_path) == OUTPUT
    )
    (process,) = (tmp_path / "a tráce").iterdir()
    assert process.stat().st_mode & 0o077 == 0
    lines = records(process)
    allocation, copy = calls_of("cuMemAlloc_v2", lines)[0], calls_of("cuMemcpyHtoD_v2", lines)[0]
    assert allocation["arguments"] == {"dptr": copy["arguments"]["dstDevice"], "bytesize": 256}
    assert (allocation["result"], allocation["thread"]) == ("CUDA_SUCCESS", 1)
    assert allocation["start_ns"] + allocation["duration_ns"] <= copy["start_ns"]
    attributes = [call["arguments"] for call in calls_of("cuDeviceGetAttribute", lines)]
    assert {"pi": 32, "attrib": "CU_DEVICE_ATTRIBUTE_WARP_SIZE", "dev": 0} in attributes
    assert calls_of("handshake", lines) and calls_of("cuGetProcAddress_v2", lines)
    assert calls_of("cuLaunchKernel", lines)[0]["kernel"] == "_Z5scalePff"
    (load,) = calls_of("cuLibraryLoadData", lines)
    assert ".entry _Z5scalePff" in (process / load["ptx"]).read_text()
    assert not (process / "launches").exists()


def test_preloading_needs_no_settings(zluda, own_program, tmp_path):
    (tmp_path / "lib").symlink_to(zluda.root / "lib")
    env = os.environ | {"LD_PRELOAD": str(tmp_path / "lib" / "libzluda_dump.so")}
    folders = [str(tmp_path / "lib"), env.get("LD_LIBRARY_PATH")]
    env["LD_LIBRARY_PATH"] = os.pathsep.join(filter(None, folders))
    assert (
        subprocess.check_output(own_program("launches"), cwd=tmp_path, env=env, text=True) == OUTPUT
    )
    (process,) = (tmp_path / "zluda-trace").iterdir()
    assert len(calls_of("cuLaunchKernel", records(process))) == 4


def test_a_killed_program_leaves_every_call(traced):
    code = "[cuda.cuDriverGetVersion(ctypes.byref(version)) for _ in range(5000)]"
    result, (process,) = traced(code + "; os.kill(os.getpid(), 9)")
    assert result.returncode == -signal.SIGKILL
    assert len(records(process)) == 5000


def test_a_crash_leaves_the_call_that_was_running(traced):
    result, (process,) = traced("cuda.cuDriverGetVersion(ctypes.c_void_p(16))")
    assert result.returncode == -signal.SIGSEGV
    assert records(process)[-1] == {"thread": 1, "unfinished": "cuDriverGetVersion"}


def test_a_launch_that_faults_can_be_replayed(zluda, own_program, tmp_path):
    result = zluda("run", "--trace", tmp_path, "--capture", "*", own_program("faults"), "wild")
    assert result.stdout == "cudaErrorIllegalAddress\n"
    replay = zluda("replay", tmp_path, ZLUDA_CHECK="1")
    assert "1 of 1 captured launches replayed equal" in replay.stdout and "0x10" in replay.stderr


def test_threads_and_children_are_kept_apart(traced):
    _, processes = traced("""
def call(times): [cuda.cuDriverGetVersion(ctypes.byref(version)) for _ in range(times)]
threads = [threading.Thread(target=call, args=[500]) for _ in range(4)]
[thread.start() for thread in threads], [thread.join() for thread in threads]
call(3) if os.fork() == 0 else os.wait()
""")
    child, parent = sorted(map(records, processes), key=len)
    assert (len(child), len(parent)) == (3, 2000)
    assert {line["thread"] for line in parent} == {1, 2, 3, 4}


def test_a_translation_error_is_recorded_beside_the_ptx(traced):
    result, (process,) = traced("load(b'frobnicate;')", ZLUDA_LOG="off")
    assert result.stderr == ""
    (message,) = (line["message"] for line in records(process) if "message" in line)
    assert "frobnicate" in message
    assert "frobnicate" in (process / "modules" / "1.ptx").read_text()


def test_names_are_never_paths(traced, tmp_path):
    name = '../../"\\\n\x1b'
    code = f"cuda.cuModuleGetFunction(ctypes.byref(function), module, {name.encode()})"
    _, (process,) = traced(f"load(b'ret;', b'$' * 400); launch(); {code}", "--capture", "*")
    assert calls_of("cuModuleGetFunction", records(process))[-1]["arguments"]["name"] == name
    files = {str(file.relative_to(process)) for file in tmp_path.rglob("*") if file.is_file()}
    logs = {"calls.txt", "calls.jsonl", "timeline.json"}
    assert files == logs | {"modules/1.ptx", "launches/000001.json"}


def test_the_limit_on_captures_is_told_once(traced):
    code = "load(b'ret;'); [launch() for _ in range(5)]"
    result, (process,) = traced(code, "--capture", "ker", "--capture-limit", "2")
    assert len(list((process / "launches").iterdir())) == 2
    assert result.stderr.count("not capturing") == 1


def test_another_driver_can_be_traced(traced, tmp_path):
    source = "int cuInit(int flags) { return 42; }"
    other = tmp_path / "libcuda.so.1"
    subprocess.run(["cc", "-xc", "-", "-shared", "-o", other], input=source, text=True, check=True)
    code = "print(cuda.cuInit(0), cuda.cuCtxSynchronize())"
    result, (process,) = traced(code, "--driver", "system", LD_LIBRARY_PATH=str(tmp_path))
    assert result.stdout == "42 801\n"
    assert [line["result"] for line in records(process)] == [42, "CUDA_ERROR_NOT_SUPPORTED"]


def test_a_folder_that_cannot_be_written_stops_the_run(zluda, tmp_path):
    (tmp_path / "file").touch()
    command = ["run", "--trace", tmp_path / "file", "true"]
    assert "cannot write a trace" in zluda.complaint(*command, status=125)
