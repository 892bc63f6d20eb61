// A block of one warp reads a shared word and overwrites it, with no barrier between.
#include "runtime.h"

__global__ void eliminate(u32 *rows, int size) {
  __shared__ u32 row[32];
  row[threadIdx.x] = rows[threadIdx.x];
  __syncthreads();
#pragma unroll 1
  for (int step = 0; step < size; step++) {
    u32 pivot = row[step];
    if (pivot == 0) break;
    row[threadIdx.x] = row[threadIdx.x] * 3 + pivot;
    __syncthreads();
  }
  rows[threadIdx.x] = row[threadIdx.x];
}

__global__ void take_tickets(u32 *tickets) {
  __shared__ u32 next;
  if (threadIdx.x == 0) next = 7;
  __syncthreads();
  u32 first = next;
  if (threadIdx.x == 0) next = first + blockDim.x;
  __syncthreads();
  tickets[threadIdx.x] = first + threadIdx.x + 1000 * next;
}

int main() {
  for (int size : {16, 32}) {
    Buffer<u32> rows(tabulate<u32>(size, [](int i) { return 2 * i + 1; })), tickets(size);
    eliminate<<<1, size>>>(rows, size);
    show("rows", rows.read());
    take_tickets<<<1, size>>>(tickets);
    show("tickets", tickets.read());
  }
}
