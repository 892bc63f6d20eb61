//! Draws a kernel.

use clap::ValueEnum;
use fastrand::Rng;

use super::templates::{ARITHMETIC, JOINT, MEMORY, PAIRED_WARPS, SELECTORS};
use super::{Feature, Kernel, Scope, Selector, Statement, VARIABLES};

/// Some GPUs run two threads of these in each work-item.
const LARGE_BLOCKS: [[u32; 3]; 4] = [[1024, 1, 1], [576, 1, 1], [32, 17, 1], [23, 5, 5]];
const BLOCKS: [[u32; 3]; 12] = [
    [32, 1, 1],
    [64, 1, 1],
    [64, 1, 1],
    [96, 1, 1],
    [128, 1, 1],
    [1, 1, 1],
    [20, 1, 1],
    [75, 1, 1],
    [32, 2, 1],
    [16, 4, 1],
    [8, 2, 4],
    [5, 7, 2],
];
const MAX_DEPTH: u32 = 3;

/// Often a value near which narrower integers wrap.
pub(super) fn word(random: &mut Rng) -> u32 {
    let edges = [0, 1 << 7, 1 << 8, 1 << 15, 1 << 16, 1 << 31];
    match random.u32(..3) {
        0 => random.u32(..),
        1 => random.u32(..8),
        _ => u32::wrapping_sub(pick(random, &edges), random.u32(..40)),
    }
}

fn pick<T: Copy>(random: &mut Rng, choices: &[T]) -> T {
    choices[random.usize(..choices.len())]
}

struct Generator {
    random: Rng,
    features: Vec<Feature>,
}

impl Kernel {
    pub fn generate(seed: u64, without: &[Feature]) -> Self {
        let mut random = Rng::with_seed(seed);
        // Each kernel lacks some features, since one rare operation can decide how all of it is built.
        let features = Feature::value_variants().iter().copied().filter(|_| random.u32(..5) < 2);
        let features = features.filter(|feature| !without.contains(feature)).collect();
        let (blocks, mut block) = (random.u32(1..=2), pick(&mut random, &BLOCKS));
        if seed % 16 == 3 {
            block = pick(&mut random, &LARGE_BLOCKS);
        }
        Self { seed, blocks, block, body: Generator { random, features }.statements(0) }
    }
}

impl Generator {
    fn statements(&mut self, depth: u32) -> Vec<Statement> {
        let count = if depth == 0 { self.random.u32(4..14) } else { self.random.u32(1..5) };
        (0..count).map(|_| self.statement(depth)).collect()
    }

    fn statement(&mut self, depth: u32) -> Statement {
        let may_nest = depth < MAX_DEPTH;
        match self.random.u32(..100) {
            0..15 if may_nest => {
                let count = pick(&mut self.random, &[2, 2, 2, 4]);
                let ways = (0..count).map(|_| self.way(depth + 1)).collect();
                Statement::Branch { selector: self.selector(), ways, keeps_mask: self.keeps_mask() }
            }
            15..24 if may_nest => Statement::Loop {
                selector: self.selector(),
                body: self.statements(depth + 1),
                keeps_mask: self.keeps_mask(),
                enters_midway: self.random.u32(..8) == 0,
            },
            24..48 => self.joint(),
            48..68 => self.plain(MEMORY),
            _ => self.plain(ARITHMETIC),
        }
    }

    fn keeps_mask(&mut self) -> bool {
        self.features.contains(&Feature::WarpOperations) && self.random.bool()
    }

    fn way(&mut self, depth: u32) -> Vec<Statement> {
        let mut statements =
            if self.random.u32(..3) == 0 { Vec::new() } else { self.statements(depth) };
        match self.random.u32(..12) {
            0 | 1 if self.features.contains(&Feature::Exits) => statements.push(Statement::Exit),
            2 | 3 => statements.push(Statement::Break),
            4 => statements.push(Statement::Continue),
            _ => {}
        }
        statements
    }

    fn plain(&mut self, templates: &[&str]) -> Statement {
        let template = pick(&mut self.random, templates);
        Statement::Plain { text: self.fill(template), needs: Scope::Thread }
    }

    fn joint(&mut self) -> Statement {
        if self.features.contains(&Feature::Pairing) && self.random.u32(..8) == 0 {
            return Statement::Counted(self.fill(PAIRED_WARPS));
        }
        let allowed: Vec<_> = JOINT.iter().filter(|it| self.features.contains(&it.0)).collect();
        match self.random.choice(allowed) {
            Some(&(_, needs, template)) => Statement::Plain { text: self.fill(template), needs },
            None => self.plain(ARITHMETIC),
        }
    }

    fn selector(&mut self) -> Selector {
        let (agreed_by, template) = pick(&mut self.random, SELECTORS);
        Selector { text: self.fill(template), agreed_by }
    }

    fn variable(&mut self) -> String {
        format!("%v{}", self.random.u32(..VARIABLES))
    }

    fn uniform(&mut self) -> String {
        match self.random.u32(..4) {
            0 => (word(&mut self.random) as i32).to_string(),
            _ => pick(&mut self.random, &["%first", "%second", "%block", "%round"]).into(),
        }
    }

    fn operand(&mut self) -> String {
        match self.random.u32(..10) {
            0..5 => self.variable(),
            5..8 => {
                pick(&mut self.random, &["%id", "%gid", "%lane", "%warp", "%x", "%y", "%i0"]).into()
            }
            _ => self.uniform(),
        }
    }

    fn fill(&mut self, template: &str) -> String {
        let positions: Vec<usize> = (1..10).map(|count| self.random.usize(..count)).collect();
        let (mut text, mut rest) = (String::new(), template);
        while let Some((before, after)) = rest.split_once('<') {
            let (list, after) = after.split_once('>').expect("each list of choices ends");
            let choices: Vec<&str> = list.split('|').collect();
            text.extend([before, choices[positions[choices.len() - 1]]]);
            rest = after;
        }
        let small = |random: &mut Rng| pick(random, &[1, 2, 3, 4, 5, 8, 16, 23]).to_string();
        let holes = [
            ("$d", self.variable()),
            ("$a", self.operand()),
            ("$b", self.operand()),
            ("$u", self.uniform()),
            ("$s", small(&mut self.random)),
            ("$t", small(&mut self.random)),
        ];
        holes.iter().fold(text + rest, |text, (hole, filling)| text.replace(hole, filling))
    }
}
