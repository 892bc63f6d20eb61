//! The text form, which is printed and parsed.
//!
//! ```text
//! shared 128                      ; bytes of static shared memory
//! function kernel() {
//!   var0: i32                     ; a variable
//!   slot0: 16 align 4             ; a stack slot
//! b0:
//!   v0: i32 = thread.id.0 @12     ; from line 12 of the PTX
//!   jump b1
//! b1: from b0 b1                  ; the sources of the block's phis
//!   v1: i32 = phi v0, v2
//!   store.shared.weak v1, 1.5_f32
//!   v2: i32 = add v1, -4          ; an integer with no suffix is an `i32`
//!   v3: bool = lt_signed 0, v2
//!   branch v3, b1, b2
//! b2:
//!   exit
//! }
//! ```

mod literal;
mod mnemonic;
mod parse;
mod print;

pub use print::Names;
