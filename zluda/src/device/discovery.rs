//! Chooses and orders the devices.

use parking_lot::Mutex;

use super::{Device, Profile};
use crate::opencl::{self, Properties};
use crate::os;
use crate::settings::SETTINGS;

/// The visible devices, or one line on why there is none.
pub fn discover() -> Result<Vec<Device>, String> {
    let mut found = opencl::devices()?;
    if found.is_empty() {
        let cure = os::runtimes::explain_absence().unwrap_or_else(|| os::INSTALL_DRIVER.into());
        return Err(format!("OpenCL has no device: {cure}"));
    }
    let label = |device: &opencl::Device| format!("{}:{}", device.platform_index, device.index);
    if let Some(wanted) = &SETTINGS.device {
        let overrides: Vec<String> =
            found.iter().map(|(device, it)| format!("{} ({})", label(device), it.name)).collect();
        found.retain(|(device, _)| label(device) == *wanted);
        if found.is_empty() {
            let overrides = overrides.join(", ");
            return Err(format!(
                "ZLUDA_DEVICE={wanted} names no OpenCL device: choose from {overrides}"
            ));
        }
    }

    let (mut devices, mut refusals) = (Vec::new(), Vec::new());
    for (device, properties) in found {
        match Profile::of(&properties) {
            Ok(profile) => devices.push(Device::new(device, properties, profile)),
            Err(reason) => {
                let refusal = format!("{} ({}) {reason}", label(&device), properties.name);
                log::info!("skipping OpenCL device {refusal}");
                refusals.push(refusal);
            }
        }
    }
    if devices.is_empty() {
        let refusals = refusals.join("; ");
        return Err(format!("no OpenCL device is usable ({refusals}): {}", os::INSTALL_DRIVER));
    }
    devices.sort_by_key(|it| (it.properties.kind, !it.profile.preferred, it.properties.integrated));

    if let Some(list) = &SETTINGS.visible_devices {
        let uuids: Vec<[u8; 16]> = devices.iter().map(|device| device.uuid).collect();
        let mut all: Vec<Option<Device>> = devices.into_iter().map(Some).collect();
        devices = visible(list, &uuids).into_iter().filter_map(|index| all[index].take()).collect();
        if devices.is_empty() {
            return Err(format!("CUDA_VISIBLE_DEVICES={list} hides every device"));
        }
    }
    for (device, ordinal) in devices.iter_mut().zip(0..) {
        device.ordinal = ordinal;
        log::info!("device {ordinal} is {} ({})", label(&device.opencl), device.properties.name);
    }
    Ok(devices)
}

impl Device {
    fn new(opencl: opencl::Device, properties: Properties, profile: Profile) -> Self {
        let uuid = properties.uuid.unwrap_or_else(|| {
            let identity =
                format!("{} {} {}", properties.platform_name, properties.name, opencl.index);
            let hash = blake3::hash(identity.as_bytes());
            std::array::from_fn(|index| hash.as_bytes()[index])
        });
        Self {
            ordinal: 0,
            opencl,
            uuid,
            pci: properties.pci.unwrap_or([0, 0xff - opencl.platform_index % 0x80, opencl.index]),
            properties,
            profile,
            backend: Mutex::new(None),
        }
    }
}

/// The indices that `CUDA_VISIBLE_DEVICES` lists before its first bad item. A repeat hides all.
fn visible(list: &str, uuids: &[[u8; 16]]) -> Vec<usize> {
    let index_of = |item: &str| match item.strip_prefix("GPU-") {
        Some(prefix) => {
            let prefix = prefix.replace('-', "").to_lowercase();
            let mut matches = (0..uuids.len()).filter(|&index| {
                format!("{:032x}", u128::from_be_bytes(uuids[index])).starts_with(&prefix)
            });
            matches.next().filter(|_| matches.next().is_none())
        }
        None => item.parse().ok().filter(|&index| index < uuids.len()),
    };
    let mut indices = Vec::new();
    for index in list.split(',').map_while(|item| index_of(item.trim())) {
        if indices.contains(&index) {
            return Vec::new();
        }
        indices.push(index);
    }
    indices
}

#[cfg(test)]
mod tests {
    use super::visible;

    #[test]
    fn the_list_of_visible_devices_ends_at_its_first_bad_item() {
        let uuids = [[0x11; 16], [0x12; 16], [0xab; 16]];
        assert_eq!(visible("2, 0", &uuids), [2, 0]);
        assert_eq!(visible("0,2,-1,1", &uuids), [0, 2]);
        assert_eq!(visible("GPU-abababab-ab,GPU-12,GPU-1", &uuids), [2, 1]);
        for hidden in ["", "3", "1,1"] {
            assert_eq!(visible(hidden, &uuids), []);
        }
    }
}
