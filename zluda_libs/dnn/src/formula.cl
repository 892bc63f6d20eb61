
#define OPERANDS 7
#define EACH_OPERAND UNROLL for (int k = 0; k < OPERANDS; k++)

typedef struct {
  long size, strides[OPERANDS];
} Loop;

// The first is the innermost.
typedef struct {
  Loop each[5];
} Loops;

typedef struct {
  long each[OPERANDS];
} Places;

typedef struct {
  Scalar p, q;
} Constants;

#define LINES(loops) (loops.each[1].size * loops.each[2].size * loops.each[3].size * loops.each[4].size)

#define MOVE(places, loops, first, index)                                      \
  UNROLL for (long axis = first, rest = index; axis < 5; axis++) {             \
    long coordinate = rest ? take(&rest, loops.each[axis].size) : 0;           \
    EACH_OPERAND places.each[k] += coordinate * loops.each[axis].strides[k];   \
  }

// Only the inputs that the formula names are loaded.
#define INPUT(type, k) load(type, bytes_at(addresses.each[k]), start.each[k] + i * inner.strides[k])
#define a INPUT(A, 0)
#define b INPUT(B, 1)
#define c INPUT(C, 2)
#define d INPUT(D, 3)
#define e INPUT(E, 4)
#define f INPUT(F, 5)

#if SUMS
#define NEUTRAL 0
#define JOINED(x, y) ((x) + (y))
#else
#define NEUTRAL -INFINITY
#define JOINED fmax
#endif

KERNEL cuda_kernel(Loops kept, Loops reduced, Places addresses, Constants constants, Blend blend) {
  T p = value_of(constants.p), q = value_of(constants.q), alpha = value_of(blend.alpha), beta = value_of(blend.beta);
  ulong result = addresses.each[OPERANDS - 1];
#if STORES
  Loop inner = kept.each[0];
  FOR_EACH_LINE(LINES(kept), inner.size) {
    Places start = {{0}};
    MOVE(start, kept, 1, line)
    ALONG(i, inner.size) {
      long place = start.each[OPERANDS - 1] + i * inner.strides[OPERANDS - 1];
      blend_into(RESULT, result, place, alpha, beta, (T)(FORMULA));
    }
  }
#else
  local T room[GROUP];
  Loop inner = reduced.each[0];
  long count = LINES(kept) * kept.each[0].size, span = quotient(count + get_num_groups(0) - 1, get_num_groups(0));
  for (long index = GROUP_ID * span; index < min(count, (GROUP_ID + 1) * span); index++) {
    Places origin = {{0}};
    MOVE(origin, kept, 0, index)
    T total = NEUTRAL;
    for (long step = ITEM; step < LINES(reduced) * (IS_CPU ? 1 : inner.size); step += GROUP) {
      long line = step, first = IS_CPU ? 0 : take(&line, inner.size), end = IS_CPU ? inner.size : first + 1;
      Places start = origin;
      MOVE(start, reduced, 1, line)
      T part = NEUTRAL;
      for (long i = first; i < end; i++) part = JOINED(part, (T)(FORMULA));
      total = JOINED(total, part);
    }
    sync();
    room[ITEM] = total;
    for (int distance = GROUP / 2; distance > 0; distance /= 2) {
      sync();
      if (ITEM < distance) room[ITEM] = JOINED(room[ITEM], room[ITEM + distance]);
    }
    if (ITEM == 0) blend_into(RESULT, result, origin.each[OPERANDS - 1], alpha, beta, room[0]);
  }
#endif
}
