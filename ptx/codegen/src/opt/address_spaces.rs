//! Address space inference: finds the real space of each generic access, or else tests the address
//! at run time.
//!
//! ```text
//! load.generic (to_generic.shared p) + 4    becomes    load.shared p + 4
//! ```

use ptx_ir::{Access, Binary, Builder, Conversion, Function, Op, Space, Type, Value, window};

use crate::edit::{Site, rewrite};

/// How many times the start of one window is added into a 64-bit value. `p - first + out` holds
/// it `1 - 1 + 0` times if `p` and `first` are in the window and `out` is not.
#[derive(Clone, Copy, PartialEq)]
enum Multiple {
    Unvisited,
    Exactly(i8),
    Unknown,
}

impl Multiple {
    const NONE: Self = Self::Exactly(0);

    fn merge(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unvisited, known) | (known, Self::Unvisited) => known,
            _ if self == other => self,
            _ => Self::Unknown,
        }
    }

    fn combine(self, other: Self, op: fn(i8, i8) -> Option<i8>) -> Self {
        match (self, other) {
            (Self::Exactly(a), Self::Exactly(b)) => op(a, b).map_or(Self::Unknown, Self::Exactly),
            (Self::Unvisited, _) | (_, Self::Unvisited) => Self::Unvisited,
            _ => Self::Unknown,
        }
    }
}

/// `foreign` is what memory, other lanes and other functions may supply.
fn trace(function: &Function, space: Space, foreign: Multiple) -> Vec<Multiple> {
    let initial =
        |op| if matches!(op, Op::Constant(_)) { Multiple::NONE } else { Multiple::Unvisited };
    let mut multiples: Vec<_> = function.instructions.iter().map(|i| initial(i.op)).collect();
    let mut users = vec![Vec::new(); multiples.len()];
    let values = || function.blocks.iter().flat_map(|block| block.phis.iter().chain(&block.body));
    for &value in values() {
        function[value].args.iter().for_each(|arg| users[arg.index()].push(value));
    }
    let mut pending: Vec<Value> = values().rev().copied().collect();
    while let Some(value) = pending.pop() {
        let new =
            multiples[value.index()].merge(transfer(function, value, space, foreign, &multiples));
        if std::mem::replace(&mut multiples[value.index()], new) != new {
            pending.extend(&users[value.index()]);
        }
    }
    multiples
}

fn transfer(
    function: &Function,
    value: Value,
    space: Space,
    foreign: Multiple,
    multiples: &[Multiple],
) -> Multiple {
    let instruction = &function[value];
    let of = |index: usize| multiples[instruction.args[index].index()];
    let all = || (0..instruction.args.len()).map(of);
    let low_bits_only = |flip: u64| {
        function.as_constant(instruction.args[1]).is_some_and(|c| (c ^ flip) >> 31 == 0)
    };
    let wide = instruction.ty == Type::I64;
    match instruction.op {
        Op::ToGeneric(from) => Multiple::Exactly((from == space).into()),
        Op::Phi => all().fold(Multiple::Unvisited, Multiple::merge),
        Op::Select => of(1).merge(of(2)),
        Op::Binary(Binary::Add) if wide => of(0).combine(of(1), i8::checked_add),
        Op::Binary(Binary::Sub) if wide => of(0).combine(of(1), i8::checked_sub),
        Op::Binary(Binary::And) if wide && low_bits_only(u64::MAX) => of(0),
        Op::Binary(Binary::And) if wide && low_bits_only(0) => Multiple::NONE,
        Op::Binary(Binary::Or | Binary::Xor) if wide && low_bits_only(0) => of(0),
        // The low half of a window's start is 0.
        Op::Convert(Conversion::Truncate) if matches!(of(0), Multiple::Exactly(_)) => {
            Multiple::NONE
        }
        Op::Compare(_) => Multiple::NONE,
        Op::Load(access) if access.space == Space::Parameter => Multiple::NONE,
        // Narrow values can be pieces of an address, but an extended one is no address by itself.
        Op::Convert(Conversion::SignExtend) => Multiple::NONE,
        Op::Load(_) | Op::Atomic(..) | Op::Warp(_) | Op::Argument(_) | Op::Result(_) => foreign,
        _ => all().fold(Multiple::NONE, |sum, arg| {
            sum.combine(arg, |a, b| (a == 0 && b == 0).then_some(0))
        }),
    }
}

