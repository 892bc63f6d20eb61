
// ---- The lines of a pass ----
// Every transform is a forward one. An inverse conjugates what it reads and what it writes.

#define REAL_CONTENT 1
#define HALF_CONTENT 2

typedef struct {
  ulong from, to;
  long from_step, to_step, length, lines, is_inverse;
  struct { long count, from, to; } loops[6];
} Pass;

// Where a line starts in the source and in the destination, and its place in the innermost loop.
typedef struct {
  long from, to, place;
} Line;

INLINE Line line_of(Pass pass, long number) {
  Line line = {0, 0, 0};
  UNROLL for (int loop = 0; loop < LOOPS; loop++) {
    long outer = loop + 1 < LOOPS ? quotient(number, pass.loops[loop].count) : 0;
    long place = number - outer * pass.loops[loop].count;
    line.from += place * pass.loops[loop].from, line.to += place * pass.loops[loop].to;
    if (loop == 0) line.place = place;
    number = outer;
  }
  return line;
}

INLINE T read_element(Pass pass, Line line, long index, long length) {
  bool is_mirrored = FROM_CONTENT == HALF_CONTENT && index > length / 2;
  T value = load(FROM, bytes_at(pass.from), line.from + (is_mirrored ? length - index : index) * pass.from_step);
  if (FROM_CONTENT == HALF_CONTENT && (index == 0 || 2 * index == length)) value.y = 0;
  return conjugate_if(is_mirrored != (pass.is_inverse != 0), value);
}

INLINE void write_element(Pass pass, Line line, long index, long length, T value) {
  if (TO_CONTENT != HALF_CONTENT || index <= length / 2)
    store(TO, bytes_at(pass.to), line.to + index * pass.to_step, conjugate_if(pass.is_inverse, value));
}

// exp(-2 pi i power / order), where the power is less than the order.
INLINE T root_of_unity(long power, long order) {
  R half_turns = divide_real(2 * (2 * power > order ? power - order : power), order);
  return make(cospi(half_turns), -sinpi(half_turns));
}

// exp(-pi i index^2 / length).
INLINE T chirp(long index, long length) {
  long square = index * index;
  return root_of_unity(square - quotient(square, 2 * length) * 2 * length, 2 * length);
}
