//! From an operation's arguments to the part of the texture unit that serves it.

use ptx_ir::{self as ir, Access, Atomic, Builder, Outside, TextureAction, Type, Value};

use super::{Detail, Position, Texture};

/// Returns the operation's results.
pub(crate) fn expand(b: &Builder, op: ir::Texture, args: &[Value]) -> Vec<Value> {
    let (position_args, own) = args.split_at(op.position_arguments());
    let (texture, mut position) = locate(b, op, position_args);
    match op.action {
        TextureAction::Sample => texture.sample(&position, Detail::Base).into(),
        TextureAction::SampleLevel => texture.sample(&position, Detail::Level(own[0])).into(),
        TextureAction::SampleGradients => {
            let (x, y) = own.split_at(op.geometry.axes());
            texture.sample(&position, Detail::Gradients([x.into(), y.into()])).into()
        }
        TextureAction::Fetch => texture.fetch(&position, None).into(),
        TextureAction::FetchLevel => texture.fetch(&position, Some(own[0])).into(),
        TextureAction::Gather(channel) => texture.gather(&position, channel.into()).into(),
        TextureAction::Load { bits, count, outside } => {
            load(&texture, &position, Type::int(bits.into()), count.into(), outside)
        }
        TextureAction::Store { formatted: true, outside } => {
            texture.count_bytes(&mut position);
            texture.store_texel(&position, outside, [own[0], own[1], own[2], own[3]]);
            Vec::new()
        }
        TextureAction::Store { formatted: false, outside } => {
            let bytes = b.ty(own[0]).bytes();
            texture.access(&position, b.u32(bytes * own.len() as u32), outside, |address| {
                for (index, &value) in (0..).zip(own) {
                    b.store(Access::GLOBAL, b.add(address, index * bytes), value);
                }
            });
            Vec::new()
        }
        TextureAction::Reduce { op, formatted, outside } => {
            let mut is_signed = b.bool(false);
            if formatted {
                texture.count_bytes(&mut position);
                is_signed = texture.holds_signed_integers();
            }
            texture.access(&position, b.u32(b.ty(own[0]).bytes()), outside, |address| {
                let reduce = |op| _ = b.atomic(op, Access::AMONG_THREADS, address, own[0]);
                b.if_else(is_signed, || reduce(signed(op)), || reduce(op));
            });
            Vec::new()
        }
    }
}

pub(crate) fn size(b: &Builder, axis: u8, handle: Value, level: Value) -> Value {
    Texture::new(b, handle).reported_size(axis.into(), level)
}

fn locate<'a>(b: &'a Builder, op: ir::Texture, args: &[Value]) -> (Texture<'a>, Position) {
    let mut texture = Texture::new(b, args[0]);
    let mut rest = args[1..].iter().copied();
    if op.sampler
        && let Some(sampler) = rest.next()
    {
        texture = texture.sampled_like(&Texture::new(b, sampler));
    }
    let layer = if op.layered { rest.next() } else { None };
    let coordinates = rest.by_ref().take(op.geometry.axes()).collect();
    (texture, Position { geometry: op.geometry, coordinates, layer, offsets: rest.collect() })
}

fn load(surface: &Texture, at: &Position, ty: Type, count: u32, outside: Outside) -> Vec<Value> {
    let b = surface.b;
    let results: Vec<_> = (0..count).map(|_| b.variable_with(b.constant(ty, 0))).collect();
    surface.access(at, b.u32(ty.bytes() * count), outside, |address| {
        for (index, &result) in (0..).zip(&results) {
            b.write(result, b.load(Access::GLOBAL, ty, b.add(address, index * ty.bytes())));
        }
    });
    results.into_iter().map(|result| b.read(result)).collect()
}

fn signed(op: Atomic) -> Atomic {
    match op {
        Atomic::MinUnsigned => Atomic::MinSigned,
        Atomic::MaxUnsigned => Atomic::MaxSigned,
        other => other,
    }
}
