
// A group computes a tile, and an item EACH by EACH results, in squares of four. Slices of A and B go
// through two buffers in local memory: the next slice is loaded while this one is multiplied.

#define SQUARES (EACH / 4)
#define DOWN (TILE_ROWS / EACH)
#define ACROSS (TILE_COLUMNS / EACH)

#if IS_COMPLEX
#define WHOLE_FOUR JOIN(R, 8)
#else
#define WHOLE_FOUR JOIN(R, 4)
#endif
typedef union {
  WHOLE_FOUR whole;
  T elements[4];
} Four;

#define FOUR_OF_f32 float4
#define FOUR_OF_f64 double4
#define FOUR_OF_f16 uint2
#define FOUR_OF_bf16 uint2
#define FOUR_OF_i8 uint
#define FOUR_OF_c8 uint2
#define FOUR_OF_c32 float8
#define FOUR_OF_c64 double8

// Defines how one operand's slice is fetched, as fours along the way that it lies, and put in local memory.
#define OPERAND(name, TYPE, LAYOUT, SIZE)                                                                    \
  enum { name##_FOURS = SIZE * TILE_DEPTH / 4, name##_SHARE = (name##_FOURS + GROUP - 1) / GROUP };          \
                                                                                                             \
  INLINE int2 place_in_##name(int index) {                                                                   \
    return LAYOUT == ALONG_DEPTH ? (int2)(index / (TILE_DEPTH / 4), index % (TILE_DEPTH / 4) * 4)            \
                                 : (int2)(index % (SIZE / 4) * 4, index / (SIZE / 4));                       \
  }                                                                                                          \
                                                                                                             \
  INLINE bool is_aligned_##name(Bytes from, long row, long step) {                                           \
    ulong pitch = (LAYOUT == ALONG_DEPTH ? row : step) * sizeof(RAW(TYPE));                                  \
    return LAYOUT <= ALONG_DEPTH && ((ulong)from | pitch) % sizeof(JOIN(FOUR_OF_, TYPE)) == 0;               \
  }                                                                                                          \
                                                                                                             \
  INLINE void fetch_##name(Four *fours, Bytes from, long row, long step, int rows, int depth, bool is_whole) { \
    UNROLL for (int turn = 0; turn < name##_SHARE; turn++) {                                                 \
      if (name##_FOURS < GROUP && ITEM >= name##_FOURS) continue;                                            \
      int2 at = place_in_##name(turn * GROUP + ITEM);                                                        \
      global RAW(TYPE) *first = (global RAW(TYPE) *)from + at.x * row + at.y * step;                         \
      if (is_whole) {                                                                                        \
        union { JOIN(FOUR_OF_, TYPE) whole; RAW(TYPE) elements[4]; } raw = {*(global JOIN(FOUR_OF_, TYPE) *)first}; \
        UNROLL for (int e = 0; e < 4; e++) fours[turn].elements[e] = widen(TYPE, raw.elements[e]);           \
      } else {                                                                                               \
        UNROLL for (int e = 0; e < 4; e++) {                                                                 \
          bool is_inside = LAYOUT == ALONG_DEPTH ? at.x < rows && at.y + e < depth : at.x + e < rows && at.y < depth; \
          fours[turn].elements[e] = is_inside ? widen(TYPE, first[LAYOUT <= ALONG_DEPTH ? e : e * row]) : ZERO; \
        }                                                                                                    \
      }                                                                                                      \
    }                                                                                                        \
  }                                                                                                          \
                                                                                                             \
  INLINE void stage_##name(local Four (*slice)[SIZE / 4 + 1], Four *fours, bool conjugates) {                \
    UNROLL for (int turn = 0; turn < name##_SHARE; turn++) {                                                 \
      if (name##_FOURS < GROUP && ITEM >= name##_FOURS) continue;                                            \
      int2 at = place_in_##name(turn * GROUP + ITEM);                                                        \
      Four four = fours[turn];                                                                               \
      UNROLL for (int e = 0; e < 4; e++) four.elements[e] = conjugate_if(conjugates, four.elements[e]);      \
      if (LAYOUT == ALONG_DEPTH) {                                                                           \
        UNROLL for (int e = 0; e < 4; e++) ((local T *)slice[at.y + e])[at.x] = four.elements[e];            \
      } else {                                                                                               \
        slice[at.y][at.x / 4].whole = four.whole;                                                            \
      }                                                                                                      \
    }                                                                                                        \
  }

