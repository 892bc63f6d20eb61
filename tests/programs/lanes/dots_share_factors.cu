// One product of bytes has several uses: two accumulators, or a test of its own low bits.
#include "runtime.h"

__global__ void dots(const int *in, int *out) {
  int a = in[threadIdx.x], b = in[32 + threadIdx.x], c = in[threadIdx.x ^ 1], d = in[threadIdx.x ^ 2];
  out[threadIdx.x] = __dp4a(a, b, c);
  out[32 + threadIdx.x] = __dp4a(a, b, d);
  int sum = __dp4a(c, b, d * 16);
  out[64 + threadIdx.x] = sum;
  out[96 + threadIdx.x] = (sum & 3) == 3 ? a : b;
  int first = __dp4a(d, b, 0);
  out[128 + threadIdx.x] = first + a;
  out[160 + threadIdx.x] = first * 3;
}

int main() {
  vector<int> values;
  for (int i = 0; i < 64; i++) values.push_back(i * 0x010307 + 5);
  Buffer<int> in(values), out(192);
  dots<<<1, 32>>>(in, out);
  show_rows({"first sum", "second sum", "third sum", "chosen", "added", "tripled"}, out.read());
}
