
// ---- A CPU's vectors, of WIDTH parts ----

#define VECTOR(type) JOIN(type, WIDTH)
#define V VECTOR(R)
#define to_vector JOIN(convert_, V)
#define load_raw(type, bytes, index) VECTOR(vload)(0, (global type *)(bytes) + (index))
#define store_raw(type, bytes, index, value) VECTOR(vstore)(value, 0, (global type *)(bytes) + (index))

#define vector_f32(bytes, index) to_vector(load_raw(float, bytes, index))
#define vector_f64(bytes, index) to_vector(load_raw(double, bytes, index))
#define vector_i32(bytes, index) to_vector(load_raw(int, bytes, index))
#define vector_i8(bytes, index) to_vector(load_raw(char, bytes, index))
#define vector_f16(bytes, index) to_vector(VECTOR(vload_half)(0, (global half *)(bytes) + (index)))
#define vector_bf16(bytes, index) \
  to_vector(VECTOR(as_float)(VECTOR(convert_uint)(load_raw(ushort, bytes, index)) << 16))
#define load_vector(type, bytes, index) JOIN(vector_, type)(bytes, index)

INLINE VECTOR(ushort) to_bfloats(VECTOR(float) values) {
  VECTOR(uint) bits = VECTOR(as_uint)(values);
  return VECTOR(convert_ushort)(values != values ? (VECTOR(uint))0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#define put_f32(bytes, index, value) store_raw(float, bytes, index, VECTOR(convert_float)(value))
#define put_f64(bytes, index, value) store_raw(double, bytes, index, VECTOR(convert_double)(value))
#define put_i32(bytes, index, value) store_raw(int, bytes, index, VECTOR(convert_int)(value))
#define put_bf16(bytes, index, value) store_raw(ushort, bytes, index, to_bfloats(VECTOR(convert_float)(value)))
#define put_f16(bytes, index, value) \
  JOIN(VECTOR(vstore_half), _rte)(VECTOR(convert_float)(value), 0, (global half *)(bytes) + (index))
#define store_vector(type, bytes, index, value) JOIN(put_, type)(bytes, index, value)

typedef union {
  V whole;
  R parts[WIDTH];
} Lanes;

#if !IS_COMPLEX
// Whether `finish_vector` serves.
INLINE bool is_plain(Output out) {
  return out.d.row == 1 && out.c.row == 1 && !out.side && (!out.has_bias || (ulong)out.bias.row <= 1);
}

INLINE void finish_vector(Output out, Target to, long i, long j, V sum) {
  sum *= to.alpha;
  if (to.beta != 0) sum += to.beta * load_vector(C, to.c, i + j * out.c.column);
  if (out.has_bias) {
    long place = PLACE(out.bias, i, j);
    sum += out.bias.row ? load_vector(BIAS, to.bias, place) : (V)load(BIAS, to.bias, place);
  }
  store_vector(D, to.d, i + j * out.d.column, activated(sum));
}
#endif
