//! Which function lowers each opcode.

use ptx_ir::{Binary, Unary};

use super::*;

pub(super) fn dispatch(i: &Instruction) -> Result<(), Error> {
    let is_float = i.types().any(|ty| ty.is_float());
    match i.opcode() {
        "add" | "sub" | "mul" | "mad" if is_float => float::arithmetic(i),
        "fma" => float::arithmetic(i),
        "div" if is_float => float::div(i),
        "abs" | "neg" if is_float => float::change_sign(i),
        "min" | "max" if is_float => float::extremum(i),
        "rcp" | "sqrt" => float::reciprocal_or_root(i),
        "rsqrt" | "sin" | "cos" | "lg2" | "ex2" | "tanh" => float::approximation(i),
        "copysign" => float::copysign(i),
        "testp" => float::testp(i),
        "setp" if float_compare::applies(i) => float_compare::setp(i),
        "set" if float_compare::applies(i) => float_compare::set(i),
        "ldmatrix" | "stmatrix" => matrix::rows(i),
        "movmatrix" => matrix::movmatrix(i),
        "mma" => matrix::mma(i),
        "wmma" => matrix::wmma(i),
        "cvt" => convert::cvt(i),
        "vadd" | "vsub" | "vabsdiff" | "vmin" | "vmax" | "vshl" | "vshr" | "vset" => {
            video::scalar(i)
        }
        "vmad" => video::vmad(i),
        simd if simd.starts_with('v') && simd.ends_with(['2', '4']) => video::simd(i),

        "add" | "addc" => integer::add(i, Binary::Add),
        "sub" | "subc" => integer::add(i, Binary::Sub),
        "mul" | "mad" | "madc" | "mul24" | "mad24" => integer::multiply(i),
        "div" | "rem" => integer::divide(i),
        "min" | "max" => integer::min_max(i),
        "abs" | "neg" => integer::sign(i),
        "sad" => integer::sad(i),
        "dp4a" | "dp2a" => integer::dot_product(i),

        "and" => bits::logic(i, Binary::And),
        "or" => bits::logic(i, Binary::Or),
        "xor" => bits::logic(i, Binary::Xor),
        "not" => bits::not(i),
        "cnot" => bits::cnot(i),
        "lop3" => bits::lop3(i),
        "shl" | "shr" => bits::shift(i),
        "shf" => bits::shf(i),
        "popc" => bits::count(i, Unary::CountOnes),
        "clz" => bits::count(i, Unary::LeadingZeros),
        "brev" => bits::brev(i),
        "bfind" => bits::bfind(i),
        "fns" => bits::fns(i),
        "bfe" => bits::bfe(i),
        "bfi" => bits::bfi(i),
        "bmsk" => bits::bmsk(i),
        "szext" => bits::szext(i),
        "prmt" => bits::prmt(i),

        "setp" => compare::setp(i),
        "set" => compare::set(i),
        "selp" => compare::selp(i),
        "slct" => compare::slct(i),

        "mov" => movement::mov(i),
        "cvta" => movement::cvta(i),
        "isspacep" => movement::isspacep(i),
        "cp" if i.has("bulk") => refuse(i, "the tensor memory accelerator"),
        "st" | "red" if i.has("async") || i.has("bulk") => refuse(i, "clusters of blocks"),
        "ld" | "ldu" => memory::load(i),
        "st" => memory::store(i),
        "cp" if i.flag("mbarrier") => mbarrier::arrive_after_copies(i),
        "cp" => memory::copy(i),
        "prefetch" | "prefetchu" | "applypriority" | "discard" => memory::advise_cache(i),
        "createpolicy" => memory::createpolicy(i),
        "atom" | "red" => atomic::atomic(i),
        "fence" | "membar" => ordering::fence(i),

        "tex" => texture::tex(i),
        "tld4" => texture::tld4(i),
        "txq" | "suq" => texture::query(i),
        "istypep" => texture::istypep(i),
        "suld" => surface::suld(i),
        "sust" => surface::sust(i),
        "sured" => surface::sured(i),

        "activemask" => warp::activemask(i),
        "shfl" => warp::shfl(i),
        "vote" => warp::vote(i),
        "match" => warp::match_lanes(i),
        "redux" => warp::redux(i),
        "elect" => warp::elect(i),
        "bar" | "barrier" => barrier::barrier(i),
        "mbarrier" => mbarrier::mbarrier(i),
        "nanosleep" => barrier::nanosleep(i),
        "griddepcontrol" => barrier::griddepcontrol(i),
        "pmevent" => barrier::pmevent(i),
        "setmaxnreg" => barrier::setmaxnreg(i),

        "bra" => control::bra(i),
        "brx" => control::brx(i),
        "call" => call::call(i),
        "ret" => control::ret(i),
        "exit" => control::exit(i),
        "trap" | "brkpt" => control::trap(i),
        "alloca" => control::alloca(i),
        "stacksave" => control::stacksave(i),
        "stackrestore" => control::stackrestore(i),

        "wgmma" | "tcgen05" => refuse(i, "tensor cores newer than those of sm_89"),
        "tensormap" => refuse(i, "the tensor memory accelerator"),
        "mapa" | "getctarank" | "clusterlaunchcontrol" => refuse(i, "clusters of blocks"),
        "multimem" => refuse(i, "memory that is mapped on several devices"),
        opcode => Err(Error::unsupported(format!("the instruction `{opcode}` is not supported"))),
    }
}

pub(super) fn refuse(i: &Instruction, feature: &str) -> Result<(), Error> {
    Err(Error::unsupported(format!(
        "this `{}` needs {feature}, which we do not support",
        i.opcode()
    )))
}
