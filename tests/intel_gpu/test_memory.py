"""Memory that the host and a GPU both use."""

import pytest

DISCRETE = ["dg2", "bmg", "dg2-debian12"]
ALL = ["tgllp", *DISCRETE]


@pytest.mark.parametrize("gpu", ALL)
def test_addresses_are_positive(scenario, gpu):
    assert scenario(gpu, "addresses").facts == {"positive": "1"}


@pytest.mark.parametrize("gpu", DISCRETE)
def test_a_launch_moves_only_what_its_kernel_can_reach(scenario, gpu):
    assert scenario(gpu, "unreached managed memory").facts == {"unused": "4", "used": "-1"}


@pytest.mark.parametrize("gpu", DISCRETE)
def test_touching_managed_memory_before_waiting_gets_a_warning(scenario, gpu):
    assert "writes to it may be lost" in scenario(gpu, "early managed access").stderr
    assert scenario(gpu, "orderly managed access").stderr == ""


@pytest.mark.parametrize("gpu", ALL)
def test_kernels_reach_registered_memory(scenario, gpu):
    assert scenario(gpu, "attributes").facts["host_register"] == "1"
    assert scenario(gpu, "registered memory").facts == {"word": "42"}


def test_an_atomic_on_pinned_memory_gets_a_warning_where_there_is_none(scenario):
    assert (
        "atomic operations on pinned memory" in scenario("dg2", "pinned atomic", status=99).stderr
    )
    outcome = scenario("bmg", "pinned atomic")
    assert (outcome.facts, outcome.stderr) == ({"word": "42"}, "")
