//! Makes a failing kernel smaller while it still fails.

use super::{Kernel, Statement};

impl Kernel {
    pub fn shrink(mut self, fails: impl Fn(&Self) -> bool) -> Self {
        for (blocks, block) in [(1, self.block), (1, [64, 1, 1]), (1, [32, 1, 1])] {
            let smaller = Self { blocks, block, ..self.clone() };
            if smaller.threads() <= self.threads() && fails(&smaller) {
                self = smaller;
            }
        }
        let mut next = 0;
        // Candidates before `next` have failed to help, and are tried again only after all others.
        let mut has_shrunk = false;
        loop {
            let Some(body) = simpler(&self.body).into_iter().nth(next) else {
                if !std::mem::take(&mut has_shrunk) {
                    return self;
                }
                next = 0;
                continue;
            };
            let smaller = Self { body, ..self.clone() };
            if fails(&smaller) {
                (self, has_shrunk) = (smaller, true);
            } else {
                next += 1;
            }
        }
    }
}

/// The lists in which one statement is gone, has given way to one of its parts, or is simpler.
fn simpler(statements: &[Statement]) -> Vec<Vec<Statement>> {
    let with = |index: usize, replacement: &[Statement]| {
        [&statements[..index], replacement, &statements[index + 1..]].concat()
    };
    let mut lists: Vec<_> = (0..statements.len()).map(|index| with(index, &[])).collect();
    for (index, statement) in statements.iter().enumerate() {
        lists.extend(statement.children().iter().map(|part| with(index, part)));
        for (position, part) in statement.children().iter().enumerate() {
            for simpler_part in simpler(part) {
                let mut changed = statement.clone();
                changed.children_mut()[position] = simpler_part;
                lists.push(with(index, &[changed]));
            }
        }
    }
    lists
}
