
// Householder QR, with the reflectors of LAPACK's `larfg`. The matrices are column-major.

// Applies the adjoint of the reflector whose tail lies below `v[k]` to a column.
INLINE void reflect(global T *v, T tau, int k, int m, global T *column) {
  T sum = column[k];
  for (int i = k + 1; i < m; i++) sum += times(conjugate(v[i]), column[i]);
  sum = times(conjugate(tau), sum);
  column[k] -= sum;
  for (int i = k + 1; i < m; i++) column[i] -= times(v[i], sum);
}

KERNEL cuda_kernel(Matrix matrix, long rows, long columns, Matrix taus, Matrix right, long right_columns) {
  local T room[GROUP];
  global T *a = (global T *)origin(matrix, GROUP_ID);
  int m = rows, n = columns;
  for (int k = 0; k < min(m, n); k++) {
    global T *v = a + k * matrix.column;
    // Scaling by about the largest element keeps the squares in range.
    R largest = 0, squares = 0;
    for (int i = k + 1 + ITEM; i < m; i += GROUP) largest = fmax(largest, taxicab(v[i]));
    R scale = real_part(group_sum(room, make(largest, 0)));
    if (scale == 0) scale = 1;
    for (int i = k + 1 + ITEM; i < m; i += GROUP) {
      T part = divide_by_real(v[i], scale);
      squares += real_part(times(part, conjugate(part)));
    }
    R tail = scale * root(real_part(group_sum(room, make(squares, 0))));
    T alpha = v[k], tau = ZERO;
    sync();
    if (tail != 0 || imaginary_part(alpha) != 0) {
      R beta = -copysign(hypotenuse(magnitude(alpha), tail), real_part(alpha));
      tau = divide_by_real(make(beta, 0) - alpha, beta);
      for (int i = k + 1 + ITEM; i < m; i += GROUP) v[i] = divide(v[i], alpha - make(beta, 0));
      if (ITEM == 0) v[k] = make(beta, 0);
    }
    if (ITEM == 0) ((global T *)origin(taus, GROUP_ID))[k] = tau;
    sync();
    for (int j = k + 1 + ITEM; j < n + right_columns; j += GROUP)
      reflect(v, tau, k, m, j < n ? a + j * matrix.column : (global T *)origin(right, GROUP_ID) + (j - n) * right.column);
    sync();
  }
}
