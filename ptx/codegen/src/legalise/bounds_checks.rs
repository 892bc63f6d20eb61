//! Makes a kernel test each of its memory accesses.
//!
//! A bad access is skipped, and a bad load gives 0. The thread remembers its first, goes on so that
//! others still meet it at barriers, and reports when it ends.

use ptx_ir::abi::check::{self, Action, Arena, Pointer, Value as Supplied};
use ptx_ir::abi::services::context;
use ptx_ir::abi::{Fault, Implicit};
use ptx_ir::analysis::{Cfg, Loops};
use ptx_ir::{
    Access, Atomic, Binary, Block, Builder, Function, Op, Scope, Semantics, Space, Terminator,
    Thread, Type, Value, Variable,
};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::compilation::Compilation;
use crate::edit::{Site, build, rewrite};

/// The bytes after the shared variables that nothing may touch.
const GAP_BYTES: u32 = 64;
/// Each costs two arguments.
const MAX_POINTERS: usize = 12;
/// How far the search for an address's pointer goes.
const MAX_STEPS: usize = 48;
/// A loop that bad loads keep going is left after this many of them, barriers or not.
const MAX_STRIKES: u32 = 1024;

const READ_ONLY: Access = Access { space: Space::Global, semantics: Semantics::ReadOnly };

/// Keeps an overrun of the shared variables out of what later passes put after them.
pub(crate) fn leave_gap(compilation: &mut Compilation) {
    let end = compilation.shared_bytes;
    if end > 0
        && !compilation.function.contains(|op| op == Op::DynamicShared)
        && end + GAP_BYTES <= compilation.target.limits.shared_bytes / 2
    {
        compilation.shared_gap = Some(end);
        compilation.shared_bytes += GAP_BYTES;
    }
}

pub(crate) fn check_accesses(compilation: &mut Compilation) {
    let function = &mut compilation.function;
    let accesses = find_accesses(function);
    if accesses.is_empty() {
        return;
    }
    let steering = steering_values(function);
    let exits = function.exits();
    let end = function.add_block();
    exits.into_iter().for_each(|exit| function[exit].terminator = Terminator::Jump(end));
    let checker = Checker {
        site: function.add_variable(Type::I64),
        address: function.add_variable(Type::I64),
        strikes: function.add_variable(Type::I32),
        end,
        local_bytes: compilation.interface.local_bytes,
        shared_bytes: compilation.shared_bytes,
        has_dynamic_shared: compilation.has_dynamic_shared || compilation.shared_bytes == 0,
        shared_gap: compilation.shared_gap,
    };
    rewrite(function, |b, site| {
        checker.guard(b, site, *accesses.get(&site.value)?, steering.contains(&site.value))
    });
    build(function, |b| checker.report(b));
}

/// The values that decide when loops end.
fn steering_values(function: &Function) -> FxHashSet<Value> {
    let cfg = Cfg::of(function);
    let loops = Loops::of(&cfg);
    let exits = loops.headers().flat_map(|header| loops.exits(&cfg, header));
    let mut pending: Vec<Value> =
        exits.flat_map(|(from, _)| function[from].terminator.args()).copied().collect();
    let mut found = FxHashSet::default();
    while let Some(value) = pending.pop() {
        if found.insert(value) {
            pending.extend(&function[value].args);
        }
    }
    found
}

/// The value from the launch that a global access seems to start from.
fn root_of(function: &Function, access: Value) -> Option<Value> {
    function[access].op.access().filter(|access| access.space == Space::Global)?;
    let mut trail = vec![function[access].args[0]];
    for step in 0..MAX_STEPS {
        let value = *trail.get(step)?;
        match (function[value].op, &function[value].args[..]) {
            (Op::Implicit(_) | Op::Load(Access { space: Space::Parameter, .. }), _) => {
                return Some(value);
            }
            (Op::Binary(Binary::Add) | Op::Phi, sources) | (Op::Select, [_, sources @ ..]) => {
                let unseen = sources.iter().filter(|it| !trail.contains(it));
                trail.extend(unseen.collect::<Vec<_>>());
            }
            _ => {}
        }
    }
    None
}

