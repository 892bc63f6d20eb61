//! Runs the handle table and the contexts' reference counts under loom, in every interleaving.
//!
//! The driver's own source files are compiled here, among stand-ins for what they use.

// The models use only a part of those files.
#![allow(dead_code)]

extern crate self as parking_lot;

#[path = "../../src/handles.rs"]
mod handles;
mod lock;
#[path = "../../src/refusal.rs"]
mod refusal;
#[path = "../../src/context/slot.rs"]
mod slot;
mod stand_ins;

use std::sync::Arc;

use loom::thread::spawn;

use context::Context;
use handles::{Handle, Object};
pub use lock::RwLock;
use refusal::require;
use slot::ContextHandle;
use stand_ins::*;

struct Numbered(u32);

impl Object for Numbered {
    type Opaque = ();
}

fn insert(owner: Option<&Context>, number: u32) -> Handle {
    handles::insert(owner.map(|context| context.id), Arc::new(Numbered(number))).into()
}

fn number(handle: Handle) -> Option<u32> {
    handles::get::<Numbered>(handle).ok().map(|object| object.0)
}

/// One test, since the table is a static that loom's runs must have to themselves.
#[test]
fn no_interleaving_goes_wrong() {
    loom::model(handles_of_another_kind_are_refused);
    loom::model(a_handle_never_names_its_successor);
    loom::model(one_of_two_destructions_succeeds);
    loom::model(objects_are_dropped_outside_the_lock);
    loom::model(a_retained_context_outlives_a_concurrent_release);
    loom::model(a_reset_beside_a_release_destroys_the_context_once);
}

fn handles_of_another_kind_are_refused() {
    let handle = insert(None, 1);
    assert!(
        handles::get::<ContextHandle>(handle).is_err()
            && handles::remove::<ContextHandle>(handle).is_err()
    );
    assert_eq!([handle, Handle::NULL].map(number), [Some(1), None]);
    assert!(handles::remove::<Numbered>(handle).is_ok());
}

fn a_handle_never_names_its_successor() {
    let first = insert(None, 1);
    let reader = spawn(move || assert!(matches!(number(first), Some(1) | None)));
    let other = spawn(|| insert(None, 2));
    assert!(handles::remove::<Numbered>(first).is_ok());
    let (third, second) = (insert(None, 3), other.join().unwrap());
    reader.join().unwrap();
    assert_eq!([first, second, third].map(number), [None, Some(2), Some(3)]);
    assert!([second, third].into_iter().all(|it| handles::remove::<Numbered>(it).is_ok()));
}

fn one_of_two_destructions_succeeds() {
    let handle = insert(None, 1);
    let destroy = move || handles::remove::<Numbered>(handle).is_ok();
    let other = spawn(destroy);
    assert_ne!(destroy(), other.join().unwrap());
}

fn objects_are_dropped_outside_the_lock() {
    struct Parent(Handle);

    impl Object for Parent {
        type Opaque = ();
    }

    impl Drop for Parent {
        fn drop(&mut self) {
            assert!(handles::remove::<Numbered>(self.0).is_ok());
        }
    }

    let context = Context::new(&Device, Handle::NULL).unwrap();
    let child = insert(None, 1);
    let parent = Handle::from(handles::insert(Some(context.id), Arc::new(Parent(child))));
    let user = spawn(move || drop(handles::get::<Parent>(parent)));
    context.destroy().unwrap();
    user.join().unwrap();
    assert_eq!(number(child), None);
}

fn retained_primary() -> (Arc<ContextHandle>, Arc<Context>) {
    let slot = ContextHandle::primary(&Device);
    slot.retain().unwrap();
    let context = slot.context().unwrap();
    (slot, context)
}

fn a_retained_context_outlives_a_concurrent_release() {
    let (slot, _) = retained_primary();
    let other = slot.clone();
    let releaser = spawn(move || other.release().unwrap());
    slot.retain().unwrap();
    let context = slot.context().unwrap();
    releaser.join().unwrap();
    assert!(Arc::ptr_eq(&context, &slot.context().unwrap()));
    assert_eq!(context.destructions(), 0);
    assert!(handles::remove::<ContextHandle>(slot.handle).is_ok());
}

fn a_reset_beside_a_release_destroys_the_context_once() {
    let (slot, context) = retained_primary();
    let other = slot.clone();
    let releaser = spawn(move || other.release().unwrap());
    slot.reset().unwrap();
    releaser.join().unwrap();
    assert!(slot.context().is_err() && context.destructions() == 1);
    assert!(handles::remove::<ContextHandle>(slot.handle).is_ok());
}