OPERAND(a, A, A_LAYOUT, TILE_ROWS)
OPERAND(b, B, B_LAYOUT, TILE_COLUMNS)

KERNEL cuda_kernel(Sizes sizes, Matrix a, Matrix b, Output out) {
  local Four a_slices[2][TILE_DEPTH][TILE_ROWS / 4 + 1], b_slices[2][TILE_DEPTH][TILE_COLUMNS / 4 + 1];
  Tile tile = tile_of(sizes, a, b, out);
  // A warp covers 8 by 4 items, so that it reads few distinct words of each slice.
  const int bands = DOWN / 8;
  int down = ITEM % 8 + ITEM / 32 % bands * 8, across = ITEM / 8 % 4 + ITEM / (32 * bands) * 4;
  bool is_a_whole = tile.rows == TILE_ROWS && is_aligned_a(tile.a, a.row, a.column);
  bool is_b_whole = tile.columns == TILE_COLUMNS && is_aligned_b(tile.b, b.column, b.row);

  T sums[EACH][EACH];
  UNROLL for (int j = 0; j < EACH; j++) UNROLL for (int i = 0; i < EACH; i++) sums[j][i] = ZERO;
  Four next_a[a_SHARE], next_b[b_SHARE];
  int buffer = 0;
  for (long left = tile.depth; left > -TILE_DEPTH; left -= TILE_DEPTH, buffer ^= 1) {
    if (left > 0) {
      int depth = min(left, (long)TILE_DEPTH);
      fetch_a(next_a, tile.a, a.row, a.column, tile.rows, depth, is_a_whole && depth == TILE_DEPTH);
      fetch_b(next_b, tile.b, b.column, b.row, tile.columns, depth, is_b_whole && depth == TILE_DEPTH);
      tile.a += TILE_DEPTH * a.column * (long)sizeof(RAW(A));
      tile.b += TILE_DEPTH * b.row * (long)sizeof(RAW(B));
    }
    if (left < tile.depth) {
      UNROLL for (int k = 0; k < TILE_DEPTH; k++) {
        Four x[SQUARES], y[SQUARES];
        UNROLL for (int square = 0; square < SQUARES; square++) {
          x[square].whole = a_slices[buffer ^ 1][k][square * DOWN + down].whole;
          y[square].whole = b_slices[buffer ^ 1][k][square * ACROSS + across].whole;
        }
        UNROLL for (int j = 0; j < EACH; j++) UNROLL for (int i = 0; i < EACH; i++)
          sums[j][i] = multiply_add(x[i / 4].elements[i % 4], y[j / 4].elements[j % 4], sums[j][i]);
      }
    }
    if (left > 0) {
      stage_a(a_slices[buffer], next_a, is_conjugated(a));
      stage_b(b_slices[buffer], next_b, is_conjugated(b));
    }
    barrier(CLK_LOCAL_MEM_FENCE);
  }

  // The loop moves each column of sums to the front in turn, so that `finish` is not copied for all of them.
  Target to = target_of(out, tile.layer);
  _Pragma("unroll 1") for (int j = 0; j < EACH; j++) {
    int column = (j / 4 * ACROSS + across) * 4 + j % 4;
    UNROLL for (int i = 0; i < EACH; i++) {
      int row = (i / 4 * DOWN + down) * 4 + i % 4;
      if (row < tile.rows && column < tile.columns) finish(out, to, tile.row + row, tile.column + column, sums[0][i]);
      UNROLL for (int later = 1; later < EACH; later++) sums[later - 1][i] = sums[later][i];
    }
  }
}
