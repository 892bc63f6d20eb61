// What every kernel of the libraries starts with. A kernel computes in the type T, whose parts have the
// type R. Its operands are stored in types that macros name, such as `f16`.

#define JOIN_NOW(a, b) a##b
#define JOIN(a, b) JOIN_NOW(a, b)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")

#if IS_CPU
// The hint keeps Intel's runtime from vectorising across work-items.
#define KERNEL kernel __attribute__((reqd_work_group_size(1, 1, 1), vec_type_hint(float8))) void
#else
#define KERNEL kernel __attribute__((reqd_work_group_size(GROUP, 1, 1))) void
#endif

#define ITEM ((int)get_local_id(0))
#define GROUP_ID ((uint)get_group_id(0))

#if GROUP == 1
#define sync()
#else
#define sync() barrier(CLK_LOCAL_MEM_FENCE | CLK_GLOBAL_MEM_FENCE)
#endif

typedef global uchar *Bytes;

// Programs see addresses with bit 63 cleared. Bit 62 restores it.
INLINE Bytes bytes_at(ulong address) { return (Bytes)((long)(address << 1) >> 1); }
#define ARRAY(type, address) ((global type *)bytes_at(address))

// Each group takes one span of the range, which its items go through together.
INLINE long span_of(long count) {
  return ((ulong)count + get_num_groups(0) * GROUP - 1) / (get_num_groups(0) * GROUP) * GROUP;
}
#define FOR_EACH(index, count)                                                                   \
  for (long span_ = span_of(count), index = GROUP_ID * span_ + ITEM,                             \
            end_ = min((long)(count), (GROUP_ID + 1) * span_); index < end_; index += GROUP)

// A GPU divides 32-bit numbers many times faster.
INLINE long quotient(long a, long b) { return (a | b) >> 32 ? (ulong)a / (ulong)b : (uint)a / (uint)b; }

// ---- Types ----

#define RAW(type) JOIN(raw_, type)
#define RAW_NAME_f32 float
#define RAW_NAME_f64 double
#define RAW_NAME_i32 int
#define RAW_NAME_i64 long
#define R JOIN(RAW_NAME_, REAL)

typedef float raw_f32;
typedef ushort raw_f16, raw_bf16;
typedef char raw_i8;
typedef uchar raw_u8;
typedef int raw_i32;
typedef long raw_i64;
typedef float2 raw_c32;
typedef ushort2 raw_c16, raw_cb16;
typedef char2 raw_c8;
#if USES_DOUBLES
typedef double raw_f64;
typedef double2 raw_c64;
#endif
typedef RAW(COMPUTE) T;

INLINE float from_half(ushort bits) { return vload_half(0, (private half *)&bits); }
INLINE float from_bfloat(ushort bits) { return as_float((uint)bits << 16); }

INLINE ushort to_half(float value) {
  ushort bits;
  vstore_half_rte(value, 0, (private half *)&bits);
  return bits;
}

