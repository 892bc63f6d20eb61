
// One macro names the operation, as `Map` describes them.

typedef struct {
  Scalar each[5];
} Factors;

#define RAW_CELL(type, it, at) ((global RAW(type) *)origin(it, at.member))[PLACE(it, at.i, at.j)]

// A factor of 1 leaves an infinite complex number as it is.
INLINE T scaled(T factor, T value) {
  return IS_COMPLEX && imaginary_part(factor) == 0 ? real_part(factor) * value : times(factor, value);
}

KERNEL cuda_kernel(Extent extent, Matrix x, Matrix y, Matrix z, Factors factors) {
  T alpha = value_of(factors.each[0]), beta = value_of(factors.each[1]);
#if ROTATE_MODIFIED
  R flag = real_part(alpha);
  if (flag == -2) return;
  T h11 = flag == 0 ? ONE : beta, h22 = flag == 0 ? ONE : value_of(factors.each[4]);
  T h21 = flag > 0 ? -ONE : value_of(factors.each[2]), h12 = flag > 0 ? ONE : value_of(factors.each[3]);
#elif ROTATE
  T h11 = make(real_part(alpha), 0), h22 = h11, h21 = -conjugate(beta), h12 = beta;
#endif
  FOR_EACH_CELL(at, extent) {
#if MOVE
    RAW_CELL(Z, z, at) = RAW_CELL(X, x, at);
#elif SWAP
    RAW(X) kept = RAW_CELL(X, x, at);
    RAW_CELL(X, x, at) = RAW_CELL(Z, z, at);
    RAW_CELL(Z, z, at) = kept;
#elif CONVERT
    put_cell(Z, z, at, get_cell(X, x, at));
#elif SCALE
    put_cell(Z, z, at, scaled(alpha, get_cell(X, x, at)));
#elif COMBINE
    T sum = is_zero(alpha) ? ZERO : scaled(alpha, get_cell(X, x, at));
    put_cell(Z, z, at, is_zero(beta) ? sum : sum + scaled(beta, get_cell(Y, y, at)));
#elif MULTIPLY
    put_cell(Z, z, at, times(get_cell(X, x, at), get_cell(Y, y, at)));
#elif FILL
    put_cell(Z, z, at, at.i == at.j ? alpha : beta);
#else
    T first = get_cell(X, x, at), second = get_cell(Z, z, at);
    put_cell(X, x, at, times(h11, first) + times(h12, second));
    put_cell(Z, z, at, times(h21, first) + times(h22, second));
#endif
  }
}
