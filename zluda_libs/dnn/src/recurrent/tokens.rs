//! Moves sequences between the program's layouts and ours, which has a row for each step of each sequence.
//! The rows of one step lie together, and those beyond a sequence's end hold zeros.

use libs_core::{Address, Kernel, Queue, Result, Scratch, Source, Type};
use libs_linalg::Matrix;
use libs_linalg::host::Job;

use super::descriptors::Sequences;
use crate::types::*;

static MOVE: Source = Source { name: "dnn_tokens", parts: &[include_str!("tokens.cl")] };

pub struct Tokens<'a> {
    queue: &'a Queue,
    /// For each of our rows, 1 if it is within its sequence, and then the program's row for each, or -1.
    table: Scratch<'a>,
    rows: i64,
    their_rows: i64,
}

impl<'a> Tokens<'a> {
    pub fn new(queue: &'a Queue, sequences: &Sequences) -> Result<Self> {
        let (steps, batch) = (sequences.steps, sequences.batch());
        let (mut live, mut places, mut packed) = (Vec::new(), Vec::new(), 0);
        for (step, member) in
            (0..steps).flat_map(|step| (0..batch).map(move |member| (step, member)))
        {
            let is_live = step < sequences.lengths[member as usize];
            live.push(i64::from(is_live));
            places.push(match sequences.layout {
                CUDNN_RNN_DATA_LAYOUT_SEQ_MAJOR_UNPACKED => step * batch + member,
                CUDNN_RNN_DATA_LAYOUT_BATCH_MAJOR_UNPACKED => member * steps + step,
                _ if is_live => packed,
                _ => -1,
            });
            packed += i64::from(is_live);
        }
        let (rows, their_rows) = (steps * batch, places.iter().max().map_or(0, |last| last + 1));
        let (table, mut job) = (queue.scratch(Type::I32, 2 * rows)?, Job::new(queue));
        let staged = job.output_array(table.pointer, 2 * rows)?;
        job.run(move || {
            staged.write(0, live.iter().chain(&places).copied());
            Ok(())
        })?;
        Ok(Self { queue, table, rows, their_rows })
    }

    /// A column with 1 for each row that is within its sequence.
    pub fn live(&self) -> Matrix {
        Matrix::row_major(self.table.pointer, self.rows, 1)
    }

    pub fn import(&self, sequences: &Sequences, data: Address, ours: Matrix) -> Result {
        self.copy("IMPORTS", sequences, data, ours)
    }

    pub fn export(&self, ours: Matrix, sequences: &Sequences, data: Address) -> Result {
        self.copy("EXPORTS", sequences, data, ours)
    }

    fn copy(
        &self,
        direction: &'static str,
        sequences: &Sequences,
        data: Address,
        ours: Matrix,
    ) -> Result {
        let theirs = data.typed(sequences.ty);
        self.queue.check_array("the sequences", theirs, self.their_rows * ours.columns)?;
        Kernel::new(self.queue, &MOVE, ours.ty())
            .stored("X", sequences.ty)
            .define(direction, true)
            .launch_over(
                ours.cells(),
                &[
                    &self.table.pointer,
                    &ours.rows,
                    &ours.columns,
                    &ours.pointer,
                    &theirs,
                    &sequences.padding,
                ],
            )
    }
}
