
// The axes of the unfolded input are channel, tap, image, and the three of `y`. `y` gives only its sizes.

#if FOLDS
// The window that has an element as its tap `k`, or -1 if there is none.
#define WINDOW_OF(axis, k, step) window_at(axis + window.padding.axis - (k) * window.dilation.axis, step, y.axis)

INLINE long window_at(long distance, long step, long windows) {
  uint index = (uint)distance / (uint)step;
  return distance >= 0 && index * step == distance && index < windows ? (long)index : -1;
}

// So many neighbours in a row share the search for their windows.
#define RUN (IS_CPU ? 64 : 1)

// Each element of `x` gets the sum of its copies.
KERNEL cuda_kernel(Window window, View x, View y, ulong address, Blend blend) {
  T alpha = value_of(blend.alpha), beta = value_of(blend.beta);
  long area = y.d * y.h * y.w, runs = (x.w + RUN - 1) / RUN;
  FOR_EACH_LINE(x.c * x.n * x.d, x.h * runs) {
    long c = line, d = take(&c, x.d), n = take(&c, x.n);
    OVER(h, run, x.h, runs) {
      long start = run * RUN, length = min((long)RUN, x.w - start);
      T sums[RUN];
      for (int i = 0; i < length; i++) sums[i] = 0;
      for (long kd = 0; kd < window.size.d; kd++) {
        long od = WINDOW_OF(d, kd, window.stride.d);
        for (long kh = 0; od >= 0 && kh < window.size.h; kh++) {
          long oh = WINDOW_OF(h, kh, DOWN);
          for (long kw = 0; oh >= 0 && kw < window.size.w; kw++) {
            long row = ((c * window.size.d + kd) * window.size.h + kh) * window.size.w + kw;
            global T *copies = ARRAY(T, address) + (row * x.n + n) * area + (od * y.h + oh) * y.w;
            long shift = start + window.padding.w - kw * window.dilation.w;
            long first = (max(shift, 0L) + ACROSS - 1) / ACROSS;
            long end = min(y.w, (max(shift + length, 0L) + ACROSS - 1) / ACROSS);
            for (long ow = first; ow < end; ow++) sums[ow * ACROSS - shift] += copies[ow];
          }
        }
      }
      for (int i = 0; i < length; i++) blend_into(X, x.address, AT(x, n, c, d, h, start + i), alpha, beta, sums[i]);
    }
  }
}
#else
KERNEL cuda_kernel(Window window, View x, View y, ulong address, Blend blend) {
  FOR_EACH_LINE(x.c * window.size.d * window.size.h * window.size.w * x.n * y.d, y.h * y.w) {
    long c = line, od = take(&c, y.d), n = take(&c, x.n);
    long kw = take(&c, window.size.w), kh = take(&c, window.size.h), kd = take(&c, window.size.d);
    long d = od * window.stride.d + kd * window.dilation.d - window.padding.d;
    global RAW(X) *from = ARRAY(RAW(X), x.address) + AT(x, n, c, d, 0, 0);
    global RAW(X) *to = ARRAY(RAW(X), address) + line * y.h * y.w;
    OVER(oh, ow, y.h, y.w) {
      long h = oh * window.stride.h + kh * window.dilation.h - window.padding.h;
      long w = ow * window.stride.w + kw * window.dilation.w - window.padding.w;
      bool is_inside = (ulong)d < (ulong)x.d && (ulong)h < (ulong)x.h && (ulong)w < (ulong)x.w;
      to[oh * y.w + ow] = is_inside ? from[h * x.h_stride + w * x.w_stride] : 0;
    }
  }
}
#endif
