
// An item takes eight rows of a column, which is one byte of ReLU's mask.

#if !IS_INTEGER && !IS_COMPLEX
#define CUBIC 0.044715f
#define SLOPE 0.7978845608f
INLINE float squashed(float x) { return tanh(SLOPE * (x + CUBIC * x * x * x)); }
INLINE float gelu(float x) { return 0.5f * x * (1 + squashed(x)); }

INLINE float gelu_derivative(float x) {
  float t = squashed(x);
  return 0.5f * (1 + t + x * (1 - t * t) * SLOPE * (1 + 3 * CUBIC * x * x));
}
#endif

KERNEL cuda_kernel(Extent extent, long rows, Matrix sums, Scalar first, Scalar second, Matrix alphas, Matrix betas,
                   Matrix c, Matrix d, Matrix bias, Matrix auxiliary) {
  FOR_EACH_CELL(eight, extent) {
    global uchar *mask = origin(auxiliary, eight.member) + PLACE(auxiliary, eight.i, eight.j);
    uint bits = 0;
    Cell at = eight;
    for (at.i = 8 * eight.i; at.i < min(8 * eight.i + 8, rows); at.i++) {
      T alpha = FACTOR_VECTORS > 0 ? get_cell(SCALE, alphas, at) : value_of(first);
      T beta = FACTOR_VECTORS > 1 ? get_cell(SCALE, betas, at) : value_of(second);
      T x = times(alpha, get_cell(SUM, sums, at));
      if (!is_zero(beta)) x += times(beta, get_cell(D, c, at));
      if (HAS_BIAS) x += get_cell(BIAS, bias, at);
#if RELU_GRADIENT
      x = *mask >> at.i % 8 & 1 ? x : 0;
#elif GELU_GRADIENT
      x *= gelu_derivative(get_cell(AUXILIARY, auxiliary, at));
#elif ACTIVATION == 1
      bits |= (x >= 0) << at.i % 8;
      x = x < 0 ? 0 : x;
#elif ACTIVATION == 2
      if (HAS_AUXILIARY) put_cell(AUXILIARY, auxiliary, at, x);
      x = gelu(x);
#endif
      put_cell(D, d, at, x);
    }
    if (ACTIVATION == 1 && HAS_AUXILIARY) *mask = bits;
  }
}
