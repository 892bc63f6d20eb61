
KERNEL cuda_kernel(ulong table, long rows, long width, ulong ours, ulong theirs, Scalar padding) {
  FOR_EACH(index, rows * width) {
    long row = quotient(index, width), their_row = ARRAY(int, table)[rows + row];
    long place = index + (their_row - row) * width;
    bool is_live = ARRAY(int, table)[row];
#if IMPORTS
    ARRAY(T, ours)[index] = is_live ? load(X, bytes_at(theirs), place) : 0;
#else
    if (their_row >= 0) store(X, bytes_at(theirs), place, is_live ? ARRAY(T, ours)[index] : value_of(padding));
#endif
  }
}
