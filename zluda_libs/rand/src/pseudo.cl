
#define XORWOW 0
#define MRG32K3A 1
#define PHILOX 2

typedef struct {
  uint words[6];
} State;

// The most words that a turn takes.
#define DRAWN (EACH * (IS_DOUBLE && ALGORITHM != MRG32K3A ? 2 : 1))

INLINE void draw(uint *s, uint *words) {
#if ALGORITHM == PHILOX
  UNROLL for (int first = 0; first < DRAWN; first += 4) {
    uint4 x = (uint4)(s[0], s[1], s[2], s[3]);
    uint2 key = (uint2)(s[4], s[5]);
    UNROLL for (int round = 0; round < 10; round++, key += (uint2)(0x9e3779b9, 0xbb67ae85)) {
      ulong low = 0xd2511f53ul * x.x, high = 0xcd9e8d57ul * x.z;
      x = (uint4)((uint)(high >> 32) ^ x.y ^ key.x, (uint)high, (uint)(low >> 32) ^ x.w ^ key.y, (uint)low);
    }
    words[first] = x.x, words[first + 1] = x.y, words[first + 2] = x.z, words[first + 3] = x.w;
    s[1] += ++s[0] == 0;
  }
#else
  UNROLL for (int index = 0; index < DRAWN; index++) {
#if ALGORITHM == XORWOW
    uint mixed = s[0] ^ s[0] >> 2;
    s[0] = s[1], s[1] = s[2], s[2] = s[3], s[3] = s[4];
    s[4] ^= s[4] << 4 ^ mixed ^ mixed << 1;
    s[5] += 362437;
    words[index] = s[4] + s[5];
#else
    const ulong first_modulus = 4294967087ul, second_modulus = 4294944443ul;
    uint first = (1403580ul * s[1] + 810728ul * (first_modulus - s[0])) % first_modulus;
    uint second = (527612ul * s[5] + 1370589ul * (second_modulus - s[3])) % second_modulus;
    s[0] = s[1], s[1] = s[2], s[2] = first, s[3] = s[4], s[4] = s[5], s[5] = second;
    words[index] = first > second ? first - second : first - second + (uint)first_modulus;
#endif
  }
#endif
}

#if ALGORITHM == MRG32K3A
INLINE uint bits_at(uint *words, int index) { return words[index] * 1.000000048662; }
INLINE T uniform_at(uint *words, int index) { return words[index] * 2.3283065498378288e-10; }
#else
INLINE uint bits_at(uint *words, int index) { return words[index]; }

INLINE T uniform_at(uint *words, int index) {
#if IS_DOUBLE
  return (words[2 * index] ^ (ulong)words[2 * index + 1] << 21) * 0x1p-53 + 0x1p-54;
#else
  return uniform_of(words[index]);
#endif
}
#endif

// Writes a turn's numbers from `first` on, as far as they lie in the output. A turn that the output's end
// cuts short is taken again by the next call.
INLINE void take_turn(State *state, long first, global RAW(OUT) *output, long count, Shape shape) {
  State next = *state;
  uint words[DRAWN];
  RAW(OUT) numbers[EACH];
  draw(next.words, words);
  UNROLL for (int index = 0; index < EACH; index++) {
#if BITS
    numbers[index] = bits_at(words, index);
#elif POISSON
    numbers[index] = poisson_of(shape, bits_at(words, index));
#elif UNIFORM
    numbers[index] = uniform_at(words, index);
#else
    // Box and Muller's transform. With emulated doubles, computing the radius twice gives wrong numbers.
    if (index % 2) continue;
    T radius = root(-2 * log(uniform_at(words, index))), half_turns = 2 * uniform_at(words, index + 1);
    numbers[index] = shaped(shape, radius * sinpi(half_turns));
    numbers[index + 1] = shaped(shape, radius * cospi(half_turns));
#endif
  }
  UNROLL for (int index = 0; index < EACH; index++)
    if (first + index >= 0 && first + index < count) output[first + index] = numbers[index];
  if (first + EACH <= count) *state = next;
}

// A CPU takes neighbouring lanes together, so that it writes whole cache lines.
#define TOGETHER (IS_CPU ? 64 : 1)

KERNEL cuda_kernel(ulong table, long first_lane, long busy, long skipped, ulong output, long count, Shape shape) {
  FOR_EACH(bundle, (busy + TOGETHER - 1) / TOGETHER) {
    State states[TOGETHER];
    int start = bundle * TOGETHER, lanes = IS_CPU ? min(busy - start, (long)TOGETHER) : 1;
    for (int lane = 0; lane < lanes; lane++) states[lane] = ARRAY(State, table)[(first_lane + start + lane) % LANES];
    for (long first = start * EACH - skipped; first < count; first += LANES * EACH)
      for (int lane = 0; lane < lanes && first + lane * EACH < count; lane++)
        take_turn(states + lane, first + lane * EACH, ARRAY(RAW(OUT), output), count, shape);
    for (int lane = 0; lane < lanes; lane++) ARRAY(State, table)[(first_lane + start + lane) % LANES] = states[lane];
  }
}
