//! What the descriptors of the legacy API share.

use libs_core::{Result, require, slice, slice_mut};

/// Declares a kind of descriptor, which is empty until it is set. An argument of its type is a copy.
macro_rules! descriptor {
    ($type:ty, $table:ident, $handle:ty, $create:ident, $destroy:ident) => {
        static $table: libs_core::Handles<Option<$type>> = libs_core::Handles::new();

        pub fn $create(handle: libs_core::Out<$handle>) -> libs_core::Result {
            handle.set($table.insert(None))
        }

        pub fn $destroy(handle: $handle) -> libs_core::Result {
            if handle.is_null() { Ok(()) } else { $table.remove(handle.addr()) }
        }

        impl libs_core::FromC<$handle> for $type {
            unsafe fn from_c(handle: $handle) -> libs_core::Result<Self> {
                let contents = $table.get(handle.addr())?.lock().clone();
                contents.ok_or(libs_core::Error::invalid("has not been set"))
            }
        }

        impl $crate::descriptor::Describes<$type> for $handle {
            fn assign(self, contents: Option<$type>) -> libs_core::Result {
                *$table.get(self.addr())?.lock() = contents;
                Ok(())
            }

            fn contents(self) -> libs_core::Result<$type> {
                // SAFETY: a handle is only looked up, and never followed.
                unsafe { libs_core::FromC::from_c(self) }
            }
        }
    };
}
pub(crate) use descriptor;

pub trait Describes<T>: Copy {
    fn assign(self, contents: Option<T>) -> Result;
    fn contents(self) -> Result<T>;

    fn set(self, contents: T) -> Result {
        self.assign(Some(contents))
    }
}

/// An array of integers on the host, whose length another argument gives.
#[derive(Clone, Copy)]
pub struct Integers(*mut i32);

impl libs_core::FromC<*const i32> for Integers {
    unsafe fn from_c(array: *const i32) -> Result<Self> {
        Ok(Self(array.cast_mut()))
    }
}

impl Integers {
    pub fn read(self, length: i64) -> Result<Vec<i64>> {
        // SAFETY: the program promises so many elements.
        Ok(unsafe { slice(self.0, length) }?.iter().map(|&it| it.into()).collect())
    }
}

/// Likewise, for answers.
pub struct Answers(*mut i32);

impl libs_core::FromC<*mut i32> for Answers {
    unsafe fn from_c(array: *mut i32) -> Result<Self> {
        Ok(Self(array))
    }
}

impl Answers {
    /// As many as there is room for.
    pub fn write(self, room: i64, values: &[i64]) -> Result {
        require!(room >= 0);
        // SAFETY: the program promises so many elements.
        let places = unsafe { slice_mut(self.0, room.min(values.len() as i64)) }?;
        places.iter_mut().zip(values).for_each(|(place, &value)| *place = value as i32);
        Ok(())
    }
}

/// Answers that are each an argument of their own.
pub fn write_each<const N: usize>(places: [Answers; N], values: &[i64]) -> Result {
    require!(values.len() == N);
    places.into_iter().zip(values).try_for_each(|(place, &value)| place.write(1, &[value]))
}
