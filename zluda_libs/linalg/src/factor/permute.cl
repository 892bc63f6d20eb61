
// Makes a factorisation's exchanges of rows. A pivot that is out of range is passed over.

KERNEL cuda_kernel(Extent extent, Matrix b, ulong pivots, long backwards) {
  FOR_EACH(index, extent.columns * extent.count) {
    long member = quotient(index, extent.columns);
    global T *column = (global T *)origin(b, member) + (index - member * extent.columns) * b.column;
    for (long step = 0; step < extent.rows; step++) {
      long i = backwards ? extent.rows - 1 - step : step;
      long other = ARRAY(RAW(PIVOT), pivots)[member * extent.rows + i] - 1;
      if (other < 0 || other >= extent.rows) continue;
      T kept = column[i * b.row];
      column[i * b.row] = column[other * b.row];
      column[other * b.row] = kept;
    }
  }
}
