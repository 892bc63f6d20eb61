"""What the driver says of a GPU is true."""

import json
import subprocess

import pytest


@pytest.mark.parametrize("gpu, cores", [("tgllp", 6), ("dg2", 32), ("bmg", 20), ("b570", 18)])
def test_a_multiprocessor_is_a_core_that_works(scenario, gpu, cores):
    assert scenario(gpu, "attributes").facts["multiprocessors"] == str(cores)


@pytest.mark.parametrize("gpu, has_watchdog", [("dg2", "1"), ("bmg", "0")])
def test_only_i915_has_a_watchdog(scenario, gpu, has_watchdog):
    assert scenario(gpu, "attributes").facts["watchdog"] == has_watchdog


def test_a_kernel_that_the_watchdog_ends_gets_a_message(scenario):
    outcome = scenario("dg2", "endless kernel", XE_EMULATOR_WATCHDOG=1)
    assert outcome.facts == {"wait": "cudaErrorLaunchTimeout"}
    assert "watchdog reset the GPU" in outcome.stderr
    assert "i915.enable_hangcheck=0" in outcome.stderr


@pytest.mark.parametrize("gpu", ["tgllp", "dg2", "bmg", "lnl"])
def test_one_compute_engine_is_not_reported_as_concurrent(scenario, gpu):
    assert scenario(gpu, "attributes").facts["concurrent_kernels"] == "0"
    # The copy that waits for the kernels fails when the GPU is reset, and does not hang.
    outcome = scenario(gpu, "kernels that meet", XE_EMULATOR_WATCHDOG=1, status=1)
    assert "cudaErrorLaunch" in outcome.stdout


@pytest.mark.parametrize("gpu, is_old", [("dg2", False), ("dg2-debian12", True)])
def test_the_doctor_warns_of_an_old_driver(on_gpu, zluda, gpu, is_old):
    assert ("driver is old" in on_gpu(gpu, zluda, "doctor").stdout) == is_old


@pytest.mark.parametrize("gpu", ["tgllp", "dg2", "mtl", "bmg"])
def test_a_named_target_gets_the_code_of_its_device(scenario, scenarios, zluda, tmp_path, gpu):
    scenario(gpu, "mixed kernel", ZLUDA_DUMP_DIR=tmp_path, ZLUDA_CACHE_DIR=tmp_path / "cache")
    options = ["--kernel", "mixture", "--block", "32", "--target", gpu, "-o", "-"]
    translated = subprocess.check_output([zluda, "translate", scenarios, *options])
    assert translated in [path.read_bytes() for path in tmp_path.glob("*.spv")]


@pytest.mark.parametrize("gpu", ["tgllp", "dg2", "bmg"])
def test_an_uncached_load_needs_no_fence(scenario, tmp_path, gpu):
    scenario(gpu, "uncached copy", XE_EMULATOR_COUNTS=tmp_path / "counts")
    counts = json.loads((tmp_path / "counts").read_text().splitlines()[-1])
    assert counts["global"] > 0
    # Intel's compiler may end each hardware thread with a fence.
    assert counts["fences"] <= counts["threads"]
