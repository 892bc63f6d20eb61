
// A work-item computes a tile. For each block of the depth it packs B once, and then each panel of A,
// which stays in the first-level cache while B's columns go past. The innermost loop keeps two vectors
// for each of COLUMNS columns in registers. For complex numbers those are the real and the imaginary parts.

#define PARTS (1 + IS_COMPLEX)
#define ROWS (2 * WIDTH / PARTS)
#define STRIPS (TILE_COLUMNS / COLUMNS)

// A strip of B is packed the way that it lies, so that packing needs no transposition.
#define PITCH (RUN + WIDTH)
#if B_LAYOUT == ALONG_DEPTH
#define IN_STRIP(k, j) (((j) * PITCH + (k)) * PARTS)
#else
#define IN_STRIP(k, j) (((k) * COLUMNS + (j)) * PARTS)
#endif
#define STRIP_SIZE (COLUMNS * PITCH * PARTS)

#define WIDTH_BITS (WIDTH == 16 ? 4 : WIDTH == 8 ? 3 : 2)

INLINE void transpose(V *rows) {
  UNROLL for (int round = 0; round < WIDTH_BITS; round++) {
    V next[WIDTH];
    UNROLL for (int i = 0; i < WIDTH / 2; i++) {
      next[i] = (V)(rows[2 * i].even, rows[2 * i + 1].even);
      next[WIDTH / 2 + i] = (V)(rows[2 * i].odd, rows[2 * i + 1].odd);
    }
    UNROLL for (int i = 0; i < WIDTH; i++) rows[i] = next[i];
  }
}

// Rows past the end are zeros.
INLINE void pack_panel(Lanes (*panel)[2], Matrix a, Bytes from, int rows, int depth) {
#if A_LAYOUT == ALONG_ROWS && !IS_COMPLEX
  if (rows == ROWS) {
    for (int k = 0; k < depth; k++) {
      panel[k][0].whole = load_vector(A, from, k * a.column);
      panel[k][1].whole = load_vector(A, from, k * a.column + WIDTH);
    }
    return;
  }
#endif
  for (int side = 0; side < 2 / PARTS; side++) {
    int first = side * WIDTH, count = min(rows - first, WIDTH), k = 0;
#if A_LAYOUT == ALONG_ROWS && !IS_COMPLEX
    for (; count == WIDTH && k < depth; k++) panel[k][side].whole = load_vector(A, from, k * a.column + first);
#elif A_LAYOUT == ALONG_DEPTH && !IS_COMPLEX
    for (; count > 0 && k + WIDTH <= depth; k += WIDTH) {
      V square[WIDTH];
      UNROLL for (int i = 0; i < WIDTH; i++) square[i] = i < count ? load_vector(A, from, (first + i) * a.row + k) : 0;
      transpose(square);
      UNROLL for (int i = 0; i < WIDTH; i++) panel[k + i][side].whole = square[i];
    }
#endif
    for (; k < depth; k++) {
      panel[k][side].whole = 0;
      if (IS_COMPLEX) panel[k][1].whole = 0;
      for (int i = 0; i < count; i++) {
        T value = get(A, a, from, first + i, k);
        panel[k][side].parts[i] = real_part(value);
        if (IS_COMPLEX) panel[k][1].parts[i] = imaginary_part(value);
      }
    }
  }
}

INLINE void pack_element(R *strip, Matrix b, Bytes from, int k, int j, int column, int columns) {
  T value = column < columns ? get(B, b, from, k, column) : ZERO;
  strip[IN_STRIP(k, j)] = real_part(value);
  if (IS_COMPLEX) strip[IN_STRIP(k, j) + 1] = imaginary_part(value);
}

