// Two lanes spin in different loops until a third releases them, and then the whole block meets.
#include "runtime.h"

__global__ void release_both(int *out) {
  __shared__ volatile int first, second;
  if (threadIdx.x == 0) first = second = 0;
  __syncthreads();
  if (threadIdx.x == 0) { while (!first) {} out[0] = 1; }
  if (threadIdx.x == 1) { while (!second) {} out[1] = 2; }
  if (threadIdx.x == 2) { first = 1; second = 1; out[2] = 3; }
  __syncthreads();
  if (threadIdx.x == 40) out[3] = out[0] + out[1] + out[2];
}

int main() {
  Buffer<int> out(4);
  release_both<<<1, 64>>>(out);
  show("lanes and their sum", out.read());
}
