//! Fatbins: containers of PTX and cubins for several architectures, perhaps compressed.

use std::cmp::Reverse;
use std::ffi::c_int;

use super::{Error, Fields, Unit, cubin};

pub(super) const MAGIC: u32 = 0xba55_ed50;
pub(super) const WRAPPER_MAGIC: u32 = 0x4662_43b1;

/// The bytes that [`length`] needs.
pub const HEADER_BYTES: usize = 16;

const ENTRY_BYTES: usize = 64;
const MAX_NAME_BYTES: usize = 1024;
const GROUP: u64 = 256;
const LZ4: u64 = 0x2000;
const ZSTD: u64 = 0x8000;
const ARCHITECTURE_SPECIFIC: u64 = 0x10_0000 | 0x20_0000;

/// What a program built by nvcc registers with the runtime.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Wrapper {
    pub magic: u32,
    pub version: u32,
    pub fatbin: *const u8,
    /// In version 2, a null-terminated array with the fatbin of each linked object.
    pub objects: *const *const u8,
}

impl Wrapper {
    /// That of a separately compiled program. The list ends with a null.
    pub fn of_objects(objects: &[*const u8]) -> Self {
        let (fatbin, objects) = (std::ptr::null(), objects.as_ptr());
        Self { magic: WRAPPER_MAGIC, version: 2, fatbin, objects }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Ptx,
    Cubin,
}

/// One piece of code in a fatbin.
#[derive(Clone)]
pub struct Entry<'a> {
    pub kind: Kind,
    /// 80 for `sm_80`.
    pub architecture: u32,
    /// Built for an `a` or `f` target, whose instructions other devices lack.
    pub architecture_specific: bool,
    name: &'a [u8],
    payload: Payload<'a>,
    /// Its offset and size in a payload that a group shares.
    member: Option<(usize, usize)>,
}

#[derive(Clone, Copy)]
struct Payload<'a> {
    bytes: &'a [u8],
    flags: u64,
    decompressed_size: usize,
}

fn fields(bytes: &[u8]) -> Fields<'_> {
    Fields { bytes, what: "fatbin" }
}

/// The length of the fatbin that starts with this header.
pub fn length(header: &[u8]) -> Result<usize, Error> {
    let header = fields(header);
    if header.number(0, 4)? != u64::from(MAGIC) || header.size(6, 2)? < HEADER_BYTES {
        return Err(Error::Damaged("fatbin"));
    }
    Ok(header.size(6, 2)? + header.size(8, 8)?)
}

/// The fatbins in a row of them, which may have zeros between.
pub fn split(mut row: &[u8]) -> Result<Vec<&[u8]>, Error> {
    let mut found = Vec::new();
    while let Some(start) = row.iter().position(|&byte| byte != 0) {
        let fatbin = fields(row).slice(start, length(&row[start..])?)?;
        found.push(fatbin);
        row = &row[start + fatbin.len()..];
    }
    Ok(found)
}

/// The fatbins among other data, where a library has embedded them as arrays.
#[doc(hidden)]
pub fn scan(mut data: &[u8]) -> Vec<&[u8]> {
    let mut found = Vec::new();
    while let Some(start) = data.windows(4).position(|it| it == MAGIC.to_le_bytes()) {
        data = &data[start..];
        let fatbin = length(data).ok().and_then(|length| data.get(..length));
        found.extend(fatbin.filter(|it| entries(it).is_ok()));
        data = &data[fatbin.map_or(1, <[u8]>::len)..];
    }
    found
}

/// The PTX and cubin entries of a fatbin. Nothing is decompressed.
pub fn entries(fatbin: &[u8]) -> Result<Vec<Entry<'_>>, Error> {
    let whole = fields(fields(fatbin).slice(0, length(fatbin)?)?);
    let mut rest = whole.rest(whole.size(6, 2)?)?;
    let mut entries = Vec::new();
    while !rest.bytes.is_empty() {
        let (header_size, payload_size) = (rest.size(4, 4)?, rest.size(8, 8)?);
        let header = fields(rest.slice(0, header_size)?);
        let stored = fields(rest.slice(header_size, payload_size)?);
        let flags = header.number(40, 8)?;
        let payload = if flags & (LZ4 | ZSTD) == 0 {
            Payload { bytes: stored.bytes, flags, decompressed_size: payload_size }
        } else {
            let bytes = stored.slice(0, header.size(16, 4)?)?;
            Payload { bytes, flags, decompressed_size: header.size(56, 8)? }
        };
        if header.number(0, 2)? == GROUP {
            read_group(header, payload, &mut entries)?;
        } else {
            entries.extend(Entry::read(header, payload, None)?);
        }
        rest = rest.rest(header_size + payload_size)?;
    }
    Ok(entries)
}

