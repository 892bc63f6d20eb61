//! The starting states of Marsaglia's XORWOW. Its five words are linear over GF(2), so a jump is a matrix.

use std::sync::LazyLock;

use super::{State, power};

const WEYL_STEP: u32 = 362_437;
/// Between lanes that have seeds of their own.
const SEED_STEP: u64 = 3_133_713;

type Words = [u32; 5];
/// The image of each bit.
type Map = [Words; 160];

fn step([first, b, c, d, last]: Words) -> Words {
    let mixed = first ^ first >> 2;
    [b, c, d, last, last ^ last << 4 ^ mixed ^ mixed << 1]
}

fn apply(map: &Map, words: Words) -> Words {
    map.iter().enumerate().fold([0; 5], |sum, (bit, image)| {
        let mask = (words[bit / 32] >> (bit % 32) & 1).wrapping_neg();
        std::array::from_fn(|index| sum[index] ^ image[index] & mask)
    })
}

fn jump(steps: u128) -> Map {
    let identity: Map = std::array::from_fn(|bit| {
        std::array::from_fn(|word| u32::from(word == bit / 32) << (bit % 32))
    });
    power(&identity.map(step), steps, identity, |a, b| b.map(|image| apply(a, image)))
}

fn seeded(seed: u64) -> (Words, u32) {
    let a = (seed as u32 ^ 0xaad2_6b49).wrapping_mul(1_099_087_573);
    let b = ((seed >> 32) as u32 ^ 0xf7dc_efdd).wrapping_mul(2_591_861_531);
    let words = [
        a.wrapping_add(123_456_789),
        a ^ 362_436_069,
        b.wrapping_add(521_288_629),
        b ^ 88_675_123,
        a.wrapping_add(5_783_321),
    ];
    (words, a.wrapping_add(b).wrapping_add(6_615_241))
}

/// Each lane has taken so many steps, and the first `ahead` lanes one more. Lanes lie 2^67 steps apart,
/// unless each has a seed of its own.
pub fn states(seed: u64, lanes: u64, steps: u64, ahead: u64, has_own_seeds: bool) -> Vec<State> {
    static NEXT_LANE: LazyLock<Map> = LazyLock::new(|| jump(1 << 67));
    let offset = jump(steps.into());
    let start = |seed| (apply(&offset, seeded(seed).0), seeded(seed).1);
    let mut next = start(seed);
    let state = |lane: u64| {
        let (words, counter) = next;
        next = if has_own_seeds {
            start(seed.wrapping_add((lane + 1) * SEED_STEP))
        } else {
            (apply(&NEXT_LANE, words), counter)
        };
        let [a, b, c, d, e] = if lane < ahead { step(words) } else { words };
        let taken = (steps + u64::from(lane < ahead)) as u32;
        [a, b, c, d, e, counter.wrapping_add(taken.wrapping_mul(WEYL_STEP))]
    };
    (0..lanes).map(state).collect()
}
