// Lanes leave a loop in different rounds, each with the result of its own last warp operation.
#include "runtime.h"

__global__ void last_results(int *out) {
  unsigned mask = ~0u, rounds = threadIdx.x % 4, round = 0;
  int least, first;
  bool again;
#pragma unroll 1
  do {
    least = __reduce_min_sync(mask, (int)threadIdx.x);
    first = __shfl_sync(mask, threadIdx.x + round, __ffs(mask) - 1);
    again = round++ < rounds;
    mask = __ballot_sync(mask, again);
  } while (again);
  out[threadIdx.x] = least;
  out[blockDim.x + threadIdx.x] = first;
  out[2 * blockDim.x + threadIdx.x] = mask;
}

int main() {
  Buffer<int> out(96);
  last_results<<<1, 32>>>(out);
  show_rows({"least", "first", "mask"}, out.read());
}
