
// The top left of the four elements around a point, and the point's distances from it.
typedef struct {
  long h, w;
  T down, across;
} Point;

INLINE Point locate(View x, View grid, long n, long h, long w) {
  T across = (fetch(X, grid, AT(grid, n, 0, 0, h, w)) + 1) * (x.w - 1) * 0.5f;
  T down = (fetch(X, grid, AT(grid, n, 1, 0, h, w)) + 1) * (x.h - 1) * 0.5f;
  // A point far outside, or a NaN, becomes one just outside.
  across = fmin(fmax(across, (T)-2), (T)x.w), down = fmin(fmax(down, (T)-2), (T)x.h);
  Point point = {floor(down), floor(across), down - floor(down), across - floor(across)};
  return point;
}

#define FOR_EACH_CORNER(point)                                                                   \
  for (long i = max(-point.h, 0L); i < min(x.h - point.h, 2L); i++)                              \
    for (long j = max(-point.w, 0L); j < min(x.w - point.w, 2L); j++)
#define CORNER(it, point) AT(it, n, c, 0, point.h + i, point.w + j)
#define SHARE(k, distance) (k ? distance : 1 - distance)

// Element `k` of the vector that an affine matrix multiplies.
INLINE T coordinate(View grid, long k, long h, long w) {
  long size = k ? grid.h : grid.w;
  return k == 2 ? 1 : size == 1 ? -1 : divide_real(2 * (k ? h : w), size - 1) - 1;
}

KERNEL cuda_kernel(View x, View grid, View y, View result, Blend blend) {
  T alpha = value_of(blend.alpha), beta = value_of(blend.beta);
#if SCATTERS
  // One item takes a whole channel, so that the sums need no atomics and come out the same each time.
  FOR_EACH(index, x.n * x.c) {
    long n = index, c = take(&n, x.c);
    for (long h = 0; h < y.h; h++)
      for (long w = 0; w < y.w; w++) {
        Point point = locate(x, grid, n, h, w);
        T gradient = fetch(X, y, AT(y, n, c, 0, h, w));
        FOR_EACH_CORNER(point)
          ARRAY(T, result.address)[CORNER(result, point)] += gradient * SHARE(i, point.down) * SHARE(j, point.across);
      }
  }
#else
  FOR_EACH(index, result.n * result.c * result.h * result.w) {
    long n = index, w = take(&n, result.w), h = take(&n, result.h), channel = take(&n, result.c);
    T sum = 0;
#if SAMPLES
    long c = channel;
    Point point = locate(x, grid, n, h, w);
    FOR_EACH_CORNER(point) sum += fetch(X, x, CORNER(x, point)) * SHARE(i, point.down) * SHARE(j, point.across);
#elif MAKES_GRID_GRADIENT
    Point point = locate(x, grid, n, h, w);
    for (long c = 0; c < x.c; c++)
      FOR_EACH_CORNER(point) {
        T slope = channel ? (2 * i - 1) * SHARE(j, point.across) : (2 * j - 1) * SHARE(i, point.down);
        sum += fetch(X, y, AT(y, n, c, 0, h, w)) * fetch(X, x, CORNER(x, point)) * slope;
      }
    sum *= ((channel ? x.h : x.w) - 1) * 0.5f;
#elif MAKES_GRID
    for (long k = 0; k < 3; k++) sum += fetch(X, x, AT(x, n, channel, 0, 0, k)) * coordinate(grid, k, h, w);
#else
    for (long i = 0; i < grid.h; i++)
      for (long j = 0; j < grid.w; j++) sum += fetch(X, grid, AT(grid, n, channel, 0, i, j)) * coordinate(grid, w, i, j);
#endif
    blend_into(RESULT, result.address, AT(result, n, channel, 0, h, w), alpha, beta, sum);
  }
#endif
}