/// The accesses to test, each with its likely pointer. A wrong guess only costs time.
fn find_accesses(function: &Function) -> FxHashMap<Value, Option<Pointer>> {
    let mut known = FxHashSet::default();
    let mut describe = |access: Value| {
        function[access].op.access().filter(|it| it.space != Space::Parameter)?;
        let pointer = match root_of(function, access).map(|root| &function[root]) {
            // Textures keep to their own bounds, and read whole words of narrow texels.
            Some(root) if root.op == Op::Implicit(Implicit::Textures) => return None,
            Some(root) if root.op == Op::Implicit(Implicit::Globals) => Some(Pointer::Globals),
            root => root
                .and_then(|root| function.as_constant(*root.args.first()?))
                .map(|offset| Pointer::Parameter(offset as u32)),
        };
        if known.len() < MAX_POINTERS {
            known.extend(pointer);
        }
        Some((access, pointer.filter(|pointer| known.contains(pointer))))
    };
    function.body_values().filter_map(&mut describe).collect()
}

struct Checker {
    /// The thread's first bad access as a packed [`check::Site`], or 0.
    site: Variable,
    address: Variable,
    strikes: Variable,
    /// Where all threads end.
    end: Block,
    local_bytes: u32,
    shared_bytes: u32,
    has_dynamic_shared: bool,
    shared_gap: Option<u32>,
}

/// Whether `size` bytes at an offset lie within `length` bytes.
fn fits(b: &Builder, offset: Value, size: u32, length: Value) -> Value {
    b.lt_unsigned(offset, b.sub(b.max_unsigned(length, size - 1), size - 1))
}

/// A binary search of the driver's table, which takes the same steps in every thread.
fn is_in_any_range(b: &Builder, address: Value, size: u32) -> Value {
    let word = |place| b.load(READ_ONLY, Type::I64, place);
    let table = b.implicit(Implicit::Check(Supplied::Ranges));
    let (first, count) = (b.variable_with(b.add(table, 8)), b.variable_with(word(table)));
    b.repeat_while(|| {
        let half = b.shr_unsigned(b.read(count), 1);
        let middle = b.add(b.read(first), b.mul(half, 16));
        b.write(first, b.select(b.le_unsigned(word(middle), address), middle, b.read(first)));
        b.write(count, b.sub(b.read(count), half));
        b.gt_unsigned(b.read(count), 1)
    });
    let range = b.read(first);
    fits(b, b.sub(address, word(range)), size, word(b.add(range, 8)))
}

impl Checker {
    /// False also for a global address that is not in the allocation of its likely pointer.
    fn is_inside(&self, b: &Builder, site: &Site, size: u32, pointer: Option<Pointer>) -> Value {
        let address = site.args[0];
        match (site.op.access().map(|access| access.space), pointer) {
            (Some(Space::Local), _) => fits(b, address, size, b.u32(self.local_bytes)),
            (Some(Space::Shared), _) => {
                let mut length = b.u32(self.shared_bytes);
                if self.has_dynamic_shared {
                    length = b.add(length, b.implicit(Implicit::DynamicSharedBytes));
                }
                match self.shared_gap {
                    Some(gap) if gap + GAP_BYTES == self.shared_bytes => {
                        fits(b, address, size, b.u32(gap))
                    }
                    Some(gap) => {
                        let rest = b.sub(length, gap + GAP_BYTES);
                        let is_after = fits(b, b.sub(address, gap + GAP_BYTES), size, rest);
                        b.or(fits(b, address, size, b.u32(gap)), is_after)
                    }
                    None => fits(b, address, size, length),
                }
            }
            (_, Some(pointer)) => {
                let [start, length] = [Supplied::Start(pointer), Supplied::Length(pointer)]
                    .map(|value| b.implicit(Implicit::Check(value)));
                fits(b, b.sub(address, start), size, length)
            }
            (_, None) => b.bool(false),
        }
    }

