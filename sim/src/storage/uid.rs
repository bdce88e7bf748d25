use std::fmt;

use rand::Rng;

/// A version 4 UUID.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Uid([u8; 16]);

const DASHES: [usize; 4] = [8, 13, 18, 23];

impl Uid {
    pub fn random(rng: &mut impl Rng) -> Self {
        let mut bytes = [0; 16];
        rng.fill_bytes(&mut bytes);
        bytes[6] = bytes[6] & 0x0f | 0x40;
        bytes[8] = bytes[8] & 0x3f | 0x80;
        Self(bytes)
    }

    /// Text that the server would never write as a uid gives the nil UUID, which no object has.
    pub fn parse(text: &str) -> Self {
        let digits = text.chars().filter_map(|digit| digit.to_digit(16));
        let number = digits.fold(0, |number, digit| number << 4 | u128::from(digit));
        let uid = Self(u128::to_be_bytes(number));
        if uid.text() == text.as_bytes() {
            uid
        } else {
            Self::default()
        }
    }

    pub fn text(self) -> [u8; 36] {
        let mut text = [b'-'; 36];
        let places = (0..text.len()).filter(|place| !DASHES.contains(place));
        let nibbles = self.0.into_iter().flat_map(|byte| [byte >> 4, byte & 0x0f]);
        for (place, nibble) in places.zip(nibbles) {
            text[place] = b"0123456789abcdef"[usize::from(nibble)];
        }
        text
    }
}

impl fmt::Display for Uid {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&String::from_utf8_lossy(&self.text()))
    }
}