fn read_group<'a>(
    header: Fields<'a>,
    payload: Payload<'a>,
    entries: &mut Vec<Entry<'a>>,
) -> Result<(), Error> {
    let directory = header.rest(header.size(20, 4)?)?;
    let mut member = directory.rest(8)?;
    for _ in 0..directory.size(0, 4)? {
        let place = (member.size(4, 4)?, member.size(8, 8)?);
        entries.extend(Entry::read(member, payload, Some(place))?);
        let string_end = |at| Ok(member.size(at, 4)? + member.size(at + 4, 4)? + 1);
        let options_end = match member.size(20, 4)? {
            0 => 0,
            at => string_end(at)?,
        };
        let length = ENTRY_BYTES.max(string_end(32)?).max(options_end).next_multiple_of(8);
        member = member.rest(length.min(member.bytes.len()))?;
    }
    Ok(())
}

/// Orders entries from the best for a device to the worst: PTX before cubins, portable code before
/// specific code, then the newest that is not above `capability`, then the oldest above it.
pub fn rank(entries: &mut [Entry<'_>], capability: u32) {
    entries.sort_by_key(|entry| {
        let above = entry.architecture.saturating_sub(capability);
        (entry.kind, entry.architecture_specific, above, Reverse(entry.architecture))
    });
}

/// The units of the best entry that has any.
pub fn best_units(fatbin: &[u8], capability: u32) -> Result<Vec<Unit>, Error> {
    let mut entries = entries(fatbin)?;
    rank(&mut entries, capability);
    let mut candidates = entries.iter().map(Entry::units);
    candidates.find(|units| !units.as_ref().is_ok_and(Vec::is_empty)).unwrap_or(Ok(Vec::new()))
}

impl<'a> Entry<'a> {
    fn read(
        header: Fields<'a>,
        payload: Payload<'a>,
        member: Option<(usize, usize)>,
    ) -> Result<Option<Self>, Error> {
        let kind = match header.number(0, 2)? {
            1 => Kind::Ptx,
            2 => Kind::Cubin,
            _ => return Ok(None),
        };
        Ok(Some(Self {
            kind,
            architecture: header.number(28, 4)? as u32,
            architecture_specific: header.number(40, 8)? & ARCHITECTURE_SPECIFIC != 0,
            name: header.slice(header.size(32, 4)?, header.size(36, 4)?.min(MAX_NAME_BYTES))?,
            payload,
            member,
        }))
    }

    /// The source file's name, or empty.
    pub fn name(&self) -> String {
        String::from_utf8_lossy(self.name).trim_end_matches(['\0', ' ']).to_owned()
    }

    /// The PTX text or the cubin.
    pub fn contents(&self) -> Result<Vec<u8>, Error> {
        let bytes = self.payload.decompress()?;
        match self.member {
            Some((offset, size)) => Ok(fields(&bytes).slice(offset, size)?.to_vec()),
            None => Ok(bytes),
        }
    }

    /// The entry's PTX. A cubin may have none, or several units.
    pub fn units(&self) -> Result<Vec<Unit>, Error> {
        let mut bytes = self.contents()?;
        if self.kind == Kind::Cubin {
            return cubin::units(&bytes);
        }
        bytes.truncate(bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1));
        Ok(vec![Unit { name: self.name(), text: bytes }])
    }
}

