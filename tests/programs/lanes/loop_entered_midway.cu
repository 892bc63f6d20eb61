// Lanes that enter a loop at different places, and so count its rounds apart.
#include "runtime.h"

// nvcc would restructure this loop if it were C++.
__global__ void count(const int *start, int *out) {
  int rounds, value = start[threadIdx.x];
  asm("{\n"
      "  .reg .pred p;\n"
      "  mov.b32 %0, 0;\n"
      "  setp.lt.s32 p, %1, 0;\n"
      "  @p bra MIDDLE;\n"
      "TOP:\n"
      "  xor.b32 %1, %1, 5;\n"
      "MIDDLE:\n"
      "  mul.lo.s32 %1, %1, 3;\n"
      "  setp.lt.u32 p, %0, %2;\n"
      "  add.s32 %0, %0, 1;\n"
      "  @p bra TOP;\n"
      "}"
      : "=&r"(rounds), "+r"(value)
      : "r"(threadIdx.x < 3 ? 1 : 0));
  out[threadIdx.x] = rounds;
  out[blockDim.x + threadIdx.x] = value;
}

int main() {
  std::vector<int> starts;
  for (int lane = 0; lane < 64; lane++) starts.push_back(lane % 3 == 1 ? -lane : lane);
  Buffer<int> start(starts), out(128);
  count<<<1, 64>>>(start, out);
  show_rows({"rounds", "values"}, out.read());
}
