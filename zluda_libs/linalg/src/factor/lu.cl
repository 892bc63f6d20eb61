
// Right-looking LU with partial pivoting. The matrix is column-major.

KERNEL cuda_kernel(Matrix matrix, long order, ulong pivots) {
  local R sizes[GROUP];
  local int rows[GROUP];
  global T *a = (global T *)origin(matrix, GROUP_ID);
  long ld = matrix.column;
  int n = order;
  for (int k = 0; k < n; k++) {
    global T *column = a + k * ld;
    if (pivots) {
      R size = -1;
      int row = k;
      for (int i = k + ITEM; i < n; i += GROUP)
        if (taxicab(column[i]) > size) size = taxicab(column[i]), row = i;
      sizes[ITEM] = size, rows[ITEM] = row;
      sync();
      for (int item = 0; item < min(GROUP, n - k); item++)
        if (sizes[item] > size || (sizes[item] == size && rows[item] < row)) size = sizes[item], row = rows[item];
      if (ITEM == 0) ARRAY(int, pivots)[GROUP_ID * order + k] = row + 1;
      for (int j = ITEM; j < n && row != k; j += GROUP) {
        T kept = a[k + j * ld];
        a[k + j * ld] = a[row + j * ld];
        a[row + j * ld] = kept;
      }
      sync();
    }
    T pivot = column[k];
    for (int i = k + 1 + ITEM; i < n && !is_zero(pivot); i += GROUP) column[i] = divide(column[i], pivot);
    sync();
    const int lanes = min(GROUP, 16);
    for (int j = k + 1 + ITEM / lanes; j < n; j += GROUP / lanes) {
      T factor = a[k + j * ld];
      for (int i = k + 1 + ITEM % lanes; i < n; i += lanes) a[i + j * ld] -= times(column[i], factor);
    }
    sync();
  }
}