INLINE void pack_strips(R (*strips)[STRIP_SIZE], Matrix b, Bytes from, int columns, int depth) {
#if B_LAYOUT == ALONG_DEPTH
  for (int strip = 0; strip * COLUMNS < columns; strip++)
    for (int j = 0; j < COLUMNS; j++) {
      int column = strip * COLUMNS + j, k = 0;
#if !IS_COMPLEX
      for (; k + WIDTH <= depth; k += WIDTH) {
        V values = column < columns ? load_vector(B, from, column * b.column + k) : 0;
        VECTOR(vstore)(values, 0, strips[strip] + IN_STRIP(k, j));
      }
#endif
      for (; k < depth; k++) pack_element(strips[strip], b, from, k, j, column, columns);
    }
#else
  for (int k = 0; k < depth; k++) {
    int strip = 0;
#if B_LAYOUT == ALONG_ROWS && !IS_COMPLEX
    // The last vector runs over into the next row's place, which is written afterwards.
    for (; strip * COLUMNS + (COLUMNS + WIDTH - 1) / WIDTH * WIDTH <= columns; strip++)
      UNROLL for (int j = 0; j < COLUMNS; j += WIDTH)
        VECTOR(vstore)(load_vector(B, from, k * b.row + strip * COLUMNS + j), 0, strips[strip] + IN_STRIP(k, j));
#endif
    for (; strip * COLUMNS < columns; strip++)
      for (int j = 0; j < COLUMNS; j++) pack_element(strips[strip], b, from, k, j, strip * COLUMNS + j, columns);
  }
#endif
}

// With AVX-512's twelve columns, Intel's compiler makes an unrolled loop half as fast.
#if COLUMNS > 6
#define UNROLL_DEPTH _Pragma("nounroll")
#else
#define UNROLL_DEPTH _Pragma("unroll 4")
#endif

// It is not inlined, so that nothing else competes for the registers.
static __attribute__((noinline)) void multiply(Lanes (*panel)[2], R *strip, int depth, bool is_first, Lanes (*kept)[2]) {
  V sums[COLUMNS][2];
  UNROLL for (int j = 0; j < COLUMNS; j++) sums[j][0] = sums[j][1] = 0;
  UNROLL_DEPTH for (long k = 0; k < depth; k++) {
    V first = panel[k][0].whole, second = panel[k][1].whole;
    UNROLL for (int j = 0; j < COLUMNS; j++) {
      V factor = strip[IN_STRIP(k, j)];
      sums[j][0] += first * factor;
      sums[j][1] += second * factor;
#if IS_COMPLEX
      factor = strip[IN_STRIP(k, j) + 1];
      sums[j][0] -= second * factor;
      sums[j][1] += first * factor;
#endif
    }
  }
  if (!is_first) UNROLL for (int j = 0; j < COLUMNS; j++) sums[j][0] += kept[j][0].whole, sums[j][1] += kept[j][1].whole;
  UNROLL for (int j = 0; j < COLUMNS; j++) kept[j][0].whole = sums[j][0], kept[j][1].whole = sums[j][1];
}

INLINE void finish_block(Output out, Target to, long row, long column, int rows, int columns, Lanes (*sums)[2]) {
  for (int j = 0; j < columns; j++) {
    int i = 0;
#if !IS_COMPLEX
    for (; is_plain(out) && i + WIDTH <= rows; i += WIDTH)
      finish_vector(out, to, row + i, column + j, sums[j][i / WIDTH].whole);
#endif
    R *parts = (R *)sums[j];
    for (; i < rows; i++) finish(out, to, row + i, column + j, make(parts[i], parts[i + WIDTH]));
  }
}

KERNEL cuda_kernel(Sizes sizes, Matrix a, Matrix b, Output out) {
  Lanes panel[RUN][2], sums[RUN / ROWS * STRIPS][COLUMNS][2];
  R strips[STRIPS][STRIP_SIZE] __attribute__((aligned(64)));
  Tile tile = tile_of(sizes, a, b, out);
  Target to = target_of(out, tile.layer);
  long start = 0;
  do {
    int depth = min(tile.depth - start, (long)RUN), block = 0;
    pack_strips(strips, b, tile.b + start * b.row * (long)sizeof(RAW(B)), tile.columns, depth);
    for (int i = 0; i < tile.rows; i += ROWS) {
      int rows = min(tile.rows - i, ROWS);
      pack_panel(panel, a, tile.a + PLACE(a, i, start) * (long)sizeof(RAW(A)), rows, depth);
      for (int j = 0; j < tile.columns; j += COLUMNS, block += tile.depth > RUN) {
        multiply(panel, strips[j / COLUMNS], depth, start == 0, sums[block]);
        if (start + RUN >= tile.depth)
          finish_block(out, to, tile.row + i, tile.column + j, rows, min(tile.columns - j, COLUMNS), sums[block]);
      }
    }
    start += RUN;
  } while (start < tile.depth);
}
