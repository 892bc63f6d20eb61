import os
import zlib

import numpy as np
import pytest
from client import Library
from operands import Draw


@pytest.fixture
def draw(request):
    """Seeded by the test's name, and by `SEED` if that is set."""
    seed = [zlib.crc32(request.node.name.encode()), int(os.environ.get("SEED", "0"))]
    return Draw(np.random.default_rng(seed))


@pytest.fixture(scope="session")
def cublas():
    return Library("cublas", "cublas")


@pytest.fixture
def handle(cublas):
    handle = cublas.create("Create")
    yield handle
    cublas.Destroy(handle)


def pytest_configure(config):
    config.addinivalue_line("markers", "ours: what NVIDIA's library need not do")
    config.addinivalue_line("markers", "large: too slow for the emulator")
