
#if IS_DOUBLE
#define SQRT_TWO_PI 2.5066282746310005
#else
#define SQRT_TWO_PI 2.5066283f
#endif

INLINE T uniform_from(ulong bits) {
#if IS_WIDE && IS_DOUBLE
  return (bits >> 11) * 0x1p-53 + 0x1p-54;
#else
  return uniform_of(bits >> 32);
#endif
}

// The number that a normal variable exceeds with a probability of at most one half. Halley's steps refine
// Hastings's estimate.
INLINE T upper_quantile(T probability) {
  T t = root(-2 * log(probability));
  T x = t - divide_real(2.30753f + 0.27061f * t, 1 + t * (0.99229f + 0.04481f * t));
  for (int step = 0; step < 2; step++) {
    T excess = (erfc(x * root(0.5f)) / 2 - probability) * SQRT_TWO_PI * exp(x * x / 2);
    x += divide_real(excess, 1 - x * excess / 2);
  }
  return x;
}

KERNEL cuda_kernel(ulong table, ulong position, long points, ulong output, long count, Shape shape) {
  FOR_EACH(item, count) {
    long dimension = quotient(item, points);
    ulong point = position + item - dimension * points;
    if (!IS_WIDE) point = (uint)point;
    global ulong *direction = ARRAY(ulong, table) + 65 * dimension;
    ulong bits = direction[64];
    for (ulong gray = point ^ point >> 1; gray; gray >>= 1, direction++) bits ^= gray & 1 ? *direction : 0;
#if BITS
    ARRAY(RAW(OUT), output)[item] = IS_WIDE ? bits : bits >> 32;
#elif POISSON
    ARRAY(uint, output)[item] = poisson_of(shape, bits >> 32);
#elif UNIFORM
    ARRAY(T, output)[item] = uniform_from(bits) + (IS_DOUBLE && !IS_WIDE ? 0x1p-33f : 0);
#else
    bool is_upper = bits > 1ul << 63;
    T normal = upper_quantile(uniform_from(is_upper ? ~bits : bits));
    ARRAY(T, output)[item] = shaped(shape, is_upper ? normal : -normal);
#endif
  }
}
