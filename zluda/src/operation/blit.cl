// Copies and fills of boxes. A work-item moves units of 1, 2, 4, 8 or 16 bytes, which divide every
// address and pitch. `width` counts units.

#define ROW(box) (box + row % rows * box##_row_pitch + row / rows * box##_slice_pitch)

#define FOR_EACH_UNIT(type, value)                                                    \
  for (ulong row = get_global_id(1); row < rows * slices; row += get_global_size(1))  \
    for (ulong x = get_global_id(0); x < width; x += get_global_size(0))              \
      ((global type *)ROW(to))[x] = value(type);

#define MOVE(value)                                \
  switch (unit) {                                  \
  case 1: FOR_EACH_UNIT(uchar, value) break;       \
  case 2: FOR_EACH_UNIT(ushort, value) break;      \
  case 4: FOR_EACH_UNIT(uint, value) break;        \
  case 8: FOR_EACH_UNIT(ulong, value) break;       \
  default: FOR_EACH_UNIT(ulong2, value)            \
  }

#define SOURCE(type) ((global const type *)ROW(from))[x]
#define PATTERN(type) (type)(pattern)

kernel void copy(ulong unit, ulong width, ulong rows, ulong slices,
                 ulong to, ulong to_row_pitch, ulong to_slice_pitch,
                 ulong from, ulong from_row_pitch, ulong from_slice_pitch) {
  MOVE(SOURCE)
}

kernel void fill(ulong unit, ulong width, ulong rows, ulong slices,
                 ulong to, ulong to_row_pitch, ulong to_slice_pitch, ulong pattern) {
  MOVE(PATTERN)
}

kernel void locate(global uchar *buffer, ulong answer) { *(global ulong *)answer = (ulong)buffer; }
