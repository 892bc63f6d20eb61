// The kernels of `zluda doctor --report`. After a change:
//     nvcc -arch=compute_80 -ptx trials.cu -o trials.ptx
#include <cuda_fp16.h>
#include <mma.h>

using u32 = unsigned;
#define KERNEL extern "C" __global__ void
#define THREAD (blockIdx.x * blockDim.x + threadIdx.x)

KERNEL nothing() {}

// Even blocks write data and then a flag. Odd ones must never see the flag ahead of the data. The two
// lie in different cache lines. `counts` gets the stale reads, and the reads that met a writer at work.
KERNEL pass_messages(volatile u32 *cells, u32 *counts, u32 rounds) {
  volatile u32 *data = cells + (blockIdx.x / 2 * blockDim.x + threadIdx.x) * 64, *flag = data + 32;
  u32 stale = 0, contended = 0;
  for (u32 round = 1; round <= rounds; round++) {
    if (blockIdx.x % 2 == 0) {
      *data = round;
      __threadfence();
      *flag = round;
    } else {
      u32 seen = *flag;
      __threadfence();
      stale += *data < seen;
      contended += seen > 0 && seen < rounds;
    }
  }
  atomicAdd(counts, stale);
  atomicAdd(counts + 1, contended);
}

// Only the lock and the fences protect the plain additions.
KERNEL count_under_lock(u32 *lock, u32 *count, u32 rounds) {
  for (u32 round = 0; round < rounds && threadIdx.x == 0; round++) {
    while (atomicCAS(lock, 0, 1)) {}
    __threadfence();
    ++*count;
    __threadfence();
    atomicExch(lock, 0);
  }
}

#define APPROXIMATE(name, instruction)                            \
  KERNEL name(float *values) {                                    \
    asm(instruction ".approx.f32 %0, %0;" : "+f"(values[THREAD])); \
  }

APPROXIMATE(approximate_sin, "sin")
APPROXIMATE(approximate_cos, "cos")
APPROXIMATE(approximate_ex2, "ex2")
APPROXIMATE(approximate_lg2, "lg2")
APPROXIMATE(approximate_rcp, "rcp")
APPROXIMATE(approximate_sqrt, "sqrt")
APPROXIMATE(approximate_rsqrt, "rsqrt")
APPROXIMATE(approximate_tanh, "tanh")

// Each warp adds the product of two 16 x 16 tiles to a third, so many times.
KERNEL multiply_tiles(const half *a, const half *b, float *c, u32 rounds) {
  using namespace nvcuda::wmma;
  const u32 start = THREAD / 32 * 256;
  fragment<matrix_a, 16, 16, 16, half, row_major> left;
  fragment<matrix_b, 16, 16, 16, half, col_major> right;
  fragment<accumulator, 16, 16, 16, float> sums;
  load_matrix_sync(left, a + start, 16);
  load_matrix_sync(right, b + start, 16);
  load_matrix_sync(sums, c + start, 16, mem_row_major);
  for (u32 round = 0; round < rounds; round++) mma_sync(sums, left, right, sums);
  store_matrix_sync(c + start, sums, 16, mem_row_major);
}

KERNEL count_ticks(long long *ticks, u32 rounds) {
  const long long start = clock64();
  long long now = start;
  for (u32 round = 0; round < rounds; round++) now = clock64();
  *ticks = now - start;
}

KERNEL copy_words(const u32 *from, u32 *to) { to[THREAD] = from[THREAD]; }

// Eight chains hide the latency of each.
KERNEL multiply_add(float *values, u32 rounds) {
  float chains[8], factor = values[THREAD], sum = 0;
  for (int i = 0; i < 8; i++) chains[i] = i;
  for (u32 round = 0; round < rounds; round++)
    for (float &chain : chains) chain = fmaf(chain, factor, 1);
  for (float chain : chains) sum += chain;
  values[THREAD] = sum;
}
