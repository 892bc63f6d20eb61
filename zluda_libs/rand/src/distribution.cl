
// ---- Distributions. One macro names the one that is wanted. ----

typedef struct {
  Scalar mean, deviation;
  ulong thresholds;
  long length, least;
} Shape;

// In (0, 1].
INLINE T uniform_of(uint word) { return word * (T)0x1p-32f + (T)0x1p-33f; }

INLINE T shaped(Shape shape, T normal) {
  T value = value_of(shape.mean) + value_of(shape.deviation) * normal;
#if LOG_NORMAL
  value = exp(value);
#endif
  return value;
}

INLINE uint poisson_of(Shape shape, uint word) {
  int low = 0, high = shape.length - 1;
  while (low < high) {
    int middle = (low + high) / 2;
    if (word < ARRAY(uint, shape.thresholds)[middle]) high = middle;
    else low = middle + 1;
  }
  return shape.least + low;
}
