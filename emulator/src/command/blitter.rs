//! The copy engine's commands, for linear memory only.

use crate::bits::{field, qword};
use crate::memory::{Memory, PAGE_BYTES};
use crate::stop::{Result, fault};

const XY_BLOCK_COPY_BLT: u32 = 0x41;
const XY_FAST_COLOR_BLT: u32 = 0x44;
const MEM_COPY: u32 = 0x5a;
const MEM_SET: u32 = 0x5b;

const PIXEL_BYTES: [u32; 6] = [1, 2, 4, 8, 12, 16];

pub(super) fn execute(words: &[u32], memory: &mut Memory) -> Result<()> {
    // Pitches, and the sizes of the `MEM_` commands, are stored less one.
    let row_at = |address: usize, pitch: usize, row: u32| {
        qword(words, address) + u64::from(row) * u64::from(field(words[pitch], 0..=17) + 1)
    };
    match field(words[0], 22..=28) {
        opcode @ (MEM_COPY | MEM_SET) => {
            let is_matrix = field(words[0], 17..=18) != 0;
            let bytes = u64::from(words[1]) + 1;
            (0..=if is_matrix { words[2] } else { 0 }).try_for_each(|row| match opcode {
                MEM_COPY => copy(row_at(7, 4, row), row_at(5, 3, row), bytes, memory),
                _ => fill(row_at(4, 3, row), &[field(words[6], 24..=31) as u8], bytes, memory),
            })
        }
        opcode @ (XY_BLOCK_COPY_BLT | XY_FAST_COLOR_BLT) => {
            let Some(&pixel_bytes) = PIXEL_BYTES.get(field(words[0], 19..=21) as usize) else {
                fault!("unsupported colour depth");
            };
            let bytes = u64::from(field(words[3], 0..=15) * pixel_bytes);
            let colour = &bytemuck::cast_slice(&words[7..11])[..pixel_bytes as usize];
            (0..field(words[3], 16..=31)).try_for_each(|row| match opcode {
                XY_BLOCK_COPY_BLT => copy(row_at(4, 1, row), row_at(9, 8, row), bytes, memory),
                _ => fill(row_at(4, 1, row), colour, bytes, memory),
            })
        }
        _ => fault!("unsupported blitter command {:08x}", words[0]),
    }
}

/// Goes page by page, since neighbouring pages may be bound apart.
fn copy(to: u64, from: u64, bytes: u64, memory: &mut Memory) -> Result<()> {
    let rest_of_page = |address: u64| PAGE_BYTES - address % PAGE_BYTES;
    let mut done = 0;
    while done < bytes {
        let part = (bytes - done).min(rest_of_page(to + done)).min(rest_of_page(from + done));
        let source = memory.at(from + done, part)?;
        memory.at(to + done, part)?.copy_from(source);
        done += part;
    }
    Ok(())
}

fn fill(to: u64, pattern: &[u8], bytes: u64, memory: &mut Memory) -> Result<()> {
    memory.at(to, bytes).map(|row| row.fill(pattern))
}
