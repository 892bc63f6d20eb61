
KERNEL cuda_kernel(Shaped a, Scalar factor, Matrix x, Matrix y, long twice) {
  T alpha = value_of(factor);
  if (is_zero(alpha)) return;
  Bytes as = origin(a.matrix, 0), xs = origin(x, 0), ys = origin(y, 0);
  bool is_hermitian = a.mirror == HERMITIAN;
  Extent extent = {a.rows, a.columns, 1};
  FOR_EACH_CELL(at, extent) {
    if (!is_stored(a, at.i, at.j)) continue;
    T right = times(alpha, conjugate_if(is_hermitian, get(COMPUTE, y, ys, at.j, 0)));
    T sum = *stored(a, as, at.i, at.j) + times(get(COMPUTE, x, xs, at.i, 0), right);
    if (twice) {
      right = conjugate_if(is_hermitian, times(alpha, get(COMPUTE, x, xs, at.j, 0)));
      sum += times(get(COMPUTE, y, ys, at.i, 0), right);
    }
    *stored(a, as, at.i, at.j) = is_hermitian && at.i == at.j ? make(real_part(sum), 0) : sum;
  }
}
