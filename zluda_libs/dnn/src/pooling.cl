
typedef struct {
  T value;
  // The place of a maximum, or what an average was divided by.
  long place, count;
} Pooled;

#define START(axis) max(at.axis * window.stride.axis - window.padding.axis, 0L)
#define END(axis) min(at.axis * window.stride.axis - window.padding.axis + window.size.axis, x.axis)

INLINE Pooled pool(Window window, View x, long n, long c, Triple at) {
  Pooled pooled = {IS_MAXIMUM ? -INFINITY : 0, -1, 0};
  pooled.count = COUNTS_PADDING ? window.size.d * window.size.h * window.size.w
                                : max(END(d) - START(d), 1L) * max(END(h) - START(h), 1L) * max(END(w) - START(w), 1L);
  if (IS_BACKWARD && !IS_MAXIMUM) return pooled;
  for (long d = START(d); d < END(d); d++)
    for (long h = START(h); h < END(h); h++)
      for (long w = START(w); w < END(w); w++) {
        T value = fetch(X, x, AT(x, n, c, d, h, w));
        bool wins = value > pooled.value || (isnan(value) ? KEEPS_NAN : pooled.place < 0);
        if (!IS_MAXIMUM) pooled.value += value;
        else if (wins) pooled.value = value, pooled.place = (d * x.h + h) * x.w + w;
      }
  return pooled;
}

// The windows that cover an element.
#define FIRST(axis) quotient(max(axis + window.padding.axis - window.size.axis + window.stride.axis, 0L), window.stride.axis)
#define LAST(axis) min(quotient(axis + window.padding.axis, window.stride.axis), y.axis - 1)

KERNEL cuda_kernel(Window window, View x, View y, View result, Blend blend) {
  T alpha = value_of(blend.alpha), beta = value_of(blend.beta);
  FOR_EACH_LINE(result.n * result.c * result.d, result.h * result.w) {
    long n = line, d = take(&n, result.d), c = take(&n, result.c);
    OVER(h, w, result.h, result.w) {
      Triple at = {d, h, w};
#if IS_BACKWARD
      T value = 0;
      for (at.d = FIRST(d); at.d <= LAST(d); at.d++)
        for (at.h = FIRST(h); at.h <= LAST(h); at.h++)
          for (at.w = FIRST(w); at.w <= LAST(w); at.w++) {
            Pooled pooled = pool(window, x, n, c, at);
            T gradient = fetch(X, y, AT(y, n, c, at.d, at.h, at.w));
            if (!IS_MAXIMUM) value += divide_real(gradient, pooled.count);
            else if (pooled.place == (d * x.h + h) * x.w + w) value += gradient;
          }
#else
      Pooled pooled = pool(window, x, n, c, at);
      T value = IS_MAXIMUM ? pooled.value : divide_real(pooled.value, pooled.count);
#endif
      blend_into(X, result.address, AT(result, n, c, d, h, w), alpha, beta, value);
    }
  }
}
