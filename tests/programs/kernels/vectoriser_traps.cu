// Ordinary code that Intel's compiler for CPUs gets wrong unless it is written with care.
#include "runtime.h"

constexpr int THREADS = 128;

// A multiple of the thread's number wraps round before it is widened.
__global__ void widen(u32 seed, u32 step, long long *products, long long *sums, int *highs) {
  u32 thread = blockIdx.x * blockDim.x + threadIdx.x;
  products[thread] = (long long)int(thread * 0x85ebca6bu + seed) * 77777;
  sums[thread] = (long long)int(thread * step) + seed;
  highs[thread] = __mulhi((thread << 27) + seed, 1101802656);
}

// A thread keeps the address of its word across barriers, and one reads a fixed word at the end.
__global__ void tree_sum(long long *data, long long size, u32 zero) {
  __shared__ int words[1024];
  long long thread = threadIdx.x;
  int own = thread + zero * data[thread];
  words[own] = data[thread];
  __syncthreads();
#pragma unroll 1
  for (long long step = 1; step < size; step *= 2) {
    if (thread % (2 * step) == 0) words[own] += words[thread + step];
    __syncthreads();
  }
  if (thread == 0) data[0] = words[0];
}

int main() {
  Buffer<long long> products(2 * THREADS), sums(2 * THREADS);
  Buffer<int> highs(2 * THREADS);
  widen<<<2, THREADS>>>(0x7fffffd9, 0x9e3779b1, products, sums, highs);
  show("products", products.read());
  show("sums", sums.read());
  show("high halves", highs.read());

  Buffer<long long> data(tabulate<long long>(1024, [](int i) { return i; }));
  tree_sum<<<1, 1024>>>(data, 1024, 0);
  printf("tree sum: %lld\n", data.read()[0]);
}
