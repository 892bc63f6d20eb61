//! The least of the driver that the files under test need.

use ext::cuda::CUresult;

pub use device::Device;

pub type Result<T = ()> = std::result::Result<T, CUresult>;

pub mod device {
    pub struct Device;
}

pub mod context {
    use std::sync::Arc;
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    use super::{Device, Result};
    use crate::handles::{self, Handle};

    pub struct Context {
        pub id: u64,
        pub storage: Storage,
        destructions: AtomicU64,
    }

    pub struct Storage;

    impl Storage {
        pub fn run_destructors(&self, _: Handle) {}
    }

    impl Context {
        pub fn new(_: &Device, _: Handle) -> Result<Arc<Self>> {
            static IDS: AtomicU64 = AtomicU64::new(0);
            let id = IDS.fetch_add(1, Relaxed);
            Ok(Arc::new(Self { id, storage: Storage, destructions: 0.into() }))
        }

        pub fn drain(&self) -> Result {
            Ok(())
        }

        pub fn destroy(&self) -> Result {
            self.destructions.fetch_add(1, Relaxed);
            handles::remove_owned_by(self.id);
            Ok(())
        }

        pub fn destructions(&self) -> u64 {
            self.destructions.load(Relaxed)
        }
    }
}

pub mod os {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

    pub fn thread_number() -> u32 {
        BuildHasherDefault::<DefaultHasher>::new().hash_one(loom::thread::current().id()) as u32
    }
}
