
// ---- A sparse matrix whose rows are compressed ----

typedef struct {
  Matrix major, minor, values;
  long rows, base, height, width, down, across;
} Sparse;

#define INDEX(type, it, array, member, at) (((global RAW(type) *)origin(it.array, member))[at] - it.base)
#define IN_BLOCK(it, entry, i, j) ((entry) * it.height * it.width + (i) * it.down + (j) * it.across)

#if SAMPLES
// The extent's rows run over the elements of a block, and its columns over the entries.
KERNEL cuda_kernel(Extent extent, Scalar alpha_, Matrix a, Matrix b, long depth, Scalar beta_, Sparse c) {
  T alpha = value_of(alpha_), beta = value_of(beta_);
  FOR_EACH_CELL(at, extent) {
    long row = 0, i = quotient(at.i, c.width), j = at.i - i * c.width;
#if HAS_OFFSETS
    for (long end = c.rows; end - row > 1;) {
      long middle = (row + end) / 2;
      if (INDEX(MAJOR, c, major, at.member, middle) <= at.j) row = middle;
      else end = middle;
    }
#else
    row = INDEX(MAJOR, c, major, at.member, at.j);
#endif
    long column = INDEX(MINOR, c, minor, at.member, at.j), place = IN_BLOCK(c, at.j, i, j);
    Bytes left = origin(a, at.member), right = origin(b, at.member), values = origin(c.values, at.member);
    T sum = ZERO;
    for (long k = 0; k < depth; k++)
      sum = multiply_add(get(A, a, left, row * c.height + i, k), get(B, b, right, k, column * c.width + j), sum);
    sum = times(alpha, sum);
    put(C, c.values, values, place, 0, is_zero(beta) ? sum : multiply_add(beta, get(C, c.values, values, place, 0), sum));
  }
}
#else
// Neighbouring items take neighbouring elements of C. If it is row-major, the extent is its transpose's.
KERNEL cuda_kernel(Extent extent, Scalar alpha_, Sparse a, Matrix b, Scalar beta_, Matrix c) {
  T alpha = value_of(alpha_), beta = value_of(beta_);
  FOR_EACH_CELL(at, extent) {
    long row = IS_ROW_MAJOR ? at.j : at.i, column = IS_ROW_MAJOR ? at.i : at.j;
    long height = HAS_BLOCKS ? a.height : 1, width = HAS_BLOCKS ? a.width : 1;
    long block_row = HAS_BLOCKS ? quotient(row, height) : row;
    Bytes values = origin(a.values, at.member), right = origin(b, at.member), result = origin(c, at.member);
    long end = INDEX(MAJOR, a, major, at.member, block_row + 1);
    T sum = ZERO;
    for (long entry = INDEX(MAJOR, a, major, at.member, block_row); entry < end; entry++) {
      long first = INDEX(MINOR, a, minor, at.member, entry) * width;
      for (long j = 0; j < width; j++) {
        long place = HAS_BLOCKS ? IN_BLOCK(a, entry, row - block_row * height, j) : entry;
        sum = multiply_add(get(A, a.values, values, place, 0), get(B, b, right, first + j, column), sum);
      }
    }
    sum = times(alpha, sum);
    put(C, c, result, row, column, is_zero(beta) ? sum : multiply_add(beta, get(C, c, result, row, column), sum));
  }
}
#endif
