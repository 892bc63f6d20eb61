//! Moves the threads' local memory into the block's frame. The words of a warp's lanes alternate, so
//! that an access at a uniform address is to consecutive words.
//!
//! ```text
//! load.local 8      load.frame start + 8 * lanes + 4 * lane
//! ```

use ptx_ir::{
    Access, Builder, Error, ErrorKind, Function, MAX_BLOCK_THREADS, Op, RuntimeCall, Space, Thread,
    Type, Value,
};

use super::{FRAME, SCRATCH_BYTES};
use crate::compilation::Compilation;
use crate::edit::{Site, rewrite};
use crate::legalise::frames::LOCAL;

const MAX_FRAME_BYTES: u64 = 1 << 30;

/// The size of a frame as an `I32` offset.
pub(super) fn checked_size(bytes: u64) -> Result<u32, Error> {
    let refuse = || {
        Error::new(
            ErrorKind::Limit,
            format!("a block needs more than {MAX_FRAME_BYTES} bytes of local memory"),
        )
    };
    (bytes <= MAX_FRAME_BYTES).then_some(bytes as u32).ok_or_else(refuse)
}

pub(crate) fn interleave(compilation: &mut Compilation) -> Result<(), Error> {
    let lanes = compilation.lanes();
    let bytes = compilation.interface.local_bytes.next_multiple_of(4);
    let threads =
        compilation.variant.shape().threads().unwrap_or(MAX_BLOCK_THREADS).next_multiple_of(lanes);
    // Without a barrier each warp ends before the next starts.
    let is_shared_in_turn =
        !compilation.function.contains(|op| matches!(op, Op::Barrier(_) | Op::Yield));
    let (stride, threads) = if is_shared_in_turn { (0, lanes) } else { (bytes, threads) };
    compilation.interface.local_bytes =
        checked_size(u64::from(bytes) * u64::from(threads) + u64::from(SCRATCH_BYTES))?;
    let first_word = |b: &Builder| {
        let lane = b.emit(Op::Lane, Type::I32, &[]);
        let warp_start = b.mul(b.sub(b.thread(Thread::Linear), lane), stride);
        b.add(b.add(warp_start, b.shl(lane, 2)), SCRATCH_BYTES)
    };
    rewrite(&mut compilation.function, |b, site| {
        if site.op == Op::RuntimeCall(RuntimeCall::Print) {
            let frame = b.resize_unsigned(first_word(b), Type::I64);
            b.function_mut()[site.value].args[4] = frame;
        }
        is_local(site).then(|| Words { b, access: FRAME, first: first_word(b), lanes }.access(site))
    });
    Ok(())
}

/// `vprintf` reads its arguments from the local memory of the thread that calls it.
pub(crate) fn interleave_in_print(function: &mut Function, lanes: u32) {
    rewrite(function, |b, site| {
        let first = || b.resize_unsigned(b.argument(4), Type::I32);
        is_local(site).then(|| Words { b, access: LOCAL, first: first(), lanes }.access(site))
    });
}

fn is_local(site: &Site) -> bool {
    site.op.access().is_some_and(|access| access.space == Space::Local)
}

/// The words of one thread.
struct Words<'a> {
    b: &'a Builder,
    access: Access,
    first: Value,
    lanes: u32,
}

impl Words<'_> {
    fn access(&self, site: &Site) -> Value {
        let b = self.b;
        let ty = b.ty(site.args.get(1).copied().unwrap_or(site.value));
        let addresses = (0..ty.lanes()).map(|index| b.add(site.args[0], index * ty.lane().bytes()));
        let Some(&stored) = site.args.get(1) else {
            return b
                .build_vector(&addresses.map(|it| self.load(ty.lane(), it)).collect::<Vec<_>>());
        };
        addresses.zip(b.lanes_of(stored)).for_each(|(address, value)| self.store(address, value));
        stored
    }

    fn word(&self, aligned: Value) -> Value {
        self.b.add(self.first, self.b.mul(aligned, self.lanes))
    }

    fn shift(&self, address: Value) -> Value {
        self.b.shl(self.b.and(address, 3), 3)
    }

    fn load(&self, ty: Type, address: Value) -> Value {
        let b = self.b;
        let bits = match ty.bytes() {
            4 => return b.load(self.access, ty, self.word(address)),
            8 => b.pack(&[0, 4].map(|offset| self.load(Type::I32, b.add(address, offset)))),
            _ => b.shr_unsigned(self.load(Type::I32, b.and(address, !3)), self.shift(address)),
        };
        b.bitcast(b.resize_unsigned(bits, ty.as_int()), ty)
    }

    fn store(&self, address: Value, value: Value) {
        let (b, ty) = (self.b, self.b.ty(value));
        match ty.bytes() {
            4 => b.store(self.access, self.word(address), value),
            8 => (0..2).for_each(|half| {
                self.store(b.add(address, 4 * half), b.unpack(value, Type::I32, half))
            }),
            _ => {
                let (aligned, shift) = (b.and(address, !3), self.shift(address));
                let others = b.and(
                    self.load(Type::I32, aligned),
                    b.not(b.shl(b.u32(ty.mask() as u32), shift)),
                );
                self.store(
                    aligned,
                    b.or(others, b.shl(b.resize_unsigned(b.bits_of(value), Type::I32), shift)),
                );
            }
        }
    }
}
