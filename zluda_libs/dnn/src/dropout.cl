
#if STEPS
KERNEL cuda_kernel(ulong state, ulong kept, ulong added) {
  if (ITEM == 0) *ARRAY(ulong, state) = *ARRAY(ulong, state) * kept + added;
}
#else
// The output function of SplitMix64.
INLINE ulong scramble(ulong x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9UL;
  x = (x ^ x >> 27) * 0x94d049bb133111ebUL;
  return x ^ x >> 31;
}

KERNEL cuda_kernel(ulong state, ulong threshold, Scalar scale, ulong mask, long count) {
  ulong key = scramble(*ARRAY(ulong, state));
  T kept = value_of(scale);
  FOR_EACH(index, count) ARRAY(T, mask)[index] = scramble(key + index * 0x9e3779b97f4a7c15UL) >> 32 < threshold ? 0 : kept;
}
#endif
