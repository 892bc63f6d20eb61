
// ---- Tensors ----

typedef struct {
  ulong address;
  long n, c, d, h, w, n_stride, c_stride, d_stride, h_stride, w_stride;
} View;

#define AT(it, n_, c_, d_, h_, w_) \
  ((n_) * it.n_stride + (c_) * it.c_stride + (d_) * it.d_stride + (h_) * it.h_stride + (w_) * it.w_stride)
#define fetch(type, it, index) load(type, bytes_at(it.address), index)

typedef struct {
  Scalar alpha, beta;
} Blend;

#define blend_into(type, address, index, alpha, beta, value) \
  store(type, bytes_at(address), index, alpha * (value) + (beta == 0 ? 0 : beta * load(type, bytes_at(address), index)))

// Takes the fastest coordinate off an index.
INLINE long take(long *index, long size) {
  long rest = quotient(*index, size), coordinate = *index - rest * size;
  *index = rest;
  return coordinate;
}

// A CPU's item goes along a whole line, and so finds the line's place once. A GPU's takes one element.
#if IS_CPU
#define FOR_EACH_LINE(lines, length) FOR_EACH(line, lines)
#define ALONG(i, length) for (long i = 0; i < (length); i++)
#define OVER(i, j, height, width) for (long i = 0; i < (height); i++) for (long j = 0; j < (width); j++)
#else
#define FOR_EACH_LINE(lines, length) \
  FOR_EACH(cell, (lines) * (length)) \
  for (long line = cell, within = take(&line, length), once = 1; once; once = 0)
#define ALONG(i, length) for (long i = within, once = 1; once; once = 0)
#define OVER(i, j, height, width) for (long i = within, j = take(&i, width), once = 1; once; once = 0)
#endif

INLINE T sigmoid(T x) { return divide_real(1, 1 + exp(-x)); }

// The three spatial axes.
typedef struct {
  long d, h, w;
} Triple;

// A window at `i` has its element `k` at `i * stride + k * dilation - padding`.
typedef struct {
  Triple size, padding, stride, dilation;
} Window;
