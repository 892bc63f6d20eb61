// nvcc: -arch=compute_80 -code=compute_80 -rdc=true
// The grid barrier through the device runtime's functions, as compilers other than nvcc call it.
#include "runtime.h"

constexpr int N = 1024;

__global__ void mix(u32 *from, u32 *to, int rounds) {
  unsigned long long grid = cudaCGGetIntrinsicHandle(cudaCGScopeGrid);
  int threads = blockDim.x * blockDim.y, first = blockIdx.y * threads;
  for (int round = 0; round < rounds; round++) {
    for (int i = first + threadIdx.y * blockDim.x + threadIdx.x; i < N; i += gridDim.y * threads)
      to[i] = from[i] * 3 + from[(i * 67 + 1001) % N];
    if (cudaCGSynchronize(grid, 0) != cudaSuccess) return;
    u32 *written = to;
    to = from;
    from = written;
  }
}

int main() {
  int processors;
  CHECK(cudaDeviceGetAttribute(&processors, cudaDevAttrMultiProcessorCount, 0));
  Buffer<u32> a(tabulate<u32>(N, scramble)), b(N);
  int rounds = 6;
  void *args[] = {&a.data, &b.data, &rounds};
  status("launch", cudaLaunchCooperativeKernel(mix, dim3(1, processors), dim3(16, 4), args));
  show("result", a.read());
}
