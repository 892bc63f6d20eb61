//! Chooses a product's kernel and its tiles, for the device and the sizes.

use libs_core::{Kernel, Queue, Source, Type, div_ceil, round_up};

use super::{OUTPUT_HEADER, Product};
use crate::{MATRIX_HEADER, Matrix};

const VECTORS: &str = include_str!("cpu_vectors.cl");

static CPU: Source = Source {
    name: "product",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, VECTORS, include_str!("cpu.cl")],
};
static CPU_COLUMN: Source = Source {
    name: "column_product",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, VECTORS, include_str!("cpu_column.cl")],
};
static COLUMN: Source = Source {
    name: "vector_product",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, include_str!("column.cl")],
};
static TILED: Source = Source {
    name: "tiled_product",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, include_str!("tiled.cl")],
};
static SYSTOLIC: Source = Source {
    name: "dpas_product",
    parts: &[MATRIX_HEADER, OUTPUT_HEADER, include_str!("dpas.cl")],
};

/// Fewer multiplications than this are not worth another core.
const CPU_LEAST_WORK: i64 = 1 << 19;
const CPU_COLUMN_ROWS: i64 = 4096;
const CPU_TILE_COLUMNS: i64 = 240;
/// Of a column of a tile's sums, and of a row of a packed panel.
const CPU_RUN_BYTES: i64 = 1024;

pub struct Shape<'a> {
    pub kernel: Kernel<'a>,
    /// The rows and columns that a group computes.
    pub tile: [i64; 2],
    pub busy_groups: i64,
    /// A split leaves each part at least this deep.
    pub least_depth: i64,
}

/// How an operand lies, where its rows are the result's rows or columns.
fn layout(matrix: Matrix) -> i64 {
    const ALONG_ROWS: i64 = 0;
    const ALONG_DEPTH: i64 = 1;
    const SCATTERED: i64 = 2;
    match (matrix.row_stride, matrix.column_stride) {
        (_, 1) if matrix.rows == 1 || matrix.row_stride != 1 => ALONG_DEPTH,
        (1, _) => ALONG_ROWS,
        _ => SCATTERED,
    }
}

/// Vectors and lanes run down the result's columns, so those should be long and contiguous.
pub fn prefers_transpose(queue: &Queue, product: &Product) -> bool {
    let d = product.output.d;
    let few = if queue.is_cpu() {
        i64::from(queue.traits.vector_bytes) / product.compute.bytes()
    } else {
        8
    };
    match (d.rows, d.columns) {
        (_, 1) => false,
        (1, _) => true,
        (rows, columns) if rows.min(columns) < few && rows.max(columns) > 4 * few => rows < columns,
        _ => d.column_stride == 1 && d.row_stride != 1,
    }
}

pub fn choose<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let is_systolic = queue.traits.matrix_columns != 0
        && matches!(product.a.ty(), Type::F16 | Type::BF16 | Type::I8)
        && product.a.ty() == product.b.ty();
    let mut shape = match (queue.is_cpu(), product.b.columns == 1) {
        (true, true) if !product.compute.is_complex() => cpu_column(queue, product),
        (_, true) => column(queue, product),
        (true, false) => cpu(queue, product),
        _ if is_systolic => systolic(queue, product),
        _ => tiled(queue, product),
    };
    shape.kernel = shape.kernel.define("A_LAYOUT", layout(product.a));
    if product.b.columns > 1 {
        shape.kernel = shape.kernel.define("B_LAYOUT", layout(product.b.transposed()));
    }
    shape
}

/// How many cores the work deserves. A product with few columns is bound by reading its matrix.
fn cores(queue: &Queue, product: &Product) -> i64 {
    let work =
        product.a.cells().saturating_mul(product.b.columns.max(8)).saturating_mul(product.count);
    (work / CPU_LEAST_WORK).clamp(1, queue.traits.units.into())
}

/// The size of equal pieces, each a multiple of `step`.
fn piece(length: i64, pieces: i64, step: i64) -> i64 {
    round_up(div_ceil(length, pieces), step)
}

