//! The GPUs that can be emulated. The figures are typed in, not recorded from hardware.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Generation {
    XeLp,
    XeHpg,
    Xe2,
    Xe3,
}

impl Generation {
    pub fn register_bytes(self) -> usize {
        if self >= Self::Xe2 { 64 } else { 32 }
    }
}

/// Numbered as both `xe` and `i915` number them.
#[derive(Clone, Copy)]
pub enum EngineClass {
    Render = 0,
    Copy = 1,
    Compute = 4,
}

#[derive(Debug)]
pub struct Model {
    pub name: &'static str,
    pub generation: Generation,
    pub pci_id: u16,
    pub revision: u16,
    /// Major, minor and revision. Parts older than Meteor Lake report zeros.
    pub ip_version: [u16; 3],
    pub slices: u32,
    pub cores: u32,
    pub eus_per_core: u32,
    pub threads_per_eu: u32,
    /// Shared local memory of one core.
    pub local_kib: u32,
    pub vram_gib: u64,
    /// Compute command streamers in the silicon. [`Model::engines`] has those that Linux offers.
    pub compute_streamers: u32,
    /// Whether Intel's driver promises atomic operations on the host's memory.
    pub host_atomics: bool,
}

const DG2: Model = Model {
    name: "dg2",
    generation: Generation::XeHpg,
    pci_id: 0x56a0,
    revision: 8,
    ip_version: [0; 3],
    slices: 8,
    cores: 32,
    eus_per_core: 16,
    threads_per_eu: 8,
    local_kib: 128,
    vram_gib: 16,
    compute_streamers: 4,
    host_atomics: false,
};

const BMG: Model = Model {
    name: "bmg",
    generation: Generation::Xe2,
    pci_id: 0xe20b,
    revision: 0,
    ip_version: [20, 1, 0],
    slices: 5,
    cores: 20,
    eus_per_core: 8,
    threads_per_eu: 8,
    local_kib: 128,
    vram_gib: 12,
    compute_streamers: 2,
    host_atomics: true,
};

const LNL: Model = Model {
    name: "lnl",
    pci_id: 0x64a0,
    revision: 4,
    ip_version: [20, 4, 4],
    slices: 2,
    cores: 8,
    vram_gib: 0,
    compute_streamers: 1,
    ..BMG
};

pub static MODELS: [Model; 7] = [
    Model {
        name: "tgllp",
        generation: Generation::XeLp,
        pci_id: 0x9a49,
        revision: 1,
        ip_version: [0; 3],
        slices: 1,
        cores: 6,
        eus_per_core: 16,
        threads_per_eu: 7,
        local_kib: 64,
        vram_gib: 0,
        compute_streamers: 0,
        host_atomics: true,
    },
    DG2,
    Model {
        name: "mtl",
        pci_id: 0x7d55,
        ip_version: [12, 71, 4],
        slices: 2,
        cores: 8,
        vram_gib: 0,
        compute_streamers: 1,
        host_atomics: true,
        ..DG2
    },
    BMG,
    Model { name: "b570", pci_id: 0xe20c, cores: 18, vram_gib: 10, ..BMG },
    LNL,
    Model {
        name: "ptl",
        generation: Generation::Xe3,
        pci_id: 0xb080,
        ip_version: [30, 0, 4],
        cores: 12,
        threads_per_eu: 10,
        ..LNL
    },
];

impl Model {
    pub fn named(name: &str) -> Option<&'static Self> {
        MODELS.iter().find(|model| model.name == name)
    }

    pub fn vram_bytes(&self) -> u64 {
        self.vram_gib << 30
    }

    pub fn threads_per_core(&self) -> u32 {
        self.eus_per_core * self.threads_per_eu
    }

    /// The engines that Linux lists, apart from those for video: one of each class.
    ///
    /// `i915` masks off all compute engines of DG2 but the first (`init_engine_mask`). `xe` starts
    /// in a mode with one compute engine and hides the others, as it does the second copy engine
    /// of Xe2, which serves page faults (`xe_hw_engine_is_reserved`).
    pub fn engines(&self) -> &'static [EngineClass] {
        match self.compute_streamers {
            0 => &[EngineClass::Render, EngineClass::Copy],
            _ => &[EngineClass::Render, EngineClass::Copy, EngineClass::Compute],
        }
    }
}
