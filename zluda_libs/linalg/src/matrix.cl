
// ---- Views of matrices ----

// `offset` and `batch` count bytes, and the other strides count elements.
typedef struct {
  ulong address;
  long offset, row, column, batch;
  ulong flags;
} Matrix;

INLINE bool is_conjugated(Matrix it) { return IS_COMPLEX && (it.flags & 2); }

// The first element of one member of a batch.
INLINE Bytes origin(Matrix it, long member) {
  ulong address = it.flags & 1 ? ARRAY(ulong, it.address)[member] : it.address + member * it.batch;
  return bytes_at(address + it.offset);
}

#define PLACE(it, i, j) ((i) * it.row + (j) * it.column)
#define get(type, it, bytes, i, j) conjugate_if(is_conjugated(it), load(type, bytes, PLACE(it, i, j)))
#define put(type, it, bytes, i, j, value) store(type, bytes, PLACE(it, i, j), conjugate_if(is_conjugated(it), value))

typedef struct {
  long rows, columns, count;
} Extent;

typedef struct {
  long i, j, member, index, end;
} Cell;

INLINE Cell cell_at(Extent extent, long index, long end) {
  long column = quotient(index, extent.rows), member = quotient(column, extent.columns);
  Cell cell = {index - column * extent.rows, column - member * extent.columns, member, index, end};
  return cell;
}

INLINE Cell first_cell(Extent extent) {
  long count = extent.rows * extent.columns * extent.count, span = span_of(count);
  return cell_at(extent, GROUP_ID * span + ITEM, min(count, (GROUP_ID + 1) * span));
}

INLINE Cell next_cell(Extent extent, Cell cell) {
  cell.index += GROUP, cell.i += GROUP;
  return cell.i < extent.rows ? cell : cell_at(extent, cell.index, cell.end);
}

#define FOR_EACH_CELL(cell, extent) \
  for (Cell cell = first_cell(extent); cell.index < cell.end; cell = next_cell(extent, cell))
#define get_cell(type, it, cell) get(type, it, origin(it, cell.member), cell.i, cell.j)
#define put_cell(type, it, cell, value) put(type, it, origin(it, cell.member), cell.i, cell.j, value)
