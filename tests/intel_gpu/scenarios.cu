// Runs the scenario that its argument names, and prints what came of it.
#include "runtime.h"
#include <fcntl.h>
#include <map>
#include <string>
#include <unistd.h>

extern "C" {
__global__ void increment(int *word) { *word += 1; }

__global__ void add_atomically(int *word) { atomicAdd(word, 1); }

__global__ void spin(volatile int *word) {
  while (*word == 0) {}
}

__global__ void meet(volatile int *words, int own) {
  words[own] = 1;
  while (words[1 - own] == 0) {}
}

__global__ void copy_uncached(const float4 *in, float4 *out) { out[threadIdx.x] = __ldcg(in + threadIdx.x); }

// Its code depends on most of a target's features.
__global__ void mixture(double *doubles, float *floats, int *ints) {
  const int i = threadIdx.x;
  atomicAdd(doubles, ceil(doubles[i]) / doubles[1]);
  atomicAdd(floats, __expf(__ldcg(floats + i)));
  *(volatile int *)ints = __shfl_xor_sync(ALL_LANES, __dp4a(int(__brev(ints[i])), i, __ffs(i)), 1) + clock();
}
}

int *managed_word() {
  int *word;
  CHECK(cudaMallocManaged(&word, 1 << 20));
  *word = 0;
  return word;
}

void attributes() {
  const std::map<const char *, cudaDeviceAttr> all{
      {"multiprocessors", cudaDevAttrMultiProcessorCount},
      {"watchdog", cudaDevAttrKernelExecTimeout},
      {"concurrent_kernels", cudaDevAttrConcurrentKernels},
      {"host_register", cudaDevAttrHostRegisterSupported},
  };
  for (const auto &[name, attribute] : all) {
    int value;
    CHECK(cudaDeviceGetAttribute(&value, attribute, 0));
    printf("%s: %d\n", name, value);
  }
}

void addresses() {
  void *pooled;
  CHECK(cudaMallocAsync(&pooled, 4, nullptr));
  const Buffer<int> small(1), large(1 << 20);
  const i64 lowest = std::min({i64(pooled), i64(small.data), i64(large.data), i64(managed_word())});
  printf("positive: %d\n", lowest > 0);
}

void endless_kernel() {
  spin<<<1, 1>>>(Buffer<int>(1));
  status("wait", cudaDeviceSynchronize());
}

void kernels_that_meet() {
  Buffer<int> words(2);
  for (int own : {0, 1}) {
    cudaStream_t stream;
    CHECK(cudaStreamCreate(&stream));
    meet<<<1, 1, 0, stream>>>(words, own);
  }
  show("words", words.read());
}

void managed_access(bool waits) {
  int *word = managed_word();
  increment<<<1, 1>>>(word);
  if (waits) CHECK(cudaDeviceSynchronize());
  static_cast<volatile int *>(word)[1000] = 1;
  status("wait", cudaDeviceSynchronize());
}

// A system call fails on memory that has moved to the device.
void unreached_managed_memory() {
  int *used = managed_word(), *unused = managed_word();
  increment<<<1, 1>>>(used);
  CHECK(cudaDeviceSynchronize());
  const int zeros = open("/dev/zero", O_RDONLY);
  printf("unused: %zd\nused: %zd\n", read(zeros, unused, 4), read(zeros, used, 4));
}

void registered_memory() {
  vector<int> words(5000, 41);
  int *mapped;
  CHECK(cudaHostRegister(&words[3], 4 * 4000, cudaHostRegisterMapped));
  CHECK(cudaHostGetDevicePointer(&mapped, &words[2000], 0));
  increment<<<1, 1>>>(mapped);
  CHECK(cudaDeviceSynchronize());
  printf("word: %d\n", words[2000]);
}

void pinned_atomic() {
  int *word;
  CHECK(cudaMallocHost(&word, 4));
  *word = 41;
  add_atomically<<<1, 1>>>(word);
  CHECK(cudaDeviceSynchronize());
  printf("word: %d\n", *word);
}

void uncached_copy() {
  copy_uncached<<<1, 96>>>(Buffer<float4>(96), Buffer<float4>(96));
  status("wait", cudaDeviceSynchronize());
}

void mixed_kernel() {
  mixture<<<1, 32>>>(Buffer<double>(32), Buffer<float>(32), Buffer<int>(32));
  status("wait", cudaDeviceSynchronize());
}

int main(int, char **arguments) {
  const std::map<std::string, void (*)()> scenarios{
      {"attributes", attributes},
      {"addresses", addresses},
      {"endless kernel", endless_kernel},
      {"kernels that meet", kernels_that_meet},
      {"early managed access", [] { managed_access(false); }},
      {"orderly managed access", [] { managed_access(true); }},
      {"unreached managed memory", unreached_managed_memory},
      {"registered memory", registered_memory},
      {"pinned atomic", pinned_atomic},
      {"uncached copy", uncached_copy},
      {"mixed kernel", mixed_kernel},
  };
  scenarios.at(arguments[1])();
}
