
KERNEL cuda_kernel(Shaped a, Scalar first, Matrix x, Scalar second, Matrix y) {
  T alpha = value_of(first), beta = value_of(second);
  Bytes as = origin(a.matrix, 0), xs = origin(x, 0), ys = origin(y, 0);
  long widest = max(a.below, a.above);
  long left = a.mirror == ZEROS ? a.below : widest, right = a.mirror == ZEROS ? a.above : widest;
  FOR_EACH(i, a.rows) {
    T sum = ZERO;
    if (!is_zero(alpha)) {
      for (long j = max(i - left, 0L); j < min(i + right + 1, a.columns); j++)
        sum += times(element(a, as, i, j), get(COMPUTE, x, xs, j, 0));
      if (real_part(alpha) != 1 || imaginary_part(alpha) != 0) sum = times(alpha, sum);
    }
    if (!is_zero(beta)) sum += times(beta, get(COMPUTE, y, ys, i, 0));
    put(COMPUTE, y, ys, i, 0, sum);
  }
}
