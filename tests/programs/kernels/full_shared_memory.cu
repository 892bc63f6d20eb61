// Blocks of 1,024 threads that take all of the shared memory, and vote, leave early, spin and count threads.
#include "runtime.h"

enum Way { VOTE, LEAVE, SPIN, COUNT };

template <Way WAY> __global__ void fill(int words, int stay, volatile int *flags, u32 *out) {
  extern __shared__ u32 cells[];
  u32 own[6], id = threadIdx.x, result = 0;
  for (int i = 0; i < 6; i++) own[(i + stay) % 6] = id * i;
  for (int at = id; at < words; at += blockDim.x) cells[at] = (words - at) * 7;
  __syncthreads();
  if (WAY == LEAVE && id >= stay) return;
  if (WAY == SPIN) {
    if (id < 32)
      while (!flags[blockIdx.x]) {}
    if (id == 1000) flags[blockIdx.x] = 1;
  }
  if (WAY == COUNT && id < 640) asm volatile("bar.sync 1, 640;" ::: "memory");
  for (int round = 0; round < 3; round++) result = result * 1024 + __syncthreads_count(own[(round + id) % 6] % 3);
  bool is_intact = true;
  for (int at = id; at < words; at += stay) is_intact &= cells[at] == (words - at) * 7;
  out[blockIdx.x * blockDim.x + id] = result + __syncthreads_and(is_intact);
}

template <Way WAY> void run(const char *label, int bytes) {
  Buffer<int> flags(2);
  Buffer<u32> out(2048);
  CHECK(cudaFuncSetAttribute(fill<WAY>, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes));
  fill<WAY><<<2, 1024, bytes>>>(bytes / 4, 700, flags, out);
  show(label, out.read());
}

int main() {
  int bytes;
  CHECK(cudaDeviceGetAttribute(&bytes, cudaDevAttrMaxSharedMemoryPerBlockOptin, 0));
  for (int size : {4099, bytes}) {
    run<VOTE>("votes", size);
    run<LEAVE>("early exit", size);
    run<COUNT>("counted barrier", size);
    run<SPIN>("spin loop", size);
  }
}
