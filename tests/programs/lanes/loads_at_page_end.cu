// Only some lanes of a warp read their fields, and the page after the last one is not mapped.
#include "runtime.h"
#include <sys/mman.h>

struct Packed {
  unsigned short scale, parts[16];
};
struct Point {
  float x, y, z;
};

__global__ void read_packed(const Packed *end, int count, u32 *out) {
  int item = threadIdx.x / 4, first = threadIdx.x % 4 * 4;
  if (item >= count) return;
  const Packed &own = end[item - count];
  const unsigned short *parts = own.parts + first;
  out[threadIdx.x] += own.scale + (parts[0] | parts[1] << 16) * 3 + (parts[2] | parts[3] << 16) * 5;
}

__global__ void read_points(const Point *end, int count, u32 *out) {
  int item = threadIdx.x;
  if (item >= count) return;
  const Point &own = end[item - count];
  out[item] += __float_as_uint(own.x) * 3 + __float_as_uint(own.y) * 5 + __float_as_uint(own.z);
}

int main() {
  const size_t page = 4096;
  u8 *pages = static_cast<u8 *>(mmap(nullptr, 4 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  u8 *start = pages + page;
  mprotect(start, 2 * page, PROT_READ | PROT_WRITE);
  for (size_t i = 0; i < 2 * page; i++) start[i] = scramble(i);
  CHECK(cudaHostRegister(start, 2 * page, cudaHostRegisterMapped));
  u8 *mapped;
  CHECK(cudaHostGetDevicePointer(&mapped, start, 0));
  Buffer<u32> packed(64), points(64);
  for (size_t end : {2 * page, 2 * page - 600, page + 60}) {
    for (int count = 1; count <= 16; count++) read_packed<<<1, 64>>>(reinterpret_cast<Packed *>(mapped + end), count, packed);
    for (int count = 1; count <= 64; count++) read_points<<<1, 64>>>(reinterpret_cast<Point *>(mapped + end), count, points);
  }
  show("packed", packed.read());
  show("points", points.read());
}