INLINE ushort to_bfloat(float value) {
  uint bits = as_uint(value);
  return isnan(value) ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

#if IS_COMPLEX
#define make(re, im) ((T)((R)(re), (R)(im)))
INLINE R real_part(T a) { return a.x; }
INLINE R imaginary_part(T a) { return a.y; }
INLINE T times(T a, T b) { return make(a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x); }
INLINE T multiply_add(T a, T b, T c) { return make(c.x + a.x * b.x - a.y * b.y, c.y + a.x * b.y + a.y * b.x); }
INLINE T conjugate(T a) { return make(a.x, -a.y); }
#else
#define make(re, im) ((T)(re))
INLINE R real_part(T a) { return a; }
INLINE R imaginary_part(T a) { return 0; }
INLINE T times(T a, T b) { return a * b; }
INLINE T multiply_add(T a, T b, T c) { return a * b + c; }
INLINE T conjugate(T a) { return a; }
#endif

#define ZERO make(0, 0)
#define ONE make(1, 0)
INLINE bool is_zero(T a) { return real_part(a) == 0 && imaginary_part(a) == 0; }
INLINE T conjugate_if(bool condition, T a) { return condition ? conjugate(a) : a; }

#define REAL_TYPE(name, widened, narrowed)                               \
  INLINE T widen_##name(raw_##name x) { return make(widened(x), 0); }    \
  INLINE raw_##name narrow_##name(T x) { return narrowed(real_part(x)); }
#define COMPLEX_TYPE(name, part, widened, narrowed)                                  \
  INLINE T widen_##name(raw_##name x) { return make(widened(x.x), widened(x.y)); }   \
  INLINE raw_##name narrow_##name(T x) {                                             \
    return (raw_##name)((part)narrowed(real_part(x)), (part)narrowed(imaginary_part(x))); \
  }

#if IS_INTEGER
#define to_byte convert_char_sat
#else
#define to_byte convert_char_sat_rte
#endif

REAL_TYPE(f32, , )
REAL_TYPE(f16, from_half, to_half)
REAL_TYPE(bf16, from_bfloat, to_bfloat)
REAL_TYPE(i8, , to_byte)
REAL_TYPE(u8, , )
REAL_TYPE(i64, , )
COMPLEX_TYPE(c32, float, , )
COMPLEX_TYPE(c16, ushort, from_half, to_half)
COMPLEX_TYPE(cb16, ushort, from_bfloat, to_bfloat)
COMPLEX_TYPE(c8, char, , to_byte)
#if IS_INTEGER
REAL_TYPE(i32, , )
#else
REAL_TYPE(i32, , convert_int_sat_rte)
#endif
#if USES_DOUBLES
REAL_TYPE(f64, , )
COMPLEX_TYPE(c64, double, , )
#endif

#define widen(type, raw) JOIN(widen_, type)(raw)
#define narrow(type, value) JOIN(narrow_, type)(value)
#define load(type, bytes, index) widen(type, ((global RAW(type) *)(bytes))[index])
#define store(type, bytes, index, value) (((global RAW(type) *)(bytes))[index] = narrow(type, value))

// ---- Division and roots ----

#if IS_DOUBLE && EMULATES_DOUBLES
// The emulation's own division and square root fail in the subroutines that the driver asks for.
INLINE double power_of_two(int exponent) { return as_double((long)(exponent + 1023) << 52); }
INLINE int exponent_of(double a) { return (int)(as_ulong(a) >> 52 & 0x7ff) - 1023; }

static double divide_real(double a, double b) {
  if (b == 0 || !isfinite(b)) return a * (1 / (float)b);
  if (!isfinite(a)) return b < 0 ? -a : a;
  int exponent = clamp(exponent_of(b), -1022, 1022);
  double divisor = b * power_of_two(-exponent), inverse = 1 / (float)divisor;
  for (int step = 0; step < 2; step++) inverse = fma(fma(-divisor, inverse, 1), inverse, inverse);
  double result = a * inverse;
  return fma(fma(-divisor, result, a), inverse, result) * power_of_two(-exponent);
}

static double root(double a) {
  if (!(a > 0) || isinf(a)) return a < 0 ? (double)NAN : a;
  int exponent = exponent_of(a) / 2;
  double scaled = a * power_of_two(-2 * exponent + (exponent == 511)) * (exponent == 511 ? 0.5 : 1);
  double inverse = rsqrt((float)scaled);
  for (int step = 0; step < 2; step++) inverse *= fma(-0.5 * scaled * inverse, inverse, 1.5);
  double result = scaled * inverse;
  return fma(fma(-result, result, scaled), 0.5 * inverse, result) * power_of_two(exponent);
}
#elif !IS_INTEGER
INLINE R divide_real(R a, R b) { return a / b; }
INLINE R root(R a) { return sqrt(a); }
#endif

#if !IS_INTEGER
// The magnitude by which BLAS compares numbers.
INLINE R taxicab(T a) { return fabs(real_part(a)) + fabs(imaginary_part(a)); }

INLINE R hypotenuse(R a, R b) {
  R scale = fmax(fabs(a), fabs(b));
  if (scale == 0 || isinf(scale)) return fabs(a) + fabs(b);
  a = divide_real(a, scale), b = divide_real(b, scale);
  return scale * root(a * a + b * b);
}

INLINE R magnitude(T a) { return IS_COMPLEX ? hypotenuse(real_part(a), imaginary_part(a)) : taxicab(a); }
INLINE T divide_by_real(T a, R b) { return make(divide_real(real_part(a), b), divide_real(imaginary_part(a), b)); }

INLINE T divide(T a, T b) {
  if (imaginary_part(b) == 0) return divide_by_real(a, real_part(b));
  R scale = taxicab(b);
  a = divide_by_real(a, scale), b = divide_by_real(b, scale);
  return divide_by_real(times(a, conjugate(b)), real_part(times(b, conjugate(b))));
}
#endif

// ---- Factors ----

// A value is in the two words. One on the device has its `cudaDataType` there, and whether to conjugate it.
typedef struct {
  ulong address, first, second;
} Scalar;

INLINE R real_from_bits(ulong bits) {
#if IS_INTEGER
  return bits;
#elif IS_DOUBLE
  return as_double(bits);
#else
  return as_float((uint)bits);
#endif
}

INLINE T value_of(Scalar it) {
  if (!it.address) return make(real_from_bits(it.first), real_from_bits(it.second));
  Bytes at = bytes_at(it.address);
#if IS_COMPLEX
  // A complex factor may be aligned only as its parts are.
  bool is_complex = it.first == 4 || it.first == 5;
  return conjugate_if(it.second, make(((global R *)at)[0], is_complex ? ((global R *)at)[1] : 0));
#elif IS_DOUBLE || IS_INTEGER
  return load(COMPUTE, at, 0);
#else
  return it.first == 2 ? load(f16, at, 0) : it.first == 14 ? load(bf16, at, 0) : load(f32, at, 0);
#endif
}

// Gives every item the sum over its group. `room` has an element for each item.
INLINE T group_sum(local T *room, T value) {
#if GROUP == 1
  return value;
#else
  sync();
  room[ITEM] = value;
  for (int distance = GROUP / 2; distance > 0; distance /= 2) {
    sync();
    if (ITEM < distance) room[ITEM] += room[ITEM + distance];
  }
  sync();
  return room[0];
#endif
}
