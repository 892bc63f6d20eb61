
KERNEL cuda_kernel(Matrix a, long order, ulong info, long count) {
  FOR_EACH(member, count) {
    int found = 0;
    for (long i = order - 1; i >= 0; i--)
      if (is_zero(get(COMPUTE, a, origin(a, member), i, i))) found = i + 1;
    ARRAY(int, info)[member] = found;
  }
}
