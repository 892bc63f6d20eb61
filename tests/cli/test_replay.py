import json
import shutil
import struct
from pathlib import Path

import pytest

# programs/launches.cu on NVIDIA's driver, in format 1. Every later release must replay it as it is.
STORED = Path(__file__).parent / "trace-1"
ALL_EQUAL = "4 of 4 captured launches replayed equal\n"


@pytest.fixture
def trace(tmp_path):
    return shutil.copytree(STORED, tmp_path / "a trace")


def launch(trace, number):
    file = trace / "launches" / f"{number:06}.json"
    return file, json.loads(file.read_text())


def plant(trace, number, is_buffer, offset, data):
    """Changes what a buffer is recorded to hold after a launch."""
    file, captured = launch(trace, number)
    buffer = next(filter(is_buffer, captured["buffers"]))
    contents = bytearray((trace / "memory" / buffer["after"]).read_bytes())
    contents[offset : offset + len(data)] = data
    buffer["after"] = "planted.bin"
    (trace / "memory" / "planted.bin").write_bytes(contents)
    file.write_text(json.dumps(captured))


def test_the_capture_from_nvidias_gpu_replays_equal(zluda):
    assert zluda.output("replay", STORED) == ALL_EQUAL
    assert zluda.output("replay", STORED, ZLUDA_CHECK="1") == ALL_EQUAL
    assert zluda.output("replay", STORED, "--kernel", "scale").startswith("2 of 2")


def test_a_capture_that_release_81faf44_stored_replays_equal(zluda):
    assert zluda.output("replay", STORED.with_name("trace-81faf44")) == ALL_EQUAL


def test_a_capture_made_here_replays_equal(zluda, own_program, tmp_path):
    zluda.output(
        "run", "--trace", tmp_path, "--capture", "scale,rev*e,total", own_program("launches")
    )
    assert (
        zluda.output("replay", tmp_path, "--driver", zluda.root / "lib/libcuda.so.1") == ALL_EQUAL
    )


def test_a_program_of_several_objects_is_linked_again(zluda, corpus_program, tmp_path):
    program = corpus_program("basics/separate_compilation")
    zluda.output("run", "--trace", tmp_path, "--capture", "*", program)
    assert json.loads(zluda.output("replay", tmp_path, "--json"))["equal"] > 0


def test_a_planted_difference_is_located(zluda, trace):
    plant(trace, 2, lambda buffer: buffer["size"] == 256, 40, struct.pack("<f", 135.0001))
    result = zluda("replay", trace, "--element", "f32", "--json")
    report = json.loads(result.stdout)
    assert (result.returncode, report["equal"]) == (3, 1)
    difference = report["difference"]
    assert difference["launch"].endswith("000002.json") and "parameter 0" in difference["buffer"]
    assert (difference["element"], difference["differing_elements"]) == (10, 1)
    assert difference["replayed"].startswith("135.0 ")
    assert zluda.output("replay", trace, "--element", "f32", "--tolerance", "1e-5") == ALL_EQUAL


def test_a_variable_is_named(zluda, trace):
    plant(trace, 1, lambda buffer: buffer["variable"] == "launches", 0, b"\x09")
    assert "variable launches, element 0 at byte 0: recorded 9 " in zluda("replay", trace).stdout


def test_a_pointer_to_the_wrong_place_differs(zluda, trace):
    _, captured = launch(trace, 3)
    elsewhere = struct.pack("<Q", captured["buffers"][0]["address"])
    plant(trace, 3, lambda buffer: buffer["size"] == 8, 0, elsewhere)
    assert "kernel reverse" in zluda("replay", trace).stdout


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda it: it.update(version=99), "format 99"),
        (lambda it: it.pop("grid"), "missing field `grid`"),
        (lambda it: it.update(ptx=["../calls.txt"]), "is not a file in modules"),
        (lambda it: it.update(kernel="other"), "lacks the kernel"),
        (lambda it: it["parameters"].pop(), "parameters are not those"),
        (lambda it: it["buffers"][0].update(size=1 << 50), f"should have {1 << 50}"),
        (lambda it: it["buffers"][0].update(size=(1 << 64) - 1), "impossible size"),
        (lambda it: it["buffers"][0].update(before="gone.bin"), "gone.bin"),
    ],
)
def test_a_wrong_launch_is_refused(zluda, trace, change, cause):
    file, captured = launch(trace, 1)
    change(captured)
    file.write_text(json.dumps(captured))
    assert cause in zluda.complaint("replay", trace)


def test_truncated_oversized_and_missing_files_are_refused(zluda, trace, tmp_path):
    assert "No such file" in zluda.complaint("replay", tmp_path / "nothing")
    assert "no captured launch" in zluda.complaint("replay", trace / "modules")
    ptx, (file, _) = trace / "modules" / "1.ptx", launch(trace, 1)
    ptx.write_bytes(ptx.read_bytes()[:700])
    assert "1.ptx" in zluda.complaint("replay", trace)
    file.write_bytes(file.read_bytes()[:100])
    assert "truncated" in zluda.complaint("replay", trace)
    with file.open("wb") as sparse:
        sparse.truncate(1 << 32)
    assert "larger than the limit" in zluda.complaint("replay", trace)
