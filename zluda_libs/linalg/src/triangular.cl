
// A team solves for one right-hand side. It is a whole group, or else one item.

#if HAS_TEAMS
#define TEAM GROUP
#define RANK ITEM
#define sync_team() sync()
#else
#define TEAM 1
#define RANK 0
#define sync_team()
#endif

INLINE void substitute(Shaped a, Matrix b, long column, long member) {
  Bytes as = origin(a.matrix, member), bs = origin(b, member);
  bool is_forward = a.above == 0;
  for (long step = 0; step < a.rows; step++) {
    long j = is_forward ? step : a.rows - 1 - step;
    T x = get(COMPUTE, b, bs, j, column);
    if (!a.is_unit) x = divide(x, element(a, as, j, j));
    sync_team();
    if (RANK == 0) put(COMPUTE, b, bs, j, column, x);
    long start = is_forward ? j + 1 : max(j - a.above, 0L), end = is_forward ? min(j + a.below + 1, a.rows) : j;
    for (long i = start + RANK; i < end; i += TEAM) {
      T factor = conjugate_if(is_conjugated(a.matrix), *stored(a, as, i, j));
      put(COMPUTE, b, bs, i, column, get(COMPUTE, b, bs, i, column) - times(factor, x));
    }
    sync_team();
  }
}

KERNEL cuda_kernel(Shaped a, Matrix b, long columns, long systems) {
#if HAS_TEAMS
  long system = GROUP_ID;
#else
  FOR_EACH(system, systems)
#endif
  {
    long member = quotient(system, columns);
    substitute(a, b, system - member * columns, member);
  }
}
