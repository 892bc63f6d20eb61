
// Stockham's autosort transform of LINES lines in one group. In each stage an item reads the inputs of its
// butterflies into registers, and writes their outputs after a barrier. The first stage reads global memory,
// and the last one writes it.

#define TWIDDLES 1
#define CONVOLUTION 2

// The padding spreads strided accesses over the banks.
#define PITCH ((LENGTH + LENGTH / 16) | 1)
#define SLOT(line, index) ((line) * PITCH + (index) + (index) / 16)

// For each stage, the powers of its radix's root of unity.
constant R roots[] = {ROOTS};
#define ROOT(index) make(roots[2 * (index)], roots[2 * (index) + 1])

INLINE void butterfly(T *v, const int radix, const int first_root) {
  T next[19];
  if (radix % 2 == 0) {
    UNROLL for (int bit = 0; bit < 4; bit++) {
      const int done = 1 << bit;
      if (done >= radix) continue;
      UNROLL for (int j = 0; j < 8; j++) {
        if (j >= radix / 2) continue;
        const int k = j % done, power = k * radix / (2 * done);
        T odd = v[j + radix / 2];
        odd = power == 0 ? odd : 4 * power == radix ? make(odd.y, -odd.x) : times(odd, ROOT(first_root + power));
        next[2 * j - k] = v[j] + odd, next[2 * j - k + done] = v[j] - odd;
      }
      UNROLL for (int j = 0; j < 16; j++) if (j < radix) v[j] = next[j];
    }
    return;
  }
  // Opposite inputs share their cosines and sines.
  T first = v[0];
  UNROLL for (int j = 1; j < 10; j++) {
    if (j > radix / 2) continue;
    next[j] = v[j] + v[radix - j], next[radix - j] = v[j] - v[radix - j];
    v[0] += next[j];
  }
  UNROLL for (int k = 1; k < 10; k++) {
    if (k > radix / 2) continue;
    T even = first, odd = ZERO;
    UNROLL for (int j = 1; j < 10; j++) {
      if (j > radix / 2) continue;
      even += next[j] * ROOT(first_root + j * k % radix).x;
      odd += next[radix - j] * ROOT(first_root + j * k % radix).y;
    }
    v[k] = even + make(-odd.y, odd.x), v[radix - k] = even - make(-odd.y, odd.x);
  }
}

// Multiplies each element by its power of a root. Squaring keeps the chain of roundings short.
INLINE void twiddle(T *v, const int radix, T root) {
  T powers[19];
  powers[1] = root;
  UNROLL for (int j = 1; j < 19; j++) {
    if (j >= radix) continue;
    if (j > 1) powers[j] = times(powers[j / 2], powers[j - j / 2]);
    v[j] = times(v[j], powers[j]);
  }
}

INLINE void stage(const int radix, const int done, const int first_root, const bool may_read, const bool may_write,
                  Pass pass, long order, ulong spectrum, local T *room) {
  const int width = LENGTH / radix, turns = (LINES * width + GROUP - 1) / GROUP;
  const bool is_first = done == 1, is_last = done == width;
  const bool reads = may_read && is_first, writes = may_write && is_last;
  const bool is_across = reads ? READS_ACROSS : writes && WRITES_ACROSS;
  const long length = EXTRA == CONVOLUTION ? pass.length : LENGTH;
  T v[REGISTERS];
  UNROLL for (int turn = 0; turn < turns; turn++) {
    uint item = turn * GROUP + ITEM, line = is_across ? item % LINES : item / width, j = is_across ? item / LINES : item % width;
    long number = (long)GROUP_ID * LINES + line;
    if (item >= LINES * width || number >= pass.lines) continue;
    T *own = v + turn * radix;
    Line place = line_of(pass, reads ? number : 0);
    UNROLL for (int k = 0; k < 19; k++) {
      if (k >= radix) continue;
      uint index = j + k * width;
      if (!reads) own[k] = room[SLOT(line, index)];
      else if (EXTRA != CONVOLUTION) own[k] = read_element(pass, place, index, length);
      else own[k] = index < length ? times(read_element(pass, place, index, length), chirp(index, length)) : ZERO;
    }
    if (!is_first) twiddle(own, radix, root_of_unity(j % done, done * radix));
    butterfly(own, radix, first_root);
  }
  sync();
  UNROLL for (int turn = 0; turn < turns; turn++) {
    uint item = turn * GROUP + ITEM, line = is_across ? item % LINES : item / width, j = is_across ? item / LINES : item % width;
    long number = (long)GROUP_ID * LINES + line;
    if (item >= LINES * width || number >= pass.lines) continue;
    T *own = v + turn * radix;
    Line place = line_of(pass, writes ? number : 0);
    uint start = j / done * done * radix + j % done;
    if (writes && EXTRA == TWIDDLES) {
      T first = root_of_unity(place.place * start, order);
      UNROLL for (int k = 0; k < 19; k++) if (k < radix) own[k] = times(own[k], first);
      twiddle(own, radix, root_of_unity(place.place * done, order));
    }
    UNROLL for (int k = 0; k < 19; k++) {
      if (k >= radix) continue;
      uint index = start + k * done;
      if (!writes) room[SLOT(line, index)] = is_last ? conjugate(times(own[k], ARRAY(T, spectrum)[index])) : own[k];
      else if (EXTRA != CONVOLUTION) write_element(pass, place, index, length, own[k]);
      else if (index < length) write_element(pass, place, index, length, times(conjugate(own[k]), chirp(index, length)));
    }
  }
  if (!writes) sync();
}

KERNEL cuda_kernel(Pass pass, long order, ulong spectrum) {
  local T room[LINES * PITCH];
#define STAGE(radix, done, first_root) stage(radix, done, first_root, true, EXTRA != CONVOLUTION, pass, order, spectrum, room);
  STAGES
#undef STAGE
#if EXTRA == CONVOLUTION
#define STAGE(radix, done, first_root) stage(radix, done, first_root, false, true, pass, order, spectrum, room);
  STAGES
#endif
}
