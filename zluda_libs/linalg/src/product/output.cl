
// ---- What every product's kernel shares ----

#define ALONG_ROWS 0
#define ALONG_DEPTH 1

typedef struct {
  long rows, columns, depth, tile_rows, tile_columns, tiles_down, tiles_across, parts, part_depth;
} Sizes;

// `side` is 1 for the lower triangle, -1 for the upper one, and otherwise 0.
typedef struct {
  Scalar alpha, beta;
  Matrix c, d, bias;
  long has_bias, side, has_real_diagonal;
} Output;

// The output of one member of a batch.
typedef struct {
  T alpha, beta;
  Bytes c, d, bias;
} Target;

INLINE Target target_of(Output out, long member) {
  Target it = {value_of(out.alpha), value_of(out.beta), 0, origin(out.d, member), origin(out.bias, member)};
  if (!is_zero(it.beta)) it.c = origin(out.c, member);
  return it;
}

// A group's share: a tile of one member's result, over one part of the depth.
typedef struct {
  long row, column, depth, layer;
  int rows, columns;
  Bytes a, b;
} Tile;

INLINE Tile tile_of(Sizes sizes, Matrix a, Matrix b, Output out) {
  uint down = sizes.tiles_down, across = sizes.tiles_across, parts = sizes.parts;
  uint strip = GROUP_ID / down, layer = strip / across, member = layer / parts;
  long start = (layer - member * parts) * sizes.part_depth;
  Tile it;
  it.layer = layer;
  it.row = (GROUP_ID - strip * down) * sizes.tile_rows;
  it.column = (strip - layer * across) * sizes.tile_columns;
  it.rows = min(sizes.tile_rows, sizes.rows - it.row);
  it.columns = min(sizes.tile_columns, sizes.columns - it.column);
  bool is_outside = out.side > 0 ? it.row + it.rows <= it.column : out.side < 0 && it.column + it.columns <= it.row;
  it.depth = is_outside || is_zero(value_of(out.alpha)) ? 0 : min(sizes.part_depth, sizes.depth - start);
#ifdef A
  it.a = origin(a, member) + PLACE(a, it.row, start) * (long)sizeof(RAW(A));
  it.b = origin(b, member) + PLACE(b, start, it.column) * (long)sizeof(RAW(B));
#endif
  return it;
}

// For a number or a vector of them. A NaN stays one.
#if ACTIVATION == 1
#define activated(x) ((x) < (R)0 ? (R)0 : (x))
#elif ACTIVATION == 2
#define activated(x) ((x) * 0.5f * (1 + tanh(0.7978845608f * ((x) + 0.044715f * (x) * (x) * (x)))))
#else
#define activated(x) (x)
#endif

INLINE void finish(Output out, Target to, long i, long j, T sum) {
  if (out.side > 0 ? i < j : out.side < 0 && i > j) return;
  bool is_real = IS_COMPLEX && out.has_real_diagonal && i == j;
  sum = times(to.alpha, sum);
  if (!is_zero(to.beta)) {
    T old = get(C, out.c, to.c, i, j);
    sum += times(to.beta, is_real ? make(real_part(old), 0) : old);
  }
  if (out.has_bias) sum += get(BIAS, out.bias, to.bias, i, j);
  put(D, out.d, to.d, i, j, is_real ? make(real_part(sum), 0) : activated(sum));
}
