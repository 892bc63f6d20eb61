
// Copies as many labels as their lengths add up to, if there is room.
KERNEL cuda_kernel(ulong labels, ulong lengths, long batch, ulong copy, long room) {
  long count = 0;
  for (long member = 0; member < batch; member++) count += ARRAY(int, lengths)[member];
  for (long at = ITEM; at < min(count, room); at += GROUP) ARRAY(int, copy)[at] = ARRAY(int, labels)[at];
}
