import pytest

TOO_LATE = "the process is exiting"


@pytest.fixture
def seeds(full):
    return range(200 if full else 4)


@pytest.mark.parametrize("mode", ["handlers", "launching", "building", "forking"])
def test_the_process_ends_cleanly(workshop, seeds, mode):
    workshop.run(workshop.program("kernels"), 0, 1)
    for seed in seeds:
        log = workshop.run(workshop.program("endings"), mode, seed).stderr
        assert all(TOO_LATE in line for line in log.splitlines())


def test_an_exit_handler_that_outlives_the_compiler_gets_an_error(workshop):
    result = workshop.run(
        workshop.program("endings"),
        "handlers",
        0,
        status=1,
        CUDA_CACHE_DISABLE=1,
        ZLUDA_BUILD_HELPER="/nonexistent",
    )
    assert result.stdout == "CUDA_ERROR_DEINITIALIZED in a late handler\n"
    assert TOO_LATE in result.stderr


def test_the_driver_can_be_closed_and_opened_again(workshop, seeds):
    plugin = workshop.library("programs/plugin.cpp")
    for _ in seeds:
        assert workshop.run(workshop.program("reopen"), plugin).stderr == ""
