
// A product of 16-bit floats or of bytes on Intel's matrix units. One `dpas` adds, for LANES rows and 8
// columns of the result, the products over a step of depth: 8 words, of 32 bytes in all. Its lanes are
// our rows, so our A is its second operand, and our B its first.
//
// Slices of A and B go through local memory, laid out so that one block read fetches an operand.

#pragma OPENCL EXTENSION cl_intel_subgroup_local_block_io : enable

#define STEP (32 / BYTES)
#define PER_WORD (4 / BYTES)
#define DOWN 2
#define ACROSS 4

#if BYTES == 1
typedef int8 Sums;
#define DPAS intel_sub_group_i8_i8_matrix_mad_k32
#else
typedef float8 Sums;
#define DPAS JOIN(JOIN(JOIN(intel_sub_group_, A), JOIN(_, A)), _matrix_mad_k16)
#endif

#if LANES == 8
#define read_columns(words) as_int8(intel_sub_group_block_read8(words))
#else
#define read_columns(words) as_short8(intel_sub_group_block_read_us8((local ushort *)(words)))
#endif

#define IN_A(row, word) ((row) / LANES * 8 * LANES + (word) * LANES + (row) % LANES)
#define IN_B(column, word) ((column) * 8 + (word))

typedef union {
  uint8 whole;
  uint4 halves[2];
  uint words[8];
  RAW(A) elements[8][PER_WORD];
} Piece;

// A piece is 8 words: a whole step of one row if the operand lies along the depth, and otherwise one word
// of each of 8 rows.
INLINE int2 place_of(int layout, int size, int piece) {
  return layout == ALONG_DEPTH ? (int2)(piece, 0) : (int2)(piece % (size / 8) * 8, piece / (size / 8));
}

INLINE bool is_aligned(int layout, Bytes from, long row, long step) {
  return layout <= ALONG_DEPTH && ((ulong)from | (layout == ALONG_DEPTH ? row : step) * BYTES) % 16 == 0;
}

INLINE Piece fetch_whole(int layout, global RAW(A) *first, long step) {
  Piece piece;
  if (layout == ALONG_DEPTH) {
    piece.halves[0] = ((global uint4 *)first)[0], piece.halves[1] = ((global uint4 *)first)[1];
    return piece;
  }
  piece.whole = 0;
  UNROLL for (int k = 0; k < PER_WORD; k++) {
#if BYTES == 1
    uint8 rows = convert_uint8(as_uchar8(*(global uint2 *)(first + k * step)));
#else
    uint8 rows = convert_uint8(as_ushort8(*(global uint4 *)(first + k * step)));
#endif
    piece.whole |= rows << (8 * BYTES * k);
  }
  return piece;
}

// `rows` and `depth` are what is left from the first element on.
INLINE uint fetch_word(global RAW(A) *first, long step, int rows, int depth) {
  uint word = 0;
  UNROLL for (int k = 0; k < PER_WORD; k++)
    if (rows > 0 && k < depth) word |= (first[k * step] & (1u << 8 * BYTES) - 1) << (8 * BYTES * k);
  return word;
}

INLINE void stage(local uint *slice, bool is_a, int layout, int size, int piece, Bytes from, long row, long step,
                  int rows, int depth, bool is_whole) {
  int2 at = place_of(layout, size, piece);
  int2 next = layout == ALONG_DEPTH ? (int2)(0, 1) : (int2)(1, 0);
  global RAW(A) *first = (global RAW(A) *)from + at.x * row + at.y * PER_WORD * step;
  local uint *start = slice + (is_a ? IN_A(at.x, at.y) : IN_B(at.x, at.y));
  int pitch = is_a ? IN_A(next.x, next.y) : IN_B(next.x, next.y);
  if (is_whole) {
    Piece fetched = fetch_whole(layout, first, step);
    UNROLL for (int word = 0; word < 8; word++) start[word * pitch] = fetched.words[word];
    return;
  }
  _Pragma("unroll 1") for (int word = 0; word < 8; word++, at += next) {
    start[word * pitch] = fetch_word(first, step, rows - at.x, depth - at.y * PER_WORD);
    first += layout == ALONG_DEPTH ? PER_WORD * step : row;
  }
}

