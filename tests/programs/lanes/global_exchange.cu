// A warp sorts in plain global memory with no barrier and no warp operation, as CuPy's `partition` does.
#include "runtime.h"

__device__ void step(int *a, int length, int lane, int run, int distance) {
  for (int j = lane; j < length / 2; j += 32) {
    const int n = j + (j & -distance), low = a[n], high = a[n + distance];
    if (n & run ? low < high : low > high) a[n] = high, a[n + distance] = low;
  }
}

__global__ void sort_rows(int *rows, int length) {
  int *row = rows + (blockIdx.x * blockDim.x + threadIdx.x) / 32 * length;
  for (int run = 2; run <= length; run *= 2)
    for (int distance = run / 2; distance >= 1; distance /= 2) step(row, length, threadIdx.x % 32, run, distance);
}

int main() {
  std::vector<int> numbers(4 * 64);
  for (int i = 0; i < 4 * 64; i++) numbers[i] = i * 7919 % 251;
  Buffer<int> rows(numbers);
  sort_rows<<<2, 64>>>(rows, 64);
  const std::vector<int> sorted = rows.read();
  int inversions = 0;
  for (int i = 1; i < 4 * 64; i++) inversions += i % 64 && sorted[i - 1] > sorted[i];
  expect("each row ascends", inversions == 0);
  show("rows", sorted);
}
