
// Ends a product whose depth was split, or had nothing in it.

KERNEL cuda_kernel(Extent extent, Matrix sums, long parts, Output out) {
  FOR_EACH_CELL(at, extent) {
    T sum = ZERO;
    for (long part = 0; part < parts; part++)
      sum += get(COMPUTE, sums, origin(sums, at.member * parts + part), at.i, at.j);
    finish(out, target_of(out, at.member), at.i, at.j, sum);
  }
}
