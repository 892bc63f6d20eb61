
// A real matrix times one column, on a CPU. The matrix is read once, in the order in which it lies.

#define AT_ONCE 8

INLINE R sum_of_lanes(V vector) {
  Lanes lanes = {vector};
  R sum = 0;
  UNROLL for (int lane = 0; lane < WIDTH; lane++) sum += lanes.parts[lane];
  return sum;
}

INLINE void dot_rows(Tile tile, Matrix a, Matrix b, Output out, Target to, int first, const int count) {
  V sums[AT_ONCE] = {0};
  long k = 0;
  for (; A_LAYOUT == ALONG_DEPTH && b.row == 1 && k + WIDTH <= tile.depth; k += WIDTH) {
    V x = load_vector(B, tile.b, k);
    UNROLL for (int i = 0; i < count; i++) sums[i] += load_vector(A, tile.a, (first + i) * a.row + k) * x;
  }
  R totals[AT_ONCE];
  UNROLL for (int i = 0; i < count; i++) totals[i] = sum_of_lanes(sums[i]);
  for (int i = 0; i < count; i++) {
    for (long rest = k; rest < tile.depth; rest++)
      totals[i] += get(A, a, tile.a, first + i, rest) * get(B, b, tile.b, rest, 0);
    finish(out, to, tile.row + first + i, 0, totals[i]);
  }
}

INLINE void add_columns(Tile tile, Matrix a, Matrix b, Lanes *sums, long first, const int count) {
  R x[AT_ONCE];
  UNROLL for (int k = 0; k < count; k++) x[k] = get(B, b, tile.b, first + k, 0);
  int i = 0;
  for (; i + WIDTH <= tile.rows; i += WIDTH) {
    V sum = 0;
    UNROLL for (int k = 0; k < count; k++) sum += load_vector(A, tile.a, (first + k) * a.column + i) * x[k];
    sums[i / WIDTH].whole += sum;
  }
  for (; i < tile.rows; i++) {
    R sum = 0;
    UNROLL for (int k = 0; k < count; k++) sum += load(A, tile.a, (first + k) * a.column + i) * x[k];
    ((R *)sums)[i] += sum;
  }
}

KERNEL cuda_kernel(Sizes sizes, Matrix a, Matrix b, Output out) {
  Tile tile = tile_of(sizes, a, b, out);
  Target to = target_of(out, tile.layer);
  int i = 0;
#if A_LAYOUT == ALONG_ROWS
  Lanes sums[TILE_ROWS / WIDTH];
  for (int vector = 0; vector * WIDTH < tile.rows; vector++) sums[vector].whole = 0;
  long k = 0;
  for (; k + AT_ONCE <= tile.depth; k += AT_ONCE) add_columns(tile, a, b, sums, k, AT_ONCE);
  for (; k < tile.depth; k++) add_columns(tile, a, b, sums, k, 1);
  for (; is_plain(out) && i + WIDTH <= tile.rows; i += WIDTH) finish_vector(out, to, tile.row + i, 0, sums[i / WIDTH].whole);
  for (; i < tile.rows; i++) finish(out, to, tile.row + i, 0, ((R *)sums)[i]);
#else
  for (; i + AT_ONCE <= tile.rows; i += AT_ONCE) dot_rows(tile, a, b, out, to, i, AT_ONCE);
  for (; i < tile.rows; i++) dot_rows(tile, a, b, out, to, i, 1);
#endif
}
