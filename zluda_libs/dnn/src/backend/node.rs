//! A descriptor of the backend API, which lives for as long as another refers to it.

use std::collections::BTreeMap;
use std::sync::Arc;

use libs_core::{Error, Result};

use super::graph::Graph;
use crate::types::*;

#[derive(Clone)]
pub enum Attribute {
    /// The type of the elements, and their bytes.
    Plain(u32, Vec<u8>),
    Nodes(Vec<Arc<Node>>),
}

#[derive(Clone)]
pub struct Node {
    pub kind: u32,
    pub is_final: bool,
    pub attributes: BTreeMap<u32, Attribute>,
    /// For a graph and what is made from one: what to run, or why we cannot.
    pub graph: Option<Result<Arc<Graph>>>,
}

pub fn element_bytes(ty: u32) -> i64 {
    match ty {
        CUDNN_TYPE_BOOLEAN | CUDNN_TYPE_CHAR => 1,
        CUDNN_TYPE_HANDLE | CUDNN_TYPE_INT64 | CUDNN_TYPE_DOUBLE | CUDNN_TYPE_VOID_PTR => 8,
        CUDNN_TYPE_FRACTION => 16,
        _ => 4,
    }
}

/// For the attributes that we read, and that have only one type.
pub fn expected_type(name: u32) -> Option<u32> {
    match name {
        CUDNN_ATTR_TENSOR_BYTE_ALIGNMENT
        | CUDNN_ATTR_TENSOR_DIMENSIONS..=CUDNN_ATTR_TENSOR_UNIQUE_ID
        | CUDNN_ATTR_CONVOLUTION_DILATIONS..=CUDNN_ATTR_CONVOLUTION_SPATIAL_DIMS
        | CUDNN_ATTR_ENGINE_GLOBAL_INDEX
        | CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS => Some(CUDNN_TYPE_INT64),
        CUDNN_ATTR_TENSOR_DATA_TYPE | CUDNN_ATTR_CONVOLUTION_COMP_TYPE => {
            Some(CUDNN_TYPE_DATA_TYPE)
        }
        CUDNN_ATTR_TENSOR_IS_VIRTUAL | CUDNN_ATTR_TENSOR_IS_BY_VALUE => Some(CUDNN_TYPE_BOOLEAN),
        CUDNN_ATTR_CONVOLUTION_CONV_MODE => Some(CUDNN_TYPE_CONVOLUTION_MODE),
        CUDNN_ATTR_POINTWISE_MODE => Some(CUDNN_TYPE_POINTWISE_MODE),
        CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS => Some(CUDNN_TYPE_VOID_PTR),
        _ => None,
    }
}

fn missing(name: u32) -> Error {
    Error::invalid(format!("the attribute {name} is not set, or has the wrong type"))
}

impl Node {
    pub fn new(kind: u32) -> Self {
        Self { kind, is_final: false, attributes: BTreeMap::new(), graph: None }
    }

    pub fn graph(&self) -> Result<Arc<Graph>> {
        let graph =
            self.graph.clone().ok_or(Error::invalid("a descriptor is of the wrong kind"))?;
        graph.map_err(Error::routine)
    }

    pub fn set_integer(&mut self, name: u32, value: i64) {
        self.attributes
            .insert(name, Attribute::Plain(CUDNN_TYPE_INT64, value.to_le_bytes().to_vec()));
    }

    /// Enumerations, booleans and addresses read as integers too.
    pub fn integers(&self, name: u32) -> Result<Vec<i64>> {
        let Some(Attribute::Plain(ty, bytes)) = self.attributes.get(&name) else {
            return Err(missing(name));
        };
        let integer =
            |bytes: &[u8]| bytes.iter().rfold(0, |high, &byte| high << 8 | i64::from(byte));
        Ok(bytes.chunks(element_bytes(*ty) as usize).map(integer).collect())
    }

    pub fn integer(&self, name: u32) -> Result<i64> {
        self.integers(name)?.first().copied().ok_or_else(|| missing(name))
    }

    pub fn real_or(&self, name: u32, default: f64) -> Result<f64> {
        match self.attributes.get(&name) {
            None => Ok(default),
            Some(Attribute::Plain(CUDNN_TYPE_FLOAT, _)) => {
                Ok(f32::from_bits(self.integer(name)? as u32).into())
            }
            Some(Attribute::Plain(CUDNN_TYPE_DOUBLE, _)) => {
                Ok(f64::from_bits(self.integer(name)? as u64))
            }
            Some(_) => Err(missing(name)),
        }
    }

    pub fn nodes(&self, name: u32) -> Result<&[Arc<Self>]> {
        match self.attributes.get(&name) {
            Some(Attribute::Nodes(nodes)) if !nodes.is_empty() => Ok(nodes),
            _ => Err(missing(name)),
        }
    }

    pub fn link(&self, name: u32) -> Result<Arc<Self>> {
        Ok(self.nodes(name)?[0].clone())
    }
}
