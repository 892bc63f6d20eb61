// Warps leave a loop in different rounds, and then use what a warp operation gave in their last one.
#include "runtime.h"

constexpr int THREADS = 128;

__global__ void shuffle_last(const u32 *rounds, u32 *out) {
  u32 value = threadIdx.x, last, left = rounds[threadIdx.x / 32];
#pragma unroll 1
  do {
    last = __shfl_xor_sync(ALL_LANES, value, 1);
    value = value * 5 + last;
  } while (--left);
  out[threadIdx.x] = last;
}

__global__ void vote_last(const u32 *rounds, u32 *out) {
  u32 value = threadIdx.x, last, left = rounds[threadIdx.x / 32];
#pragma unroll 1
  do {
    last = __ballot_sync(ALL_LANES, value & 4);
    value = value * 5 + 3;
  } while (--left);
  out[threadIdx.x] = last;
}

__global__ void sum_between(const u32 *rounds, u32 *out) {
  u32 value = threadIdx.x, half, left = rounds[threadIdx.x / 32];
#pragma unroll 1
  do {
    half = value + __shfl_xor_sync(ALL_LANES, value, 16);
    value = half * 3 + __shfl_down_sync(ALL_LANES, half, 3);
  } while (--left);
  out[threadIdx.x] = half;
}

// The first thread of each half warp decides how long its half stays.
__global__ void halves(const u32 *rounds, u32 *out) {
  u32 mask = threadIdx.x & 16 ? 0xffff0000 : 0xffff;
  u32 value = threadIdx.x, last, left = rounds[threadIdx.x / 16];
#pragma unroll 1
  do {
    last = __shfl_xor_sync(mask, value, 3);
    value += last * 7;
  } while (--left);
  out[threadIdx.x] = last;
}

int main() {
  Buffer<u32> rounds(vector<u32>{2, 5, 1, 3, 4, 1, 6, 2}), out(THREADS);
  shuffle_last<<<1, THREADS>>>(rounds, out);
  show("shuffle", out.read());
  vote_last<<<1, THREADS>>>(rounds, out);
  show("vote", out.read());
  sum_between<<<1, THREADS>>>(rounds, out);
  show("sum", out.read());
  halves<<<1, THREADS>>>(rounds, out);
  show("halves", out.read());
}
