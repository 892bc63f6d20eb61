//! One launch of one kernel.

use serde::Deserialize;

#[derive(Deserialize)]
pub struct Case {
    pub ptx: String,
    pub entry: String,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub parameters: Vec<Parameter>,
}

#[derive(Deserialize)]
pub struct Parameter {
    /// Otherwise the kernel gets the address of a buffer that holds the data.
    pub by_value: bool,
    #[serde(with = "hex")]
    pub data: Vec<u8>,
}

/// The contents of each buffer after the launch.
pub type Buffers = Vec<Vec<u8>>;
