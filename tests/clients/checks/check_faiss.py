"""Faiss's exact search for the nearest neighbours against its CPU code."""

import sys

import faiss
import numpy as np

SIZE, NEIGHBOURS = 64, 5


def main(case: str) -> None:
    random = np.random.default_rng(1)
    points, queries = (random.random((count, SIZE), np.float32) for count in (5000, 100))
    on_host = {"l2": faiss.IndexFlatL2, "inner-product": faiss.IndexFlatIP}[case](SIZE)
    on_host.add(points)
    resources = faiss.StandardGpuResources()
    on_device = faiss.index_cpu_to_gpu(resources, 0, on_host)
    expected, found = (index.search(queries, NEIGHBOURS) for index in (on_host, on_device))
    np.testing.assert_array_equal(found[1], expected[1])
    np.testing.assert_allclose(found[0], expected[0], rtol=1e-4)
    print(f"result: the CPU's {NEIGHBOURS} neighbours for each of {len(queries)} queries")


if __name__ == "__main__":
    main(sys.argv[1])
