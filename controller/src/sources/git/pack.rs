//! Packs without deltas, and their indexes (`gitformat-pack(5)`).
//!
//! gix indexes a pack by decoding it again, which costs more than the rest of a small commit.

use std::io::Write;

use flate2::write::ZlibEncoder;
use flate2::{Compression, Crc};
use gix::ObjectId;
use gix::objs::Kind;
use gix::odb::pack::data::{Version, entry::Header, header};
use sha1::{Digest, Sha1};

use super::objects::Batch;
use crate::sources::{Error, Result};

const INDEX_V2: &[u8] = b"\xfftOc\0\0\0\x02";

pub(in crate::sources) struct Pack {
    pub data: Vec<u8>,
    pub checksum: ObjectId,
    /// In the order of their ids.
    entries: Vec<Entry>,
}

struct Entry {
    id: ObjectId,
    offset: usize,
    crc: u32,
}

impl Pack {
    pub fn encode(objects: &Batch) -> Result<Self> {
        let mut data = header::encode(Version::V2, narrow(objects.len())?).to_vec();
        let mut entries = Vec::with_capacity(objects.len());
        let mut zlib = ZlibEncoder::new(Vec::new(), Compression::none());
        for (&id, (kind, content)) in objects {
            let offset = data.len();
            let header = match kind {
                Kind::Blob => Header::Blob,
                Kind::Tree => Header::Tree,
                Kind::Commit => Header::Commit,
                Kind::Tag => Header::Tag,
            };
            header
                .write_to(content.len() as u64, &mut data)
                .map_err(Error::storage)?;
            zlib.write_all(content).map_err(Error::storage)?;
            data.extend(zlib.reset(Vec::new()).map_err(Error::storage)?);
            let mut crc = Crc::new();
            crc.update(&data[offset..]);
            entries.push(Entry {
                id,
                offset,
                crc: crc.sum(),
            });
        }
        let checksum = ObjectId::from_bytes_or_panic(&Sha1::digest(&data));
        data.extend(checksum.as_bytes());
        Ok(Self {
            data,
            checksum,
            entries,
        })
    }

    pub fn index(&self) -> Result<Vec<u8>> {
        let entries = &self.entries;
        let mut index = INDEX_V2.to_vec();
        for byte in 0..=u8::MAX {
            let count = entries.partition_point(|entry| entry.id.first_byte() <= byte);
            index.extend(narrow(count)?.to_be_bytes());
        }
        index.extend(entries.iter().flat_map(|entry| entry.id.as_bytes()));
        index.extend(entries.iter().flat_map(|entry| entry.crc.to_be_bytes()));
        for entry in entries {
            index.extend(narrow(entry.offset)?.to_be_bytes());
        }
        index.extend(self.checksum.as_bytes());
        index.extend(Sha1::digest(&index));
        Ok(index)
    }
}

/// An index's plain offsets have 31 bits.
fn narrow(number: usize) -> Result<u32> {
    let narrowed = i32::try_from(number)
        .map_err(|_| Error::Invalid("the commit is larger than 2 GiB".into()))?;
    Ok(narrowed.cast_unsigned())
}
