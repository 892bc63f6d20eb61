// nvcc: -arch=compute_80 -code=compute_80 -ftz=true
// Arithmetic that flushes subnormals: alone in a kernel, where a compiler could fold it away, and beside
// arithmetic that keeps them.
#include "runtime.h"

__device__ u32 bits(float x) { return __float_as_uint(x); }

__global__ void only_flushing(const float *x, int rounds, u32 *out) {
  Rows<u32> rows(out, threadIdx.x, blockDim.x);
  float own = x[threadIdx.x], next = x[threadIdx.x + 1], product, sum;
  asm("mul.ftz.f32 %0, %1, 0f3F800000;" : "=f"(product) : "f"(own));
  rows.put(bits(product));
  asm("add.ftz.f32 %0, %1, 0f80000000;" : "=f"(sum) : "f"(own));
  rows.put(bits(sum));
  product = 1;
  for (int round = 0; round < rounds; round++) product *= own;
  rows.put(bits(product));
  rows.put(bits(own * next));
  asm("{ .reg .f32 t; mul.ftz.f32 t, %1, %1; sub.ftz.f32 %0, t, %2; }" : "=f"(sum) : "f"(own), "f"(next));
  rows.put(bits(sum));
  asm("{ .reg .f32 t; mul.rn.ftz.f32 t, %1, %2; sub.ftz.f32 %0, t, %2; }" : "=f"(sum) : "f"(own), "f"(next));
  rows.put(bits(sum));
  rows.put(bits(threadIdx.x % 2 ? own : next));
  rows.put(own < next);
}

__global__ void mixed(const float *x, u32 *out) {
  Rows<u32> rows(out, threadIdx.x, blockDim.x);
  float own = x[threadIdx.x], next = x[threadIdx.x + 1], result;
  rows.put(bits(own * next));
  asm("add.f32 %0, %1, %1;" : "=f"(result) : "f"(own));
  rows.put(bits(result));
  asm("{ .reg .f32 t; mul.f32 t, %1, %1; sub.ftz.f32 %0, t, %2; }" : "=f"(result) : "f"(own), "f"(next));
  rows.put(bits(result));
}

__global__ void with_doubles(const float *x, double tiny, u32 *out) {
  out[threadIdx.x] = bits(x[threadIdx.x] * x[threadIdx.x + 1]) ^ u32(__double_as_longlong(tiny * threadIdx.x));
}

int main() {
  const vector<u32> patterns = {0x00000001, 0x807fffff, 0x00800000, 0x3f7fffff, 0x00ffffff, 0x3f000000, 0x00800001,
                                0x3f800001, 0x3f800002, 0x3fb504f3, 0x40000000, 0x1f800000, 0x9fffffff};
  const int count = patterns.size() - 1;
  Buffer<u32> inputs(patterns), first(8 * count), second(3 * count), third(count);
  const float *x = reinterpret_cast<const float *>(inputs.data);
  only_flushing<<<1, count>>>(x, 1, first);
  show_rows({"times one", "plus minus zero", "first power", "product", "fused", "rounded first", "selected", "less"},
            first.read());
  mixed<<<1, count>>>(x, second);
  show_rows({"product", "kept sum", "not fused"}, second.read());
  with_doubles<<<1, count>>>(x, 5e-324, third);
  show("beside doubles", third.read());
  volatile float host = 1e-38f;
  expect("the host keeps subnormals", host / 4 != 0);
}
