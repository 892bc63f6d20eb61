
typedef struct {
  ulong addresses[5];
} Operands;

#define READ(index) load(X, bytes_at(operands.addresses[index]), 0)
#define WRITE(index, element, value) store(X, bytes_at(operands.addresses[index]), element, value)

KERNEL cuda_kernel(Operands operands) {
#if IS_MODIFIED
  const R STEP = 4096, SQUARED = STEP * STEP;
  R d1 = READ(0), d2 = READ(1), x = READ(2), y = READ(3);
  R flag = -1, h11 = 0, h21 = 0, h12 = 0, h22 = 0;
  R p1 = d1 * x, p2 = d2 * y, q1 = p1 * x, q2 = p2 * y;
  if (d1 >= 0 && p2 == 0) {
    WRITE(4, 0, -2);
    return;
  }
  if (d1 >= 0 && fabs(q1) > fabs(q2)) {
    flag = 0, h11 = h22 = 1, h21 = divide_real(-y, x), h12 = divide_real(p2, p1);
    R growth = 1 - h12 * h21;
    d1 = divide_real(d1, growth), d2 = divide_real(d2, growth), x *= growth;
  } else if (d1 >= 0 && q2 >= 0) {
    flag = 1, h12 = 1, h21 = -1, h11 = divide_real(p1, p2), h22 = divide_real(x, y);
    R growth = 1 + h11 * h22, old = d1;
    d1 = divide_real(d2, growth), d2 = divide_real(old, growth), x = y * growth;
  } else {
    d1 = d2 = x = 0;
  }
  // Weights that have drifted far from 1 are brought back, at the price of a general matrix.
  while (d1 != 0 && isfinite(d1) && (fabs(d1) <= 1 / SQUARED || fabs(d1) >= SQUARED)) {
    bool is_small = fabs(d1) < 1;
    R factor = is_small ? 1 / STEP : STEP;
    flag = -1, d1 *= is_small ? SQUARED : 1 / SQUARED, x *= factor, h11 *= factor, h12 *= factor;
  }
  while (d2 != 0 && isfinite(d2) && (fabs(d2) <= 1 / SQUARED || fabs(d2) >= SQUARED)) {
    bool is_small = fabs(d2) < 1;
    R factor = is_small ? 1 / STEP : STEP;
    flag = -1, d2 *= is_small ? SQUARED : 1 / SQUARED, h21 *= factor, h22 *= factor;
  }
  WRITE(0, 0, d1), WRITE(1, 0, d2), WRITE(2, 0, x), WRITE(4, 0, flag);
  if (flag != 0) WRITE(4, 1, h11), WRITE(4, 4, h22);
  if (flag != 1) WRITE(4, 2, h21), WRITE(4, 3, h12);
#else
  T a = READ(0), b = READ(1);
  R length = hypotenuse(magnitude(a), magnitude(b));
#if IS_COMPLEX
  T phase = is_zero(a) ? ONE : divide_by_real(a, magnitude(a));
  R cosine = length == 0 ? 1 : divide_real(magnitude(a), length);
  T sine = length == 0 ? ZERO : divide_by_real(times(phase, conjugate(b)), length);
  WRITE(0, 0, phase * length);
#else
  bool is_a_larger = fabs(a) > fabs(b);
  length = copysign(length, is_a_larger ? a : b);
  R cosine = length == 0 ? 1 : divide_real(a, length), sine = length == 0 ? 0 : divide_real(b, length);
  WRITE(0, 0, length);
  // From this one number the rotation can be made again.
  WRITE(1, 0, is_a_larger || length == 0 ? sine : cosine != 0 ? divide_real(1, cosine) : 1);
#endif
  store(PART, bytes_at(operands.addresses[2]), 0, make(cosine, 0));
  WRITE(3, 0, sine);
#endif
}