fn cpu<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let (rows, columns, compute) = (product.a.rows, product.b.columns, product.compute);
    let width = i64::from(queue.traits.vector_bytes) / compute.real().bytes();
    // Two vectors by so many columns fill most of the registers.
    let steps = [
        if compute.is_complex() { width } else { 2 * width },
        if queue.traits.vector_bytes > 32 { 12 } else { 6 },
    ];
    let run = CPU_RUN_BYTES / compute.bytes();
    // Without a second block of depth, no sums are kept between blocks.
    let most_rows = if product.a.columns <= run { 16 * run } else { run };
    let mut pieces = [div_ceil(rows, most_rows), div_ceil(columns, CPU_TILE_COLUMNS)];
    let cores = cores(queue, product);
    let sizes =
        |pieces: [i64; 2]| [piece(rows, pieces[0], steps[0]), piece(columns, pieces[1], steps[1])];
    loop {
        let (groups, [height, breadth]) = (pieces[0] * pieces[1] * product.count, sizes(pieces));
        if groups % cores == 0 || groups >= 8 * cores || height.max(breadth) <= 48 {
            break;
        }
        pieces[usize::from(breadth > height)] += 1;
    }
    let kernel =
        Kernel::new(queue, &CPU, compute).define("WIDTH", width).define("COLUMNS", steps[1]);
    let kernel = kernel.define("RUN", run).define("TILE_COLUMNS", CPU_TILE_COLUMNS);
    Shape { kernel, tile: sizes(pieces), busy_groups: cores, least_depth: 1024 }
}

fn cpu_column<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let width = i64::from(queue.traits.vector_bytes) / product.compute.bytes();
    let (rows, cores) = (product.a.rows, cores(queue, product));
    // A matrix that lies along its rows is read fastest in long runs, and so is split in depth.
    let is_split_in_depth =
        product.a.row_stride == 1 && product.a.columns >= 64 * cores && rows < 256 * cores;
    let sharers = if is_split_in_depth { 1 } else { div_ceil(cores, product.count) };
    let height = piece(rows, round_up(div_ceil(rows, CPU_COLUMN_ROWS), sharers), width);
    let kernel = Kernel::new(queue, &CPU_COLUMN, product.compute)
        .define("WIDTH", width)
        .define("TILE_ROWS", CPU_COLUMN_ROWS);
    Shape { kernel, tile: [height, 1], busy_groups: cores, least_depth: 64 }
}

fn column<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let kernel = Kernel::new(queue, &COLUMN, product.compute);
    if queue.is_cpu() {
        let tile = [piece(product.a.rows, cores(queue, product), 1), 1];
        return Shape { kernel: kernel.define("LANES", 1), tile, busy_groups: 1, least_depth: 1 };
    }
    let lanes = if product.a.column_stride == 1 && product.a.columns >= 128 { 32 } else { 8 };
    let (tile, busy_groups) = ([kernel.group_size() / lanes, 1], 4 * i64::from(queue.traits.units));
    Shape { kernel: kernel.define("LANES", lanes), tile, busy_groups, least_depth: 32 * lanes }
}

fn fills_device(queue: &Queue, product: &Product, [height, breadth]: [i64; 2]) -> bool {
    let (rows, columns) = (product.a.rows, product.b.columns);
    let groups = div_ceil(rows, height) * div_ceil(columns, breadth) * product.count;
    rows > height / 2 && columns > breadth / 2 && groups >= queue.traits.units.into()
}

fn tiled<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let has_room = queue.traits.has_large_registers && product.compute.bytes() == 4;
    let (tile, each) = match (product.a.rows, product.b.columns) {
        _ if has_room && fills_device(queue, product, [128, 128]) => ([128, 128], 8),
        (..=32, ..=32) => ([32, 32], 4),
        (_, ..=16) => ([64, 16], 4),
        _ => ([64, 64], 4),
    };
    let kernel =
        Kernel::new(queue, &TILED, product.compute).group(tile[0] * tile[1] / (each * each));
    let depth = if product.compute.bytes() > 4 || each == 8 { 8 } else { 16 };
    let kernel = kernel.define("TILE_ROWS", tile[0]).define("TILE_COLUMNS", tile[1]);
    let kernel = kernel.define("TILE_DEPTH", depth).define("EACH", each);
    Shape { kernel, tile, busy_groups: 2 * i64::from(queue.traits.units), least_depth: 256 }
}

fn systolic<'a>(queue: &'a Queue, product: &Product) -> Shape<'a> {
    let lanes = i64::from(queue.traits.matrix_columns);
    let tile = match product.b.columns {
        _ if fills_device(queue, product, [128, 128]) => [128, 128],
        ..=32 => [64, 32],
        _ => [64, 64],
    };
    // A sub-group computes two `dpas` down and four across.
    let kernel = Kernel::new(queue, &SYSTOLIC, product.compute)
        .group(tile[0] * tile[1] / 64)
        .define("LANES", lanes);
    let kernel = kernel
        .define("TILE_ROWS", tile[0])
        .define("TILE_COLUMNS", tile[1])
        .define("BYTES", product.a.ty().bytes());
    Shape { kernel, tile, busy_groups: 2 * i64::from(queue.traits.units), least_depth: 256 }
}
