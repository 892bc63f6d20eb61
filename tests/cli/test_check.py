from pathlib import Path

import pytest

SOURCE = (Path(__file__).parent / "programs" / "faults.cu").read_text().splitlines()
ILLEGAL, MISALIGNED = "cudaErrorIllegalAddress\n", "cudaErrorMisalignedAddress\n"
ALLOCATION = "allocation of 512 bytes at 0x"


def line_of(comment):
    (number,) = (n for n, line in enumerate(SOURCE, 1) if line.endswith(f"// {comment}"))
    return f"faults.cu:{number} "


# For each fault: the kernel, the thread, the comment on the line, and what the report must say.
FAULTS = {
    "overrun": ("in_global", 127, "global", f"0 bytes past the end of the {ALLOCATION}"),
    "underrun": ("in_global", 0, "global", f"4 bytes before the {ALLOCATION}"),
    "misaligned": ("in_global", 0, "global", f"2 bytes into the {ALLOCATION}"),
    "wild": ("in_global", 0, "global", "address 0x10 is"),
    "freed": ("in_global", 0, "global", f"0 bytes into the freed {ALLOCATION}"),
    "freed indirect": ("through_memory", 0, "indirect", f"into the freed {ALLOCATION}"),
    "atomic overrun": ("counting", 0, "atomic", "illegal global atomic update of 4 bytes"),
    "shared overrun": ("in_shared", 127, "shared", "offset 512 in the block's shared memory"),
    "shared misaligned": ("in_shared", 0, "shared", "misaligned shared write"),
    "dynamic overrun": ("in_dynamic", 127, "dynamic", "offset 508 in the block's shared memory"),
    "local overrun": ("in_local", 0, "local", "offset 64 in the thread's local memory"),
    "local misaligned": ("in_local", 0, "local", "misaligned local read"),
    "endless": ("searching", None, "endless", f"0 bytes past the end of the {ALLOCATION}"),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_bad_access_is_located(zluda, own_program, fault):
    kernel, thread, comment, text = FAULTS[fault]
    result = zluda("run", "--check", "--", own_program("faults"), fault)
    assert result.stdout == (MISALIGNED if "misaligned" in fault else ILLEGAL)
    assert kernel in result.stderr and text in result.stderr
    assert thread is None or f"by thread [{thread}, 0, 0] of block [0, 0, 0]" in result.stderr
    assert fault == "atomic overrun" or line_of(comment) in result.stderr


@pytest.mark.parametrize("scheduled", ["0", "1"])
def test_accesses_at_the_very_edges_raise_no_alarm(zluda, own_program, scheduled):
    command = ["run", "--check", "--", own_program("faults"), "none"]
    assert zluda.output(*command, ZLUDA_FORCE_SCHEDULED=scheduled) == "cudaSuccess\n"


def test_an_overrun_is_found_beside_the_schedulers_own_shared_memory(zluda, own_program):
    command = ["run", "--check", "--", own_program("faults"), "shared overrun"]
    assert zluda(*command, ZLUDA_FORCE_SCHEDULED="1").stdout == ILLEGAL


def test_an_unchecked_wild_access_names_the_kernel(zluda, own_program):
    result = zluda("run", "--", own_program("faults"), "wild")
    assert (result.returncode, result.stdout) == (0, "cudaErrorIllegalAddress\n")
    assert result.stderr.count("in_global") == 1 and "--check" in result.stderr
