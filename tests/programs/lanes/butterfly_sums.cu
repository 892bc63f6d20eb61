// Sums of floats over a warp, whose last bits depend on the order of the shuffles.
#include "runtime.h"

__global__ void sum(const float *x, float *out, int *whole) {
  float falling = x[threadIdx.x] / 3, rising = falling;
  int least = __float_as_int(falling);
  for (int distance = 16; distance; distance /= 2) falling += __shfl_xor_sync(ALL_LANES, falling, distance);
  for (int distance = 1; distance < 32; distance *= 2) {
    rising += __shfl_xor_sync(ALL_LANES, rising, distance);
    least = min(least, __shfl_xor_sync(ALL_LANES, least, distance));
  }
  out[threadIdx.x] = falling;
  out[blockDim.x + threadIdx.x] = rising;
  whole[threadIdx.x] = least;
}

int main() {
  Buffer<float> x(random_floats(512, -1000, 1000)), out(1024);
  Buffer<int> whole(512);
  sum<<<1, 512>>>(x, out, whole);
  show_rows({"falling distances", "rising distances"}, out.read());
  show("least", whole.read());
}