/// Whether some trace of a window leaves the function's values.
fn escapes(function: &Function, multiples: &[Multiple]) -> bool {
    function.body_values().any(|value| {
        let (op, args) = (function[value].op, &function[value].args);
        let passed = if op.access().is_some() { &args[1..] } else { &args[..] };
        op.has_side_effects() && passed.iter().any(|arg| multiples[arg.index()] != Multiple::NONE)
    })
}

/// `alone` says that the function is the whole kernel.
fn window_multiples(function: &Function, space: Space, alone: bool) -> Option<Vec<Multiple>> {
    if alone {
        function.contains(|op| op == Op::ToGeneric(space)).then_some(())?;
        let multiples = trace(function, space, Multiple::NONE);
        if !escapes(function, &multiples) {
            return Some(multiples);
        }
    }
    Some(trace(function, space, Multiple::Unknown))
}

const WINDOWS: [Space; 2] = [Space::Shared, Space::Local];

fn is_generic(op: Op) -> bool {
    op.access().is_some_and(|access| access.space == Space::Generic)
}

/// Offers each generic access with the spaces that it may be in, of which the last is the default.
fn rewrite_generic(
    function: &mut Function,
    alone: bool,
    expand: impl Fn(&Builder, &Site, &[Space]) -> Option<Value>,
) {
    if !function.contains(is_generic) {
        return;
    }
    let multiples = WINDOWS.map(|space| window_multiples(function, space, alone));
    let mut addresses = vec![None; function.instructions.len()];
    for value in function.body_values().filter(|&value| is_generic(function[value].op)) {
        addresses[value.index()] = Some(function[value].args[0]);
    }
    rewrite(function, |b, site| {
        let address = addresses[site.value.index()]?;
        let mut spaces = Vec::new();
        for (space, multiples) in WINDOWS.into_iter().zip(&multiples) {
            match multiples.as_ref().map_or(Multiple::NONE, |all| all[address.index()]) {
                Multiple::Exactly(0) => {}
                Multiple::Exactly(1) => return expand(b, site, &[space]),
                _ => spaces.push(space),
            }
        }
        spaces.push(Space::Global);
        expand(b, site, &spaces)
    });
}

fn access_in(b: &Builder, site: &Site, space: Space) -> Option<Value> {
    let op = site.op.with_access(Access { space, ..site.op.access()? });
    let mut args = site.args.clone();
    args[0] = b.address_in(space, args[0]);
    Some(b.emit(op, b.ty(site.value), &args))
}

/// Rewrites the generic accesses that can be in one space only.
pub(crate) fn infer_spaces(function: &mut Function, alone: bool) {
    rewrite_generic(function, alone, |b, site, spaces| match spaces {
        &[only] => access_in(b, site, only),
        _ => None,
    });
}

/// Makes a generic access in whichever of the spaces holds its address.
pub(crate) fn test_each(b: &Builder, site: &Site, spaces: &[Space]) -> Option<Value> {
    let ty = b.ty(site.value);
    let lanes = if ty == Type::Void { 0 } else { ty.lanes() };
    let results: Vec<_> = (0..lanes).map(|_| b.variable(ty.lane())).collect();
    let done = b.new_block();
    for &space in spaces {
        let here =
            if space == Space::Global { b.bool(true) } else { b.is_in_space(space, site.args[0]) };
        b.if_then(here, || {
            let loaded = access_in(b, site, space).map(|value| b.lanes_of(value));
            results
                .iter()
                .zip(loaded.into_iter().flatten())
                .for_each(|(&result, lane)| b.write(result, lane));
            b.jump(done);
        });
    }
    b.continue_in(done);
    let lanes: Vec<_> = results.iter().map(|&result| b.read(result)).collect();
    Some(if lanes.is_empty() { site.args[0] } else { b.build_vector(&lanes) })
}

/// Leaves no generic access, and no conversion to a window.
pub(crate) fn test_spaces(function: &mut Function) {
    rewrite_generic(function, true, test_each);
    rewrite(function, |b, site| {
        let Op::ToGeneric(space) = site.op else { return None };
        let start = window(space)?;
        // Compilers form addresses just below an object, and step forward from there.
        Some(b.add(b.resize_signed(site.args[0], Type::I64), start))
    });
}
