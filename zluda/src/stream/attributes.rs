//! The attributes of a stream. All are hints, and OpenCL takes only the priority at creation.

use ext::cuda::*;

use crate::{Result, invalid_value, require};

/// The greatest priority. The least is 0.
pub const GREATEST_PRIORITY: c_int = -1;
/// What NVIDIA's driver reports until a policy is set.
const POLICY_OF_THE_CONTEXT: CUsynchronizationPolicy = CUsynchronizationPolicy(!0);

#[derive(Clone, Copy)]
pub struct Attributes {
    pub priority: c_int,
    policy: CUsynchronizationPolicy,
    domain: CUlaunchMemSyncDomain,
}

impl Attributes {
    pub(super) fn new(priority: c_int) -> Self {
        Self {
            priority: priority.clamp(GREATEST_PRIORITY, 0),
            policy: POLICY_OF_THE_CONTEXT,
            domain: CU_LAUNCH_MEM_SYNC_DOMAIN_DEFAULT,
        }
    }

    pub fn get(&self, id: CUstreamAttrID) -> Result<CUstreamAttrValue> {
        let mut value = CUstreamAttrValue::default();
        match id {
            CU_LAUNCH_ATTRIBUTE_PRIORITY => value.priority = self.priority,
            CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => value.syncPolicy = self.policy,
            CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => value.memSyncDomain = self.domain,
            CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW | CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => {}
            _ => return Err(invalid_value()),
        }
        Ok(value)
    }

    pub fn set(&mut self, id: CUstreamAttrID, value: &CUstreamAttrValue) -> Result {
        // SAFETY: the id tells which field of the union is set.
        unsafe {
            match id {
                CU_LAUNCH_ATTRIBUTE_PRIORITY => self.priority = Self::new(value.priority).priority,
                CU_LAUNCH_ATTRIBUTE_SYNCHRONIZATION_POLICY => {
                    let policy = value.syncPolicy;
                    require!(policy.name().is_some() || policy == POLICY_OF_THE_CONTEXT)?;
                    self.policy = policy;
                }
                CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN => {
                    require!(value.memSyncDomain.name().is_some())?;
                    self.domain = value.memSyncDomain;
                }
                // The device's attributes allow no window, and only domain 0.
                CU_LAUNCH_ATTRIBUTE_ACCESS_POLICY_WINDOW => {
                    require!(value.accessPolicyWindow.num_bytes == 0)?;
                }
                CU_LAUNCH_ATTRIBUTE_MEM_SYNC_DOMAIN_MAP => {
                    require!(value.memSyncDomainMap.default_ | value.memSyncDomainMap.remote == 0)?;
                }
                _ => return Err(invalid_value()),
            }
        }
        Ok(())
    }
}
