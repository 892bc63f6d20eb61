
// ---- Views of bands and triangles, stored as T ----

enum { PACKED_LOWER = 1, PACKED_UPPER };
enum { ZEROS, SYMMETRIC, HERMITIAN };

typedef struct {
  Matrix matrix;
  long rows, columns, below, above, packed, mirror, is_unit;
} Shaped;

INLINE bool is_stored(Shaped it, long i, long j) { return i - j <= it.below && j - i <= it.above; }

// A packed triangle has the same places when it is transposed.
INLINE global T *stored(Shaped it, Bytes bytes, long i, long j) {
  long low = min(i, j), high = max(i, j);
  long place = it.packed == PACKED_LOWER   ? high + (low * (2 * it.rows - low - 1) >> 1)
               : it.packed == PACKED_UPPER ? low + (high * (high + 1) >> 1)
                                           : PLACE(it.matrix, i, j);
  return (global T *)bytes + place;
}

INLINE T element(Shaped it, Bytes bytes, long i, long j) {
  if (i == j && it.is_unit) return ONE;
  bool is_mirrored = !is_stored(it, i, j);
  if (is_mirrored && (it.mirror == ZEROS || !is_stored(it, j, i))) return ZERO;
  T value = *stored(it, bytes, is_mirrored ? j : i, is_mirrored ? i : j);
  if (it.mirror == HERMITIAN) value = i == j ? make(real_part(value), 0) : conjugate_if(is_mirrored, value);
  return conjugate_if(is_conjugated(it.matrix), value);
}
