
// A matrix times one column. LANES items share each row, and neighbouring items read neighbouring elements.

#define ROWS (GROUP / LANES)
#define PACK (16 / (int)sizeof(RAW(A)))

typedef union {
  uint4 words;
  RAW(A) elements[PACK];
} Pack;

KERNEL cuda_kernel(Sizes sizes, Matrix a, Matrix b, Output out) {
  local T room[LANES][ROWS + 1];
  Tile tile = tile_of(sizes, a, b, out);
  bool is_along_depth = A_LAYOUT == ALONG_DEPTH;
  int lane = is_along_depth ? ITEM % LANES : ITEM / ROWS, own = is_along_depth ? ITEM / LANES : ITEM % ROWS;
  bool is_aligned = ((ulong)tile.a | (ulong)tile.b | a.row * sizeof(RAW(A))) % 16 == 0;
  bool has_packs = is_along_depth && sizeof(RAW(A)) == sizeof(RAW(B)) && b.row == 1 && is_aligned;
  long packed = has_packs ? tile.depth / PACK * PACK : 0;
  for (int first = 0; first < tile.rows; first += ROWS) {
    int i = first + own;
    T sum = ZERO;
    if (i < tile.rows) {
      for (long k = lane * PACK; k < packed; k += LANES * PACK) {
        Pack left = {*(global uint4 *)((global RAW(A) *)tile.a + i * a.row + k)};
        Pack right = {*(global uint4 *)((global RAW(A) *)tile.b + k)};
        UNROLL for (int e = 0; e < PACK; e++)
          sum += times(conjugate_if(is_conjugated(a), widen(A, left.elements[e])),
                       conjugate_if(is_conjugated(b), widen(B, ((RAW(B) *)right.elements)[e])));
      }
      _Pragma("unroll 4") for (long k = packed + lane; k < tile.depth; k += LANES)
        sum += times(get(A, a, tile.a, i, k), get(B, b, tile.b, k, 0));
    }
    room[lane][own] = sum;
    sync();
    if (ITEM < ROWS && first + ITEM < tile.rows) {
      T total = ZERO;
      for (int other = 0; other < LANES; other++) total += room[other][ITEM];
      finish(out, target_of(out, tile.layer), tile.row + first + ITEM, 0, total);
    }
    sync();
  }
}