// With two steps to a slice, a barrier serves 16 `dpas`.
#define STEPS 2

__attribute__((intel_reqd_sub_group_size(LANES)))
KERNEL cuda_kernel(Sizes sizes, Matrix a, Matrix b, Output out) {
  local uint a_slices[2][STEPS][TILE_ROWS * 8] __attribute__((aligned(64)));
  local uint b_slices[2][STEPS][TILE_COLUMNS * 8] __attribute__((aligned(64)));
  Tile tile = tile_of(sizes, a, b, out);
  const int teams_down = TILE_ROWS / (DOWN * LANES);
  int first_row = get_sub_group_id() % teams_down * DOWN * LANES, first_column = get_sub_group_id() / teams_down * ACROSS * 8;
  int item = get_sub_group_id() * LANES + get_sub_group_local_id();
  bool is_a_whole = tile.rows == TILE_ROWS && is_aligned(A_LAYOUT, tile.a, a.row, a.column);
  bool is_b_whole = tile.columns == TILE_COLUMNS && is_aligned(B_LAYOUT, tile.b, b.column, b.row);

  Sums sums[ACROSS][DOWN];
  UNROLL for (int j = 0; j < ACROSS; j++) UNROLL for (int i = 0; i < DOWN; i++) sums[j][i] = 0;
  int buffer = 0;
  for (long left = tile.depth; left > 0; left -= STEPS * STEP, buffer ^= 1) {
    int depth = min(left, (long)(STEPS * STEP));
    bool is_deep = depth == STEPS * STEP;
    UNROLL for (int turn = 0; turn < STEPS * TILE_ROWS / GROUP; turn++) {
      uint index = turn * GROUP + item, step = index / TILE_ROWS;
      stage(a_slices[buffer][step], true, A_LAYOUT, TILE_ROWS, index % TILE_ROWS, tile.a + step * 32 * a.column,
            a.row, a.column, tile.rows, depth - (int)step * STEP, is_a_whole && is_deep);
    }
    UNROLL for (int turn = 0; turn < STEPS * TILE_COLUMNS / GROUP; turn++) {
      uint index = turn * GROUP + item, step = index / TILE_COLUMNS;
      stage(b_slices[buffer][step], false, B_LAYOUT, TILE_COLUMNS, index % TILE_COLUMNS, tile.b + step * 32 * b.row,
            b.column, b.row, tile.columns, depth - (int)step * STEP, is_b_whole && is_deep);
    }
    tile.a += STEPS * 32 * a.column;
    tile.b += STEPS * 32 * b.row;
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int step = 0; step < STEPS; step++) {
      int8 rows[DOWN];
      UNROLL for (int i = 0; i < DOWN; i++)
        rows[i] = as_int8(intel_sub_group_block_read8(a_slices[buffer][step] + (first_row + i * LANES) * 8));
      UNROLL for (int j = 0; j < ACROSS; j++) {
        local uint *words = b_slices[buffer][step] + (first_column + j * 8) * 8;
        UNROLL for (int i = 0; i < DOWN; i++) sums[j][i] = DPAS(read_columns(words), rows[i], sums[j][i]);
      }
    }
  }

  // The inner loop moves each sum to the front in turn, so that `finish` is not copied for all of them.
  // Doing that for the outer loop too would spill.
  Target to = target_of(out, tile.layer);
  UNROLL for (int block = 0; block < ACROSS * DOWN; block++) {
    int row = first_row + block % DOWN * LANES + get_sub_group_local_id(), column = first_column + block / DOWN * 8;
    Sums front = sums[block / DOWN][block % DOWN];
    _Pragma("unroll 1") for (int j = column; j < min(column + 8, tile.columns); j++, front = front.s12345670)
      if (row < tile.rows) finish(out, to, tile.row + row, tile.column + j, front.s0);
  }
}