    fn guard(
        &self,
        b: &Builder,
        site: &Site,
        pointer: Option<Pointer>,
        steers: bool,
    ) -> Option<Value> {
        let (access, address, ty) = (site.op.access()?, site.args[0], b.ty(site.value));
        let (action, bytes) = match site.op {
            Op::Load(_) => (Action::Load, ty.bytes()),
            Op::Store(_) => (Action::Store, b.ty(site.args[1]).bytes()),
            _ => (Action::Atomic, ty.bytes()),
        };
        // A narrow atomic has become one of the whole word, which may reach past the end.
        let is_widened =
            bytes == 4 && action != Action::Store && (action == Action::Atomic || access.is_racy());
        let size = if is_widened { 1 } else { bytes };
        let is_aligned = b.eq(b.and(b.resize_unsigned(address, Type::I32), bytes - 1), 0);

        let location = b.function()[site.value].location;
        let arena = match access.space {
            Space::Shared => Arena::Shared,
            Space::Local => Arena::Local,
            _ => Arena::Global,
        };
        let packed =
            check::Site { unit: location.unit, line: location.line, arena, action, bytes }.pack();
        let lanes = if ty == Type::Void { 0 } else { ty.lanes() };
        let results: Vec<_> =
            (0..lanes).map(|_| b.variable_with(b.constant(ty.lane(), 0))).collect();
        let perform = || {
            let loaded = b.emit(site.op, ty, &site.args);
            results
                .iter()
                .zip(b.lanes_of(loaded))
                .for_each(|(&result, lane)| b.write(result, lane));
        };
        let look_further = || {
            let is_good = match arena {
                Arena::Global => b.and(is_in_any_range(b, address, size), is_aligned),
                _ => b.bool(false),
            };
            b.if_then(b.not(is_good), || self.remember(b, packed, address, steers));
            is_good
        };
        let is_usual = b.and(self.is_inside(b, site, size, pointer), is_aligned);
        b.if_then(b.choose(is_usual, Type::Bool, || b.bool(true), look_further), perform);
        let lanes: Vec<_> = results.iter().map(|&result| b.read(result)).collect();
        Some(if lanes.is_empty() { address } else { b.build_vector(&lanes) })
    }

    fn remember(&self, b: &Builder, site: u64, address: Value, steers: bool) {
        let is_first = b.eq(b.read(self.site), 0);
        let address = b.resize_signed(address, Type::I64);
        b.write(self.address, b.select(is_first, address, b.read(self.address)));
        b.write(self.site, b.select(is_first, b.u64(site), b.read(self.site)));
        if steers {
            b.write(self.strikes, b.add(b.read(self.strikes), 1));
            b.if_then(b.gt_unsigned(b.read(self.strikes), MAX_STRIKES), || b.jump(self.end));
        }
    }

    fn report(&self, b: &Builder) {
        b.switch_to(self.end);
        let (site, address) = (b.read(self.site), b.read(self.address));
        b.if_then(b.ne(site, 0), || {
            let claim = b.add(b.implicit(Implicit::Context), context::BAD_ACCESS_CLAIM);
            let is_first =
                b.eq(b.atomic(Atomic::Exchange, Access::AMONG_THREADS, claim, b.u32(1)), 0);
            b.if_then(is_first, || write_report(b, site, address));
        });
        b.terminate(Terminator::Exit);
    }
}

fn write_report(b: &Builder, site: Value, address: Value) {
    let ids = [Thread::BlockId, Thread::Id].map(|id| [0, 1, 2].map(|axis| b.thread(id(axis))));
    let kernel = b.implicit(Implicit::Check(Supplied::Kernel));
    let mut offset = context::BAD_ACCESS;
    for value in [site, address, kernel].into_iter().chain(ids.concat()) {
        b.store(Access::weak(Space::Global), b.add(b.implicit(Implicit::Context), offset), value);
        offset += b.ty(value).bytes();
    }
    b.fence(Scope::System, false);
    let low_bits = b.sub(b.and(site, check::Site::BYTES_MASK), 1);
    let is_aligned = b.eq(b.and(address, low_bits), 0);
    let [illegal, misaligned] = [Fault::IllegalAddress, Fault::MisalignedAddress];
    let fault = b.select(is_aligned, b.u32(illegal as u32), misaligned as u32);
    b.store(Access::weak(Space::Global), b.implicit(Implicit::Signals), fault);
}
