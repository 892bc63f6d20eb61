//! Writes a kernel as PTX.

use super::{COMMON_WORDS, Kernel, OWN_WORDS, Scope, Selector, Statement, VARIABLES};

const CLEAR_SHARED: &str = "st.shared.u32 [%slot], 0; st.shared.u32 [%slot+LANES], 0; \
    st.shared.u32 [%slot+FLAGS], 0; setp.eq.u32 %q0, %id, 0; @%q0 st.shared.u32 [total], 0; \
    @%q0 st.shared.u32 [lock], 0; bar.sync 0;";
/// A thread that exits has its flags say that every round has come.
const RAISE_FLAGS: &str =
    "membar.gl; st.volatile.shared.u32 [%slot+FLAGS], -1; st.volatile.global.u32 [%mail], -1;";

/// Where a statement stands.
#[derive(Clone)]
struct Place {
    together: Scope,
    mask: String,
    depth: usize,
    /// The number of the innermost loop, if threads may leave it one by one.
    free_loop: Option<usize>,
}

struct Renderer {
    text: String,
    statements: usize,
    counts_threads: bool,
}

pub(super) fn ptx(kernel: &Kernel) -> String {
    let threads = kernel.threads();
    // Each pair of warps takes one of the barriers 1 to 15.
    let has_pairs = threads.is_multiple_of(64) && threads / 64 <= 15;
    let counts_threads = has_pairs && !kernel.body.iter().any(Statement::may_exit);
    let mut renderer = Renderer { text: String::new(), statements: 0, counts_threads };
    let top = Place { together: Scope::Block, mask: "-1".into(), depth: 0, free_loop: None };
    renderer.all(&kernel.body, &top);
    let mut body = renderer.text;
    let (uses_shared, uses_flags) = (body.contains(".shared"), body.contains("%round, 1;"));
    if uses_shared || uses_flags {
        body = format!("  {CLEAR_SHARED}\n{body}");
    }
    body += "END:\n";
    if uses_flags {
        body += &format!("  {RAISE_FLAGS}\n");
    }
    body += "  mad.wide.u32 %w0, %gid, 4, %out;";
    for variable in 0..VARIABLES {
        let offset = 4 * kernel.blocks * threads * (OWN_WORDS + variable);
        body += &format!(" st.global.u32 [%w0+{offset}], %v{variable};");
    }
    let constants = [
        ("SHARED_WORDS", 3 * threads),
        ("THREADS", threads),
        ("LANES", 4 * threads),
        ("FLAGS", 8 * threads),
        ("OWN_BYTES", 4 * OWN_WORDS),
        ("MAIL", 4 * COMMON_WORDS),
    ];
    let text = include_str!("frame.ptx").replace("BODY", &(body + "\n  ret;\n"));
    constants.iter().fold(text, |text, (name, value)| text.replace(name, &value.to_string()))
}

impl Place {
    /// The place behind a branch on the selector.
    fn behind(&self, selector: &Selector, keeps_mask: bool) -> Self {
        let mut inner = Self { depth: self.depth + 1, ..self.clone() };
        if selector.agreed_by < inner.together {
            inner.together = selector.agreed_by;
        }
        if inner.together == Scope::Thread && self.together >= Scope::Mask && keeps_mask {
            inner.together = Scope::Mask;
            inner.mask = format!("%m{}", inner.depth);
        }
        inner
    }
}

impl Renderer {
    fn line(&mut self, place: &Place, text: &str) {
        self.text += &format!("{}{text}\n", "  ".repeat(place.depth + 1));
    }

    fn all(&mut self, statements: &[Statement], place: &Place) {
        statements.iter().for_each(|statement| self.one(statement, place));
    }

    fn one(&mut self, statement: &Statement, place: &Place) {
        self.statements += 1;
        let number = self.statements;
        match statement {
            Statement::Plain { text, needs } if *needs <= place.together => {
                self.line(
                    place,
                    &text.replace("MASK", &place.mask).replace('#', &number.to_string()),
                );
            }
            Statement::Counted(text) if self.counts_threads && place.together == Scope::Block => {
                self.line(place, text);
            }
            Statement::Plain { .. } | Statement::Counted(_) => {}
            Statement::Branch { selector, ways, keeps_mask } => {
                self.line(place, &format!("{} and.b32 %c, %c, {};", selector.text, ways.len() - 1));
                self.branch(number, ways, place, &place.behind(selector, *keeps_mask));
            }
            Statement::Loop { selector, body, keeps_mask, enters_midway } => {
                self.line(place, &selector.text);
                let mut inner = place.behind(selector, *keeps_mask);
                if *enters_midway {
                    inner = Place { together: Scope::Thread, mask: place.mask.clone(), ..inner };
                }
                inner.free_loop = (inner.together == Scope::Thread).then_some(number);
                self.repeat(number, body, *enters_midway, place, &inner);
            }
            Statement::Break | Statement::Continue => {
                let label = if matches!(statement, Statement::Break) { "DONE" } else { "NEXT" };
                if let Some(number) = place.free_loop {
                    self.line(place, &format!("bra {label}{number};"));
                }
            }
            Statement::Exit => self.line(place, "bra END;"),
        }
    }

    fn branch(&mut self, number: usize, ways: &[Vec<Statement>], place: &Place, inner: &Place) {
        if inner.mask != place.mask {
            self.line(place, &format!("match.any.sync.b32 {}, %c, {};", inner.mask, place.mask));
        }
        let labels: Vec<String> = (0..ways.len()).map(|way| format!("WAY{number}_{way}")).collect();
        self.line(
            place,
            &match &labels[..] {
                [_, second] => format!("setp.ne.u32 %q0, %c, 0; @%q0 bra {second};"),
                _ => format!(
                    "LIST{number}: .branchtargets {}; brx.idx %c, LIST{number};",
                    labels.join(", ")
                ),
            },
        );
        for (label, way) in labels.iter().zip(ways) {
            self.line(place, &format!("{label}:"));
            self.all(way, inner);
            self.line(inner, &format!("bra DONE{number};"));
        }
        self.line(place, &format!("DONE{number}:"));
    }

    fn repeat(
        &mut self,
        number: usize,
        body: &[Statement],
        enters_midway: bool,
        place: &Place,
        inner: &Place,
    ) {
        let (counter, limit) = (format!("%i{}", place.depth), format!("%n{}", place.depth));
        self.line(place, &format!("and.b32 {limit}, %c, 3; mov.b32 {counter}, 0;"));
        let has_own_mask = inner.mask != place.mask;
        if has_own_mask {
            self.line(place, &format!("mov.b32 {}, {};", inner.mask, place.mask));
        }
        if enters_midway {
            self.line(place, &format!("setp.lt.s32 %q0, %v0, 4; @%q0 bra MIDDLE{number};"));
        }
        let (first, second) = body.split_at(body.len() / 2);
        self.line(place, &format!("LOOP{number}:"));
        self.all(first, inner);
        self.line(place, &format!("MIDDLE{number}:"));
        self.all(second, inner);
        self.line(place, &format!("NEXT{number}: setp.lt.u32 %q0, {counter}, {limit}; add.s32 {counter}, {counter}, 1;"));
        if has_own_mask {
            self.line(inner, &format!("vote.sync.ballot.b32 {0}, %q0, {0};", inner.mask));
        }
        self.line(place, &format!("@%q0 bra LOOP{number}; DONE{number}:"));
    }
}
