//! The starting states of L'Ecuyer's MRG32k3a, which is two recurrences of order three.

use super::{State, power};

const FIRST_MODULUS: u64 = 4_294_967_087;
const SECOND_MODULUS: u64 = 4_294_944_443;

type Map = [[u64; 3]; 3];

fn apply<const MODULUS: u64>(map: &Map, state: [u64; 3]) -> [u64; 3] {
    map.map(|row| (0..3).map(|index| row[index] * state[index] % MODULUS).sum::<u64>() % MODULUS)
}

/// One recurrence's state in each lane.
fn lanes<const MODULUS: u64>(
    factors: [u64; 3],
    seeds: [u32; 3],
    steps: u64,
    ahead: u64,
) -> impl Iterator<Item = [u64; 3]> {
    let step = [[0, 1, 0], [0, 0, 1], factors];
    let compose = |a: &Map, b: &Map| {
        let transposed = [0, 1, 2].map(|column| b.map(|row| row[column]));
        a.map(|row| apply::<MODULUS>(&transposed, row))
    };
    let jump = |steps| power(&step, steps, [[1, 0, 0], [0, 1, 0], [0, 0, 1]], compose);
    let (first, next_lane) = (seeds.map(|it| u64::from(it) * 12345 % MODULUS), jump(1 << 76));
    let first = apply::<MODULUS>(&jump(steps.into()), first);
    let states =
        std::iter::successors(Some(first), move |&state| Some(apply::<MODULUS>(&next_lane, state)));
    (0..)
        .zip(states)
        .map(move |(lane, state)| if lane < ahead { apply::<MODULUS>(&step, state) } else { state })
}

/// Each lane has taken so many steps, and the first `ahead` lanes one more. Lanes lie 2^76 steps apart.
pub fn states(seed: u64, count: u64, steps: u64, ahead: u64) -> Vec<State> {
    let (a, b) = if seed == 0 {
        (1, 1)
    } else {
        (seed as u32 ^ 0x5555_5555, (seed >> 32) as u32 ^ 0xaaaa_aaaa)
    };
    let first =
        lanes::<FIRST_MODULUS>([FIRST_MODULUS - 810_728, 1_403_580, 0], [a, b, a], steps, ahead);
    let second =
        lanes::<SECOND_MODULUS>([SECOND_MODULUS - 1_370_589, 0, 527_612], [b, a, b], steps, ahead);
    let state =
        |([a, b, c], [d, e, f]): ([u64; 3], [u64; 3])| [a, b, c, d, e, f].map(|word| word as u32);
    first.zip(second).take(count as usize).map(state).collect()
}