impl Payload<'_> {
    fn decompress(self) -> Result<Vec<u8>, Error> {
        if self.flags & (LZ4 | ZSTD) == 0 {
            return Ok(self.bytes.to_vec());
        }
        // Untouched capacity costs nothing, so a false size does no harm.
        let mut output = Vec::new();
        output.try_reserve_exact(self.decompressed_size).map_err(|_| Error::TooLarge("fatbin"))?;
        let decoded = if self.flags & ZSTD != 0 {
            zstd::zstd_safe::decompress(&mut output, self.bytes).is_ok()
        } else {
            decompress_lz4(self.bytes, &mut output).is_some()
        };
        if decoded && output.len() == self.decompressed_size {
            Ok(output)
        } else {
            Err(Error::Damaged("fatbin's compressed code"))
        }
    }
}

/// Decodes one raw block into the capacity of an empty vector.
fn decompress_lz4(block: &[u8], output: &mut Vec<u8>) -> Option<()> {
    let (size, room) = (c_int::try_from(block.len()).ok()?, output.capacity().try_into().ok()?);
    // SAFETY: the decoder stays within both buffers, and returns how many bytes it initialised.
    unsafe {
        let written = lz4_sys::LZ4_decompress_safe(
            block.as_ptr().cast(),
            output.as_mut_ptr().cast(),
            size,
            room,
        );
        output.set_len(written.try_into().ok()?);
    }
    Some(())
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &[u8] = b".version 7.0\0\0\0\0";

    fn header(kind: u64, architecture: u32, size_or_position: usize, size: usize) -> Vec<u8> {
        let mut header = vec![0; ENTRY_BYTES];
        header[..2].copy_from_slice(&kind.to_le_bytes()[..2]);
        header[4..8].copy_from_slice(&(size_or_position as u32).to_le_bytes());
        header[8..16].copy_from_slice(&(size as u64).to_le_bytes());
        header[28..32].copy_from_slice(&architecture.to_le_bytes());
        header
    }

    fn entry(architecture: u32, flags: u64, stored: &[u8]) -> Vec<u8> {
        let mut entry = header(1, architecture, ENTRY_BYTES, stored.len());
        entry[16..20].copy_from_slice(&(stored.len() as u32).to_le_bytes());
        entry[40..48].copy_from_slice(&flags.to_le_bytes());
        entry[56..64].copy_from_slice(&(TEXT.len() as u64).to_le_bytes());
        [&entry, stored].concat()
    }

    fn fatbin(entries: &[Vec<u8>]) -> Vec<u8> {
        let body = entries.concat();
        let size = (body.len() as u64).to_le_bytes();
        [&MAGIC.to_le_bytes()[..], &[1, 0, 16, 0], &size, &body].concat()
    }

    fn sample() -> Vec<u8> {
        let literals = [&[0xf0, 1], TEXT].concat();
        let frame = zstd::bulk::compress(TEXT, 1).unwrap();
        let mut group = header(GROUP, 0, 2 * ENTRY_BYTES + 8, 8 + TEXT.len());
        group[20] = ENTRY_BYTES as u8;
        group.extend([1, 0, 0, 0, 72, 0, 0, 0]);
        group.extend([&header(1, 70, 8, TEXT.len()), &b"skip me!"[..], TEXT].concat());
        fatbin(&[entry(90, 0, TEXT), entry(52, LZ4, &literals), entry(80, ZSTD, &frame), group])
    }

    #[test]
    fn every_encoding_gives_the_text_and_the_nearest_architecture_comes_first() {
        let sample = sample();
        let mut entries = entries(&sample).unwrap();
        rank(&mut entries, 75);
        let order: Vec<u32> = entries.iter().map(|entry| entry.architecture).collect();
        assert_eq!(order, [70, 52, 80, 90]);
        for entry in entries {
            assert_eq!(entry.units().unwrap()[0].text, b".version 7.0");
        }
    }

    #[test]
    fn truncation_is_an_error_and_no_changed_byte_panics() {
        let sample = sample();
        for at in 0..sample.len() {
            assert!(entries(&sample[..at]).is_err());
            for byte in [0, 2, 0x7f, 0xff] {
                let mut changed = sample.clone();
                changed[at] = byte;
                entries(&changed).iter().flatten().for_each(|entry| drop(entry.units()));
            }
        }
    }
}
