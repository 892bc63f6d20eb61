//! The book-keeping of slabs that are cut into cells of one size.

use std::collections::{BTreeMap, BTreeSet};

use super::Buffer;

const LARGEST_CELL: usize = 1 << 20;
const SLAB_BYTES: usize = 256 << 10;
/// Empty slabs are kept up to this much, so that allocating and freeing in turn never reaches OpenCL.
const SPARE_BYTES: usize = 4 << 20;

/// The cell that holds `size` bytes, if there is one.
pub fn cell_size(size: usize) -> Option<usize> {
    let step = || (size.next_power_of_two() / 8).max(Buffer::ALIGNMENT as usize);
    (size <= LARGEST_CELL).then(|| size.next_multiple_of(step()))
}

pub struct Slabs {
    cell: usize,
    vacant: BTreeMap<u64, Vacant>,
    with_room: BTreeSet<u64>,
    empty: usize,
}

/// The cells of one slab that nobody has.
struct Vacant {
    zeroed: Vec<u64>,
    dirty: Vec<u64>,
}

pub enum Taken {
    Cell(u64),
    /// Cells to zero and give back before asking again.
    ToZero(Vec<u64>),
}

impl Vacant {
    fn len(&self) -> usize {
        self.zeroed.len() + self.dirty.len()
    }
}

impl Slabs {
    pub fn new(cell: usize) -> Self {
        Self { cell, vacant: BTreeMap::new(), with_room: BTreeSet::new(), empty: 0 }
    }

    fn cells(&self) -> usize {
        (SLAB_BYTES / self.cell).max(4)
    }

    pub fn slab_bytes(&self) -> usize {
        self.cell * self.cells()
    }

    pub fn add(&mut self, slab: u64) {
        let dirty =
            (0..self.cells()).rev().map(|index| slab + (index * self.cell) as u64).collect();
        self.vacant.insert(slab, Vacant { zeroed: Vec::new(), dirty });
        self.with_room.insert(slab);
        self.empty += 1;
    }

    /// A vacant cell. Cells are zeroed only many at a time, so the wish for one may go unmet.
    pub fn take(&mut self, prefer_zeroed: bool) -> Option<Taken> {
        let (&slab, cells) = (self.with_room.first()?, self.cells());
        let vacant = self.vacant.get_mut(&slab)?;
        self.empty -= usize::from(vacant.len() == cells);
        let Vacant { zeroed, dirty } = vacant;
        let taken = if !prefer_zeroed {
            Taken::Cell(dirty.pop().or_else(|| zeroed.pop())?)
        } else if zeroed.is_empty() && dirty.len() >= cells / 4 {
            Taken::ToZero(std::mem::take(dirty))
        } else {
            Taken::Cell(zeroed.pop().or_else(|| dirty.pop())?)
        };
        if vacant.len() == 0 {
            self.with_room.remove(&slab);
        }
        Some(taken)
    }

    /// Returns the cell's slab if that is no longer wanted.
    pub fn give_back(&mut self, address: u64, is_zeroed: bool) -> Option<u64> {
        let (cells, spare_bytes) = (self.cells(), self.empty * self.slab_bytes());
        let (&slab, vacant) = self.vacant.range_mut(..=address).next_back()?;
        if is_zeroed { &mut vacant.zeroed } else { &mut vacant.dirty }.push(address);
        let count = vacant.len();
        if count == 1 {
            self.with_room.insert(slab);
        }
        if count == cells && spare_bytes >= SPARE_BYTES {
            self.vacant.remove(&slab);
            self.with_room.remove(&slab);
            return Some(slab);
        }
        self.empty += usize::from(count == cells);
        None
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cells_are_aligned_and_waste_at_most_a_quarter() {
        let alignment = Buffer::ALIGNMENT as usize;
        for size in (1..=LARGEST_CELL).step_by(97) {
            let cell = cell_size(size).unwrap();
            assert!(cell >= size && cell.is_multiple_of(alignment));
            assert!(cell - size < alignment.max(size / 4 + 1));
        }
    }

    #[test]
    fn each_cell_goes_out_once_and_only_the_spare_slabs_stay() {
        let mut slabs = Slabs::new(LARGEST_CELL / 4);
        (0..10).for_each(|index| slabs.add((index * slabs.slab_bytes()) as u64));
        let mut cells = BTreeSet::new();
        while let Some(Taken::Cell(cell)) = slabs.take(false) {
            assert!(cells.insert(cell));
        }
        assert_eq!(cells.len(), 40);
        let released = cells.into_iter().filter_map(|cell| slabs.give_back(cell, false)).count();
        assert_eq!((10 - released) * slabs.slab_bytes(), SPARE_BYTES);
    }
}
