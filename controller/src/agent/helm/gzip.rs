//! A release record as a Secret holds it: gzip, in base64, in base64.
//!
//! A record is written at least twice, and its chart is the same on every cluster. So the gzip is
//! made of pieces that are compressed once and joined many times. Each is a run of deflate blocks
//! that ends on a byte boundary and refers to nothing before it, so any sequence of pieces is one
//! valid stream.

use std::cell::RefCell;
use std::io::Read;
use std::rc::Rc;

use anyhow::Result;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use flate2::bufread::{DeflateDecoder, GzDecoder};
use flate2::{Compress, Compression, Crc, FlushCompress};

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
const EMPTY_FINAL_BLOCK: [u8; 2] = [3, 0];

/// This many bytes make whole groups of letters in both rounds of base64.
const GROUP: usize = 9;
/// Far above what compresses into a Secret, short of a bomb.
const LARGEST_UNPACKED: u64 = 128 << 20;

/// Below this size, setting up the compressor costs more than it saves.
const WORTH_COMPRESSING: u16 = 1024;
/// From this size on, a record may not fit into a Secret unless it is compressed as well as by Helm.
const WORTH_EFFORT: usize = 128 << 10;

/// A compressed part of a gzip stream.
pub struct Piece {
    blocks: Vec<u8>,
    checksum: Crc,
}

impl Piece {
    pub fn new(plain: &[u8]) -> Self {
        let mut checksum = Crc::new();
        checksum.update(plain);
        let blocks = match u16::try_from(plain.len()) {
            Ok(length) if length < WORTH_COMPRESSING => [
                &[0][..],
                &length.to_le_bytes(),
                &(!length).to_le_bytes(),
                plain,
            ]
            .concat(),
            _ => deflate(plain),
        };
        Self { blocks, checksum }
    }
}

fn deflate(plain: &[u8]) -> Vec<u8> {
    thread_local! {
        static QUICK: RefCell<Compress> = RefCell::new(Compress::new(Compression::new(2), false));
    }
    // Deflate never grows its input by more than an eighth, so one call always finishes.
    let mut blocks = Vec::with_capacity(plain.len() + plain.len() / 8 + 128);
    let mut run = |compressor: &mut Compress| {
        compressor.reset();
        compressor
            .compress_vec(plain, &mut blocks, FlushCompress::Sync)
            .expect("deflate accepts any bytes");
    };
    if plain.len() < WORTH_EFFORT {
        QUICK.with_borrow_mut(run);
    } else {
        run(&mut Compress::new(Compression::best(), false));
    }
    blocks
}

/// The first piece, which is also encoded only once.
pub struct Start {
    /// How every record with this start begins.
    pub text: Rc<str>,
    /// The last few bytes, whose letters depend on what follows.
    rest: Vec<u8>,
    checksum: Crc,
}

impl Start {
    pub fn new(plain: &[u8]) -> Self {
        let Piece { blocks, checksum } = Piece::new(plain);
        let file = [&HEADER, &*blocks].concat();
        let (whole, rest) = file.split_at(file.len() / GROUP * GROUP);
        Self {
            text: encode(whole).into(),
            rest: rest.to_vec(),
            checksum,
        }
    }

    /// Appends the text of this start, followed by the pieces.
    pub fn join(&self, pieces: &[&Piece], out: &mut Vec<u8>) {
        let (mut file, mut checksum) = (self.rest.clone(), Crc::new());
        checksum.combine(&self.checksum);
        for piece in pieces {
            file.extend_from_slice(&piece.blocks);
            checksum.combine(&piece.checksum);
        }
        file.extend(EMPTY_FINAL_BLOCK);
        file.extend(checksum.sum().to_le_bytes());
        file.extend(checksum.amount().to_le_bytes());
        out.reserve(self.text.len() + 2 * file.len() + 16);
        out.extend(self.text.as_bytes());
        out.extend(encode(&file).as_bytes());
    }

    /// What follows this start in `text`, if that was joined to it.
    pub fn unpack_rest(&self, text: &str) -> Option<String> {
        let file = decode(text.strip_prefix(&*self.text)?).ok()?;
        let (blocks, trailer) = file.strip_prefix(&*self.rest)?.split_last_chunk::<8>()?;
        let rest = read(DeflateDecoder::new(blocks)).ok()?;
        let mut checksum = Crc::new();
        checksum.combine(&self.checksum);
        checksum.update(rest.as_bytes());
        trailer
            .starts_with(&checksum.sum().to_le_bytes())
            .then_some(rest)
    }
}

/// The whole of a record, whoever wrote it.
pub fn unpack(text: &str) -> Result<String> {
    read(GzDecoder::new(&*decode(text)?))
}

fn encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(BASE64_STANDARD.encode(bytes))
}

fn decode(text: &str) -> Result<Vec<u8>> {
    Ok(BASE64_STANDARD.decode(BASE64_STANDARD.decode(text)?)?)
}

fn read(decoder: impl Read) -> Result<String> {
    let mut plain = String::with_capacity(16 << 10);
    decoder.take(LARGEST_UNPACKED).read_to_string(&mut plain)?;
    Ok(plain)
}

#[cfg(test)]
mod tests {
    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn joined_pieces_read_back_as_one_gzip_member() {
        let mut noise = vec![0; 100_000];
        StdRng::seed_from_u64(1).fill_bytes(&mut noise);
        let (noise, prose) = (hex::encode(noise), "replicas: 3\n".repeat(500));
        let parts = ["short", &prose, "", &noise, &prose];
        let pieces = parts.map(|part| Piece::new(part.as_bytes()));
        assert!(pieces[1].blocks.len() < 100);

        for first in (0..GROUP).map(|length| "a".repeat(length)) {
            let (start, mut text) = (Start::new(first.as_bytes()), Vec::new());
            start.join(&pieces.each_ref(), &mut text);
            let text = str::from_utf8(&text).unwrap();
            assert_eq!(unpack(text).unwrap(), first + &parts.concat());
            assert_eq!(start.unpack_rest(text).unwrap(), parts.concat());
            assert_eq!(Start::new(b"another").unpack_rest(text), None);
        }
    }
}
