
// Copies between a strided matrix and one in a tiled order, whose columns come in groups of 32.

INLINE long place_in_group(long i, int j) {
#if ORDER == 2
  return i * 32 + j;
#elif ORDER == 3
  int row = i % 8;
  return i / 8 * 256 + row % 2 * 128 + j / 4 * 16 + row / 2 * 4 + j % 4;
#else
  int row = i % 32;
  return i / 32 * 1024 + ((row % 8 / 2 * 4 + row / 8) * 2 + row % 2) * 32 + j;
#endif
}

KERNEL cuda_kernel(Extent extent, Matrix tiled, Matrix plain, long is_written) {
  FOR_EACH_CELL(at, extent) {
    global RAW(X) *in_tile = (global RAW(X) *)origin(tiled, at.member) + at.j / 32 * tiled.column + place_in_group(at.i, at.j % 32);
    global RAW(X) *in_plain = (global RAW(X) *)origin(plain, at.member) + PLACE(plain, at.i, at.j);
    if (is_written) *in_tile = *in_plain;
    else *in_plain = *in_tile;
  }
}
