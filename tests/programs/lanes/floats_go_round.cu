// Values go round a warp, each shuffle replacing its own operand, as in a tile of pair forces.
#include "runtime.h"

template <class T> __global__ void go_round(const T *in, int *out, int rounds) {
  T value = in[threadIdx.x], sum = 0;
#pragma unroll 1
  for (int round = 0; round < rounds; round++) {
    sum += value * round;
    value = __shfl_sync(~0u, value, threadIdx.x + 1);
  }
  out[threadIdx.x] = value;
  out[32 + threadIdx.x] = sum;
  if (rounds % 2) value = __shfl_xor_sync(~0u, value, 16);
  if (rounds % 3) value = __shfl_up_sync(~0u, value, 1);
  out[64 + threadIdx.x] = value;
}

template <class T> void check() {
  vector<T> values;
  for (int lane = 0; lane < 32; lane++) values.push_back(lane);
  Buffer<T> in(values);
  Buffer<int> out(96);
  go_round<T><<<1, 32>>>(in, out, 5);
  show_rows({"value", "sum", "swapped"}, out.read());
}

int main() {
  check<float>();
  check<double>();
  check<int>();
}
