// Long chains of operations on doubles, which some GPUs emulate by calls.
#include "runtime.h"
#include <thrust/device_vector.h>
#include <thrust/reduce.h>

constexpr int ROWS = 128;

__device__ double block_sum(double value) {
  __shared__ double sums[ROWS / 32];
  for (int step = 16; step > 0; step /= 2) value += __shfl_xor_sync(ALL_LANES, value, step);
  __syncthreads();
  if (threadIdx.x % 32 == 0) sums[threadIdx.x / 32] = value;
  __syncthreads();
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

// Conjugate gradients on a matrix in compressed rows, with a thread for each row.
__global__ void solve(const int *starts, const int *columns, const double *values, const double *b, double *x) {
  __shared__ double direction[ROWS];
  const int row = threadIdx.x;
  double residual = direction[row] = b[row];
  double norm = block_sum(residual * residual);
  for (int round = 0; round < 40 && sqrt(fabs(norm)) > 1e-12; round++) {
    double product = 0;
    for (int i = starts[row]; i < starts[row + 1]; i++) product += values[i] * direction[columns[i]];
    const double step = norm / block_sum(direction[row] * product);
    x[row] += step * direction[row];
    residual -= step * product;
    const double next_norm = block_sum(residual * residual);
    direction[row] = residual + next_norm / fmax(norm, 1e-300) * direction[row];
    norm = next_norm;
    __syncthreads();
  }
}

void sparse_solver() {
  const auto solution = random_ints<double>(ROWS, -50, 50);
  vector<int> starts{0}, columns;
  vector<double> values, b(ROWS);
  for (int row = 0; row < ROWS; row++) {
    for (int column : {row - 8, row - 1, row, row + 1, row + 8}) {
      if (column < 0 || column >= ROWS) continue;
      columns.push_back(column);
      values.push_back(column == row ? 8.5 : -1);
      b[row] += values.back() * solution[column];
    }
    starts.push_back(columns.size());
  }
  Buffer<double> x(ROWS);
  solve<<<1, ROWS>>>(Buffer<int>(starts), Buffer<int>(columns), Buffer<double>(values), Buffer<double>(b), x);
  expect_near("sparse solver", x.read(), solution, 1e-9);
}

void sums_by_key() {
  constexpr int N = 10000;
  const auto keys = tabulate<int>(N, [](int i) { return i / 313; });
  const auto values = random_ints<double>(N, 0, 1000);
  thrust::device_vector<int> in_keys(keys.begin(), keys.end()), out_keys(N);
  thrust::device_vector<double> in(values.begin(), values.end()), out(N);
  const auto ends = thrust::reduce_by_key(in_keys.begin(), in_keys.end(), in.begin(), out_keys.begin(), out.begin());
  vector<double> sums(ends.second - out.begin());
  thrust::copy(out.begin(), ends.second, sums.begin());
  show("reduce_by_key", sums);
}

int main() {
  sparse_solver();
  sums_by_key();
}
