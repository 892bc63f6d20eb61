//! Solves triangular systems, by halving them until substitution is a small part of the work.

use libs_core::{Kernel, Queue, Result, Scalar, Source, div_ceil, round_up};

use crate::shaped::SHAPED_HEADER;
use crate::{MATRIX_HEADER, Matrix, Output, Product, Shaped};

static SUBSTITUTE: Source = Source {
    name: "substitute",
    parts: &[MATRIX_HEADER, SHAPED_HEADER, include_str!("triangular.cl")],
};

/// From this many right-hand sides on, a GPU's work-items take one each.
const MANY_COLUMNS: i64 = 512;

/// Overwrites `b` with the solution of `a x = b`.
pub fn solve(queue: &Queue, a: Shaped, b: Matrix, count: i64) -> Result {
    if b.is_empty() || count <= 0 {
        return Ok(());
    }
    a.check(queue, count)?;
    b.check(queue, "the right-hand side", count)?;
    halve(queue, a, b, count)
}

fn halve(queue: &Queue, a: Shaped, b: Matrix, count: i64) -> Result {
    let has_teams = !queue.is_cpu() && b.columns * count < MANY_COLUMNS;
    let (order, block) = (b.rows, if has_teams { 64 } else { 16 });
    if order <= block || !a.is_full_triangle() {
        let kernel = Kernel::new(queue, &SUBSTITUTE, b.ty()).define("HAS_TEAMS", has_teams);
        let kernel = if queue.is_cpu() { kernel } else { kernel.group(64) };
        let systems = b.columns * count;
        let groups = match has_teams {
            true => systems,
            false if queue.is_cpu() => kernel.groups_for(systems * order * order),
            false => div_ceil(systems, kernel.group_size()),
        };
        return kernel.launch(groups, &[&a, &b, &b.columns, &systems]);
    }
    let middle = round_up(order / 2, block);
    let mut halves = [(0, middle), (middle, order - middle)];
    if a.above > 0 {
        halves.reverse();
    }
    let diagonal = |(start, size)| {
        let mut part = a;
        part.matrix = a.matrix.block([start; 2], [size; 2]);
        part
    };
    let rows = |(start, size)| b.block([start, 0], [size, b.columns]);
    let [first, second] = halves;
    halve(queue, diagonal(first), rows(first), count)?;
    let coupling = a.matrix.block([second.0, first.0], [second.1, first.1]);
    let output = Output::update(Scalar::real(-1.0), Scalar::ONE, rows(second));
    Product::new(coupling, rows(first), output).batch(count).run(queue)?;
    halve(queue, diagonal(second), rows(second), count)
}
