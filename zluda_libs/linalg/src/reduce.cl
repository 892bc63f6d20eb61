
// One macro names the reduction. With several groups each leaves its state, and a second launch merges those.

// Blue's thresholds: the squares of values between them neither overflow nor lose digits.
#if IS_DOUBLE
#define SMALL 0x1p-511
#define LARGE 0x1p486
#define UP 0x1p537
#define DOWN 0x1p-538
#else
#define SMALL 0x1p-63f
#define LARGE 0x1p52f
#define UP 0x1p75f
#define DOWN 0x1p-76f
#endif

typedef struct {
  T sum;
  R small, medium, large;
  long position;
} State;

INLINE State merged(State a, State b) {
#if LARGEST || SMALLEST
#if LARGEST
  bool is_better = b.medium > a.medium;
#else
  bool is_better = b.medium < a.medium;
#endif
  bool is_first = b.medium == a.medium && b.position < a.position;
  return b.position != 0 && (a.position == 0 || is_better || is_first) ? b : a;
#else
  a.sum += b.sum, a.small += b.small, a.medium += b.medium, a.large += b.large;
  return a;
#endif
}

INLINE State with_square(State it, R value) {
  value = fabs(value);
  if (value > LARGE) it.large += (value * DOWN) * (value * DOWN);
  else if (value < SMALL) it.small += (value * UP) * (value * UP);
  else it.medium += value * value;
  return it;
}

INLINE R norm_of(State it) {
  if (it.large > 0) return root(it.large + it.medium * DOWN * DOWN) * (1 / DOWN);
  return it.small > 0 ? hypotenuse(root(it.medium), root(it.small) * (1 / UP)) : root(it.medium);
}

KERNEL cuda_kernel(long length, Matrix x, Matrix y, ulong states, long merges, ulong result) {
  const State nothing = {ZERO, 0, 0, 0, 0};
  State state = nothing;
  Bytes xs = origin(x, 0), ys = origin(y, 0);
  if (merges) {
    FOR_EACH(i, length) state = merged(state, ARRAY(State, states)[i]);
  } else {
    FOR_EACH(i, length) {
      T value = get(X, x, xs, i, 0);
#if DOT
      state.sum += times(value, get(X, y, ys, i, 0));
#elif NORM
      state = with_square(state, real_part(value));
      if (IS_COMPLEX) state = with_square(state, imaginary_part(value));
#elif SUM
      state.medium += taxicab(value);
#else
      // As in the reference BLAS, a NaN wins only if it comes first.
      State own = {ZERO, 0, taxicab(value), 0, i + 1};
      if (i == 0 || !isnan(own.medium)) state = merged(state, own);
#endif
    }
  }
#if GROUP > 1
  local State room[GROUP];
  room[ITEM] = state;
  for (int distance = GROUP / 2; distance > 0; distance /= 2) {
    sync();
    if (ITEM < distance) room[ITEM] = state = merged(state, room[ITEM + distance]);
  }
#endif
  if (ITEM != 0) return;
  if (get_num_groups(0) > 1) {
    ARRAY(State, states)[GROUP_ID] = state;
    return;
  }
#if DOT
  store(RESULT, bytes_at(result), 0, state.sum);
#elif NORM
  store(RESULT, bytes_at(result), 0, make(norm_of(state), 0));
#elif SUM
  store(RESULT, bytes_at(result), 0, make(state.medium, 0));
#else
  *ARRAY(RAW(RESULT), result) = state.position;
#endif
}
