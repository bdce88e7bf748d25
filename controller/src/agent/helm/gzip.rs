//! Gzip made of pieces that are compressed once and joined many times.
//!
//! A release record is written at least twice, and its chart is the same on every cluster. Each
//! piece is a run of deflate blocks that ends on a byte boundary and refers to nothing before it,
//! so any sequence of pieces is one valid stream.

use std::cell::RefCell;

use flate2::{Compress, Compression, Crc, FlushCompress};

const HEADER: [u8; 10] = [0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 255];
const EMPTY_FINAL_BLOCK: [u8; 2] = [3, 0];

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

/// The gzip file of the pieces' contents, one after another.
pub fn join(pieces: &[&Piece]) -> Vec<u8> {
    let mut file = HEADER.to_vec();
    let mut checksum = Crc::new();
    for piece in pieces {
        file.extend_from_slice(&piece.blocks);
        checksum.combine(&piece.checksum);
    }
    file.extend(EMPTY_FINAL_BLOCK);
    file.extend(checksum.sum().to_le_bytes());
    file.extend(checksum.amount().to_le_bytes());
    file
}

#[cfg(test)]
mod tests {
    use std::io::Read;

    use rand::{Rng, SeedableRng, rngs::StdRng};

    use super::*;

    #[test]
    fn joined_pieces_read_back_as_one_gzip_member() {
        let mut noise = vec![0; 200_000];
        StdRng::seed_from_u64(1).fill_bytes(&mut noise);
        let prose = "replicas: 3\n".repeat(500);
        let parts = [
            b"short".as_slice(),
            prose.as_bytes(),
            b"",
            &noise,
            prose.as_bytes(),
        ];
        let pieces = parts.map(Piece::new);

        let file = join(&pieces.each_ref());

        let mut plain = Vec::new();
        flate2::read::GzDecoder::new(file.as_slice())
            .read_to_end(&mut plain)
            .unwrap();
        assert_eq!(plain, parts.concat());
        assert!(pieces[1].blocks.len() < 100);
    }
}
