// Accesses that bypass a cache, of every size, and flags that the host and a kernel exchange.
#include "runtime.h"

constexpr int N = 256;

template <class T> __global__ void reverse(const T *in, T *out) {
  __stcg(out + N - 1 - threadIdx.x, __ldcg(in + threadIdx.x));
  __stwt(out + N + threadIdx.x, __ldcv(in + threadIdx.x));
}

template <class T> void copy(const char *label) {
  Buffer<u8> in(random_ints<u8>(N * sizeof(T), 0, 256)), out(2 * N * sizeof(T));
  reverse<<<1, N>>>((const T *)in.data, (T *)out.data);
  show(label, out.read());
}

__global__ void search(const int *sorted, int *out) {
  int low = 0, high = N;
  while (low < high) {
    const int middle = (low + high) / 2;
    if (__ldcg(sorted + middle) < int(threadIdx.x) * 5) low = middle + 1;
    else high = middle;
  }
  out[threadIdx.x] = low;
}

__global__ void answer(volatile int *words) {
  for (int round = 1; round <= 3; round++) {
    while (words[0] != round) {}
    words[2] = words[1] * 2;
    __threadfence_system();
    words[3] = round;
  }
}

int main() {
  copy<char>("1 byte");
  copy<short>("2 bytes");
  copy<float>("4 bytes");
  copy<int2>("8 bytes");
  copy<float4>("16 bytes");

  Buffer<int> found(N);
  search<<<1, N>>>(Buffer<int>(tabulate<int>(N, [](int i) { return 3 * i; })), found);
  show("binary search", found.read());

  volatile int *words;
  CHECK(cudaHostAlloc((void **)&words, 4 * sizeof(int), cudaHostAllocMapped));
  words[0] = words[3] = 0;
  answer<<<1, 1>>>(words);
  cudaStreamQuery(nullptr);
  for (int round = 1; round <= 3; round++) {
    words[1] = 10 * round;
    words[0] = round;
    while (words[3] != round) {}
    printf("answer %d: %d\n", round, words[2]);
  }
  CHECK(cudaDeviceSynchronize());
}
