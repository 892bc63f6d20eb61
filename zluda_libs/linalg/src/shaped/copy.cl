
KERNEL cuda_kernel(Shaped from, Shaped to, long count) {
  Extent extent = {to.rows, to.columns, count};
  FOR_EACH_CELL(at, extent) {
    if (!is_stored(to, at.i, at.j)) continue;
    T value = element(from, origin(from.matrix, at.member), at.i, at.j);
    *stored(to, origin(to.matrix, at.member), at.i, at.j) = value;
  }
}
