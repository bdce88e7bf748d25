//! Protobuf's wire format.

/// The content of one field.
#[derive(Clone, Copy)]
pub(super) enum Datum<'a> {
    /// A varint, or the bits of a fixed-size number.
    Number(u64),
    Bytes(&'a [u8]),
}

/// The fields of a message, in order.
pub(super) struct Message<'a>(pub Vec<(u32, Datum<'a>)>);

const TRUNCATED: &str = "unexpected EOF";

pub(super) fn varint(input: &mut &[u8]) -> Result<u64, String> {
    let mut value = 0;
    for shift in (0..64).step_by(7) {
        let byte = input.split_off_first().ok_or(TRUNCATED)?;
        value |= u64::from(byte & 0x7f) << shift;
        if byte & 0x80 == 0 {
            return Ok(value);
        }
    }
    Err("proto: integer overflow".to_owned())
}

impl<'a> Message<'a> {
    pub fn parse(mut input: &'a [u8]) -> Result<Self, String> {
        let mut fields = Vec::new();
        while !input.is_empty() {
            let tag = varint(&mut input)?;
            let datum = match tag & 7 {
                0 => Datum::Number(varint(&mut input)?),
                2 => {
                    let length = usize::try_from(varint(&mut input)?).map_err(|_| TRUNCATED)?;
                    Datum::Bytes(input.split_off(..length).ok_or(TRUNCATED)?)
                }
                wire @ (1 | 5) => {
                    let bytes = input
                        .split_off(..if wire == 1 { 8 } else { 4 })
                        .ok_or(TRUNCATED)?;
                    Datum::Number(
                        bytes
                            .iter()
                            .rfold(0, |bits, &byte| bits << 8 | u64::from(byte)),
                    )
                }
                wire => return Err(format!("proto: illegal wireType {wire}")),
            };
            fields.push(((tag >> 3) as u32, datum));
        }
        Ok(Self(fields))
    }

    pub fn all(&self, number: u32) -> impl Iterator<Item = Datum<'a>> {
        self.0
            .iter()
            .filter(move |(each, _)| *each == number)
            .map(|(_, datum)| *datum)
    }

    pub fn bytes(&self, number: u32) -> &'a [u8] {
        match self.all(number).last() {
            Some(Datum::Bytes(bytes)) => bytes,
            _ => &[],
        }
    }

    pub fn text(&self, number: u32) -> String {
        String::from_utf8_lossy(self.bytes(number)).into_owned()
    }

    pub fn int(&self, number: u32) -> i64 {
        match self.all(number).last() {
            Some(Datum::Number(bits)) => bits.cast_signed(),
            _ => 0,
        }
    }
}

/// A field that holds a string or a message.
pub(crate) fn field(number: usize, content: impl AsRef<[u8]>) -> Vec<u8> {
    let content = content.as_ref();
    let mut out = Vec::with_capacity(content.len() + 6);
    for mut value in [number << 3 | 2, content.len()] {
        while value >= 0x80 {
            out.push(value as u8 | 0x80);
            value >>= 7;
        }
        out.push(value as u8);
    }
    out.extend_from_slice(content);
    out
}
