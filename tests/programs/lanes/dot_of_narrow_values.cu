// Dot products of bytes that were extended to a word with the other signedness.
#include "runtime.h"

__global__ void dot(const int *words, int *out) {
  int word = words[threadIdx.x], at = 4 * threadIdx.x + 1;
  int zero_extended = ((const unsigned char *)words)[at];
  int sign_extended = ((const signed char *)words)[at + 1];
  out[threadIdx.x] = __dp4a(word, zero_extended, 0);
  out[blockDim.x + threadIdx.x] = __dp4a((unsigned)word, (unsigned)sign_extended, 0u);
}

int main() {
  std::vector<int> values;
  for (unsigned lane = 1; lane <= 64; lane++) values.push_back(lane * 0x9e3779b9u);
  Buffer<int> words(values), out(128);
  dot<<<1, 64>>>(words, out);
  show_rows({"signed", "unsigned"}, out.read());
}
