// Division and square roots of doubles are correctly rounded, at every exponent and beside every tie.
#include "runtime.h"

constexpr int N = 8192;

__device__ u64 bits(double value) { return isnan(value) ? ~0ull : __double_as_longlong(value); }

__global__ void compute(const double *x, const double *y, u64 *out) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  Rows<u64> rows(out, i, N);
  const double near_multiple = __longlong_as_double(__double_as_longlong(__dmul_rn(x[i], y[i])) + i % 3 - 1);
  const double near_square = __longlong_as_double(__double_as_longlong(__dmul_rn(x[i], x[i])) + i % 3 - 1);
  rows.put(bits(x[i] / y[i]));
  rows.put(bits(near_multiple / y[i]));
  rows.put(bits(sqrt(x[i])));
  rows.put(bits(sqrt(near_square)));
}

// Exponents at the ends of the range are common, and so are long runs of equal bits.
vector<double> operands(u32 seed) {
  return tabulate<double>(N, [=](int i) {
    const auto random = [=](u32 n) { return u64(scramble(seed + 8 * i + n)); };
    const u64 exponents[] = {0, 0, 1, 2046, 2047, 1023, 1000 + random(0) % 80, random(0) % 2048};
    const u64 noise = random(1) << 32 | random(2), ones = ~0ull >> random(3) % 64;
    const u64 fractions[] = {0, noise, noise, noise & ones, noise & ~ones, noise | ones, ones, ~ones};
    const u64 sign = random(4) % 8 == 0;
    const u64 bits = sign << 63 | exponents[random(5) % 8] << 52 | fractions[random(6) % 8] >> 12;
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
  });
}

int main() {
  Buffer<u64> out(4 * N);
  compute<<<N / 128, 128>>>(Buffer<double>(operands(0)), Buffer<double>(operands(1 << 20)), out);
  show_rows({"quotients", "nearly exact quotients", "roots", "nearly exact roots"}, out.read());
}
